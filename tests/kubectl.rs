//! The installer against the real kubectl, each on an API server of its own: where kubectl fails there is a finding on
//! that object, and where it succeeds there is no install error.

mod common;

use std::{collections::BTreeSet, fs, process::Command};

use common::{Case, Finding, TestEnv, kubectl, project};
use rstest::rstest;
use serde_json::Value;
use shakedown::Cluster;

/// An object's kind in lower case, and its name.
type Name = (String, String);

/// A user with a new cluster.
struct User<'a> {
    cluster: Cluster,
    env: &'a TestEnv,
}

impl User<'_> {
    /// Whether the script succeeds, and what it prints.
    fn sh(&self, script: &str) -> (bool, String) {
        let path = format!("{}:/usr/bin:/bin", kubectl().parent().unwrap().display());
        let mut command = Command::new("sh");
        command.args(["-c", script]).current_dir(self.env.path("")).env("HOME", self.env.path("home"));
        let output = command.env("PATH", path).env("KUBECONFIG", self.cluster.kubeconfig()).output().unwrap();
        eprintln!("$ {script}\n{}", String::from_utf8_lossy(&output.stderr));
        (output.status.success(), String::from_utf8(output.stdout).unwrap())
    }

    /// The objects on which `kubectl apply` fails, or after it `kubectl wait` for a CRD. `None` if it cannot read them.
    fn apply(&self, file: &str, mode: &str) -> Option<Vec<Name>> {
        let (is_read, json) = self.sh(&format!("kubectl patch --local --type=merge -p {{}} -o json -f {file}"));
        let objects = serde_json::Deserializer::from_str(is_read.then_some(&json)?).into_iter::<Value>();
        let name = |object: Value| (text(&object["kind"]).to_lowercase(), text(&object["metadata"]["name"]));
        let mut failed: Vec<Name> = objects.map(|object| name(object.unwrap())).collect();
        let applied = self.sh(&format!("kubectl apply --server-side={} -o name -f {file}", mode == "server-side")).1;
        for line in applied.lines() {
            let (kind, name) = (line.split(['.', '/']).next().unwrap(), line.split_once('/').unwrap().1);
            let wait = format!("kubectl wait --for=condition=Established --timeout=10s {line}");
            if kind != "customresourcedefinition" || self.sh(&wait).0 {
                failed.remove(failed.iter().position(|other| other.0 == kind && other.1 == name).unwrap());
            }
        }
        // No webhook's server runs here, so it would reject the next stage.
        assert!(self.sh("kubectl delete --all validatingwebhookconfigurations,mutatingwebhookconfigurations").0);
        Some(failed)
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

fn names(finding: &Finding) -> impl Iterator<Item = Name> {
    let ids = [&finding.object].into_iter().chain(&finding.related);
    ids.map(|id| (text(&id["kind"]).to_lowercase(), text(&id["name"])))
}

/// What fails in each stage, on a new cluster that the script `before` has prepared.
async fn as_user(env: &TestEnv, mode: &str, before: &str, stages: &[String]) -> Vec<Option<Vec<Name>>> {
    let user = User { cluster: Cluster::start().await.unwrap(), env };
    assert!(user.sh(before).0);
    let failed = stages.iter().map(|stage| user.apply(stage, mode)).collect();
    user.cluster.stop().await.unwrap();
    failed
}

/// Holds a run with `args` to what failed for the user.
fn compare(env: &TestEnv, mode: &str, args: &[String], failed: Vec<Option<Vec<Name>>>) {
    let flags = ["run", "--skip", "reinstall,rollback,uninstall", "--apply", mode].map(String::from);
    let output = env.run(flags.iter().chain(args));
    let Some(failed) = failed.into_iter().collect::<Option<Vec<_>>>() else {
        return assert!(matches!(output.code, Some(1 | 2)), "{}", output.stdout);
    };
    assert!(matches!(output.code, Some(0 | 1)), "{}\n{}", output.stderr, output.stdout);
    let failed = BTreeSet::from_iter(failed.concat());
    let named = BTreeSet::from_iter(output.findings().iter().flat_map(names));
    assert!(failed.is_subset(&named), "kubectl fails on {failed:?}:\n{}", output.stdout);
    let is_of_install = |error: &Finding| ["install/", "upgrade/"].iter().any(|family| error.check.starts_with(family));
    for error in output.errors().into_iter().filter(is_of_install) {
        assert!(names(&error).any(|name| failed.contains(&name)), "kubectl fails on {failed:?}:\n{}", output.stdout);
    }
}

/// What a case needs beforehand, as flags and their files.
fn beforehand(case: &Case) -> impl Iterator<Item = [String; 2]> {
    let files = Case::BEFOREHAND.map(|(flag, name)| [flag.into(), case.file(name)]);
    files.into_iter().filter(|[_, file]| fs::exists(file).unwrap())
}

/// Starting clusters is most of the cost, so cases share them, each as a stage. Only where a broken webhook could hide
/// another's fault from shakedown does a case have a run of its own.
#[rstest]
#[tokio::test]
async fn the_cases(
    #[values("upgrades", "webhooks", "others")] sort: &str,
    #[values("broken", "fixed")] stack: &str,
    #[values("server-side", "client-side")] mode: &str,
) {
    let sort_of = |case: &Case| match () {
        () if fs::exists(case.file("previous")).unwrap() => "upgrades",
        () if fs::read_to_string(case.file(stack)).unwrap().contains("WebhookConfiguration") => "webhooks",
        () => "others",
    };
    let (env, cases) = (TestEnv::new(), Vec::from_iter(Case::all().into_iter().filter(|case| sort_of(case) == sort)));
    let stages = |cases: &[Case]| Vec::from_iter(cases.iter().map(|case| case.file(stack)));
    let apply = |[_, file]: [String; 2]| format!("kubectl apply --server-side={} -f {file} && ", mode == "server-side");
    let before = String::from_iter(cases.iter().flat_map(beforehand).map(apply))
        + "for crd in $(kubectl get crd -o name); do kubectl wait --for=condition=Established $crd; done";
    let failed = as_user(&env, mode, &before, &stages(&cases)).await;

    let together = if (sort, stack) == ("webhooks", "broken") { 1 } else { cases.len() };
    for (cases, failed) in cases.chunks(together).zip(failed.chunks(together)) {
        let args = stages(cases).into_iter().chain(cases.iter().flat_map(beforehand).flatten());
        compare(&env, mode, &Vec::from_iter(args), failed.to_vec());
    }
}

#[rstest]
#[case::needing_help("cluster-both.yaml namespace-late.yaml never-ready.yaml certificate-typo.yaml")]
#[case::rejected("short-name.yaml cluster-ip.yaml exported.yaml ../merge-key-order/app.yaml")]
#[case::label_is_no_string("label-is-no-string.yaml")]
#[case::pod_before_limit_range("pod-before-limitrange.yaml")]
#[case::pod_before_its_account("pod-before-sa.yaml")]
#[case::stages("stage1.yaml stage2.yaml")]
#[case::two_groups("two-groups.yaml")]
#[case::utf16_without_mark("utf16-nobom.yaml")]
#[tokio::test]
async fn a_fault_input(#[case] files: &str, #[values("server-side", "client-side")] mode: &str) {
    let stages = files.split(' ').map(|file| project(&format!("fixtures/faults/differs-from-kubectl/{file}")));
    let (env, stages) = (TestEnv::new(), Vec::from_iter(stages));
    compare(&env, mode, &stages, as_user(&env, mode, "true", &stages).await);
}

#[rstest]
#[tokio::test]
async fn a_fault_input_that_follows_a_command(
    #[values("cluster-kind.suite.yaml", "conflict.suite.yaml")] name: &str,
    #[values("server-side", "client-side")] mode: &str,
) {
    let env = TestEnv::with("faults/differs-from-kubectl");
    let suite: Value = serde_saphyr::from_str(&env.read(name)).unwrap();
    let (before, stage) = (text(&suite["given"][0]["command"]), text(&suite["install"][0]["manifests"][0]));
    compare(&env, mode, &[name.into()], as_user(&env, mode, &before, &[stage]).await);
}
