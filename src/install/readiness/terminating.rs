//! What keeps a deleted object in Terminating.

use std::{collections::BTreeSet, sync::LazyLock};

use jiff::Timestamp;
use regex::Regex;

use crate::{
    evidence::{
        cluster::AuditEntry,
        install::{NotReadyObject, NotReadyReason},
    },
    host::timeouts,
    model::{
        Lineage, Object, ObjectId, Objects, rbac,
        webhook::{Webhook, WebhookKind},
    },
};

/// Whether a deleted object waits for a controller other than Kubernetes' own.
pub fn is_held(object: &Object) -> bool {
    object.is_deleted() && object.has_foreign_finalizer()
}

/// Whether an object waits for others to go.
pub fn is_container(object: &Object) -> bool {
    object.is("Namespace") || object.is("CustomResourceDefinition")
}

/// What a namespace says is holding it up.
pub fn complaints(object: &Object) -> impl Iterator<Item = &str> {
    let conditions = object.at("/status/conditions").items().filter(|_| object.is("Namespace"));
    conditions
        .filter(|condition| condition.get("status").text() == "True")
        .map(|condition| condition.get("message").text())
}

/// A pod's `deletionTimestamp` is the end of its grace period, after which the kubelet still has to kill it.
pub fn is_in_grace(object: &Object, now: Timestamp) -> bool {
    let end = object.at("/metadata/deletionTimestamp").parse::<Timestamp>().filter(|_| object.is("Pod"));
    end.is_some_and(|end| now < end + timeouts().answer) && !object.has_foreign_finalizer()
}

/// Whether a deleted namespace complains of nothing but pods and their claims. From Kubernetes 1.33 on it is silent while it has any.
pub fn may_wait_for_pods(namespace: &Object) -> bool {
    static OF_PODS: LazyLock<Regex> = LazyLock::new(|| {
        let kinds = r"(pods\. has|persistentvolumeclaims\. has|kubernetes\.io/pvc-protection in)";
        Regex::new(&format!(r"^Some [a-z ]+:( {kinds} \d+ resource instances,?)+$")).expect("a valid pattern")
    });
    namespace.is("Namespace") && namespace.is_deleted() && complaints(namespace).all(|words| OF_PODS.is_match(words))
}

pub fn has_pods(namespace: &Object, objects: &Objects) -> bool {
    objects.of_kind("Pod").any(|pod| pod.namespace() == namespace.name())
}

/// Whether an object will go with no help from the stack, once pods have had their grace period.
pub fn waits_only_for_pods(object: &Object, live: &Objects, now: Timestamp) -> bool {
    let content = || live.iter().filter(|content| content.namespace() == object.name());
    let goes_with_it = |content: &Object| match content.is("Pod") {
        true => is_in_grace(content, now),
        false => !content.has_foreign_finalizer(),
    };
    let is_claimed_by = |pod: &&Object| {
        let mut claims = pod.at("/spec/volumes").items().map(|volume| volume.at("/persistentVolumeClaim/claimName"));
        pod.namespace() == object.namespace() && claims.any(|claim| claim.text() == object.name())
    };
    match object.id().kind.as_str() {
        _ if !object.is_deleted() || object.has_foreign_finalizer() => false,
        "Namespace" => {
            let is_plain = object.at("/spec/finalizers").items().count() <= 1;
            may_wait_for_pods(object) && has_pods(object, live) && is_plain && content().all(goes_with_it)
        }
        "PersistentVolumeClaim" => {
            let users: Vec<_> = live.of_kind("Pod").filter(is_claimed_by).collect();
            !users.is_empty() && users.iter().all(|pod| is_in_grace(pod, now))
        }
        _ => is_in_grace(object, now),
    }
}

/// Whether Kubernetes' own controllers can finish all that has been deleted, with nothing of the stack's to ask.
///
/// They then always do, but the namespace controller alone waits 5 s before it begins, and the API server takes as
/// long to remove a large CRD as to create it.
pub fn is_unobstructed(live: &Objects, foreign: &BTreeSet<ObjectId>) -> bool {
    let has_objects = |crd: &Object| {
        let (group, kind) = (crd.at("/spec/group").text(), crd.at("/spec/names/kind").text());
        live.of_custom_kind(group, kind).next().is_some()
    };
    let is_in_the_way = |hook: Webhook<'_>| match hook.kind {
        _ if hook.owner.is_of_harness() => false,
        // Without a CA, the server cannot even tell that a kind has no objects.
        WebhookKind::Conversion if hook.has_ca() && !has_objects(hook.owner) => false,
        _ if !foreign.contains(hook.owner.id()) => true,
        WebhookKind::AggregatedApi => !hook.owner.has_condition("Available"),
        _ => hook.takes("DELETE"),
    };
    let is_in_trouble = |namespace: &Object| {
        namespace.is_deleted()
            && (!may_wait_for_pods(namespace) || namespace.at("/spec/finalizers").items().count() > 1)
    };
    !Webhook::all(live).any(is_in_the_way)
        && live.of_kind("ValidatingAdmissionPolicyBinding").next().is_none()
        && !live.of_kind("Namespace").any(is_in_trouble)
        && !doomed(live).iter().any(Object::has_foreign_finalizer)
}

