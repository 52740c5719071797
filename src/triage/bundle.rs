//! The folder that a failed run leaves for a bug report, and judging it again.

use std::{
    collections::BTreeMap,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{
    export::{Export, SUITE},
    migrate,
};
use crate::{
    check,
    evidence::Evidence,
    host::{OwnError, OwnFolder},
    manifest::InputError,
    model::{Finding, Severity},
    redact::Redactor,
    report::{Record, RunReport},
    run::{Finished, Plan},
    snapshot::safe_name,
    suite::Waiver,
    verdict::{Policy, Verdict},
};

const VERSION: u32 = 2;
const HEAD: &str = "bundle.json";
const EVIDENCE: &str = "evidence.json";
/// A few expectations pin a reproduction down; fifty only make it brittle.
const MOST_EXPECTED: usize = 5;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    bundle_version: u32,
    name: String,
    record: Record,
    waivers: Vec<Waiver>,
    fail_on: Severity,
    /// The evidence holds line numbers but not the files, so the lines that were quoted are kept here.
    quotes: BTreeMap<String, String>,
}

/// Saves the bundle of a run that failed, and removes that of an earlier run if this one did not.
pub fn save(report_dir: &Path, plan: &Plan, run: &Finished) -> Result<Option<PathBuf>, OwnError> {
    let Finished { report, evidence, .. } = run;
    if plan.options.cluster.is_none() {
        return Ok(None);
    }
    let dir = place_for(report_dir, report);
    if report.verdict != Verdict::Fail {
        return Ok(OwnFolder::at(&dir).remove().map(|()| None)?);
    }
    let is_expected =
        |finding: &&Finding| finding.severity >= plan.policy.fail_on && !finding.check.starts_with("snapshot/");
    let expected: Vec<_> = report.findings.iter().filter(is_expected).take(MOST_EXPECTED).collect();
    let mut export = Export::new(plan, evidence, &expected);
    let readme = readme(report, &export.caveats());
    let sources = report.findings.iter().filter_map(|finding| finding.source.as_ref());
    let mut head = json!(Head {
        bundle_version: VERSION,
        name: report.name.clone(),
        record: report.record.clone(),
        waivers: plan.policy.waivers.clone(),
        fail_on: plan.policy.fail_on,
        quotes: sources.filter_map(|source| Some((source.to_string(), source.text.clone()?))).collect(),
    });
    let mut stored = json!(evidence);
    let redactor = &plan.suite.redactor;
    redactor.json(&mut head);
    redactor.json(&mut stored);
    let texts = [("events.txt", events(evidence)), ("logs.txt", logs(evidence)), ("README.txt", readme)];
    let texts = texts.map(|(name, text)| (name, redactor.text(&text)));
    let files = [(HEAD, format!("{head:#}\n")), (EVIDENCE, stored.to_string())].into_iter().chain(texts);
    export.files.extend(files.map(|(name, text)| (name.to_owned(), text.into())));
    OwnFolder::at(&dir).replace(&export.files)?;
    Ok(Some(dir))
}

/// Copies a run's bundle from its shard's report folder into the matrix's, and has the run name the copy.
pub fn gather(shard_dir: &Path, report_dir: &Path, report: &mut RunReport) -> Result<(), OwnError> {
    let name = report.record.bundle.as_ref().and_then(|bundle| Path::new(bundle).file_name());
    let from = name.map(|name| shard_dir.join("bundles").join(name)).filter(|from| OwnFolder::is_one(from));
    if fs::canonicalize(shard_dir).ok() == fs::canonicalize(report_dir).ok() {
        return Ok(());
    }
    let dir = place_for(report_dir, report);
    let Some(from) = from else { return Ok(OwnFolder::at(&dir).remove()?) };
    OwnFolder::at(&dir).replace(&OwnFolder::at(&from).read()?)?;
    report.record.bundle = Some(dir.display().to_string());
    Ok(())
}

