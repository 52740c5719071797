//! `report.sarif`: the findings for code scanning, in SARIF 2.1.0.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use url::Url;

use super::{
    Report,
    occurrence::{Occurrence, described},
};
use crate::{check, model::Finding, verdict::Verdict};

pub fn render(report: &Report) -> String {
    // Code scanning drops a result that has no place, so one with no line goes to the top of the first input.
    let fallback = report.runs.iter().flat_map(|run| &run.record.inputs).next().map(|input| input.name.as_str());
    let mut results = Vec::new();
    for occurrence in Occurrence::all(report) {
        let mut result = result(occurrence.finding, fallback);
        result["properties"] = json!({"cells": occurrence.cells});
        if occurrence.is_baselined {
            result["baselineState"] = "unchanged".into();
        }
        results.push(result);
    }
    let waivers = report.runs.iter().flat_map(|run| &run.waivers);
    let waived: BTreeMap<_, _> =
        waivers.flat_map(|w| w.findings.iter().map(move |f| (&f.fingerprint, (f, w)))).collect();
    for (finding, waiver) in waived.into_values() {
        let mut result = result(finding, fallback);
        result["suppressions"] = json!([{"kind": "external", "justification": waiver.reason}]);
        results.push(result);
    }

    let ids: BTreeSet<_> = results.iter().filter_map(|result| result["ruleId"].as_str()).collect();
    let rules: Vec<_> = ids.into_iter().map(rule).collect();
    let errors = report.runs.iter().filter(|run| run.verdict == Verdict::Error);
    let errors: Vec<_> = errors
        .map(|run| json!({"level": "error", "message": {"text": format!("{}: {}", run.name, run.reason)}}))
        .collect();
    let unseen = report.unseen.iter().map(|what| json!({"level": "note", "message": {"text": what}}));
    let notifications: Vec<_> = errors.iter().cloned().chain(unseen).collect();
    let run = json!({
        "tool": {"driver": {"name": "shakedown", "version": report.tool_version, "rules": rules}},
        "invocations": [{"executionSuccessful": errors.is_empty(), "toolExecutionNotifications": notifications}],
        "results": results,
    });
    format!("{:#}\n", json!({"version": "2.1.0", "runs": [run]}))
}

fn rule(id: &str) -> Value {
    let Some(check) = check::find(id) else { return json!({"id": id}) };
    json!({
        "id": id,
        "shortDescription": {"text": check.summary},
        "fullDescription": {"text": check.cause},
        "help": {"text": check.remediation},
    })
}

fn result(finding: &Finding, fallback: Option<&str>) -> Value {
    let mut location = json!({});
    if let Some((file, line)) = finding.source.as_ref().map(|s| (s.file.as_str(), s.line)).or(fallback.zip(Some(1))) {
        location["physicalLocation"] =
            json!({"artifactLocation": {"uri": uri(file)}, "region": {"startLine": line.max(1)}});
    }
    if let Some(object) = &finding.object {
        location["logicalLocations"] = json!([{"fullyQualifiedName": object.to_string(), "kind": "resource"}]);
    }
    json!({
        "ruleId": finding.check,
        "level": finding.severity,
        // Brackets would make a link of what follows them.
        "message": {"text": described(finding).replace("](", "]\\(")},
        "locations": [location],
        "partialFingerprints": {"shakedown/v1": finding.fingerprint},
    })
}

fn uri(file: &str) -> String {
    match Url::parse(file).ok().filter(Url::has_host).or_else(|| Url::from_file_path(file).ok()) {
        Some(url) => url.into(),
        None => {
            let encoded = |step: &str| url::form_urlencoded::byte_serialize(step.as_bytes()).collect::<String>();
            file.trim_start_matches("./").split('/').map(encoded).collect::<Vec<_>>().join("/").replace('+', "%20")
        }
    }
}
