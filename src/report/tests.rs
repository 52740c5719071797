use std::fs;

use rstest::rstest;
use serde_json::{Value, from_value, json};

use super::{terminal::Screen, *};
use crate::{
    check::{Judgement, fixtures},
    model::{Phase, ProviderKind},
    verdict::{Policy, Verdict},
};

const SECRET: &str = "{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {pw: correct-horse}}";

fn finding(check: &str, severity: &str, name: &str) -> Value {
    json!({
        "check": check, "severity": severity, "phase": "install", "fingerprint": format!("{check} {name}"),
        "object": {"kind": "Service", "namespace": "mesh", "name": name},
        "source": {"file": "my stack.yaml", "line": 1207, "text": "    - nodePort: 31380"},
        "message": format!("{name} has a fixed port"), "label": "fixed", "help": "remove it",
    })
}

fn run_with(version: &str, repeat: Option<u32>, findings: Vec<Value>, policy: &Policy) -> RunReport {
    let checks = json!([
        {"id": "identity/root", "status": "not-checked", "reason": "needs running pods: run with --cluster native"},
        {"id": "port/fixed", "status": "warned"},
        {"id": "port/taken", "status": "failed"},
        {"id": "rbac/no-role", "status": "passed"},
    ]);
    let judgement = Judgement { checks: from_value(checks).unwrap(), findings: from_value(findings.into()).unwrap() };
    let record = Record {
        suite: "mesh".into(),
        matrix: [("kubernetes".into(), version.into())].into(),
        repeat,
        provider: Some(ProviderKind::ControlPlane),
        inputs: vec![Input { name: "my stack.yaml".into(), sha256: "ab12".into() }],
        phases: vec![PhaseTime { phase: Phase::Install, start: 1.0, seconds: 2.5 }],
        ..Record::default()
    };
    let mut evidence = fixtures::installed(SECRET);
    evidence.setting.kubernetes = version.parse().unwrap();
    evidence.stand_ins.took_part.insert("cert-manager".into());
    let steps =
        json!([{"title": "command pytest", "outcome": "passed", "tests": [{"name": "t1", "outcome": "passed"}]}]);
    evidence.scenarios =
        from_value(json!({"scenarios": [{"name": "iris", "durationMs": 40, "steps": steps}]})).unwrap();
    RunReport::new(&format!("mesh {version}"), record, &evidence, judgement, policy, &Default::default())
}

fn run(version: &str, repeat: Option<u32>, findings: Vec<Value>) -> RunReport {
    run_with(version, repeat, findings, &Policy::default())
}

fn shown(report: &Report) -> String {
    let mut screen = Screen::default();
    terminal::render(&mut screen, report, Some("out".as_ref()));
    screen.text
}

/// An error, many like warnings, and one of each that is excused.
fn single() -> Report {
    let mut findings = vec![finding("port/taken", "error", "gateway"), finding("port/taken", "error", "known")];
    findings[0]["observed"] = "provided port is already allocated\nby another Service".into();
    findings[0]["diff"] = json!([{"path": "/spec/ports/0/nodePort", "before": 1, "after": 2}]);
    findings.extend(["a", "b", "c", "d", "e", "wired"].map(|name| finding("port/fixed", "warning", name)));
    let policy = Policy {
        waivers: from_value(json!([{"check": "port/*", "object": "*/wired", "reason": "the balancer needs it"}]))
            .unwrap(),
        baseline: [&from_value(findings[1].clone()).unwrap()].into_iter().collect(),
        ..Policy::default()
    };
    Report::new(vec![run_with("1.34", None, findings, &policy)])
}

#[test]
fn one_run_in_each_format() {
    let report = single();
    insta::assert_snapshot!("terminal", shown(&report));
    insta::assert_snapshot!("junit", junit::render(&report).unwrap());
    insta::assert_snapshot!("markdown", markdown::render(&report));
    insta::assert_snapshot!("annotations", github::annotations(&report));
}

#[test]
fn sarif_marks_what_the_baseline_has_and_leaves_out_what_is_waived() {
    let sarif: Value = serde_json::from_str(&sarif::render(&single())).unwrap();
    let results = &sarif["runs"][0]["results"];
    let place = json!({"artifactLocation": {"uri": "my%20stack.yaml"}, "region": {"startLine": 1207}});
    assert_eq!((&results[0]["level"], &results[0]["locations"][0]["physicalLocation"]), (&json!("error"), &place));
    assert_eq!([&results[0]["baselineState"], &results[1]["baselineState"]], ["new", "unchanged"]);
    assert_eq!(results.as_array().unwrap().len(), single().runs[0].findings.len());
}

