use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
};

use serde_json::json;

use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Object, Objects, Workload, rbac::Request, selector, webhook::Webhook},
};

pub const CHECK: Check = Check {
    id: "install/selects-nothing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A selector misses what it was written for",
    cause: "A Service, PodDisruptionBudget, NetworkPolicy or monitor selects nothing, while an object of the stack \
            has its name or some of its labels. Or a monitor names a port that what it selects does not have. \
            Nothing fails, and nothing is routed, protected or scraped.",
    remediation: "use the same labels, and the same port name, as the object that is meant",
    rule,
};

/// Each kind's selector, whether that picks Services, and its list of what names ports.
const SELECTORS: [(&str, &str, bool, &str); 5] = [
    ("Service", "/spec/selector", false, ""),
    ("PodDisruptionBudget", "/spec/selector", false, ""),
    ("NetworkPolicy", "/spec/podSelector", false, ""),
    ("PodMonitor", "/spec/selector", false, "/spec/podMetricsEndpoints"),
    ("ServiceMonitor", "/spec/selector", true, "/spec/endpoints"),
];

/// Of those that share one label with a selector. A label that more have does not tell which is meant.
const MOST_COMPARED: usize = 100;

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    // `webhook/no-pods` has these.
    let of_webhooks: HashSet<_> = Webhook::all(facts.stack).filter_map(|hook| Some(hook.service()?.0)).collect();
    let operated: LazyCell<HashSet<_>, _> =
        LazyCell::new(|| facts.stack.iter().filter(|object| is_operated(object)).map(Object::namespace).collect());
    let labelled = LazyCell::new(|| Labelled::of(facts.world));
    for object in facts.stack.iter().filter(|object| !of_webhooks.contains(object.id())) {
        let is_known = object.id().is_built_in() || object.id().group == "monitoring.coreos.com";
        let Some(&(kind, pointer, of_services, endpoints)) =
            SELECTORS.iter().find(|row| is_known && row.0 == object.id().kind)
        else {
            continue;
        };
        let (field, namespaces) = (object.at(pointer), object.at("/spec/namespaceSelector"));
        let pairs = if kind == "Service" { field.clone() } else { field.get("matchLabels") };
        let elsewhere = namespaces.get("any").bool() == Some(true)
            || namespaces.get("matchNames").strings().any(|name| name != object.namespace());
        if pairs.entries().next().is_none() || elsewhere {
            continue;
        }
        out.judged();
        let wanted = if kind == "Service" { json!({"matchLabels": field.value}) } else { field.value.clone() };
        let holders = labelled.with(&pairs, of_services);
        let rarest = holders.iter().copied().min_by_key(|holders| holders.len()).unwrap_or_default();
        let selected: Vec<_> = rarest.iter().filter(|other| selector::matches(&wanted, labels(other).value)).collect();
        if !selected.is_empty() {
            let has = |port: &Field<'_>| {
                selected.iter().any(|other| ports(other).iter().any(|own| own.get("name").value == port.value))
            };
            let named =
                object.at(endpoints).items().map(|endpoint| endpoint.get("port")).filter(|port| port.str().is_some());
            for port in named.filter(|port| !endpoints.is_empty() && !has(port)) {
                let finding = Finding::warning(format!(
                    "{} scrapes the port {}, which {} does not have",
                    object.id(),
                    port.value,
                    selected[0].id()
                ));
                out.report(finding.at(&port).label("no such port").key(port.text()).related(selected[0].id()));
            }
            continue;
        }
        let may_be_made = ["deployments", "statefulsets"]
            .iter()
            .any(|made| facts.stack_may(Request::new("create", "apps", made).on(object.id())))
            || operated.contains(object.namespace());
        // A label that an operator or an election sets at run time is one that no template has.
        let differs = |other: &&Object| {
            pairs
                .entries()
                .all(|(key, _)| labels(other).get(key).exists() || key.contains("app") || key.contains("component"))
        };
        let is_meant =
            |other: &&Object| facts.stack.contains(other.id()) && (other.name() == object.name() || !may_be_made);
        let shared =
            |other: &Object| pairs.entries().filter(|(key, value)| labels(other).get(key).value == value.value).count();
        let kinds: &[&str] = if of_services { &["Service"] } else { &Workload::KINDS };
        let namesakes = kinds.iter().filter_map(|kind| facts.world.find(kind, object.namespace(), object.name()));
        let sharers = holders.iter().flat_map(|holders| holders.iter().take(MOST_COMPARED)).copied();
        let candidates = namesakes.chain(sharers).filter(differs).filter(is_meant);
        let Some(meant) = candidates.max_by_key(|other| (other.name() == object.name(), shared(other), other.id()))
        else {
            continue;
        };
        let wrong = pairs
            .entries()
            .find(|(key, value)| labels(meant).get(key).value != value.value)
            .map_or(field.clone(), |(_, value)| value);
        let finding = Finding::warning(format!("{} selects nothing", object.id())).at(&wrong);
        out.report(finding.label(format!("{} is labelled otherwise", meant.id())).related(meant.id()));
    }
}

