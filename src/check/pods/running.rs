//! A pod that was looked into, joined with the text that it came from.

use crate::{
    check::{Facts, webhook::WebhookBackend},
    evidence::probe::PodView,
    model::{Field, Finding, ObjectId, Symptom, Workload, webhook::Webhook},
};

#[derive(Clone)]
pub struct Running<'a> {
    pub view: &'a PodView,
    /// As it was admitted, with all that webhooks added.
    pub pod: Workload<'a>,
    /// As the user wrote it, or else as a controller did.
    pub workload: Workload<'a>,
}

/// Who can connect to a port of a pod, best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Listening {
    Open,
    /// Only the pod itself.
    Loopback,
    Closed,
}

pub fn running<'a>(facts: &'a Facts<'_>) -> impl Iterator<Item = Running<'a>> {
    facts.probe.pods.iter().filter_map(|view| {
        let pod = Workload::of(facts.live.get(&view.pod)?)?;
        let workload = facts.world.get(&view.workload).and_then(Workload::of).unwrap_or_else(|| pod.clone());
        Some(Running { view, pod, workload })
    })
}

fn named<'a>(pods: &Workload<'a>, name: &str) -> Option<Field<'a>> {
    pods.all_containers().find(|container| container.get("name").text() == name)
}

impl<'a> Running<'a> {
    pub fn id(&self) -> &'a ObjectId {
        self.workload.object.id()
    }

    /// A container in the workload's text. `None` if it was injected.
    pub fn written(&self, container: &str) -> Option<Field<'a>> {
        named(&self.workload, container)
    }

    pub fn image(&self, container: &str) -> Option<&'a str> {
        named(&self.pod, container)?.get("image").str()
    }

    /// A setting of a container's security context, as it was admitted.
    pub fn security(&self, container: &str, key: &str) -> Option<Field<'a>> {
        Some(self.pod.security(&named(&self.pod, container)?, key)).filter(Field::exists)
    }

    /// The line that stands for a container: its own, or for an injected one the workload's.
    pub fn place(&self, container: &str) -> Field<'a> {
        self.written(container).map_or_else(|| self.workload.object.at("/metadata/name"), |written| written.get("name"))
    }

    /// Whether it was looked into while all its containers ran, so that a socket that is missing means something.
    pub fn is_seen(&self) -> bool {
        let mut statuses = self.pod.object.at("/status/containerStatuses").items();
        self.view.sockets.is_some() && statuses.all(|status| status.at("/state/running").exists())
    }

    /// Why its sockets and processes are not known.
    pub fn why_unseen(&self) -> String {
        format!("the pods of {} run on another machine, and have no `cat`", self.id())
    }

    pub fn listening(&self, port: u16, udp: bool) -> Option<Listening> {
        let sockets = self.view.sockets.as_ref().filter(|_| self.is_seen())?;
        let bound = sockets.iter().filter(|socket| socket.port == port && socket.udp == udp);
        let reach =
            bound.map(|socket| if socket.address.is_loopback() { Listening::Loopback } else { Listening::Open });
        Some(reach.min().unwrap_or(Listening::Closed))
    }

    /// For a finding's `observed`.
    pub fn sockets(&self) -> String {
        let sockets: Vec<_> = self.view.sockets.iter().flatten().map(ToString::to_string).collect();
        format!("the pod listens on {}", if sockets.is_empty() { "nothing".into() } else { sockets.join(", ") })
    }

    pub fn is_troubled(&self, container: &str) -> bool {
        self.view.troubles.iter().any(|trouble| trouble.container == container && !trouble.healed)
    }

    /// Names a finding as the cause of all that follows when this workload is down.
    pub fn brings_down(&self, facts: &Facts<'_>, mut finding: Finding) -> Finding {
        finding.explains.extend(WebhookBackend::cut_off_by(&WebhookBackend::all(facts), self.id()));
        finding.explains(Symptom::NotReady(self.id().clone()))
    }
}

/// The best that any pod of a workload offers at a port. `None` if none could be looked into.
pub fn listening(facts: &Facts<'_>, workload: &ObjectId, port: u16, udp: bool) -> Option<Listening> {
    running(facts).filter(|running| running.id() == workload).filter_map(|running| running.listening(port, udp)).min()
}

/// The hooks that are called through an entry of a Service's `ports`.
pub fn hooks_behind<'f>(facts: &Facts<'f>, entry: &Field<'_>) -> Vec<Webhook<'f>> {
    let way = entry.get("port").int().map(|port| (entry.object.id().clone(), port));
    Webhook::all(facts.world).filter(|hook| way.is_some() && hook.service() == way).collect()
}

/// Whether a workload is seen to listen on a TCP port, which ends any suspicion that it does not.
pub fn has_port(facts: &Facts<'_>, workload: &ObjectId, port: Option<i64>) -> bool {
    let seen = port.and_then(|port| listening(facts, workload, port.try_into().ok()?, false));
    seen.is_some_and(|listening| listening != Listening::Closed)
}
