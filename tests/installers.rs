//! Helm, commands and upgrades on a real API server, and installers that misbehave.

mod common;

use common::TestEnv;
use rstest::rstest;

const GATE: &str = "{apiVersion: v1, kind: Service, metadata: {name: gate}, spec: {type: NodePort, ports: [{port: 80, nodePort: 30010}]}}";

fn suite(stage: &str) -> String {
    format!("apiVersion: shakedown/v1\nkind: Suite\nname: shop\ninstall:\n- {stage}\n")
}

#[test]
fn a_script_that_creates_fails_the_second_time_on_its_own_port() {
    let env = TestEnv::new();
    env.write("gate.yaml", GATE).write("suite.yaml", suite("command: kubectl create -f gate.yaml"));
    let ran = env.run(["run", "suite.yaml"]).exits(1);
    let [error] = ran.findings().try_into().unwrap();
    assert_eq!((error.check.as_str(), error.line()), ("idempotency/already-exists", 5));
    assert!(error.observed().contains("provided port is already allocated"), "{error:?}");
}

#[test]
fn an_uninstaller_that_forgets_a_webhook_stops_every_pod() {
    let hook = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: guard}, webhooks: [
      {name: guard.shop.example, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {name: gate, namespace: default}},
       rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}";
    let env = TestEnv::new();
    env.write("gate.yaml", GATE).write("hook.yaml", hook);
    env.write(
        "suite.yaml",
        suite("{command: kubectl apply -f gate.yaml -f hook.yaml, uninstall: kubectl delete -f gate.yaml}"),
    );
    let leftover = env.run(["run", "suite.yaml", "--skip", "reinstall"]).exits(1).only("uninstall/leftover");
    assert_eq!(leftover.name(), "guard");
    assert!(leftover.message.ends_with("no pod can be created any more"), "{leftover:?}");
}

#[test]
fn a_finalizer_that_never_ends_is_named_and_does_not_hold_the_run() {
    let env = TestEnv::new();
    env.write("in.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: held, finalizers: [shop.example/never]}}");
    assert!(env.run(["run", "in.yaml"]).exits(1).only("uninstall/stuck").observed().contains("shop.example/never"));
    assert_eq!(env.leftovers(), [""; 0]);
}

#[test]
fn a_chart_with_a_random_password_changes_at_each_install_and_one_that_looks_it_up_does_not() {
    let secret = |name: &str, value: &str| {
        format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: {name}}}\ndata:\n  pin: {value}\n")
    };
    let drawn = "randAlphaNum 16 | b64enc";
    let env = TestEnv::new();
    env.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    env.write("chart/templates/drawn.yaml", secret("drawn", &format!("{{{{ {drawn} }}}}")));
    let kept = format!(r#"{{{{ lookup "v1" "Secret" .Release.Namespace "kept" | dig "data" "pin" ({drawn}) }}}}"#);
    env.write("chart/templates/kept.yaml", secret("kept", &kept));
    let ran = env.run(["run", "chart"]).exits(1);
    let [finding] = ran.findings().try_into().unwrap();
    assert_eq!((finding.check.as_str(), finding.name(), finding.line()), ("idempotency/render-differs", "drawn", 5));
    assert_eq!(ran.status("uninstall/leftover"), "passed");
}

#[rstest]
#[case::hangs_and_forks("sleep 1000 & sleep 1000", "3s", "timed out")]
#[case::prints_gigabytes("head -c 2000000000 /dev/zero; echo; echo last words; exit 7", "5m", "last words")]
fn an_installer_that_misbehaves_is_a_finding_and_leaves_nothing(
    #[case] script: &str,
    #[case] timeout: &str,
    #[case] words: &str,
) {
    let env = TestEnv::new();
    env.write("install.sh", script).write("suite.yaml", suite("command: sh install.sh"));
    let ran = env.run(["run", "suite.yaml", "--timeout", timeout, "--skip", "reinstall,uninstall"]).exits(1);
    assert!(ran.only("install/installer-failed").observed().contains(words));
    assert_eq!(env.leftovers(), [""; 0]);
}

#[test]
fn a_retry_that_was_needed_is_a_warning_with_the_first_failure() {
    let env = TestEnv::new();
    env.write("install.sh", "[ -e tried ] || { touch tried; echo not yet >&2; exit 1; }");
    env.write("suite.yaml", suite("{command: sh install.sh, retries: 2}"));
    let ran = env.run(["run", "suite.yaml", "--skip", "reinstall,uninstall"]).exits(0);
    assert!(ran.only("install/needed-retry").observed().contains("not yet"));
}

#[test]
fn an_upgrade_is_two_runs_whose_end_states_are_compared() {
    let map = |name: &str| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}\n---\n");
    let env = TestEnv::new();
    env.write("old.yaml", map("dropped") + &GATE.replace("type:", "sessionAffinity: ClientIP, type:"))
        .write("new.yaml", map("added") + GATE);
    let ran = env.run(["run", "new.yaml", "--upgrade-from", "old.yaml", "--skip", "uninstall"]).exits(0);
    assert_eq!(
        ran.runs().iter().map(|run| run["name"].as_str().unwrap()).collect::<Vec<_>>(),
        ["new (upgrade)", "new"]
    );
    assert_eq!(ran.only("upgrade/orphaned").name(), "dropped");
    assert_eq!(ran.status("upgrade/differs-from-fresh"), "passed");
}

#[rstest]
#[case::room(1, 0)]
#[case::no_room(0, 1)]
fn a_quota_is_kept_even_where_nothing_is_uninstalled(#[case] pods: u32, #[case] code: i32) {
    let env = TestEnv::new();
    let pod = "{metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}";
    let spec = format!("{{selector: {{matchLabels: {{app: a}}}}, template: {pod}}}");
    env.write("app.yaml", format!("{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: a}}, spec: {spec}}}"));
    let hard = format!("{{hard: {{pods: '{pods}'}}}}");
    env.write("quota.yaml", format!("{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: q}}, spec: {hard}}}"));
    let ran = env.run(["run", "quota.yaml", "app.yaml", "--skip", "reinstall,uninstall"]).exits(code);
    assert_eq!(ran.stdout.contains("exceeded quota"), pods == 0, "{}", ran.stdout);
}
