use std::collections::HashMap;

use crate::{
    check::{Check, Facts, Outcome},
    evidence::Installer,
    model::{ApplyMode, Depth, Finding, Symptom, diff},
};

pub const CHECK: Check = Check {
    id: "install/duplicate-object",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "One object is defined twice",
    cause: "`kubectl create` and kustomize fail on the second definition. Under `apply` the later one wins, and if they \
            differ, every install flips the object back and forth.",
    remediation: "keep one definition, or give the other another name",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut seen = HashMap::new();
    let stages = facts.stages.iter().filter(|stage| stage.installer != Installer::Command);
    let objects = stages.flat_map(|stage| stage.objects.iter().map(move |object| (stage, object)));
    for (stage, object) in objects.filter(|(_, object)| object.at("/metadata/name").exists()) {
        out.judged();
        let id = object.id();
        let Some((earlier_stage, earlier)) = seen.insert(id, (stage, object)) else { continue };
        let changes = diff::of_content(earlier, object);
        let applies = matches!(stage.installer, Installer::Manifests(mode) if mode != ApplyMode::Create);
        // Applying the same again does nothing, and lets a stack's main file stand alone.
        if changes.is_empty() && applies && !std::ptr::eq(stage, earlier_stage) {
            continue;
        }
        let mut finding = if changes.is_empty() {
            Finding::warning(format!("{id} is defined twice"))
        } else {
            Finding::error(format!("{id} is defined twice, and the definitions differ"))
                .diff(changes)
                .explains(Symptom::Changed(id.clone()))
        };
        if let Some(source) = earlier.source_at("/metadata/name") {
            finding = finding.label(format!("also at {source}"));
        }
        let is_refused = facts.refusals().any(|refusal| refusal.object == *id && refusal.status.is_already_exists());
        out.report(finding.on(object).explains_if(is_refused, Symptom::Refused(id.clone())));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("name: a", "name: a, labels: {x: z}", Status::Failed)]
    #[case("name: a", "namespace: default, name: a", Status::Passed)]
    #[case("name: a", "name: a, namespace: other", Status::Passed)]
    #[case("generateName: a", "generateName: a", Status::NotApplicable)]
    fn stages_are_compared_too(#[case] first: &str, #[case] second: &str, #[case] expected: Status) {
        let map = |metadata| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{{metadata}}}}}");
        let mut evidence = fixtures::linted(&map(first));
        evidence.stages.push(fixtures::stage(&map(second)));
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
