use crate::{
    check::{Check, Facts, Outcome},
    evidence::Installer,
    model::{ApplyMode, Depth, Finding, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/generate-name",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "An object that is applied has `generateName` and no name",
    cause: "`apply` finds an object by its name, so it cannot use a generated one. Only `create` can.",
    remediation: "give the object a name; a Job that must run again can have the release in it",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let applies = |installer| matches!(installer, Installer::Manifests(mode) if mode != ApplyMode::Create);
    for object in facts.stages.iter().filter(|stage| applies(stage.installer)).flat_map(|stage| &stage.objects) {
        out.judged();
        let (id, prefix) = (object.id(), object.at("/metadata/generateName"));
        if prefix.exists() && object.at("/metadata/name").text().is_empty() {
            let finding = Finding::error(format!("{id} cannot be applied, since it has no name")).at(&prefix);
            out.report(finding.label("only `create` takes this").explains(Symptom::Refused(id.clone())));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("generateName: a-", ApplyMode::ClientSide, Status::Failed)]
    #[case("generateName: a-, name: a-1", ApplyMode::ServerSide, Status::Passed)]
    #[case("generateName: a-", ApplyMode::Create, Status::NotApplicable)]
    fn apply_needs_a_name(#[case] metadata: &str, #[case] mode: ApplyMode, #[case] expected: Status) {
        let mut evidence = fixtures::linted(&format!("{{apiVersion: batch/v1, kind: Job, metadata: {{{metadata}}}}}"));
        evidence.stages[0].installer = Installer::Manifests(mode);
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
