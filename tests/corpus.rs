//! Published releases, with no suite and no rule that knows them.

mod common;

use common::{TestEnv, corpus};
use rstest::rstest;

fn kserve(path: impl Fn(&str) -> String, release: &str, kubernetes: &str) -> common::RunOutput {
    let files = ["kserve_kubeflow.yaml", "kserve-runtimes.yaml"].map(|file| path(&format!("kserve/{release}/{file}")));
    TestEnv::new().run(["run", &files[0], &files[1], "--kubernetes", kubernetes, "--skip", "uninstall"])
}

#[test]
fn kserve_0_11_1_fails_on_its_two_wrong_annotations() {
    let Some(path) = corpus() else { return };
    let errors = kserve(path, "v0.11.1", "1.30").exits(1).errors();
    let places: Vec<_> = errors.iter().map(|error| (error.check.as_str(), error.line())).collect();
    assert_eq!(places, [("webhook/ca-source-missing", 21371), ("webhook/ca-source-missing", 21467)]);
    assert!(errors[0].observed().contains("unable to load root certificates"), "{errors:?}");
}

#[test]
fn kserve_0_11_0_fails_on_five_annotations_and_its_certificate() {
    let Some(path) = corpus() else { return };
    let stack = path("kserve/v0.11.0/kserve_kubeflow.yaml");
    let ran = TestEnv::new().run(["run", &stack, "--kubernetes", "1.30", "--skip", "uninstall"]).exits(1);
    assert_eq!(ran.of("webhook/ca-source-missing").len(), 5);
    assert_eq!(ran.only("webhook/certificate-names").name(), "serving-cert");
    assert_eq!(ran.errors().len(), 6, "{}", ran.stdout);
}

#[test]
fn kserve_0_11_2_passes_on_1_30_with_warnings_about_its_second_install() {
    let Some(path) = corpus() else { return };
    let ran = kserve(path, "v0.11.2", "1.30").exits(0);
    let overwritten = ran.of("idempotency/ca-overwritten");
    assert!(overwritten.len() >= 7 && overwritten.iter().all(|f| f.observed().contains("caBundle")), "{overwritten:?}");
    assert_eq!(ran.only("idempotency/aggregated-rules").name(), "kubeflow-kserve-admin");
}

#[test]
fn kserve_0_11_2_cannot_be_installed_twice_on_1_34() {
    let Some(path) = corpus() else { return };
    let [error] = kserve(path, "v0.11.2", "1.34").exits(1).errors().try_into().unwrap();
    assert_eq!((error.name(), error.phase.as_str()), ("inferenceservices.serving.kserve.io", "reinstall"));
    assert!(error.observed().contains("caBundle: Invalid value"), "{error:?}");
}

#[rstest]
#[case::v0_4_0(&["v0.4.0/kfserving.yaml"], &["kfserving-controller-manager"], &["kfserving-manager-role"])]
#[case::v0_5_0(&["v0.5.0/kfserving_crds.yaml", "v0.5.0/kfserving.yaml"], &[], &[])]
fn kfserving_under_openshift(
    #[case] files: &[&str],
    #[case] on_low_port: &[&str],
    #[case] without_finalizers: &[&str],
) {
    let Some(path) = corpus() else { return };
    let flags =
        ["run", "--kubernetes", "1.17", "--profile", "openshift", "--skip", "reinstall,uninstall"].map(String::from);
    let ran = TestEnv::new().run(flags.into_iter().chain(files.iter().map(|file| path(&format!("kserve/{file}")))));
    assert_eq!(ran.runs()[0]["depth"], "api", "{}", ran.stdout);
    let names = |check| ran.of(check).iter().map(|finding| finding.name().to_owned()).collect::<Vec<_>>();
    assert_eq!(names("port/privileged"), on_low_port);
    assert_eq!(names("rbac/finalizers"), without_finalizers);
}

const SQUATTER: &str = "{apiVersion: v1, kind: Service, metadata: {name: squatter, namespace: default},
  spec: {type: NodePort, ports: [{port: 80, nodePort: 31380}]}}";

#[rstest]
#[case::alone(&["--skip", "reinstall"], 0, "warning", "")]
#[case::port_taken(&["--given", "squatter.yaml", "--skip", "reinstall"], 1, "error", "provided port is already allocated")]
#[case::created_twice(&["--apply", "create"], 1, "error", "provided port is already allocated")]
fn kubeflows_istio_fixes_a_node_port(
    #[case] flags: &[&str],
    #[case] code: i32,
    #[case] severity: &str,
    #[case] words: &str,
) {
    let Some(path) = corpus() else { return };
    let stages = ["istio-crds-1-3-1/base", "istio-install-1-3-1/base"]
        .map(|stage| path(&format!("kubeflow/v1.0.0/istio-1-3-1/{stage}")));
    let common =
        ["run", &stages[0], &stages[1], "--kubernetes", "1.17", "--namespace", "istio-system", "--skip", "uninstall"];
    let ran = TestEnv::new().write("squatter.yaml", SQUATTER).run(common.iter().chain(flags)).exits(code);
    let is_it = |finding: &common::Finding| {
        finding.name() == "istio-ingressgateway" && finding.severity == severity && finding.observed().contains(words)
    };
    assert!(ran.findings().iter().any(is_it), "{}", ran.stdout);
    assert_eq!(ran.errors().len(), code as usize, "{}", ran.stdout);
}

#[rstest]
#[case::gatekeeper("gatekeeper/v3.23.0/gatekeeper.yaml")]
#[case::ingress_nginx("ingress-nginx/v1.15.1/cloud/deploy.yaml")]
#[case::metallb("metallb/v0.16.1/metallb-native.yaml")]
#[case::metrics_server("metrics-server/v0.9.0/rendered/metrics-server.yaml")]
#[case::cert_manager("kubeflow/latest/common/cert-manager/base/upstream")]
#[case::kubeflow("kubeflow/latest/all-except-pipelines-trainer.yaml")]
fn a_healthy_stack_passes_and_says_what_needs_pods(#[case] stack: &str) {
    let Some(path) = corpus() else { return };
    let env = TestEnv::new();
    let ran = env.run(["run", &path(stack)]).exits(0);
    assert_eq!(ran.status("install/refused"), "passed");
    assert_eq!(ran.status("uninstall/leftover"), "passed");
    assert_eq!(ran.status("port/not-listening"), "not-checked");
    assert_eq!(env.leftovers(), [""; 0]);
}

#[test]
fn kserve_0_16_cannot_be_applied_over_0_11_2_and_its_injected_ca() {
    let Some(path) = corpus() else { return };
    let (old, new) = (path("kserve/v0.11.2/kserve.yaml"), path("kserve/v0.16.0/kserve.yaml"));
    let ran = TestEnv::new().run([
        "run",
        &new,
        "--upgrade-from",
        &old,
        "--kubernetes",
        "1.30",
        "--skip",
        "reinstall,uninstall",
    ]);
    let [error] = ran.exits(1).errors().try_into().unwrap();
    assert_eq!((error.check.as_str(), error.name()), ("upgrade/refused", "inferenceservices.serving.kserve.io"));
    assert!(error.observed().contains("spec.conversion.strategy: Required value"), "{error:?}");
}