/// Whether an object that is on its way out needs no more than time, if all [`is_unobstructed`].
pub fn is_routine(object: &Object, live: &Objects) -> bool {
    let namespace = object.id().namespace_id().and_then(|id| live.get(&id));
    let is_dependent = object.owners().next().is_some() && (!object.is_deleted() || object.is("Pod"));
    is_container(object) || is_dependent || namespace.is_some_and(Object::is_deleted)
}

/// What is on its way out: it, its namespace, its CRD or an owner was deleted.
pub fn doomed(live: &Objects) -> Vec<Object> {
    let (none, present) = (Objects::default(), live.iter().map(Object::uid).collect::<BTreeSet<_>>());
    let lineage = Lineage::new(&none, live);
    let is_doomed = |object: &Object| {
        let home = object.id().namespace_id().and_then(|home| live.get(&home));
        let is_orphan = |o: &Object| o.owners().next().is_some() && !o.owners().any(|owner| present.contains(owner));
        let definition = Some(object.id()).filter(|id| !id.is_built_in()).and_then(|id| live.definition_of(id));
        home.into_iter().chain(definition).any(Object::is_deleted)
            || lineage.line(object).any(|o| o.is_deleted() || is_orphan(o))
    };
    live.iter().filter(|object| is_doomed(object)).cloned().collect()
}

/// Of what does not go, the objects that hold the others up.
pub fn causes(stuck: &[Object]) -> Vec<NotReadyObject> {
    let has_holder = stuck.iter().any(is_held);
    let describe = |object: &Object| {
        let cause = match Vec::from_iter(object.foreign_finalizers()).join(", ") {
            finalizers if is_held(object) => format!("nothing removes the finalizer {finalizers}"),
            _ if has_holder => return None,
            _ if !object.is_deleted() && stuck.iter().any(Object::is_deleted) => return None,
            _ if !object.is_deleted() && object.owners().next().is_some() => {
                "its owner is gone, and the garbage collector does not delete it".to_owned()
            }
            _ if complaints(object).next().is_some() => Vec::from_iter(complaints(object)).join("; "),
            _ => "it was deleted, and is still there".to_owned(),
        };
        Some(NotReadyObject { object: object.id().clone(), kind: NotReadyReason::Stuck, cause })
    };
    stuck.iter().filter_map(describe).collect()
}

