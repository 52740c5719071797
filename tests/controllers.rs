//! What real controllers and installers do, each on a small stack with real pods.

mod common;

use common::{RunOutput, TestEnv, cached, project, runs_pods};

fn run(suite: &str, skip: &str) -> Option<RunOutput> {
    let suite = project(&format!("fixtures/controllers/{suite}.yaml"));
    runs_pods().then(|| TestEnv::new().run(["run", &suite, "--skip", skip, "--skip=resilience"]))
}

#[test]
fn a_pod_within_its_grace_period_is_not_stuck() {
    let Some(ran) = run("long-grace", "reinstall") else { return };
    assert_eq!(ran.exits(0).status("uninstall/stuck"), "passed");
}

#[test]
fn a_namespace_goes_with_its_pods_however_long_they_might_have_taken() {
    let Some(ran) = run("long-grace-again", "reinstall") else { return };
    assert_eq!(ran.exits(0).status("uninstall/cannot-reinstall"), "passed");
}

#[test]
fn an_installer_under_its_own_name_and_a_hook_made_at_run_time_are_seen() {
    let Some(ran) = run("own-manager", "uninstall") else { return };
    assert_eq!(ran.only("idempotency/changed").name(), "mesh");
    assert_eq!(ran.only("webhook/unreachable").name(), "late");
}

#[test]
fn the_pods_of_a_shipped_custom_resource_are_waited_for() {
    let Some(ran) = run("shipped-model", "reinstall,uninstall") else { return };
    assert!(ran.findings().is_empty(), "{}", ran.stdout);
    assert_eq!(ran.runs()[0]["scenarios"][0]["status"], "passed", "{}", ran.stdout);
}

#[test]
fn a_stage_waits_for_its_webhooks_and_api_services_although_another_workload_is_refused() {
    let Some(ran) = run("late-route", "reinstall,uninstall") else { return };
    let errors = Vec::from_iter(ran.errors().into_iter().map(|error| error.check));
    assert_eq!(errors, ["identity/pod-security"], "{}", ran.stdout);
    assert_eq!(ran.status("install/needed-retry"), "passed");
    assert!(ran.of("install/unsettled").is_empty(), "{}", ran.stdout);
}

#[test]
fn a_webhook_that_failed_in_the_previous_release_is_waited_for_in_the_upgrade() {
    if !runs_pods() {
        return;
    }
    let (suite, old) =
        (project("fixtures/controllers/late-route.yaml"), project("fixtures/reference/operator/stale-target-port"));
    let ran =
        TestEnv::new().run(["run", &suite, "--upgrade-from", &old, "--skip=reinstall,resilience,rollback,uninstall"]);
    assert_eq!(ran.runs()[0]["name"], "late-route (upgrade)");
    assert!(ran.errors().iter().all(|error| error.check == "identity/pod-security"), "{}", ran.stdout);
    assert_eq!(ran.status("install/needed-retry"), "passed", "{}", ran.stdout);
}

#[test]
fn steps_end_when_their_models_have_failed_for_good_and_that_is_one_finding() {
    let Some(ran) = run("crashing-models", "reinstall,uninstall") else { return };
    let ran = ran.exits(0);
    let [finding] = ran.findings().try_into().unwrap_or_else(|_| panic!("{}", ran.stdout));
    assert_eq!(finding.check, "install/pod-fails");
    assert!(finding.message.contains("and 1 more like it"), "{finding:?}");
    for words in ["cannot download", "the status is 404", "(scenario http)", "HTTP 404", "(scenario infer)"] {
        assert!(finding.observed().contains(words), "{words}: {finding:?}");
    }
}

#[test]
fn a_flag_puts_a_fresh_build_under_published_manifests_and_the_bundle_names_it() {
    if !runs_pods() {
        return;
    }
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: 'shop/api:v1', command: [sleep, inf]}]}}";
    let image = format!("--image=shop/api={}", cached("images/busybox.tar").display());
    let env = TestEnv::new();
    let flags = ["--cluster=native", "--skip=reinstall,resilience,uninstall", "--fail-on=warning", &image];
    let ran = env.write("pod.yaml", pod).run(["run", "pod.yaml"].into_iter().chain(flags)).exits(1);
    assert_eq!(ran.only("identity/runs-as-root").observed(), "sleep has UID 0");
    let suite = env.read("shakedown-report/bundles/pod/suite.yaml");
    assert!(suite.contains("busybox.tar") && !suite.contains("replace"), "{suite}");
}
