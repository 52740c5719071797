//! The ports at which something outside a pod expects it to listen.

use super::{Field, Key, Objects, Workload, wiring};

#[derive(Clone, Debug)]
pub struct Exposure<'a> {
    /// The entry of a Service's `ports`.
    pub entry: Field<'a>,
    /// In the pod.
    pub port: u16,
    pub udp: bool,
}

impl Exposure<'_> {
    /// Whether a controller made its Service, and another port of that is open. Controllers give their Services the
    /// ports of every feature, whether or not it is switched on.
    pub fn is_spare(&self, stack: &Objects, all: &[Self], is_open: impl Fn(&Self) -> bool) -> bool {
        let service = self.entry.object.id();
        !stack.contains(service) && all.iter().any(|other| other.entry.object.id() == service && is_open(other))
    }
}

/// Every TCP and UDP port of a Service that leads to these pods.
pub fn of<'a>(objects: &'a Objects, pods: &Workload<'_>) -> Vec<Exposure<'a>> {
    let near = objects.with(Key::InNamespace { kind: "Service", namespace: pods.object.namespace() });
    let services = near.filter(|service| wiring::selects(service, &pods.pod_labels()));
    let entries = services.flat_map(|service| service.at("/spec/ports").items());
    let exposure = |entry: Field<'a>| {
        let port = wiring::port_number(pods, &wiring::target(&entry))?.try_into().ok()?;
        let protocol = wiring::protocol(&entry);
        (protocol != "SCTP").then_some(Exposure { port, udp: protocol == "UDP", entry })
    };
    entries.filter_map(exposure).collect()
}
