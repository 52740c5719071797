//! `report.sarif`: the findings for code scanning, in SARIF 2.1.0.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use url::Url;

use super::{
    Report,
    occurrence::{Occurrence, described},
    place::from_root,
};
use crate::{check, model::Finding, verdict::Verdict};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";

pub fn render(report: &Report) -> String {
    // Code scanning drops a result that has no place, so one with no line goes to the top of the first input.
    let inputs = report.runs.iter().flat_map(|run| &run.record.inputs).map(|input| input.name.as_str());
    let fallback = inputs.min_by_key(|name| name.contains("://"));
    let (mut results, occurrences) = (Vec::new(), Occurrence::all(report));
    // It ignores `suppressions` too, so a waived finding would be an open alert, and is left out.
    for occurrence in &occurrences {
        let mut result = result(report, occurrence.finding, fallback);
        result["properties"] = json!({"cells": occurrence.cells});
        if occurrences.iter().any(|any| any.is_baselined) {
            result["baselineState"] = if occurrence.is_baselined { "unchanged" } else { "new" }.into();
        }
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
    format!("{:#}\n", json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}))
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

fn result(report: &Report, finding: &Finding, fallback: Option<&str>) -> Value {
    let (mut location, local) = (json!({}), finding.source.as_ref().and_then(|source| report.local(source)));
    let mut text = described(finding);
    text.extend(finding.source.iter().filter(|source| Some(*source) != local).map(|source| format!("\nat: {source}")));
    if let Some((file, line)) = local.map(|s| (s.file.as_str(), s.line)).or(fallback.zip(Some(1))) {
        location["physicalLocation"] =
            json!({"artifactLocation": {"uri": uri(file)}, "region": {"startLine": line.max(1)}});
    }
    if let Some(object) = &finding.object {
        location["logicalLocations"] = json!([{"fullyQualifiedName": object.to_string(), "kind": "resource"}]);
    }
    json!({
        "ruleId": finding.check,
        "level": finding.severity,
        // Braces would make a placeholder, and brackets a link.
        "message": {"text": text.replace('{', "{{").replace('}', "}}").replace('[', "\\[").replace(']', "\\]")},
        "locations": [location],
        "partialFingerprints": {"shakedown/v1": finding.fingerprint},
    })
}

/// One location with another scheme than `file` has the whole upload refused.
fn uri(file: &str) -> String {
    let file = file.split_once("://").map_or_else(|| from_root(file), |(_, rest)| rest.to_owned());
    match Url::from_file_path(&file).ok() {
        Some(url) => url.into(),
        None => {
            let encoded = |step: &str| url::form_urlencoded::byte_serialize(step.as_bytes()).collect::<String>();
            file.split('/').map(encoded).collect::<Vec<_>>().join("/").replace('+', "%20")
        }
    }
}
