//! Puts together the view of each of the stack's pods.

use futures::future::join_all;
use jiff::{SignedDuration, Timestamp};

use super::{exec, local, node, procfs::Inside, status};
use crate::{
    evidence::probe::PodView,
    host::{Wait, timeouts},
    model::{
        Lineage, Object, Workload,
        exposure::{self, Exposure},
    },
    probe::Subject,
};

pub async fn view_all(subject: Subject<'_>, lineage: &Lineage<'_>) -> Vec<PodView> {
    let pods = subject.live.of_kind("Pod").filter(|pod| !pod.is_deleted() && lineage.is_of_stack(pod));
    join_all(pods.map(|pod| view(subject, pod, lineage.workload(pod)))).await
}

async fn view(subject: Subject<'_>, pod: &Object, workload: &Object) -> PodView {
    let troubles = status::troubles(subject.api, pod, subject.live).await;
    let expected = Workload::of(pod).map(|pods| exposure::of(subject.live, &pods)).unwrap_or_default();
    let age = status::started(pod).map_or(SignedDuration::MAX, |started| Timestamp::now().duration_since(started));
    // With no readiness probe a pod is Ready before it listens.
    let mut wait = Wait::polling_slowly(timeouts().listening.saturating_sub(age.try_into().unwrap_or_default()));
    loop {
        let Inside { sockets, processes } = inside(subject, pod).await;
        let is_starting = sockets.as_ref().is_some_and(|sockets| {
            let is_open = |wanted: &Exposure<'_>| sockets.iter().any(|socket| socket.port == wanted.port);
            expected.iter().any(|wanted| !is_open(wanted) && !wanted.is_spare(subject.stack, &expected, is_open))
        });
        if !is_starting || !wait.again().await {
            return PodView { pod: pod.id().clone(), workload: workload.id().clone(), sockets, processes, troubles };
        }
    }
}

async fn inside(subject: Subject<'_>, pod: &Object) -> Inside {
    let own = pod.clone();
    if let Ok(Some(inside)) = tokio::task::spawn_blocking(move || local::inside(&own)).await {
        return inside;
    }
    match node::inside(subject.cluster, pod).await {
        Some(inside) => inside,
        None => exec::inside(subject.api, pod).await,
    }
}