/// Whether some operator may make pods for this.
fn is_operated(object: &Object) -> bool {
    !object.id().is_built_in()
        && !object.id().is_cert_manager()
        && !object.id().kind.ends_with("Monitor")
        && object.id().kind != "PrometheusRule"
}

/// All that a selector may pick, by whether it is a Service, its namespace and each of its labels.
struct Labelled<'a>(HashMap<(bool, &'a str, &'a str, &'a str), Vec<&'a Object>>);

impl<'a> Labelled<'a> {
    fn of(world: &'a Objects) -> Self {
        let mut all: HashMap<_, Vec<_>> = HashMap::new();
        for object in Workload::KINDS.iter().chain(&["Service"]).flat_map(|kind| world.of_kind(kind)) {
            for (key, value) in labels(object).entries() {
                all.entry((object.is("Service"), object.namespace(), key, value.text())).or_default().push(object);
            }
        }
        Self(all)
    }

    /// For each of a selector's labels, all that has it.
    fn with(&self, pairs: &Field<'a>, of_services: bool) -> Vec<&[&'a Object]> {
        let namespace = pairs.object.namespace();
        let holders = |key, value| self.0.get(&(of_services, namespace, key, value)).map_or(&[][..], Vec::as_slice);
        pairs.entries().map(|(key, value)| holders(key, value.text())).collect()
    }
}

fn labels(object: &Object) -> Field<'_> {
    Workload::of(object).map_or(object.labels(), |workload| workload.pod_labels())
}

fn ports(object: &Object) -> Vec<Field<'_>> {
    Workload::of(object).map_or(object.at("/spec/ports").items().collect(), |workload| workload.ports().collect())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("policy/v1", "PodDisruptionBudget", "selector: {matchLabels: {app: shop}}", Status::Warned)]
    #[case("policy/v1", "PodDisruptionBudget", "selector: {matchLabels: {app: web}}", Status::Passed)]
    #[case("networking.k8s.io/v1", "NetworkPolicy", "podSelector: {}", Status::NotApplicable)]
    #[case("v1", "Service", "selector: {app: webb, part: shop}", Status::Warned)]
    #[case("v1", "Service", "selector: {app: web, role: primary}", Status::Passed)]
    #[case(
        "monitoring.coreos.com/v1",
        "PodMonitor",
        "selector: {matchLabels: {app: web}}, podMetricsEndpoints: [{port: metrics}]",
        Status::Warned
    )]
    #[case(
        "monitoring.coreos.com/v1",
        "PodMonitor",
        "selector: {matchLabels: {app: web}}, podMetricsEndpoints: [{port: http}]",
        Status::Passed
    )]
    fn a_near_miss_is_reported(
        #[case] version: &str,
        #[case] kind: &str,
        #[case] spec: &str,
        #[case] expected: Status,
    ) {
        let stack = fixtures::deployment("web", "", "ports: [{name: http}]")
            + &fixtures::named(version, kind, &format!("spec: {{{spec}}}"));
        assert_eq!(CHECK.status(&fixtures::linted(&stack)), expected);
    }

    #[rstest]
    #[case("{app: webb, part: shop}", Status::Warned)]
    #[case("{app: web, part: store}", Status::Warned)]
    #[case("{app: n-150, part: shop}", Status::Passed)]
    fn a_crowd_with_one_label_hides_no_match_and_no_near_miss(#[case] selector: &str, #[case] expected: Status) {
        let crowd = String::from_iter((0..2 * MOST_COMPARED).map(|n| fixtures::deployment(&format!("n-{n}"), "", "")));
        let service = fixtures::named("v1", "Service", &format!("spec: {{selector: {selector}}}"));
        assert_eq!(
            CHECK.status(&fixtures::linted(&(crowd + &fixtures::deployment("web", "", "") + &service))),
            expected
        );
    }
}