/// A bundle that the user has changed, or that this run was read from, is theirs, and the next one goes beside it.
fn place_for(report_dir: &Path, report: &RunReport) -> PathBuf {
    let turn = report.record.repeat.map(|turn| format!("-{turn}")).unwrap_or_default();
    let name = safe_name(&report.name) + &turn;
    let read: Vec<_> = report.record.inputs.iter().filter_map(|input| fs::canonicalize(&input.name).ok()).collect();
    let is_free = |dir: &PathBuf| {
        let is_read = fs::canonicalize(dir).is_ok_and(|dir| read.iter().any(|file| file.starts_with(&dir)));
        !is_read && OwnFolder::at(dir).is_untouched()
    };
    let names = [name.clone()].into_iter().chain((2..).map(|number| format!("{name}+{number}")));
    names.map(|name| report_dir.join("bundles").join(name)).find(is_free).expect("the names have no end")
}

fn readme(report: &RunReport, caveats: &[String]) -> String {
    let mut text = format!(
        "{}: {}\n\nJudge it again, with no cluster:  shakedown replay .\nReproduce it:                     shakedown run {SUITE}\n",
        report.name, report.reason
    );
    if !caveats.is_empty() {
        text += "\nBefore you reproduce it:\n";
    }
    caveats.iter().fold(text, |text, caveat| text + "- " + caveat + "\n")
}

fn events(evidence: &Evidence) -> String {
    let mut lines = String::new();
    for event in evidence.live.of_kind("Event") {
        let [kind, reason, subject, name, message] =
            ["/type", "/reason", "/involvedObject/kind", "/involvedObject/name", "/message"]
                .map(|field| event.at(field).text());
        _ = writeln!(lines, "{kind} {reason} {subject} {}/{name}: {message}", event.namespace());
    }
    lines
}

fn logs(evidence: &Evidence) -> String {
    let mut text = String::new();
    for pod in &evidence.probe.pods {
        for trouble in &pod.troubles {
            let log = trouble.log.join("\n");
            _ = writeln!(text, "== {}, container {}: {}\n{log}", pod.pod, trouble.container, trouble.reason);
        }
    }
    for log in evidence.runtime.logs.iter().filter(|log| !log.tail.is_empty()) {
        let tail = Vec::from_iter(log.tail.iter().map(|(at, line)| format!("{at:.3} {line}"))).join("\n");
        _ = writeln!(text, "== {}, container {}\n{tail}", log.pod, log.container);
    }
    for pass in evidence.install.iter().chain(&evidence.reinstall) {
        pass.failures.iter().for_each(|failure| {
            _ = writeln!(text, "== {} of stage {}\n{}", pass.phase, failure.stage + 1, failure.output)
        });
    }
    text
}

/// Judges a bundle's evidence with today's checks.
pub fn replay(bundle: &Path) -> Result<RunReport, InputError> {
    let dir = if bundle.is_file() { bundle.parent().unwrap_or(bundle) } else { bundle };
    let version = read::<serde_json::Value>(&dir.join(HEAD))?["bundleVersion"].as_u64();
    if let Some(version) = version.filter(|&version| version > u64::from(VERSION)) {
        let cause = format!("its bundleVersion is {version}, and this shakedown reads up to {VERSION}");
        return Err(InputError::new(dir.join(HEAD).display(), cause).help("use a newer shakedown"));
    }
    let (head, mut evidence): (Head, _) = (read(&dir.join(HEAD))?, read(&dir.join(EVIDENCE))?);
    if head.bundle_version == 1 {
        migrate::from_version_1(&mut evidence);
    }
    let evidence: Evidence = serde_json::from_value(evidence)
        .map_err(|error| InputError::new(dir.join(EVIDENCE).display(), format!("not part of a bundle: {error}")))?;
    let mut judgement = check::judge(&evidence, &check::all());
    for source in judgement.findings.iter_mut().filter_map(|finding| finding.source.as_mut()) {
        source.text = head.quotes.get(&source.to_string()).cloned();
    }
    let policy = Policy { waivers: head.waivers, fail_on: head.fail_on, ..Policy::default() };
    Ok(RunReport::new(&head.name, head.record, &evidence, judgement, &policy, &Redactor::default()))
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<T, InputError> {
    let help = "a failed run saves its bundle under shakedown-report/bundles";
    let bytes = fs::read(path).map_err(|error| InputError::unreadable(path.display(), error).help(help))?;
    serde_json::from_slice(&bytes).map_err(|error| {
        InputError::new(path.display(), format!("not part of a bundle: {error}")).line(error.line().max(1) as u32)
    })
}