/// The last of a controller's writes to an object that was refused after the object's deletion.
pub fn denial<'r>(object: &Object, known: &Objects, refusals: &'r [AuditEntry]) -> Option<&'r AuditEntry> {
    let (id, resource) = (object.id(), rbac::resource_of(known, object.id()));
    let deleted = object.at("/metadata/deletionTimestamp").parse::<Timestamp>();
    let is_denial = |entry: &&AuditEntry| {
        let place = (entry.namespace.as_deref().unwrap_or_default(), entry.name.as_deref().unwrap_or_default());
        (&entry.group, &entry.resource, place) == (&id.group, &resource, (object.namespace(), object.name()))
            && matches!(entry.verb.as_str(), "update" | "patch")
            && entry.subresource.is_none()
            && entry.account().is_some()
            // A conflict is only a write that came second.
            && entry.code != 409
            && entry.last >= deleted
    };
    refusals.iter().filter(is_denial).max_by_key(|entry| entry.last)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::{Value, json};

    use super::*;

    const NOON: &str = "2026-01-01T12:00:00Z";
    const PODS: &str = "Some resources are remaining: pods. has 2 resource instances";

    fn object(kind: &str, name: &str, mut metadata: Value) -> Object {
        json_patch::merge(&mut metadata, &json!({"name": name, "uid": name, "namespace": "shop"}));
        Object::new(json!({"apiVersion": "v1", "kind": kind, "metadata": metadata}))
    }

    fn pod(end_of_grace: &str) -> Object {
        object("Pod", "pod", json!({"deletionTimestamp": end_of_grace}))
    }

    fn finalized(mut metadata: Value) -> Object {
        metadata["finalizers"] = json!(["shop.test/clean"]);
        object("ConfigMap", "child", metadata)
    }

    #[rstest]
    #[case::pods_in_grace(PODS, vec![pod("2026-01-01T12:09:00Z")], true)]
    #[case::with_claims(&format!("{PODS}, persistentvolumeclaims. has 1 resource instances"), vec![pod(NOON)], true)]
    #[case::with_others(&format!("{PODS}, shops.a.test has 1 resource instances"), vec![pod(NOON)], false)]
    #[case::pods_gone_since(PODS, vec![], false)]
    #[case::a_pod_past_its_grace(PODS, vec![pod("2026-01-01T11:58:00Z")], false)]
    #[case::a_finalizer_behind_the_pods(PODS, vec![pod(NOON), finalized(json!({}))], false)]
    #[case::an_api_is_down("Discovery failed for some groups", vec![pod(NOON)], false)]
    fn a_namespace_that_waits_only_for_pods_waits_only_for_pods(
        #[case] words: &str,
        #[case] live: Vec<Object>,
        #[case] goes: bool,
    ) {
        let status = json!({"conditions": [{"status": "True", "message": words}]});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "deletionTimestamp": NOON}, "status": status});
        assert_eq!(waits_only_for_pods(&Object::new(namespace), &live.into(), NOON.parse().unwrap()), goes);
    }

    #[rstest]
    #[case::its_grandparent_is_gone(1, 1)]
    #[case::all_are_there(0, 0)]
    fn a_finalizer_on_a_descendant_is_waited_for(#[case] gone: usize, #[case] expected: usize) {
        let owned_by = |uid: &str| json!({"ownerReferences": [{"uid": uid}]});
        let all = [
            object("Service", "root", json!({})),
            object("Secret", "parent", owned_by("root")),
            finalized(owned_by("parent")),
        ];
        let live = all[gone..].iter().collect();
        assert_eq!(doomed(&live).into_iter().filter(Object::has_foreign_finalizer).count(), expected);
        assert_eq!(is_unobstructed(&live, &BTreeSet::new()), expected == 0);
    }

    #[rstest]
    #[case::left_by_the_stack("CREATE", false, false)]
    #[case::given("CREATE", true, true)]
    #[case::given_and_asked_about_deletions("DELETE", true, false)]
    fn a_webhook_that_remains_may_hold_a_deletion_up(
        #[case] operation: &str,
        #[case] is_given: bool,
        #[case] is: bool,
    ) {
        let webhook = object("ValidatingWebhookConfiguration", "guard", json!({}))
            .edited(|json| json["webhooks"] = json!([{"rules": [{"operations": [operation]}]}]));
        let foreign = is_given.then(|| webhook.id().clone()).into_iter().collect();
        assert_eq!(is_unobstructed(&vec![webhook].into(), &foreign), is);
    }

    #[test]
    fn a_dependent_that_is_never_collected_is_stuck() {
        let [cause] =
            causes(&[object("Secret", "child", json!({"ownerReferences": [{"uid": "gone"}]}))]).try_into().unwrap();
        assert!(cause.cause.contains("garbage collector"), "{cause:?}");
    }

    #[rstest]
    #[case::denied(403, "2026-01-01T12:00:01Z", true)]
    #[case::before_the_deletion(403, "2026-01-01T11:59:00Z", false)]
    #[case::a_conflict(409, "2026-01-01T12:00:01Z", false)]
    fn only_a_denial_after_the_deletion_is_quoted(#[case] code: u16, #[case] last: &str, #[case] is_quoted: bool) {
        let entry = json!({"user": "system:serviceaccount:a:b", "verb": "patch", "resource": "configmaps",
            "namespace": "shop", "name": "child", "code": code, "last": last});
        let refusals = [serde_json::from_value(entry).unwrap()];
        let stuck = finalized(json!({"deletionTimestamp": NOON}));
        assert_eq!(denial(&stuck, &Objects::default(), &refusals).is_some(), is_quoted);
    }

    #[rstest]
    #[case(json!(NOON), true)]
    #[case(Value::Null, false)]
    fn a_claim_goes_with_the_pods_that_use_it(#[case] deleted: Value, #[case] goes: bool) {
        let volumes = json!({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]});
        let user = object("Pod", "pod", json!({"deletionTimestamp": deleted})).edited(|pod| pod["spec"] = volumes);
        let claim = object("PersistentVolumeClaim", "data", json!({"deletionTimestamp": NOON}));
        assert_eq!(waits_only_for_pods(&claim, &vec![user].into(), NOON.parse().unwrap()), goes);
    }
}
