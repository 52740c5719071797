//! What tells one finding from another, and two faults that one check finds on one object.

use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

use crate::model::{Finding, Phase, Symptom, diff::Change};

pub fn fingerprint(finding: &Finding) -> String {
    let id = finding.object.clone().unwrap_or_default();
    let parts = [finding.check.as_str(), &id.group, &id.kind, &id.namespace, &id.name, &finding.key];
    hex::encode(&Sha256::digest(parts.join("\0"))[..8])
}

/// Unless the check has named them: the fields that differ, or for a mere symptom what the cluster said.
pub fn of(finding: &Finding) -> Vec<String> {
    let is_symptom = matches!(finding.symptom, Some(Symptom::Refused(_) | Symptom::Failed(_)));
    let said = finding.observed.as_deref().unwrap_or_default();
    let mut causes = match () {
        () if !finding.causes.is_empty() => finding.causes.clone(),
        () if !finding.diff.is_empty() => finding.diff.iter().map(Change::field).collect(),
        // Below a step's summary stand logs and events, which differ from run to run.
        () if finding.phase == Phase::Scenarios => gist(&finding.message),
        () if finding.check.ends_with("refused") => gist(said),
        // A pod's cause changes as it crashes, backs off and starts again.
        () if matches!(finding.symptom, Some(Symptom::NotReady(_))) => gist(&finding.message),
        () if is_symptom => gist(said),
        () => Vec::new(),
    };
    causes.sort();
    causes.dedup();
    causes
}

/// The fields that a refusal names, or else the words of its last lines, less all that may differ from run to run.
pub fn gist(said: &str) -> Vec<String> {
    static FIELD: LazyLock<Regex> = LazyLock::new(|| {
        let kinds =
            "Invalid value|Required value|Unsupported value|Duplicate value|Forbidden|Not found|Too long|Too many";
        Regex::new(&format!(r"(?-u)([A-Za-z][\w.\[\]/-]*): ((?:{kinds})(?:: -?[0-9]+)?)")).expect("a valid pattern")
    });
    static VARYING: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""[^"]*"|\S*[0-9/]\S*|\S+-[a-z]{5}\b"#).expect("a valid pattern"));
    static INDEX: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[[0-9]+\]").expect("a valid pattern"));
    let fields =
        FIELD.captures_iter(said).map(|found| format!("{}: {}", INDEX.replace_all(&found[1], "[]"), &found[2]));
    let fields: Vec<_> = fields.collect();
    // The very last is often only that of `make`, or of another wrapper.
    let last = said.lines().rev().filter(|line| line.contains(char::is_alphabetic)).take(3);
    let words = last.map(|line| VARYING.replace_all(line, "").split_whitespace().collect::<Vec<_>>().join(" "));
    if fields.is_empty() { words.filter(|words| !words.is_empty()).collect() } else { fields }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gist_has_each_field_and_nothing_that_varies() {
        let said = r#"Service "web" is invalid: [spec.ports[2].port: Invalid value: 99999: too high, spec.type: Unsupported value: "x"]"#;
        assert_eq!(gist(said), ["spec.ports[].port: Invalid value: 99999", "spec.type: Unsupported value"]);
        let failed = |pod: &str| gist(&format!("starting\nError: pod \"{pod}\" at 10.0.0.{} is gone", pod.len()));
        assert_eq!(
            (failed("a-x7"), failed("a-b2c")),
            (vec!["Error: pod at is gone".to_owned(), "starting".into()], failed("b"))
        );
    }
}
