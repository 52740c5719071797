//! What keeps a deleted object from going. Pure functions of the cluster's state.

use std::{collections::BTreeSet, sync::LazyLock};

use jiff::{SignedDuration, Timestamp};
use regex::Regex;

use crate::{
    evidence::{
        cluster::AuditEntry,
        install::{Trouble, Unsettled},
    },
    model::{Lineage, Object, Objects, rbac},
};

/// What the kubelet takes to end a pod once its grace period is over.
const KILLING: SignedDuration = SignedDuration::from_secs(30);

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

/// A pod's `deletionTimestamp` is the end of its grace period.
pub fn is_in_grace(object: &Object, now: Timestamp) -> bool {
    let end = object.at("/metadata/deletionTimestamp").parse::<Timestamp>().filter(|_| object.is("Pod"));
    end.is_some_and(|end| now.duration_since(end) < KILLING) && !object.has_foreign_finalizer()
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
pub fn will_go(object: &Object, live: &Objects, now: Timestamp) -> bool {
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

/// What has a controller's finalizer and is on its way out: it, its namespace or an owner was deleted.
pub fn to_be_finalized(live: &Objects) -> Vec<Object> {
    let (none, present) = (Objects::default(), live.iter().map(Object::uid).collect::<BTreeSet<_>>());
    let lineage = Lineage::new(&none, live);
    let is_doomed = |object: &Object| {
        let home = object.id().home().and_then(|home| live.get(&home));
        let is_orphan = |o: &Object| o.owners().next().is_some() && !o.owners().any(|owner| present.contains(owner));
        home.is_some_and(Object::is_deleted) || lineage.line(object).any(|o| o.is_deleted() || is_orphan(o))
    };
    live.iter().filter(|object| object.has_foreign_finalizer() && is_doomed(object)).cloned().collect()
}

/// Of what does not go, the objects that hold the others up.
pub fn causes(stuck: &[Object]) -> Vec<Unsettled> {
    let has_holder = stuck.iter().any(is_held);
    let describe = |object: &Object| {
        let cause = match Vec::from_iter(object.foreign_finalizers()).join(", ") {
            finalizers if is_held(object) => format!("nothing removes the finalizer {finalizers}"),
            _ if has_holder || !object.is_deleted() => return None,
            _ if complaints(object).next().is_some() => Vec::from_iter(complaints(object)).join("; "),
            _ => "it was deleted, and is still there".to_owned(),
        };
        Some(Unsettled { object: object.id().clone(), kind: Trouble::Stuck, cause })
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
    fn a_namespace_that_waits_only_for_pods_will_go(
        #[case] words: &str,
        #[case] live: Vec<Object>,
        #[case] goes: bool,
    ) {
        let status = json!({"conditions": [{"status": "True", "message": words}]});
        let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "deletionTimestamp": NOON}, "status": status});
        assert_eq!(will_go(&Object::new(namespace), &live.into(), NOON.parse().unwrap()), goes);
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
        assert_eq!(to_be_finalized(&all[gone..].iter().collect()).len(), expected);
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
        assert_eq!(will_go(&claim, &vec![user].into(), NOON.parse().unwrap()), goes);
    }
}
