//! Scenarios, `init` and `schema`, through the program.

mod common;

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use common::{Finding, RunOutput, SUITE, TestEnv, cached, skip};
use rstest::rstest;
use serde_json::Value;

/// With a copy of the fixtures, since commands write beside their suite.
fn env() -> TestEnv {
    TestEnv::with("scenarios")
}

fn scenario<'a>(run: &'a Value, name: &str) -> &'a Value {
    run["scenarios"].as_array().unwrap().iter().find(|scenario| scenario["name"] == name).unwrap()
}

fn statuses(trials: &Value) -> Vec<&str> {
    trials.as_array().unwrap().iter().map(|trial| trial["status"].as_str().unwrap()).collect()
}

#[track_caller]
fn finding_of(ran: &RunOutput, scenario: &str) -> Finding {
    let is_its = |finding: &Finding| finding.message.ends_with(&format!("(scenario {scenario})"));
    ran.findings().into_iter().find(is_its).unwrap_or_else(|| panic!("nothing on {scenario} in:\n{}", ran.stdout))
}

#[test]
fn steps_that_hold_pass_side_by_side_and_leave_nothing() {
    let env = env();
    let ran = env.run(["run", "steps.yaml", "--tag", "sound", "--fail-on", "warning"]).exits(0);
    assert_eq!(statuses(&ran.runs()[0]["scenarios"]), ["passed"; 4]);
    assert_eq!(ran.status("idempotency/outage"), "passed");
    assert_eq!(env.leftovers(), [""; 0]);
}

#[rstest]
#[case::every_other_request(2, "passed")]
#[case::all_requests(1, "failed")]
fn an_install_that_wrote_nothing_is_blamed_only_for_an_outage_that_lasts(#[case] period: usize, #[case] status: &str) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    // A step runs and is rehearsed before its requests get lost. The two paths take turns, so that one is hit at the end.
    std::thread::spawn(move || {
        let mut counts = HashMap::new();
        for mut stream in server.incoming().flatten() {
            let mut head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let is_odd = head.next().unwrap().contains("/odd");
            head.for_each(drop);
            let count = *counts.entry(is_odd).and_modify(|count| *count += 1).or_insert(1);
            if count <= 2 || (count + usize::from(is_odd)) % period != 0 {
                _ = stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n");
            }
        }
    });
    let steps = ["odd", "even"].map(|path| format!("{{http: {{url: 'http://{address}/{path}'}}}}")).join(", ");
    let env = TestEnv::new();
    env.write("map.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    env.write(
        "suite.yaml",
        format!("{SUITE}install: [{{manifests: [map.yaml]}}]\nscenarios: [{{name: a, steps: [{steps}]}}]"),
    );
    let ran = env.run(["run", "suite.yaml", "--skip", "uninstall"]);
    assert_eq!(ran.status("idempotency/outage"), status, "{}", ran.stdout);
}

#[test]
fn each_failure_names_its_line_and_its_cause() {
    let env = env();
    let ran = env.run(["run", "steps.yaml", "--skip", "reinstall,uninstall"]).exits(1);
    let shown = |found: &Finding| {
        format!("{}:{} {}: {}\n  {}", found.file(), found.line(), found.check, found.message, found.observed())
    };
    insta::assert_snapshot!(ran.findings().iter().map(shown).collect::<Vec<_>>().join("\n"));
    let run = &ran.runs()[0];
    assert_eq!(statuses(&scenario(run, "mismatch")["steps"]), ["passed", "failed", "not-checked"]);
    assert_eq!(statuses(&scenario(run, "imported")["steps"][0]["steps"]), ["passed", "failed"]);
    assert!(env.read("shakedown-report/junit.xml").contains("e2e good"));
}

