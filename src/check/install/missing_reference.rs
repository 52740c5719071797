use std::{
    cell::LazyCell,
    collections::{BTreeMap, HashSet},
};

use serde_json::Value;

use super::{
    reference_table,
    references::{self, Reference},
};
use crate::{
    check::{Check, Facts, Outcome, webhook::WebhookBackend},
    evidence::install::NotReadyReason,
    model::{
        Depth, Field, Finding, Object, ObjectId, Symptom, Workload,
        rbac::{self, Request},
    },
};

pub const CHECK: Check = Check {
    id: "install/missing-reference",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "An object names another, or a key or port of it, that does not exist",
    cause: "A pod's Secret, ConfigMap, account, claim or PriorityClass, a route's Service, or an autoscaler's target is \
            missing. The object is accepted, and then never works. Classes, Gateways and a StatefulSet's Service are \
            reported only beside one of nearly that name. It goes unnoticed on a cluster where \
            the object was once made by hand. It is a warning in a namespace that the stack does not define, since \
            the object may be there beforehand.",
    remediation: "add the object to the stack, mark the reference `optional`, or declare the object with `--given`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut wanted: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let of_pods = facts.workloads().flat_map(|workload| references::of(&workload));
    for reference in of_pods.chain(facts.stack.iter().flat_map(reference_table::of)) {
        wanted.entry(reference.target.clone()).or_default().push(reference);
    }
    let (mentioned, callees) = (LazyCell::new(|| mentioned(facts)), LazyCell::new(|| WebhookBackend::all(facts)));
    let issued = issued(facts);
    for (target, mut references) in wanted {
        out.judged();
        references.sort_by_key(|reference| (reference.is_often_given, reference.name.object.id()));
        let is_automatic =
            matches!((&*target.kind, &*target.name), ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt"));
        if is_automatic || issued.contains(&target) {
            continue;
        }
        let existing = facts.world.get(&target);
        let suspicion = match existing {
            Some(object) => missing_key(facts, object, &references).or_else(|| missing_port(object, &references)),
            None if references[0].is_often_given && !has_stand_by(facts, &target) => None,
            None => Some(missing_object(facts, &target, &references[0])),
        };
        let Some(mut finding) = suspicion else { continue };
        let resource = rbac::resource_of(facts.world, &target);
        let verbs: &[_] = if existing.is_some() { &["update", "patch"] } else { &["create"] };
        let may_be_made = mentioned.contains(target.name.as_str())
            || verbs.iter().any(|verb| facts.stack_may(Request::new(verb, &target.group, &resource).on(&target)));
        if may_be_made
            && !references
                .iter()
                .any(|reference| Workload::of(reference.name.object).is_some() && !reference.is_often_given)
        {
            // No pod waits for it, so not even running pods tell when it is due.
            continue;
        }
        for stuck in facts.unsettled() {
            let is_its_user = references.iter().any(|reference| *reference.name.object.id() == stuck.object);
            if is_its_user && (stuck.cause.contains(&target.name) || stuck.kind == NotReadyReason::NotReady) {
                finding = finding.explains(Symptom::NotReady(stuck.object.clone()));
            }
        }
        if let Some(reason) = facts.blind_to(&target) {
            out.not_checked(reason);
        } else if may_be_made && facts.setting.depth < Depth::Pods && finding.explains.is_empty() {
            out.not_checked(format!("{target} may be made at run time, which needs running pods"));
        } else {
            for reference in references.iter().filter(|reference| is_needed(reference) && !reference.is_often_given) {
                finding.explains.extend(WebhookBackend::cut_off_by(&callees, reference.name.object.id()));
            }
            let others = references.iter().map(|reference| reference.name.object.id());
            finding.related.extend(others.filter(|id| Some(*id) != finding.object.as_ref()).cloned());
            out.report(finding);
        }
    }
}

fn missing_object(facts: &Facts<'_>, target: &ObjectId, reference: &Reference<'_>) -> Finding {
    let is_certain = target.namespace_id().is_some_and(|home| facts.stack.contains(&home))
        && is_needed(reference)
        && !reference.is_often_given;
    let message = format!("{} references {target}, which does not exist", reference.name.object.id());
    Finding::error_if(is_certain, message)
        .at(&reference.name)
        .label(format!("no such {}", target.kind))
        .key(target)
        .suggests(facts.lookalike(target))
}

/// Whether the stack has what was meant instead. Secrets of like names are common, and cert-manager makes those of an Ingress.
fn has_stand_by(facts: &Facts<'_>, target: &ObjectId) -> bool {
    !target.is("Secret") && facts.lookalike(target).is_some_and(|meant| meant.namespace() == target.namespace)
}

fn missing_port(service: &Object, references: &[Reference<'_>]) -> Option<Finding> {
    let has = |port: &Field<'_>| {
        service
            .at("/spec/ports")
            .items()
            .any(|own| own.value["port"] == *port.value || own.value["name"] == *port.value)
    };
    let port = references
        .iter()
        .flat_map(|reference| &reference.port)
        .find(|port| service.at("/spec/ports").exists() && !has(port))?;
    let finding = Finding::error(format!(
        "{} sends to the port {}, which {} does not have",
        port.object.id(),
        port.value,
        service.id()
    ));
    Some(
        finding
            .at(port)
            .label("no such port")
            .help("name the Service's `port`, not its `targetPort`")
            .key(service.id())
            .related(service.id()),
    )
}

/// The kubelet passes over a volume that no container mounts.
fn is_needed(reference: &Reference<'_>) -> bool {
    let Some((spec, rest)) = reference.name.pointer.split_once("/volumes/") else { return true };
    let spec = reference.name.object.at(spec);
    let volume = spec.at(&format!("/volumes/{}/name", rest.split('/').next().unwrap_or_default()));
    let containers = spec.get("containers").items().chain(spec.get("initContainers").items());
    containers.flat_map(|c| c.get("volumeMounts").items()).any(|mount| mount.get("name").value == volume.value)
}

fn missing_key(facts: &Facts<'_>, object: &Object, references: &[Reference<'_>]) -> Option<Finding> {
    let has = |key: &str| {
        let versions = [object].into_iter().chain(facts.live.get(object.id()));
        versions
            .flat_map(|o| ["data", "stringData", "binaryData"].map(|map| o.json()[map].get(key)))
            .any(|v| v.is_some())
    };
    // Kubernetes fills a token's Secret in.
    let is_complete = object.at("/type").text() != "kubernetes.io/service-account-token";
    let key = references.iter().flat_map(|reference| &reference.keys).find(|key| is_complete && !has(key.text()))?;
    let message =
        format!("the pods of {} need the key {} of {}, which has none", key.object.id(), key.value, object.id());
    let finding = Finding::error(message).at(key).label("no such key").help("correct the key, or add it");
    Some(finding.key(object.id()).related(object.id()))
}

