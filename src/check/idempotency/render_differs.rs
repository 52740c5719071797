use std::collections::HashSet;

use crate::{
    check::{Check, Facts, Outcome},
    evidence::Installer,
    model::{Depth, Finding, Phase, Symptom, diff},
};

pub const CHECK: Check = Check {
    id: "idempotency/render-differs",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "Two renderings of the same input differ",
    cause: "A template draws a password, a certificate or a timestamp afresh each time. Every upgrade, and every sync \
            of a GitOps tool, then replaces the value under the pods that use it.",
    remediation: "take the value from the existing object with `lookup`, from the user's values, or from a controller",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for stage in &facts.stages {
        let Some(again) = &stage.rerendered else { continue };
        out.judged();
        // A chart may keep its values with `lookup`, which only a real second install shows.
        let watched = facts.reinstall.as_ref().filter(|pass| stage.installer == Installer::Helm && pass.gap.is_none());
        let may_keep = watched.is_none() && stage.chart.as_ref().is_some_and(|chart| chart.uses_lookup);
        let written = watched.map(|pass| HashSet::<_>::from_iter(pass.writes.iter().map(|write| &write.object)));
        for object in &stage.objects {
            if may_keep && again.get(object.id()).is_some_and(|other| other.json() != object.json()) {
                out.not_checked(format!(
                    "{} may keep its values with `lookup`, which only a second install shows",
                    stage.name
                ));
                continue;
            }
            if written.as_ref().is_some_and(|written| !written.contains(object.id())) {
                continue;
            }
            if let Some(field) = facts.first_checksum(object.id()) {
                let finding =
                    Finding::warning(format!("the first upgrade restarts the pods of {}", object.id())).at(&field);
                let finding = finding
                    .label("drawn apart from the Secret on a first install")
                    .help("draw the value once, and use it for both");
                out.report(finding.phase(Phase::Render).explains(Symptom::Changed(object.id().clone())));
                continue;
            }
            let finding = match again.get(object.id()).map(|other| diff::of_content(object, other)) {
                None => Finding::warning(format!("{} gets another name each time it is rendered", object.id().kind))
                    .source(object.source_at("/metadata/name"))
                    .key(&object.id().kind),
                Some(changes) if changes.is_empty() => continue,
                Some(changes) => Finding::warning(format!("{} is different each time it is rendered", object.id()))
                    .at(&object.at(&changes[0].path))
                    .diff(changes),
            };
            out.report(
                finding
                    .label("drawn afresh")
                    .phase(Phase::Render)
                    .alike_in(&stage.name)
                    .explains(Symptom::Changed(object.id().clone())),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, fixtures};

    fn rendered_twice(first: &str, second: &str) -> crate::evidence::Evidence {
        let secret =
            |pin| format!("{{apiVersion: v1, kind: Secret, metadata: {{name: db}}, stringData: {{pin: {pin}}}}}");
        let mut evidence = fixtures::linted(&secret(first));
        evidence.stages[0].rerendered = Some(fixtures::objects(&secret(second)));
        evidence
    }

    #[test]
    fn a_generated_password_is_reported_without_its_value() {
        let finding = CHECK.fires(&rendered_twice("hunter2", "hunter3"));
        assert_eq!(finding.diff[0].path, "/stringData/pin");
        assert!(!format!("{finding:?}").contains("hunter"));
    }

    #[test]
    fn equal_renderings_pass() {
        assert_eq!(CHECK.status(&rendered_twice("same", "same")), Status::Passed);
    }
}