#[test]
fn parameters_saved_values_and_finally_do_what_a_test_runners_do() {
    let env = env();
    let ran = env.run(["run", "values.yaml", "--skip", "reinstall,uninstall"]).exits(1);
    for name in ["size 1", "size 2", "saved", "selector", "scale", "another user", "the late one"] {
        let steps = statuses(&scenario(&ran.runs()[0], name)["steps"]);
        assert!(steps.iter().all(|status| *status == "passed"), "{name}: {steps:?}\n{}", ran.stdout);
    }
    assert!(finding_of(&ran, "an administrator").message.contains("must be refused"), "{}", ran.stdout);
    assert!(finding_of(&ran, "too early").message.contains("does not stay true for 1m"), "{}", ran.stdout);
    assert_eq!(statuses(&scenario(&ran.runs()[0], "tidy")["steps"]), ["failed", "not-checked", "failed", "passed"]);
    assert!(env.path("tidied").exists() && !env.path("never").exists());
    let again = env.sh("run shakedown-report/bundles/values/suite.yaml --filter s --skip reinstall,uninstall");
    assert!(
        ["size 2", "saved"].iter().all(|name| scenario(&again.runs()[0], name)["status"] == "passed"),
        "{}",
        again.stdout
    );
}

#[test]
fn a_mistake_in_a_scenario_file_is_told_at_its_own_line() {
    let env = env();
    env.edit("more/sizes.yaml", r#"{size: 2, colour: "a: b"}"#, "{colour: red}");
    env.sh("lint values.yaml").exits(2).says("more/sizes.yaml:3").says("row 2 of `parameters` lacks it");
    env.sh("lint more/sizes.yaml").exits(2).says("lists this file under `scenarios`");
}

#[test]
fn without_pods_only_what_needs_the_stack_is_not_checked() {
    let ran = env().run(["run", "shallow.yaml", "--skip", "reinstall,uninstall"]).exits(0);
    let steps = statuses(&ran.runs()[0]["scenarios"][0]["steps"]);
    let passed: Vec<_> = (0..steps.len()).filter(|&index| steps[index] != "not-checked").collect();
    assert_eq!(passed, [1, 5], "{steps:?}");
    assert_eq!(ran.status("inference/wrong-answer"), "not-checked");
}

#[test]
fn a_webhook_that_is_merely_down_rejects_nothing() {
    let ran = env().run(["run", "down.yaml", "--filter", "valid", "--skip", "reinstall,uninstall"]).exits(1);
    assert!(ran.only("scenario/not-rejected").observed().contains("failed calling webhook"));
}

#[test]
fn what_an_upgrade_or_a_second_install_breaks_is_found() {
    let ran = env().run(["run", "upgrade.yaml", "--skip", "uninstall"]).exits(1);
    let broken = ran.only("upgrade/old-object-broken");
    assert!(broken.name() == "small" && broken.message.ends_with("cannot be edited"), "{broken:?}");
    assert!(ran.only("upgrade/outage").observed().contains(r#"data.mode: expected "plain", found "strict""#));
    assert!(ran.only("idempotency/outage").observed().contains(r#"expected "tuned""#));
    assert!(ran.runs().iter().all(|run| scenario(run, "old objects")["status"] == "passed"), "{}", ran.stdout);
}

#[test]
fn requests_and_logs_reach_pods_and_failures_are_explained() {
    if !nix::unistd::geteuid().is_root() {
        return skip("the native provider needs root");
    }
    let ran = env().run(["run", "pods.yaml", "--skip", "resilience,uninstall"]).exits(1);
    assert_eq!(scenario(&ran.runs()[0], "inside")["status"], "passed", "{}", ran.stdout);
    assert!(finding_of(&ran, "no program").observed().contains("not found"), "{}", ran.stdout);
    assert!(finding_of(&ran, "logged").observed().contains("now serving"), "{}", ran.stdout);
    assert!(finding_of(&ran, "uneven").observed().contains("4 times: hello"), "{}", ran.stdout);
    assert_eq!(scenario(&ran.runs()[0], "requests")["status"], "passed", "{}", ran.stdout);
    assert!(ran.of("idempotency/outage").is_empty(), "{}", ran.stdout);
    assert!(finding_of(&ran, "shut port").message.contains("connection refused"), "{}", ran.stdout);
    assert!(ran.only("scenario/first-request-failed").message.ends_with("(scenario first error)"), "{}", ran.stdout);
    assert_eq!(finding_of(&ran, "no route").check, "inference/unreachable");
    assert!(finding_of(&ran, "stale").observed().contains("its status is about generation 0"));
    assert_eq!(statuses(&scenario(&ran.runs()[0], "stale")["steps"]), ["passed", "passed", "failed"]);
    let stuck = finding_of(&ran, "cannot start");
    assert!(stuck.message.contains("never will") && stuck.observed().contains("no model found"), "{stuck:?}");
}

#[test]
fn an_existing_chainsaw_test_runs_as_a_step_and_reports_its_cases() {
    let chainsaw = cached("go/chainsaw/chainsaw");
    if !chainsaw.exists() {
        return skip("scripts/setup builds Chainsaw");
    }
    let flags =
        ["run", "chainsaw.yaml", "--skip=reinstall,uninstall", &format!("--set=chainsaw={}", chainsaw.display())];
    let ran = env().run(flags).exits(1);
    let cases = &ran.runs()[0]["scenarios"][0]["steps"][0]["steps"];
    let mut statuses = statuses(cases);
    statuses.sort();
    assert_eq!(statuses, ["failed", "passed"], "{}", ran.stdout);
    let failed = ran.only("scenario/step-failed");
    assert!(failed.message.contains("widgets-are-blue") && failed.observed().contains("spec.colour"), "{failed:?}");
}

#[rstest]
#[case("assert: {file: stack.yaml, that: 'object.spec.'}", "not a CEL expression")]
#[case("assert: {file: stack.yaml, that: 'objet.items.all(i, type(i) == string)'}", "unknown variable `objet`")]
#[case("{command: date, when: vars.colour == 'red'}", "unknown variable `vars.colour`")]
#[case("{command: date, save: {code: status}}", "unknown variable `status`")]
#[case("command: 'echo ${saved.day}'", "no earlier step saves it")]
#[case("command: 'echo ${params.day}'", "the scenario has no `parameters`")]
#[case("apply: none.yaml", "cannot read none.yaml")]
#[case("apply: suite.yaml.txt", "no Kubernetes object")]
#[case("infer: {url: 'http://127.0.0.1', input: [1]}", "needs `model`")]
#[case("infer: {service: a, input: [[1, 2], [3]], protocols: [grpc]}", "do not fill the shape")]
fn a_mistake_in_a_step_shows_before_any_cluster_starts(#[case] step: &str, #[case] expected: &str) {
    let suite = format!(
        "apiVersion: shakedown/v1\nkind: Suite\nname: a\ninstall: [{{manifests: [stack.yaml]}}]\nscenarios: [{{name: a, steps: [{step}]}}]"
    );
    let ran = env().write("suite.yaml", suite).write("suite.yaml.txt", "a: b").run(["lint", "suite.yaml"]).exits(2);
    assert!(ran.stderr.contains(expected) && ran.stderr.contains("suite.yaml"), "{}", ran.stderr);
}

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}";

#[rstest]
#[case(&[("deploy/a b.yaml", SETTINGS), ("ci.yaml", "jobs: {}")], "- \"deploy/a b.yaml\"")]
#[case(&[("Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"), ("templates/a.yaml", SETTINGS)], "- helm: {chart: \".\"}")]
#[case(&[("config/default/kustomization.yaml", "resources: [a.yaml]"), ("config/default/a.yaml", SETTINGS)], "- kustomize: config/default")]
#[case(&[("charts/app/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0}"), ("charts/app/templates/a.yaml", SETTINGS)], "\n  - helm: {chart: charts/app}")]
fn init_writes_a_suite_that_works_and_overwrites_nothing(#[case] files: &[(&str, &str)], #[case] stage: &str) {
    let env = TestEnv::new();
    files.iter().for_each(|(name, content)| _ = env.write(name, content));
    env.run(["init"]).exits(0);
    assert!(env.read("shakedown.yaml").contains(stage), "{}", env.read("shakedown.yaml"));
    assert_eq!(env.run(["lint"]).exits(0).runs()[0]["objects"], 1);
    assert!(env.run(["init"]).exits(2).stderr.contains("--force"));
}

#[test]
fn init_refuses_a_folder_with_nothing_to_install() {
    let env = TestEnv::new();
    env.run(["init"]).exits(2);
    assert!(!env.path("shakedown.yaml").exists());
}

#[test]
fn the_schema_describes_every_key() {
    let schema: Value = serde_json::from_str(&TestEnv::new().run(["schema"]).exits(0).stdout).unwrap();
    assert!(schema["definitions"]["Step"]["properties"]["infer"].is_object());
    for (name, definition) in schema["definitions"].as_object().unwrap().iter().chain([(&"Suite".into(), &schema)]) {
        for (key, property) in definition["properties"].as_object().into_iter().flatten() {
            assert!(property["description"].is_string(), "{name}.{key} has no description");
        }
    }
}
