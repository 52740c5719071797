//! Shaking an operator that is written with kopf: healthy, and with each of its faults.

mod common;

use common::{Finding, RunOutput, TestEnv, runs_pods};

fn operator(faults: &str) -> TestEnv {
    let env = TestEnv::with("kopf");
    env.edit("switches.yaml", r#"FAULTS: """#, &format!("FAULTS: {faults:?}"));
    env
}

/// The same with no webhook in its manifests.
fn registering(faults: &str) -> TestEnv {
    let env = operator(faults);
    env.edit("switches.yaml", "false", "true").edit("suite.yaml", ", webhook.yaml", "");
    env
}

fn run(env: &TestEnv, flags: &str) -> Option<RunOutput> {
    runs_pods().then(|| env.sh(&format!("run suite.yaml --fail-on warning {flags}")))
}

/// The findings, which must be of exactly these checks.
#[track_caller]
fn findings<const N: usize>(ran: RunOutput, checks: [&str; N]) -> [Finding; N] {
    let ran = ran.exits(1);
    assert_eq!(ran.findings().len(), N, "{}", ran.stdout);
    checks.map(|check| ran.only(check))
}

#[track_caller]
fn assert_passed(ran: RunOutput, checks: &[&str]) {
    let ran = ran.exits(0);
    for check in checks {
        assert_eq!(ran.status(check), "passed", "{check}\n{}", ran.stdout);
    }
}

#[test]
fn the_healthy_operator_takes_every_shake() {
    let Some(ran) = run(&operator(""), "--skip uninstall") else { return };
    let checks =
        ran.runs()[0]["checks"].as_array().unwrap().iter().map(|check| check["id"].as_str().unwrap().to_owned());
    let shaken: Vec<_> = checks.filter(|id| id.starts_with("resilience/") || id.starts_with("runtime/")).collect();
    assert_eq!(shaken.len(), 12);
    assert_passed(ran, &Vec::from_iter(shaken.iter().map(String::as_str).chain(["webhook/handler-fails"])));
}

#[test]
fn under_openshift_a_webhook_that_it_registers_is_checked_like_a_shipped_one() {
    let Some(ran) = run(&registering(""), "--profile openshift --skip reinstall,uninstall") else { return };
    let checks =
        ["unreachable", "target-port", "certificate-names", "no-readiness-probe"].map(|name| format!("webhook/{name}"));
    assert_passed(ran, &Vec::from_iter(checks.iter().map(String::as_str).chain(["resilience/restart-breaks-webhook"])));
}

#[test]
fn each_fault_of_a_ready_pod_is_found_with_its_cause() {
    let env = operator("exception,heartbeat,leak,no-watch,noise,recreates");
    let Some(ran) = run(&env, "--skip reinstall,uninstall") else { return };
    let checks = [
        "runtime/panic",
        "idempotency/restless-controller",
        "resilience/leftover",
        "resilience/drift",
        "runtime/repeated-error",
        "resilience/restart-rolls",
    ];
    let [panic, restless, leftover, drift, error, recreated] = findings(ran, checks);
    assert!(
        error.observed().contains("metrics bucket") && recreated.message.contains("was deleted"),
        "{error:?} {recreated:?}"
    );
    assert!(panic.observed().contains("KeyError: 'costCentre'") && panic.observed().contains("in bill"), "{panic:?}");
    assert_eq!(env.read("operator.yaml").lines().nth(panic.line() as usize - 1).unwrap().trim(), "- name: operator");
    assert_eq!((restless.name(), restless.line()), ("orders", panic.line()));
    assert!(
        leftover.message.contains("entry-shakedown-orders-orders") && leftover.file() == "suite.yaml",
        "{leftover:?}"
    );
    assert!(drift.message.contains("orders-settings") && drift.severity == "warning", "{drift:?}");
    assert!(env.read("shakedown-report/bundles/queues/logs.txt").contains("KeyError: 'costCentre'"));
}

#[test]
fn what_breaks_at_a_restart_or_holds_a_deletion_comes_with_the_controllers_log() {
    let env = operator("creates-only,bad-finalizer");
    // A write that meets the operator's own webhook before it is routed can hang for longer than the harness listens.
    env.edit("suite.yaml", ", webhook.yaml", "").edit("suite.yaml", "- reject", "# reject");
    let Some(ran) = run(&env, "--skip reinstall,uninstall --timeout 25s") else { return };
    let [not_ready, stuck] = findings(ran, ["resilience/not-ready-again", "resilience/stuck"]);
    assert!(not_ready.observed().contains("status 409"), "{not_ready:?}");
    assert!(
        stuck.observed().contains("shop.test/delist") && stuck.observed().contains("KeyError: 'entry'"),
        "{stuck:?}"
    );
}

#[test]
fn a_bundle_that_does_not_follow_its_certificate_breaks_at_the_renewal() {
    let env = operator("");
    let copied_once = "setup:\n  - patch: {kind: ValidatingWebhookConfiguration, \
                       metadata: {name: queues, annotations: {cert-manager.io/inject-ca-from: null}}}\nscenarios:";
    env.edit("suite.yaml", "scenarios:", copied_once);
    let Some(ran) = run(&env, "--skip reinstall,uninstall") else { return };
    let [broken] = findings(ran, ["resilience/rotation-breaks-webhook"]);
    assert!(broken.observed().contains("x509") && broken.file() == "webhook.yaml", "{broken:?}");
}

#[test]
fn a_url_that_names_a_service_is_blamed_at_that_service() {
    let Some(ran) = run(&registering("url"), "--skip reinstall,resilience,uninstall") else { return };
    let [unreachable] = findings(ran.says("clientConfig.service"), ["webhook/unreachable"]);
    assert_eq!(unreachable.file(), "operator.yaml");
}

#[test]
fn a_pod_that_starts_only_once_and_a_webhook_that_cannot_take_a_deletion_are_one_finding_each() {
    let Some(ran) = run(&operator("starts-once,reads-new"), "--skip reinstall,uninstall") else { return };
    let [not_back, handler] = findings(ran, ["resilience/pods-not-back", "webhook/handler-fails"]);
    assert!(handler.message.contains("DELETE") && handler.file() == "webhook.yaml", "{handler:?}");
    assert!(not_back.observed().contains("another instance holds the lock"), "{not_back:?}");
}

#[test]
fn a_crash_that_heals_and_a_setting_that_a_restart_loses_are_warnings() {
    let env = operator("crashes,resets");
    env.edit("suite.yaml", ", webhook.yaml", "").edit("suite.yaml", "- reject", "# reject");
    let Some(ran) = run(&env, "--skip reinstall,uninstall") else { return };
    let [crash, lost] = findings(ran, ["runtime/container-restarts", "resilience/outage"]);
    assert!(crash.message.contains("exit code 3") && crash.observed().contains("the journal"), "{crash:?}");
    assert_eq!((&*crash.severity, &*lost.severity, lost.file()), ("warning", "warning", "suite.yaml"));
}

#[test]
fn a_webhook_that_does_not_outlive_its_first_pod_and_a_child_that_comes_back_only_once_are_found() {
    let env = operator("tls-once,lucky");
    env.edit("suite.yaml", "- reject", "# reject");
    let Some(ran) = run(&env, "--skip reinstall,uninstall") else { return };
    let [broken, drift] = findings(ran, ["resilience/restart-breaks-webhook", "resilience/drift"]);
    assert!(drift.message.contains("orders-settings"), "{drift:?}");
    assert!(broken.observed().contains("HTTP response to HTTPS"), "{broken:?}");
}