/// The Secrets that cert-manager makes.
fn issued(facts: &Facts<'_>) -> HashSet<ObjectId> {
    let secret = |c: &Object| ObjectId::core("Secret", c.namespace(), c.at("/spec/secretName").text());
    facts.world.of_kind("Certificate").map(secret).collect()
}

/// The names that other controllers are told of, in custom resources and annotations, and may make objects for.
fn mentioned<'a>(facts: &Facts<'a>) -> HashSet<&'a str> {
    let mut open: Vec<&Value> = Vec::new();
    for object in facts.world.iter().filter(|object| !object.id().is_cert_manager() && !reference_table::knows(object))
    {
        if object.is("Service") {
            let annotations = object.at("/metadata/annotations").entries();
            open.extend(annotations.filter(|(key, _)| !key.starts_with("meta.helm.sh/")).map(|(_, name)| name.value));
        } else if !object.id().is_built_in() {
            open.extend([&object.json()["spec"], &object.json()["metadata"]["name"]]);
        }
    }
    let mut names = HashSet::new();
    while let Some(value) = open.pop() {
        names.extend(value.as_str());
        open.extend(value.as_array().into_iter().flatten());
        open.extend(value.as_object().into_iter().flat_map(|map| map.values()));
    }
    names
}

#[cfg(test)]
mod of_table {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case(
        "networking.k8s.io/v1",
        "Ingress",
        "defaultBackend: {service: {name: web, port: {number: 80}}}, ingressClassName: any",
        Status::Passed
    )]
    #[case(
        "networking.k8s.io/v1",
        "Ingress",
        "defaultBackend: {service: {name: web, port: {number: 8080}}}",
        Status::Failed
    )]
    #[case(
        "gateway.networking.k8s.io/v1",
        "HTTPRoute",
        "rules: [{backendRefs: [{name: api, port: 80}]}]",
        Status::Warned
    )]
    #[case(
        "gateway.networking.k8s.io/v1",
        "HTTPRoute",
        "rules: [{backendRefs: [{name: api, namespace: theirs}]}]",
        Status::Passed
    )]
    #[case(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}",
        Status::Warned
    )]
    #[case(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}",
        Status::Passed
    )]
    #[case("apps/v1", "StatefulSet", "serviceName: unused", Status::Passed)]
    fn a_reference_resolves(#[case] version: &str, #[case] kind: &str, #[case] spec: &str, #[case] expected: Status) {
        let service = fixtures::named("v1", "Service", "spec: {ports: [{port: 80, targetPort: 8080}]}");
        let stack = fixtures::deployment("shop", "", "")
            + &service
            + &fixtures::named(version, kind, &format!("spec: {{{spec}}}"));
        assert_eq!(CHECK.status(&fixtures::linted(&stack)), expected);
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    fn needing(setting: &str) -> StackFixture {
        StackFixture::sound()
            .with("args: []", setting)
            .plus("{apiVersion: v1, kind: ConfigMap, metadata: {name: prices, namespace: shop}, data: {tea: '1'}}")
    }

    const PASSWORD: &str = "envFrom: [{secretRef: {name: password}}]";
    const SEALED: &str = "{apiVersion: vault.example/v1, kind: Sealed, metadata: {name: password, namespace: shop}}";

    #[rstest]
    #[case::secret(needing(PASSWORD), Status::Failed)]
    #[case::volume(needing("volumeMounts: [{name: tls}]").with("{secretName: tls}", "{secretName: x}"), Status::Failed)]
    #[case::account(StackFixture::sound().with("serviceAccountName: clerk", "serviceAccountName: x"), Status::Failed)]
    #[case::key(needing("env: [{valueFrom: {configMapKeyRef: {name: prices, key: rum}}}]"), Status::Failed)]
    #[case::namespace_of_the_user(needing(PASSWORD).with("{name: shop}", "{name: other}"), Status::Warned)]
    #[case::may_be_created(
        needing(PASSWORD).granted("{apiGroups: [''], resources: [secrets], verbs: [create]}"),
        Status::NotChecked
    )]
    #[case::made_from_a_custom_resource(needing(PASSWORD).plus(SEALED), Status::NotChecked)]
    #[case::optional(needing("envFrom: [{secretRef: {name: password, optional: true}}]"), Status::Passed)]
    #[case::present(needing("env: [{valueFrom: {configMapKeyRef: {name: prices, key: tea}}}]"), Status::Passed)]
    fn what_a_pod_needs_must_be_made(#[case] fixture: StackFixture, #[case] expected: Status) {
        assert_eq!(CHECK.status(&fixture.linted()), expected);
    }
}