#[rstest]
#[case(true, "suite.yaml")]
#[case(false, "my%20stack.yaml")]
fn a_finding_in_a_url_is_placed_in_the_repository(#[case] is_of_suite: bool, #[case] uri: &str) {
    const URL: &str = "https://shop.test/all_in_one.yaml";
    let mut remote = finding("port/taken", "error", "gateway");
    remote["source"]["file"] = URL.into();
    let mut report = Report::new(vec![run("1.34", None, vec![remote])]);
    report.runs[0]
        .named_at
        .extend(is_of_suite.then(|| (URL.into(), crate::model::SourceFile::new("suite.yaml", "").at(5))));
    let result = &serde_json::from_str::<Value>(&sarif::render(&report)).unwrap()["runs"][0]["results"][0];
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], uri);
    assert!(result["message"]["text"].as_str().unwrap().ends_with(&format!("at: {URL}:1207")));
    assert_eq!(github::annotations(&report).contains("file=suite.yaml,line=5"), is_of_suite);
    assert!(markdown::render(&report).contains(&format!("`{URL}:1207`")));
}

#[test]
fn many_findings_of_one_check_do_not_crowd_out_the_annotation_of_another() {
    let many = (0..15).map(|number| finding("port/taken", "error", &format!("a{number}")));
    let commands = github::annotations(&Report::new(vec![run(
        "1.34",
        None,
        many.chain([finding("rbac/rare", "error", "b")]).collect(),
    )]));
    let lines: Vec<_> = commands.lines().collect();
    assert!(lines.len() == 11 && lines[1].contains("rbac/rare") && lines[10].contains("6 more findings"), "{commands}");
}

#[test]
fn only_what_a_cell_could_judge_on_both_nights_is_new_or_fixed() {
    let night = |cells: [Vec<Value>; 3]| {
        Report::new(
            ["1.30", "1.31", "1.34"].into_iter().zip(cells).map(|(version, all)| run(version, None, all)).collect(),
        )
    };
    let (old, young) = (|| finding("port/taken", "error", "old"), || finding("port/taken", "error", "young"));
    let mut later = night([vec![], vec![young()], vec![]]);
    later.runs[2] = RunReport::lost("mesh 1.34", "shard 3/3 left no report".into());
    let changes = Changes::between(&night([vec![old()], vec![], vec![old()]]), &later);
    let cells = |entries: &[changes::Entry]| Vec::from_iter(entries.iter().flat_map(|entry| entry.cells.clone()));
    assert_eq!((cells(&changes.new), cells(&changes.fixed)), (vec!["mesh 1.31".into()], vec!["mesh 1.30".into()]));
    let turns: Vec<_> =
        changes.rows().into_iter().filter(|[kind, ..]| kind == "cell").map(|[.., words]| words).collect();
    assert_eq!(turns, ["fail -> pass", "pass -> fail", "fail -> error"]);
    assert!(Changes::between(&later, &later).is_empty());
}

#[test]
fn a_matrix_shows_a_common_finding_once_and_tells_flaky_from_broken() {
    let cells = [("1.30", [false, false]), ("1.31", [false, true]), ("1.34", [true, true])];
    let runs = cells.into_iter().flat_map(|(version, failures)| {
        failures.into_iter().zip(1..).map(move |(fails, repeat)| {
            let error = fails.then(|| finding("port/taken", "error", version));
            run(version, Some(repeat), error.into_iter().chain([finding("port/fixed", "warning", "a")]).collect())
        })
    });
    insta::assert_snapshot!(shown(&Report::new(runs.collect())));
}

/// Every output of a finding that has `text` wherever free text can stand.
fn outputs(text: &str) -> Vec<(String, String)> {
    let mut finding = finding("port/taken", "error", "gateway");
    for pointer in ["/message", "/label", "/help", "/source/text"] {
        *finding.pointer_mut(pointer).unwrap() = text.into();
    }
    (finding["observed"], finding["diff"]) = (text.into(), json!([{"path": "/a", "after": [text]}]));
    let (folder, report) = (tempfile::tempdir().unwrap(), Report::new(vec![run("1.34", None, vec![finding])]));
    write(folder.path(), &report).unwrap();
    let file = |name: &str| (name.to_owned(), fs::read_to_string(folder.path().join(name)).unwrap());
    let mut outputs = Vec::from(["report.json", "report.sarif", "junit.xml", "summary.md", "report.html"].map(file));
    outputs.extend([("terminal".into(), shown(&report)), ("annotations".into(), github::annotations(&report))]);
    outputs
}

