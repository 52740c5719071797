//! Runs `helm test`.

use crate::{
    client::{WriteOptions, answer},
    evidence::chart::HelmTest,
    host::timeouts,
    install::{InstallError, Prepared, Target, installer::definition::failure_of},
    model::Object,
};

/// `None` for a stage that has no tests. What they made is deleted, as it is no part of the stack.
pub async fn helm_test(
    target: &Target<'_>,
    prepared: &Prepared,
    stage: usize,
) -> Result<Option<HelmTest>, InstallError> {
    let (Some(release), Some(chart)) = (&prepared.release, &prepared.stage.chart) else { return Ok(None) };
    if chart.tests.is_empty() {
        return Ok(None);
    }
    target.progress.stage(format!("helm test: {}", prepared.stage.name));
    target.inventory.watchlist.follow(&chart.tests).await?;
    let (cache, limit) = (target.cache, prepared.timeout());
    let live = || chart.tests.iter().filter_map(|test| cache.get(test.id()));
    // Helm would wait out its timeout.
    let unpulled = || {
        let pods = cache.objects_of(|resource| resource.kind == "Pod");
        let is_of_test =
            |pod: &&Object| live().any(|test| test.uid() == pod.uid() || pod.owners().any(|uid| uid == test.uid()));
        let states = pods.iter().filter(is_of_test).flat_map(|pod| pod.at("/status/containerStatuses").items());
        let mut waiting = states.map(|state| state.at("/state/waiting"));
        waiting
            .find(|why| why.get("reason").text().starts_with("ErrImage"))
            .map(|why| why.get("message").text().to_owned())
    };
    let command = release.on_release(&["test", "--logs", &format!("--timeout={}s", limit.as_secs().max(1))]);
    let (wait, mut test) = (cache.wait(limit * 2), HelmTest { stage, ..HelmTest::default() });
    tokio::select! {
        finished = target.run(command, limit + timeouts().answer) => {
            let finished = finished?;
            let logs = finished.stdout.text().split_once("POD LOGS: ").map(|(_, logs)| logs.trim().to_owned());
            test.failure = failure_of(&finished).map(|words| [words].into_iter().chain(logs).collect::<Vec<_>>().join("\n"));
        }
        _ = wait.until(|| { test.unpulled = unpulled(); test.unpulled.is_some() }) => {}
    }
    target.inventory.refresh().await?;
    for made in live() {
        _ = answer(target.api.delete(&made, WriteOptions::default()).await)?;
    }
    cache.wait(timeouts().pod_exit).until(|| live().next().is_none()).await;
    Ok(Some(test))
}
