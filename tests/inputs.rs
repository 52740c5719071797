//! Every kind of input, good and bad, with no cluster.

mod common;

use std::{
    io::{Read, Write},
    net::TcpListener,
    process::Stdio,
};

use common::{TestEnv, project};
use rstest::rstest;

/// Its one finding is on line 7.
const GATE: &str = "apiVersion: v1\nkind: Service\nmetadata: {name: gate}\nspec:\n  type: NodePort\n  ports:\n  - {port: 80, nodePort: 31380}\n";
const CHECK: &str = "port/fixed-node-port";
const SUITE: &str = "apiVersion: shakedown/v1\nkind: Suite\nname: shop\n";

#[rstest]
#[case::broken_yaml("in.yaml", "a: 1\nb: [\n".into(), "in.yaml:")]
#[case::no_objects("in.yaml", "# nothing\n".into(), "in.yaml: holds no Kubernetes objects")]
#[case::missing_file("other.yaml", String::new(), "other.yaml: cannot be read")]
#[case::unknown_key("in.yaml", format!("{SUITE}install: [{{manifests: [a]}}]\nwaiv: []"), "in.yaml:5: unknown key `waiv`")]
#[case::unknown_version("in.yaml", SUITE.replace("v1", "v9"), "in.yaml:1: unknown suite version")]
#[case::missing_stage("in.yaml", format!("{SUITE}install:\n- manifests: [gone.yaml]"), "in.yaml:5: gone.yaml: cannot be read")]
#[case::unknown_check("in.yaml", format!("{SUITE}install: [{{command: a}}]\nexpect:\n- check: a/b"), "in.yaml:6: there is no such check")]
fn bad_input_exits_2_before_a_cluster_starts(#[case] input: &str, #[case] content: String, #[case] words: &str) {
    let env = TestEnv::new();
    // With an empty cache and no network, any attempt to start a cluster would end in 3.
    let output =
        env.write("in.yaml", content).command(["run", input]).env("SHAKEDOWN_CACHE_DIR", env.path("cache")).output();
    let ran = env.finish(output.unwrap()).exits(2);
    assert!(ran.stderr.contains(words), "{}", ran.stderr);
    assert!(ran.report.is_null() && env.leftovers().is_empty());
}

#[test]
fn a_folder_is_read_past_its_other_files() {
    let env = TestEnv::new();
    env.write("mes déploiements/sub/Gate.YML", GATE.replace('\n', "\r\n"));
    for (name, content) in
        [("README.md", "# a"), ("values.yaml", "replicas: 2"), ("package.json", "{}"), (".hidden.yaml", "[")]
    {
        env.write(&format!("mes déploiements/{name}"), content);
    }
    let finding = env.run(["lint", "mes déploiements"]).exits(0).only(CHECK);
    assert_eq!((finding.file(), finding.line()), ("mes déploiements/sub/Gate.YML", 7));
}

#[test]
fn standard_input_is_read() {
    let env = TestEnv::new();
    let mut child = env.command(["lint", "-"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(GATE.as_bytes()).unwrap();
    assert_eq!(env.finish(child.wait_with_output().unwrap()).exits(0).only(CHECK).file(), "<stdin>");
}

#[rstest]
#[case::whole("200 OK", 0, 0)]
#[case::not_there("404 Not Found", 0, 2)]
#[case::cut_short("200 OK", 100, 3)]
fn a_url_is_fetched_and_its_secrets_are_not_shown(
    #[case] status: &'static str,
    #[case] missing: usize,
    #[case] code: i32,
) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://me:hunter2@{}/gate.yaml?token=hunter2", server.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut client, _) = server.accept().unwrap();
        _ = client.read(&mut [0; 4096]).unwrap();
        write!(client, "HTTP/1.1 {status}\r\ncontent-length: {}\r\n\r\n{GATE}", GATE.len() + missing).unwrap();
    });
    let env = TestEnv::new();
    let ran = env.finish(env.command(["lint", &url]).env("NO_PROXY", "*").output().unwrap()).exits(code);
    let all = format!("{}{}{}", ran.stdout, ran.stderr, ran.report);
    assert!(all.contains("/gate.yaml") && !all.contains("hunter2"), "{all}");
}

