use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::{evidence::install::NotReadyReason, model::Object};

fn object(kind: &str, name: &str, mut json: Value) -> Object {
    json_patch::merge(&mut json, &json!({"kind": kind, "metadata": {"name": name, "namespace": "a", "uid": name}}));
    json.as_object_mut().unwrap().entry("apiVersion").or_insert("v1".into());
    Object::new(json)
}

fn event(order: u32, kind: &str, reason: &str, message: &str) -> Object {
    let metadata = json!({"resourceVersion": order.to_string()});
    let about = json!({"uid": "pod"});
    let json =
        json!({"metadata": metadata, "involvedObject": about, "type": kind, "reason": reason, "message": message});
    object("Event", &format!("event-{order}"), json)
}

fn not_ready(subject: Object, others: Vec<Object>) -> Option<NotReady> {
    View::new(&others.into(), true).not_ready(&subject)
}

#[rstest]
#[case::still_missing(json!([]), vec![], true)]
#[case::there_by_now(json!([]), vec![object("Secret", "tls", json!({}))], false)]
#[case::another_one_is_there(json!([]), vec![object("ConfigMap", "tls", json!({}))], true)]
#[case::pulling_since(json!([]), vec![event(2, "Normal", "Pulling", "")], false)]
#[case::mounted(json!([{"type": "PodReadyToStartContainers", "status": "True"}]), vec![], false)]
fn a_failed_mount_counts_while_its_cause_lasts(
    #[case] conditions: Value,
    #[case] mut live: Vec<Object>,
    #[case] is: bool,
) {
    live.push(event(
        1,
        "Warning",
        "FailedMount",
        r#"MountVolume.SetUp failed for volume "v" : secret "tls" not found"#,
    ));
    let wait = not_ready(object("Pod", "pod", json!({"status": {"conditions": conditions}})), live);
    assert_eq!(matches!(wait, Some(NotReady::Troubled { .. })), is, "{wait:?}");
}

#[rstest]
#[case(json!({"waiting": {"reason": "CrashLoopBackOff"}}), true)]
#[case(json!({"running": {}}), false)]
fn a_container_that_runs_again_may_come_up(#[case] state: Value, #[case] is_troubled: bool) {
    let status = json!({"state": state, "lastState": {"terminated": {"exitCode": 1}}, "restartCount": 3});
    let wait = not_ready(object("Pod", "pod", json!({"status": {"containerStatuses": [status]}})), Vec::new());
    assert_eq!(matches!(wait, Some(NotReady::Troubled { .. })), is_troubled, "{wait:?}");
}

#[rstest]
#[case(json!({"status": {}}), Value::Null, Some(NotReady::NoStatus))]
#[case(json!({}), Value::Null, None)]
#[case(json!({"status": {}}), json!({"conditions": [{"type": "Ready", "status": "Unknown"}]}), Some(NotReady::BestEffort))]
#[case(json!({"status": {}}), json!({"conditions": [{"type": "Ready", "status": "True"}]}), None)]
#[case(json!({"status": {}}), json!({"phase": "Up"}), None)]
fn a_custom_resource_is_waited_for(#[case] subresources: Value, #[case] status: Value, #[case] wait: Option<NotReady>) {
    let spec = json!({"group": "a.test", "names": {"kind": "Shop"}, "versions": [{"subresources": subresources}]});
    let crd =
        object("CustomResourceDefinition", "shops", json!({"apiVersion": "apiextensions.k8s.io/v1", "spec": spec}));
    assert_eq!(not_ready(object("Shop", "one", json!({"apiVersion": "a.test/v1", "status": status})), vec![crd]), wait);
}

fn stateful_set(status: Value, strategy: Value) -> Object {
    let (metadata, spec) = (json!({"generation": 2}), json!({"replicas": 2, "updateStrategy": strategy}));
    object("StatefulSet", "db", json!({"apiVersion": "apps/v1", "metadata": metadata, "spec": spec, "status": status}))
}

#[rstest]
#[case::rolled_out((2, 2, 2, 2), json!({}), true)]
#[case::of_the_last_generation((1, 2, 2, 2), json!({}), false)]
#[case::one_is_not_ready((2, 1, 2, 2), json!({}), false)]
#[case::one_is_old((2, 2, 1, 2), json!({}), false)]
#[case::and_is_meant_to_be((2, 2, 1, 2), json!({"rollingUpdate": {"partition": 1}}), true)]
#[case::one_too_many((2, 2, 2, 3), json!({}), false)]
fn a_workload_is_ready_once_it_has_rolled_out(
    #[case] counts: (u8, u8, u8, u8),
    #[case] strategy: Value,
    #[case] is: bool,
) {
    let status = json!({"observedGeneration": counts.0, "readyReplicas": counts.1, "updatedReplicas": counts.2, "replicas": counts.3});
    assert_eq!(not_ready(stateful_set(status, strategy), Vec::new()).is_none(), is);
}

#[rstest]
#[case("serviceaccount \"a\" not found", false)]
#[case("violates PodSecurity \"restricted\"", true)]
fn only_a_policys_refusal_is_for_good(#[case] words: &str, #[case] is_final: bool) {
    let refusal =
        event(1, "Warning", "FailedCreate", words).edited(|event| event["involvedObject"]["uid"] = "db".into());
    match not_ready(stateful_set(json!({"observedGeneration": 2}), Value::Null), vec![refusal]).unwrap() {
        NotReady::Failed { cause, .. } => assert!(is_final, "{cause}"),
        other => {
            assert_eq!(
                other,
                NotReady::Troubled { kind: NotReadyReason::PodsRefused, cause: words.into(), attempts: Some(1) }
            )
        }
    }
}

#[rstest]
#[case("NamesAccepted", "ShortNamesConflict", true)]
#[case("Established", "InvalidCABundle", true)]
#[case("Established", "Installing", false)]
fn a_crd_says_why_it_will_not_be_served(#[case] kind: &str, #[case] reason: &str, #[case] is_fault: bool) {
    let status = json!({"conditions": [{"type": kind, "status": "False", "reason": reason, "message": "no"}]});
    assert_eq!(crd_fault(&object("CustomResourceDefinition", "a", json!({"status": status}))).is_some(), is_fault);
}
