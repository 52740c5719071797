use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::model::{Object, Objects, Workload};

fn pod(spec: Value) -> Object {
    Object::new(json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"namespace": "app", "name": "p"}, "spec": spec}))
}

fn container(context: Value) -> Value {
    json!({"containers": [{"name": "c", "securityContext": context}]})
}

/// A namespace with the range 5000 to 5099, whose default account is bound to a built-in constraint.
fn cluster(granted: &str) -> Objects {
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace",
        "metadata": {"name": "app", "annotations": {UidRange::ANNOTATION: "5000/100"}}});
    let binding = json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "RoleBinding",
        "metadata": {"namespace": "app", "name": "b"},
        "roleRef": {"kind": "ClusterRole", "name": format!("{ROLE_PREFIX}{granted}")},
        "subjects": [{"kind": "ServiceAccount", "name": "default"}]});
    [namespace, binding].into_iter().map(Object::new).collect()
}

fn admit<'a>(objects: &Objects, pod: &'a Object) -> Admission<'a> {
    Admission::of(objects, &Workload::of(pod).unwrap())
}

#[rstest]
#[case("1000/10", Some((1000, 1009)))]
#[case("1000-1009,5/1", Some((1000, 1009)))]
#[case("1000/0", None)]
#[case("9-1", None)]
#[case("many", None)]
fn ranges_are_read(#[case] text: &str, #[case] expected: Option<(i64, i64)>) {
    assert_eq!(UidRange::parse(text).map(|range| (range.first, range.last)), expected);
}

#[rstest]
#[case(container(json!({"runAsUser": 1000})), "/containers/0/securityContext/runAsUser", "nonroot-v2")]
#[case(container(json!({"runAsUser": 0})), "/containers/0/securityContext/runAsUser", "anyuid")]
#[case(json!({"securityContext": {"fsGroup": 5001}}), "/securityContext/fsGroup", "anyuid")]
#[case(container(json!({"privileged": true})), "/containers/0/securityContext/privileged", "privileged")]
#[case(container(json!({"allowPrivilegeEscalation": true})), "/containers/0/securityContext/allowPrivilegeEscalation", "anyuid")]
#[case(container(json!({"capabilities": {"add": ["NET_RAW"]}})), "/containers/0/securityContext/capabilities/add/0", "privileged")]
#[case(json!({"hostPID": true}), "/hostPID", "hostaccess")]
#[case(json!({"initContainers": [{"ports": [{"hostPort": 80}]}]}), "/initContainers/0/ports/0/hostPort", "hostnetwork-v2")]
#[case(json!({"volumes": [{"name": "v", "hostPath": {"path": "/"}}]}), "/volumes/0/hostPath", "hostmount-anyuid")]
fn what_is_refused_by_default_passes_with_a_grant(#[case] spec: Value, #[case] pointer: &str, #[case] grant: &str) {
    let pod = pod(spec);
    let refused: Vec<_> = admit(&cluster("none"), &pod).refusals.into_iter().map(|r| r.field.pointer).collect();
    assert_eq!(refused, [format!("/spec{pointer}")]);
    let granted = admit(&cluster(grant), &pod);
    assert_eq!((granted.constraint.name.as_str(), granted.refusals.len()), (grant, 0));
}

#[rstest]
#[case("none", Some(5000))]
#[case("privileged", Some(5000))]
#[case("anyuid", None)]
fn only_anyuid_is_preferred_to_the_strictest(#[case] grant: &str, #[case] uid: Option<i64>) {
    assert_eq!(admit(&cluster(grant), &pod(container(json!({})))).default_uid(), uid);
}

#[test]
fn defaults_are_filled_in_once_and_are_allowed() {
    let objects = cluster("none");
    let once = admit(&objects, &pod(container(json!({"capabilities": {"add": ["NET_BIND_SERVICE"]}})))).defaulted();
    assert_eq!(once["securityContext"], json!({"fsGroup": 5000, "seccompProfile": {"type": "RuntimeDefault"}}));
    let expected = json!({"runAsUser": 5000, "runAsGroup": 0, "runAsNonRoot": true, "allowPrivilegeEscalation": false,
        "capabilities": {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]}});
    assert_eq!(once["containers"][0]["securityContext"], expected);
    let defaulted = pod(once.clone());
    let again = admit(&objects, &defaulted);
    assert!(again.refusals.is_empty() && again.defaulted() == once);
}

#[test]
fn a_stack_may_bring_a_constraint_of_its_own() {
    let mut objects = cluster("none");
    objects.push(Object::new(json!({"apiVersion": format!("{GROUP}/v1"), "kind": KIND, "metadata": {"name": "mesh"},
        "runAsUser": {"type": "MustRunAs", "uid": 1337}, "users": ["system:serviceaccount:app:default"]})));
    for (uid, refusals) in [(1337, 0), (1338, 1)] {
        assert_eq!(admit(&objects, &pod(container(json!({"runAsUser": uid})))).refusals.len(), refusals);
    }
}

/// With a constraint of the stack's own, which is the only one that the pod may be admitted by.
fn under_own(rules: Value, spec: Value) -> (Objects, Object) {
    let mut constraint = json!({"apiVersion": "security.openshift.io/v1", "kind": "SecurityContextConstraints",
        "metadata": {"name": "own"}, "groups": ["system:authenticated"]});
    json_patch::merge(&mut constraint, &rules);
    let pod = pod(spec).edited(|pod| pod["metadata"]["annotations"] = json!({"openshift.io/required-scc": "own"}));
    (cluster("none").iter().cloned().chain([Object::new(constraint)]).collect(), pod)
}

#[rstest]
#[case(json!({"allowHostPID": true}), json!({"hostIPC": true}), json!({"hostPID": true}))]
#[case(json!({"allowPrivilegeEscalation": false}), container(json!({"allowPrivilegeEscalation": true})), container(json!({})))]
#[case(json!({"readOnlyRootFilesystem": true}), container(json!({"readOnlyRootFilesystem": false})), container(json!({})))]
#[case(json!({"volumes": ["secret"]}), json!({"volumes": [{"emptyDir": {}}]}), json!({"volumes": [{"secret": {}}]}))]
#[case(
    json!({"fsGroup": {"type": "MustRunAs", "ranges": [{"min": 7, "max": 9}]}}),
    json!({"securityContext": {"fsGroup": 10}}),
    json!({"securityContext": {"fsGroup": 9}})
)]
fn each_field_of_a_stacks_own_constraint_is_a_rule(
    #[case] rules: Value,
    #[case] refused: Value,
    #[case] admitted: Value,
) {
    let refusals = [refused, admitted].map(|spec| {
        let (objects, pod) = under_own(rules.clone(), spec);
        admit(&objects, &pod).refusals.len()
    });
    assert_eq!(refusals, [1, 0]);
}

#[test]
fn a_stacks_own_constraint_fills_in_its_defaults() {
    let rules = json!({"readOnlyRootFilesystem": true, "runAsUser": {"type": "RunAsAny"},
        "defaultAddCapabilities": ["CHOWN"], "requiredDropCapabilities": ["MKNOD"]});
    let (objects, pod) = under_own(rules, container(json!({})));
    let expected = json!({"readOnlyRootFilesystem": true, "capabilities": {"add": ["CHOWN"], "drop": ["MKNOD"]}});
    assert_eq!(admit(&objects, &pod).defaulted()["containers"][0]["securityContext"], expected);
}