#[rstest]
#[case::from_the_base("", "base/gate.yaml", 7)]
#[case::from_a_patch_file("patches: [{path: port.yaml}]", "prod/port.yaml", 7)]
#[case::from_an_inline_patch(
    "patches:\n- target: {kind: Service}\n  patch: |\n    - op: replace\n      path: /spec/ports/0/nodePort\n      value: 31999",
    "prod/kustomization.yaml",
    8
)]
fn a_kustomization_is_traced_to_the_line_that_set_the_value(
    #[case] patches: &str,
    #[case] file: &str,
    #[case] line: u64,
) {
    let env = TestEnv::new();
    env.write("base/gate.yaml", GATE).write("base/kustomization.yaml", "resources: [gate.yaml]");
    env.write("prod/port.yaml", GATE.replace("31380", "31999"));
    env.write("prod/kustomization.yaml", format!("resources: [../base]\nnamePrefix: prod-\n{patches}"));
    let finding = env.run(["lint", "prod"]).exits(0).only(CHECK);
    assert_eq!((finding.name(), finding.file(), finding.line()), ("prod-gate", file, line));
}

#[test]
fn a_chart_is_traced_to_its_template() {
    let env = TestEnv::new();
    env.write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    env.write(
        "chart/templates/gate.yaml",
        format!("{{{{- if true }}}}\n{}{{{{- end }}}}\n", GATE.replace("31380", "{{ add 31000 380 }}")),
    );
    let finding = env.run(["lint", "chart"]).exits(0).only(CHECK);
    assert_eq!((finding.file(), finding.line()), ("chart/templates/gate.yaml", 8));
}

#[test]
fn a_baseline_excuses_old_findings_wherever_their_lines_move() {
    let env = TestEnv::new();
    env.write("in.yaml", GATE).run(["lint", "in.yaml", "--fail-on", "warning", "--report-dir", "old"]).exits(1);
    let with_baseline = ["lint", "in.yaml", "--fail-on", "warning", "--baseline", "old/report.json"];
    env.write("in.yaml", format!("# moved\n{GATE}")).run(with_baseline).exits(0);
    env.write("in.yaml", GATE.replace("gate", "other")).run(with_baseline).exits(1);
}

#[test]
fn lint_never_calls_a_check_passed_that_needs_a_cluster() {
    let env = TestEnv::new();
    let ran = env.write("in.yaml", GATE).run(["lint", "in.yaml", "--require", "api"]).exits(3);
    assert_eq!(ran.status("idempotency/changed"), "not-checked");
}

#[test]
fn explain_gives_cause_and_fix_and_the_manual_is_current() {
    let env = TestEnv::new();
    assert!(env.run(["explain", CHECK]).exits(0).stdout.contains("Fix: "));
    assert!(env.run(["explain", "port/fixed-nodeport"]).exits(2).stderr.contains(CHECK));
    let manual = std::fs::read_to_string(project("docs/checks.md")).unwrap();
    assert!(env.run(["explain", "--markdown"]).stdout == manual, "run: shakedown explain --markdown > docs/checks.md");
}

#[test]
fn completions_name_the_subcommands() {
    assert!(TestEnv::new().run(["completions", "bash"]).exits(0).stdout.contains("bisect"));
}

#[rstest]
#[case::endless_file("/dev/zero", "larger than the limit")]
#[case::alias_bomb("bomb.yaml", "aliases expand past the limit")]
fn input_past_a_limit_is_refused_under_a_memory_cap(#[case] input: &str, #[case] words: &str) {
    let env = TestEnv::new();
    let levels: String = (1..40).map(|n| format!("a{n}: &a{n} {{x: *a{0}, y: *a{0}}}\n", n - 1)).collect();
    env.write("bomb.yaml", format!("a0: &a0 x\n{levels}"));
    let mut capped = std::process::Command::new("sh");
    capped.args(["-c", "ulimit -d 800000 && exec \"$0\" lint \"$1\"", env!("CARGO_BIN_EXE_shakedown"), input]);
    let ran = env.finish(capped.current_dir(env.path("")).output().unwrap()).exits(2);
    assert!(ran.stderr.contains(words), "{}", ran.stderr);
}

#[test]
fn a_report_that_cannot_be_written_is_the_machines_fault_and_the_findings_still_show() {
    let ran = TestEnv::new().write("in.yaml", GATE).run(["lint", "in.yaml", "--report-dir", "/proc/no/room"]).exits(3);
    assert!(ran.stdout.contains(CHECK) && ran.stderr.contains("/proc/no/room"), "{}", ran.stderr);
}
