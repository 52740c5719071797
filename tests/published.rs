//! KServe v0.16.0 as published, with its own controllers, through every phase. `scripts/published` runs the others.

mod common;

use common::{RunOutput, TestEnv, corpus, project, runs_pods};
use serde_json::Value;

fn kserve(flags: &[&str]) -> Option<RunOutput> {
    let corpus = corpus().filter(|_| runs_pods())?;
    let overlays = ["offline", "models", "ingress", "kserve-0.16"]
        .map(|name| format!("--overlay={}", project(&format!("fixtures/published/overlays/{name}.yaml"))));
    let own = ["run".into(), project("suites/kserve/suite.yaml"), format!("--set=corpus={}", corpus("."))];
    let env = TestEnv::new();
    let args = own.iter().chain(&overlays).map(String::as_str).chain(flags.iter().copied());
    let ran = env.run(args.chain(["--fail-on=warning"])).exits(0);
    assert_eq!(env.leftovers(), [""; 0]);
    let scenarios = ran.runs()[0]["scenarios"].as_array().unwrap();
    assert!(scenarios.len() == 5 && scenarios.iter().all(|scenario| scenario["status"] == "passed"), "{}", ran.stdout);
    Some(ran)
}

/// The checks of the errors that the suite waives.
fn waived_errors(ran: &RunOutput) -> Vec<&Value> {
    let waivers = ran.runs()[0]["waivers"].as_array().unwrap();
    let findings = waivers.iter().flat_map(|waiver| waiver["findings"].as_array().unwrap());
    findings.filter(|finding| finding["severity"] == "error").map(|finding| &finding["check"]).collect()
}

#[test]
fn kserve_conforms_with_nothing_left_unchecked() {
    let Some(ran) = kserve(&["--require=pods", "--snapshots=snapshots", "--update-snapshots"]) else { return };
    assert!(waived_errors(&ran).is_empty(), "{}", ran.stdout);
    for check in ["inference/wrong-answer", "rbac/refused", "idempotency/outage", "uninstall/stuck"] {
        assert_eq!((check, ran.status(check)), (check, "passed"));
    }
}

#[test]
fn under_openshift_kserve_serves_models_and_two_of_its_workloads_are_refused() {
    let Some(ran) = kserve(&["--profile=openshift", "--skip=resilience"]) else { return };
    assert_eq!(waived_errors(&ran), ["identity/fixed-uid", "identity/scc"], "{}", ran.stdout);
}

#[test]
fn with_no_overlay_the_suite_takes_the_published_cert_manager_and_ingress() {
    let Some(corpus) = corpus() else { return };
    let vars = [
        ("kserve", "kserve/v0.16.0"),
        ("certManager", "kubeflow/latest/common/cert-manager/base/upstream/cert-manager.yaml"),
        ("ingress", "ingress-nginx/v1.15.1/kind/deploy.yaml"),
    ];
    let args = ["lint".into(), project("suites/kserve/suite.yaml"), "--fail-on=warning".into()];
    let ran =
        TestEnv::new().run(args.into_iter().chain(vars.map(|(name, path)| format!("--set={name}={}", corpus(path)))));
    assert_eq!(ran.exits(0).status("port/loopback"), "waived");
}