#[rstest]
#[case::plain("correct-horse")]
#[case::base64("Y29ycmVjdC1ob3JzZQ==")]
#[case::token("Bearer 0123456789abcdef")]
#[case::colour("\u{1b}[31m")]
#[case::command("\n::stop-commands::x")]
fn no_output_has_a_secret_or_a_control_sequence(#[case] text: &str) {
    for (name, output) in outputs(&format!("it said {text}")) {
        let is_inert_there = name == "report.html" && text.starts_with(['\n', '\u{1b}'])
            || name == "junit.xml" && text.starts_with('\n');
        assert!(output.contains("it said") && (is_inert_there || !output.contains(text)), "{name}:\n{output}");
    }
}

#[test]
fn markup_stays_text() {
    for (name, output) in outputs("<img src=x> | [a](b)") {
        let is_markup = ["junit.xml", "summary.md", "report.html"].contains(&name.as_str());
        assert!(!is_markup || !output.contains("<img"), "{name}:\n{output}");
        assert!(name != "summary.md" || output.contains(r"\| \[a\](b)"), "{output}");
    }
}

#[rstest]
#[case::least(r#"{"schemaVersion": 1, "runs": [{"name": "n", "verdict": "pass", "depth": "api", "later": 1}]}"#, None)]
#[case::newer(r#"{"schemaVersion": 2, "runs": 7}"#, Some("schemaVersion is 2"))]
#[case::other("{\n}", Some("report.json:2: not a report"))]
fn a_report_is_read_or_refused_clearly(#[case] text: &str, #[case] cause: Option<&str>) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(REPORT), text).unwrap();
    match read(folder.path()) {
        Ok(report) => assert_eq!((report.runs[0].verdict, cause), (Verdict::Pass, None)),
        Err(error) => assert!(error.to_string().contains(cause.unwrap()), "{error}"),
    }
}

#[test]
fn a_report_is_read_back_as_it_was_written() {
    let (folder, mut report) = (tempfile::tempdir().unwrap(), single());
    report.runs[0].record.resources = Some(fixtures::objects("{apiVersion: v1, kind: Namespace, metadata: {name: a}}"));
    write(folder.path(), &report).unwrap();
    let read = read_with_resources(folder.path()).unwrap();
    assert_eq!(json!(read), json!(report));
    assert_eq!(read.runs[0].record.resources.as_ref().unwrap().len(), 1);
}

fn shards() -> Vec<(String, Report)> {
    let shard = |index, run| {
        let (shard, cells) = (Some(Shard { index, count: 2 }), vec!["mesh 1.30".into(), "mesh 1.34".into()]);
        (format!("s{index}"), Report { shard, cells, ..Report::new(vec![run]) })
    };
    vec![shard(2, run("1.34", None, vec![finding("port/taken", "error", "a")])), shard(1, run("1.30", None, vec![]))]
}

#[test]
fn shards_merge_in_the_order_of_the_matrix() {
    let merged = merge(shards()).unwrap();
    assert_eq!(merged.runs.iter().map(|run| run.verdict).collect::<Vec<_>>(), [Verdict::Pass, Verdict::Fail]);
    assert_eq!((merged.verdict, merged.shard), (Verdict::Fail, None));
}

#[rstest]
#[case(|parts: &mut Vec<(String, Report)>| parts.push(parts[0].clone()), "both shard 2/2")]
#[case(|parts: &mut Vec<(String, Report)>| parts[0].1.cells.truncate(1), "different cells")]
#[case(|parts: &mut Vec<(String, Report)>| parts[0].1.runs[0].record.inputs[0].sha256.clear(), "my stack.yaml differs")]
fn shards_that_do_not_add_up_are_refused(#[case] spoil: fn(&mut Vec<(String, Report)>), #[case] cause: &str) {
    let mut parts = shards();
    spoil(&mut parts);
    let error = merge(parts).unwrap_err().to_string();
    assert!(error.contains(cause), "{error}");
}
