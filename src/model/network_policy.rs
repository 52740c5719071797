//! Which connections the NetworkPolicies of a cluster let through.

use std::collections::HashMap;

use super::{Field, Object, ObjectId, Objects, Workload, selector, wiring};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Ingress,
    Egress,
}

/// The policies that isolate a workload's pods in one direction.
pub struct Isolation<'a> {
    /// Never empty.
    pub policies: Vec<&'a Object>,
    direction: Direction,
}

/// The isolation of each workload that has one.
pub struct Isolations<'a>(HashMap<(ObjectId, Direction), Isolation<'a>>);

impl<'a> Isolations<'a> {
    pub fn of(objects: &'a Objects) -> Self {
        let mut all = HashMap::new();
        for policy in objects.of_kind("NetworkPolicy") {
            for (workload, direction) in
                selected(objects, policy).flat_map(|id| directions(policy).map(move |d| (id, d)))
            {
                let isolation = all.entry((workload.clone(), direction));
                isolation.or_insert(Isolation { policies: Vec::new(), direction }).policies.push(policy);
            }
        }
        Self(all)
    }

    pub fn get(&self, workload: &Workload<'_>, direction: Direction) -> Option<&Isolation<'a>> {
        self.0.get(&(workload.object.id().clone(), direction))
    }
}

fn selected<'a>(objects: &'a Objects, policy: &'a Object) -> impl Iterator<Item = &'a ObjectId> {
    let isolated = wiring::matching(objects, policy.at("/spec/podSelector")).filter(|it| !it.is_on_host_network());
    isolated.map(|workload| workload.object.id())
}

fn directions(policy: &Object) -> impl Iterator<Item = Direction> {
    let types: Vec<_> = policy.at("/spec/policyTypes").strings().collect();
    let ingress = types.is_empty() || types.contains(&"Ingress");
    let egress = types.contains(&"Egress") || (types.is_empty() && policy.at("/spec/egress/0").exists());
    ingress.then_some(Direction::Ingress).into_iter().chain(egress.then_some(Direction::Egress))
}

impl<'a> Isolation<'a> {
    /// Where a policy has its rules for this direction.
    pub fn rules(&self, policy: &'a Object) -> Field<'a> {
        policy.at(if self.direction == Direction::Ingress { "/spec/ingress" } else { "/spec/egress" })
    }

    /// The policy to mend: one that was written for these pods, rather than a blanket one.
    pub fn closest_among(&self, own: &Objects) -> Option<&'a Object> {
        let is_blanket = |policy: &Object| policy.at("/spec/podSelector").entries().next().is_none();
        let policies = self.policies.iter().copied().filter(|policy| own.contains(policy.id()));
        policies.min_by_key(|policy| (is_blanket(policy), policy.id()))
    }

    /// Whether some rule takes both the peer and the port.
    pub fn allows(&self, is_peer: impl Fn(&Field<'_>) -> bool, is_port: impl Fn(&Field<'_>) -> bool) -> bool {
        let peers = if self.direction == Direction::Ingress { "from" } else { "to" };
        let none_or_any = |list: Field<'_>, test: &dyn Fn(&Field<'_>) -> bool| {
            list.items().next().is_none() || list.items().any(|entry| test(&entry))
        };
        let mut rules = self.policies.iter().flat_map(|policy| self.rules(policy).items());
        rules.any(|rule| none_or_any(rule.get(peers), &is_peer) && none_or_any(rule.get("ports"), &is_port))
    }
}

/// Whether an entry of a rule's `ports` has this TCP port of a server.
pub fn covers(entry: &Field<'_>, server: &Workload<'_>, port: i64) -> bool {
    let first = wiring::port_number(server, &entry.get("port"));
    let in_range = |first| (first..=entry.get("endPort").int().unwrap_or(first)).contains(&port);
    wiring::protocol(entry) == "TCP" && (!entry.get("port").exists() || first.is_some_and(in_range))
}

/// Whether an entry of `from` or `to` may mean a workload's pods. Addresses may, and so may any label of a namespace
/// but its name, since administrators add those. What is in `default` may be meant for any namespace.
pub fn may_select(peer: &Field<'_>, workload: &Workload<'_>) -> bool {
    let (namespaces, namespace) = (peer.get("namespaceSelector"), workload.object.namespace());
    let is_in_namespace = match namespaces.get("matchLabels").get(NAME_LABEL).str() {
        Some(name) => [name, "default"].contains(&namespace),
        None => namespaces.exists() || peer.object.namespace() == namespace,
    };
    peer.get("ipBlock").exists()
        || (is_in_namespace && selector::matches(peer.get("podSelector").value, workload.pod_labels().value))
}
