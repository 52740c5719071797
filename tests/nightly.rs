//! Matrices and shards, by the commands of docs/nightly.md.

mod common;

use common::{TestEnv, corpus, project};
use serde_json::Value;

const MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
const SUITE: &str = "apiVersion: shakedown/v1\nkind: Suite\nname: shop\ninstall: [{manifests: [map.yaml]}]
matrix:
  kubernetes: [1.30, 1.31, 1.34]
  profile: [default, restricted]
  exclude: [{kubernetes: 1.31, profile: restricted}]
";

fn names(runs: &[Value]) -> Vec<String> {
    runs.iter().map(|run| run["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_cell_falls_in_exactly_one_shard() {
    let env = TestEnv::new();
    let listed = env
        .write("map.yaml", MAP)
        .write("suite.yaml", SUITE)
        .run(["matrix", "suite.yaml", "--format", "github"])
        .exits(0);
    let matrix: Value = serde_json::from_str(&listed.stdout).unwrap();
    let cells = names(matrix["include"].as_array().unwrap());
    assert_eq!((cells.len(), &matrix["include"][0]["kubernetes"]), (5, &"1.30".into()));
    for count in [2, 5, 7] {
        let shard =
            |index| names(env.run(["lint", "suite.yaml", "--shard", &format!("{index}/{count}")]).exits(0).runs());
        let mut ran: Vec<_> = (1..=count).flat_map(shard).collect();
        ran.sort();
        assert_eq!(ran, cells);
    }
}

#[test]
fn a_cell_whose_cluster_will_not_start_does_not_stop_the_others() {
    let env = TestEnv::new();
    env.write("map.yaml", MAP)
        .write("suite.yaml", SUITE.split("  kubernetes").next().unwrap().to_owned() + "  kubernetes: [1.99, 1.34]");
    let ran = env.run(["run", "suite.yaml", "--jobs", "2", "--repeat", "2", "--skip", "uninstall"]).exits(3);
    let verdicts: Vec<_> = ran.runs().iter().map(|run| run["verdict"].as_str().unwrap()).collect();
    assert_eq!(verdicts, ["error", "error", "pass", "pass"]);
    assert_eq!(env.leftovers(), [""; 0]);
}

#[test]
fn two_shards_of_kserve_0_11_2_merge_into_a_pass_and_two_failures() {
    let Some(path) = corpus() else { return };
    let stack = path("kserve/v0.11.2/kserve_kubeflow.yaml");
    let env = TestEnv::new();
    let head = "apiVersion: shakedown/v1\nkind: Suite\nname: kserve\nmatrix: {kubernetes: [1.30, 1.31, 1.34]}";
    env.write("suite.yaml", format!("{head}\ninstall: [{{manifests: [{stack:?}]}}]"));
    for (shard, dir) in [("1/2", "shard-1"), ("2/2", "shard-2")] {
        env.run(["run", "suite.yaml", "--shard", shard, "--report-dir", dir, "--skip", "uninstall"]).exits(1);
    }
    let merged = env.run(["merge", "shard-1", "shard-2"]).exits(1);
    assert_eq!(
        merged.runs().iter().map(|run| run["verdict"].as_str().unwrap()).collect::<Vec<_>>(),
        ["pass", "fail", "fail"]
    );
    assert!(env.read("shakedown-report/report.html").contains("inferenceservices.serving.kserve.io"));
    let bundle = merged.runs()[1]["bundle"].as_str().unwrap();
    assert!(bundle.starts_with("shakedown-report/bundles/"), "{bundle}");
    env.run(["replay", bundle, "--report-dir", "replayed"]).exits(1);
    assert!(
        env.read("shakedown-report/summary.md").contains("- Tested: ")
            && env.read("shakedown-report/summary.md").contains("- On: Kubernetes 1.30")
    );
}

const BUDGET: &str =
    "{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: a}, spec: {maxUnavailable: 1}}";
const TWO_CELLS: &str = "apiVersion: shakedown/v1\nkind: Suite\nname: shop\ninstall: [{manifests: [stack.yaml]}]
matrix: {kubernetes: [1.24, 1.34]}\n";

#[test]
fn the_morning_after_tells_what_is_new_and_a_lost_shard_hides_nothing() {
    let env = TestEnv::new();
    env.write("suite.yaml", TWO_CELLS).write("stack.yaml", MAP).sh("lint suite.yaml --report-dir last-night").exits(0);
    env.write("stack.yaml", BUDGET).sh("lint suite.yaml --shard 2/2 --report-dir 2").exits(1);
    let merged = env.sh("merge 1 2 --against last-night").exits(3).says("shard 1/2 left no report");
    let merged = merged.says("cell: shop [kubernetes=1.34]: pass -> fail").says("new: error[install/removed-api]");
    assert_eq!(merged.runs()[0]["matrix"]["kubernetes"], "1.24");
    assert!(
        ["summary.md", "report.html"]
            .iter()
            .all(|name| env.read(&format!("shakedown-report/{name}")).contains("1 new, 0 fixed"))
    );
    env.sh("diff shakedown-report last-night").exits(1).says("fixed: error[install/removed-api]");
    env.sh("diff last-night last-night").exits(0);
    assert_eq!(merged.report["unseen"], env.sh("merge last-night").exits(0).report["unseen"]);
    env.sh("merge last-night last-nigth").exits(2).says("last-nigth: there is no report here");
}

#[test]
fn a_condition_sees_the_default_way_to_apply() {
    let env = TestEnv::new();
    let stage = r#"[stack.yaml]}, {manifests: [old.yaml], when: 'apply == "server-side"'}"#;
    env.write("suite.yaml", TWO_CELLS.replace("[stack.yaml]}", stage))
        .write("stack.yaml", MAP)
        .write("old.yaml", BUDGET);
    env.sh("lint suite.yaml --kubernetes 1.34").exits(1).only("install/removed-api");
    env.sh("lint suite.yaml --kubernetes 1.34 --apply client-side").exits(0);
}

#[test]
fn a_waiver_is_unused_only_if_no_cell_needs_it_and_holds_until_it_expires() {
    let env = TestEnv::new();
    let waiver = "waive: [{check: install/removed-api, reason: soon gone, expires: 2999-01-31}]";
    env.write("suite.yaml", format!("{TWO_CELLS}{waiver}")).write("stack.yaml", BUDGET);
    for flags in ["", " --kubernetes 1.24", " --shard 1/2"] {
        env.sh(&format!("lint suite.yaml --fail-on warning{flags}")).exits(0);
    }
    env.edit("suite.yaml", "2999", "2020").sh("lint suite.yaml").exits(1).says("its waiver held until 2020-01-31");
    env.write("stack.yaml", MAP).sh("lint suite.yaml --fail-on warning").exits(1).only("install/unused-waiver");
    for shard in ["1", "2"] {
        env.sh(&format!("lint suite.yaml --fail-on warning --shard {shard}/2 --report-dir {shard}")).exits(0);
    }
    env.sh("merge 1 2").exits(1).only("install/unused-waiver");
}

#[test]
fn an_indexed_job_runs_each_cell_once_and_its_reports_outlive_it_on_native() {
    let env = TestEnv::new();
    let suite = format!(
        r#"apiVersion: shakedown/v1
kind: Suite
name: nightly
cluster: {{provider: native}}
images: [{{archive: "${{cache}}/images/shakedown.tar", replace: shakedown}}]
given: [{{command: kubectl create configmap shakedown-suite --from-file=inner}}]
install:
  - manifests: [{:?}]
  - command: kubectl delete pods --selector job-name=shakedown
  - manifests: [{:?}]
scenarios:
  - name: merged
    steps:
      - command: kubectl logs -n default job/shakedown-merge | tail -1 | grep '^pass. 2 cells. 2 pass'
"#,
        project("deploy/indexed-job.yaml"),
        project("deploy/merge-job.yaml"),
    );
    let inner = SUITE.split("  kubernetes").next().unwrap().to_owned() + "  profile: [default, restricted]";
    env.write("inner/map.yaml", MAP).write("inner/suite.yaml", inner).write("suite.yaml", suite);
    let ran = env.run(["run", "suite.yaml", "--skip", "reinstall,resilience,uninstall"]).exits(0);
    assert_eq!(ran.status("scenario/step-failed"), "passed");
}
