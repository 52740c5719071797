//! Who connects to the ports of the stack's pods: Services, the API server and the kubelet's probes.

use std::collections::{HashMap, HashSet};

use super::{Field, Object, ObjectId, Objects, Workload, selector, webhook::Webhook, wiring};

/// A Service's port, followed to one workload.
pub struct Route<'a> {
    /// The entry of the Service's `ports`.
    pub entry: Field<'a>,
    /// In the pod; `None` if the Service names a port that the pod does not have.
    pub port: Option<i64>,
    /// Whether the API server calls a hook of the stack this way.
    pub is_hook: bool,
}

impl Route<'_> {
    pub fn service(&self) -> &ObjectId {
        self.entry.object.id()
    }

    pub fn leads_to(&self, port: i64) -> bool {
        self.port == Some(port) && wiring::protocol(&self.entry) == "TCP"
    }
}

/// The stack's Services, indexed so that a workload finds its own without trying them all.
pub struct Routes<'a> {
    /// By namespace and the rarest pair of their selector.
    services: HashMap<(&'a str, &'a str, &'a str), Vec<&'a Object>>,
    hooked: HashSet<(ObjectId, i64)>,
}

impl<'a> Routes<'a> {
    pub fn of(stack: &'a Objects) -> Self {
        let pairs = |service: &'a Object| {
            service.at("/spec/selector").entries().map(|(key, value)| (service.namespace(), key, value.text()))
        };
        let mut counts: HashMap<_, usize> = HashMap::new();
        stack.of_kind("Service").flat_map(pairs).for_each(|pair| *counts.entry(pair).or_default() += 1);
        let mut services: HashMap<_, Vec<_>> = HashMap::new();
        for service in stack.of_kind("Service") {
            if let Some(rarest) = pairs(service).min_by_key(|pair| counts[pair]) {
                services.entry(rarest).or_default().push(service);
            }
        }
        Self { services, hooked: Webhook::all(stack).filter_map(|hook| hook.service()).collect() }
    }

    /// Ordered by Service.
    pub fn to(&self, workload: &Workload<'a>) -> Vec<Route<'a>> {
        let labels = workload.pod_labels();
        let keys = labels.entries().map(|(key, value)| (workload.object.namespace(), key, value.text()));
        let mut services: Vec<&Object> = keys.filter_map(|key| self.services.get(&key)).flatten().copied().collect();
        services.retain(|service| selector::has_all(service.at("/spec/selector").value, labels.value));
        services.sort_by_key(|service| service.id());
        let route = |entry: Field<'a>| Route {
            port: wiring::port_number(workload, &wiring::target(&entry)),
            is_hook: entry.get("port").int().is_some_and(|p| self.hooked.contains(&(entry.object.id().clone(), p))),
            entry,
        };
        services.into_iter().flat_map(|service| service.at("/spec/ports").items()).map(route).collect()
    }
}

/// The `port` of each of a container's probes that connects to the pod's own address.
pub fn probed<'a>(container: &Field<'a>) -> Vec<Field<'a>> {
    let probes = ["startupProbe", "readinessProbe", "livenessProbe"].map(|probe| container.get(probe));
    let actions = probes.iter().flat_map(|probe| ["httpGet", "tcpSocket", "grpc"].map(|action| probe.get(action)));
    actions.filter(|action| action.get("host").text().is_empty()).map(|a| a.get("port")).filter(Field::exists).collect()
}

/// Whether one of a container's probes asks a port, by number or by name.
pub fn is_probed(workload: &Workload<'_>, container: &Field<'_>, port: i64) -> bool {
    probed(container).iter().any(|probe| wiring::port_number(workload, probe) == Some(port))
}

/// A container's entry of `ports` for a TCP port.
pub fn declaration<'a>(container: &Field<'a>, port: i64) -> Option<Field<'a>> {
    container.get("ports").items().find(|p| p.get("containerPort").int() == Some(port) && wiring::protocol(p) == "TCP")
}
