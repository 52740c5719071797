use super::comparison;
use crate::{
    check::{Check, Facts, Outcome, phrase::and_more},
    model::{Depth, Field, Finding, Phase},
};

pub const CHECK: Check = Check {
    id: "snapshot/changed",
    depth: Depth::Api,
    needs: Some(Phase::Snapshot),
    reads: Check::STATE,
    summary: "A resource differs from its snapshot",
    cause: "The manifests changed, or a controller, a webhook or the API server now fills in something else.",
    remediation: comparison::REMEDIATION,
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for drift in comparison::to_judge(facts, out).iter().flat_map(|comparison| &comparison.changed) {
        // The user's own line tells more than the snapshot's, where the user wrote the field.
        let written = drift.changes.iter().filter_map(|c| facts.written(&drift.object, &c.path)).find(Field::exists);
        let source = written.and_then(|field| field.source()).or(drift.source.clone());
        let paths: Vec<_> = drift.changes.iter().map(|change| change.path.as_str()).collect();
        let words =
            drift.notes.first().map(|first| format!(": {}", and_more(first, drift.notes.len()))).unwrap_or_default();
        let mut finding =
            Finding::error(format!("{} differs from its snapshot{words}", drift.object)).about(&drift.object);
        finding.observed = (drift.notes.len() > 1).then(|| drift.notes.join("\n"));
        out.report(finding.source(source).label("differs").key(paths.join(" ")).diff(drift.changes.clone()));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{comparison::compared, *};
    use crate::{check::Status, evidence::snapshot::Drift, model::diff};

    #[test]
    fn a_changed_field_is_reported_where_the_user_wrote_it() {
        let changes = diff::between(&json!({"data": {"mode": "safe"}}), &json!({"data": {"mode": "fast"}}));
        let finding = CHECK.fires(&compared(|c, object| {
            c.changed.push(Drift { object, source: None, changes, notes: vec!["is now fast".into()] })
        }));
        assert!(finding.message.ends_with("differs from its snapshot: is now fast"));
        assert_eq!(finding.source.unwrap().line, 5);
        assert_eq!(finding.diff[0].to_string(), r#"data.mode: "safe" -> "fast""#);
    }

    #[test]
    fn equal_resources_pass() {
        assert_eq!(CHECK.status(&compared(|_, _| {})), Status::Passed);
    }
}
