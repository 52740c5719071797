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
}

#[test]
fn an_indexed_job_runs_each_cell_once_on_native() {
    let cache =
        std::env::var("SHAKEDOWN_CACHE_DIR").or_else(|_| std::env::var("HOME").map(|home| home + "/.cache/shakedown"));
    let env = TestEnv::new();
    let logs = |index: usize, cell: &str| {
        format!(
            "  - command: kubectl logs -n default -l batch.kubernetes.io/job-completion-index={index} --tail=99 >log && [ $(grep -c '^run ' log) = 1 ] && grep -F {cell} log\n"
        )
    };
    let suite = format!(
        "apiVersion: shakedown/v1\nkind: Suite\nname: nightly\ncluster: {{provider: native}}
images: [{{archive: {}/images/shakedown.tar, replace: shakedown}}]
given: [{{command: kubectl create configmap shakedown-suite --from-file=inner}}]
install: [{{manifests: [{:?}]}}]
scenarios:\n- name: shards\n  steps:\n{}{}",
        cache.unwrap(),
        project("deploy/indexed-job.yaml"),
        logs(0, "profile=default"),
        logs(1, "profile=restricted"),
    );
    let inner = SUITE.split("  kubernetes").next().unwrap().to_owned() + "  profile: [default, restricted]";
    env.write("inner/map.yaml", MAP).write("inner/suite.yaml", inner).write("suite.yaml", suite);
    let ran = env.run(["run", "suite.yaml", "--skip", "reinstall,uninstall"]).exits(0);
    assert_eq!(ran.status("scenario/step-failed"), "passed");
}
