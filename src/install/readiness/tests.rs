use rstest::rstest;
use serde_json::{Value, json};

use super::*;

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

fn wait_for(subject: Object, others: Vec<Object>) -> Option<Wait> {
    View::new(&others.into(), true).wait_for(&subject)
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
    let wait = wait_for(object("Pod", "pod", json!({"status": {"conditions": conditions}})), live);
    assert_eq!(matches!(wait, Some(Wait::Troubled { .. })), is, "{wait:?}");
}

#[rstest]
#[case(json!({"waiting": {"reason": "CrashLoopBackOff"}}), true)]
#[case(json!({"running": {}}), false)]
fn a_container_that_runs_again_may_come_up(#[case] state: Value, #[case] is_troubled: bool) {
    let status = json!({"state": state, "lastState": {"terminated": {"exitCode": 1}}, "restartCount": 3});
    let wait = wait_for(object("Pod", "pod", json!({"status": {"containerStatuses": [status]}})), Vec::new());
    assert_eq!(matches!(wait, Some(Wait::Troubled { .. })), is_troubled, "{wait:?}");
}

#[rstest]
#[case(json!({"status": {}}), Value::Null, Some(Wait::Unanswered))]
#[case(json!({}), Value::Null, None)]
#[case(json!({"status": {}}), json!({"conditions": [{"type": "Ready", "status": "Unknown"}]}), Some(Wait::Courtesy))]
#[case(json!({"status": {}}), json!({"conditions": [{"type": "Ready", "status": "True"}]}), None)]
#[case(json!({"status": {}}), json!({"phase": "Up"}), None)]
fn a_custom_resource_is_waited_for(#[case] subresources: Value, #[case] status: Value, #[case] wait: Option<Wait>) {
    let spec = json!({"group": "a.test", "names": {"kind": "Shop"}, "versions": [{"subresources": subresources}]});
    let crd =
        object("CustomResourceDefinition", "shops", json!({"apiVersion": "apiextensions.k8s.io/v1", "spec": spec}));
    assert_eq!(wait_for(object("Shop", "one", json!({"apiVersion": "a.test/v1", "status": status})), vec![crd]), wait);
}
