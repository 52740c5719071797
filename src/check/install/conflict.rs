use super::blamed_field;
use crate::{
    check::{Check, Facts, Outcome},
    evidence::{Observation, Stage, install::Workaround},
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/conflict",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    reads: &[Observation::Replies],
    summary: "The install or upgrade has a server-side apply conflict with another field manager",
    cause: "The object exists, and another writer has set a field to another value than the manifest does. `kubectl \
            apply --server-side` stops there. This tool forces the conflict in order to go on.",
    remediation: "leave the field out of the manifest, or tell users to add `--force-conflicts`",
    rule,
};

/// kubectl takes over its own fields unasked, and what a scenario changed is the suite's doing.
const NO_RIVALS: [&str; 3] = ["kubectl", "kubectl-client-side-apply", "shakedown-scenario"];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.install else { return };
    if facts.stages.iter().any(Stage::applies_server_side) {
        out.judged();
    }
    for (id, status) in
        pass.needing(Workaround::ForcedConflict).filter_map(|one| Some((&one.object, one.status.as_ref()?)))
    {
        let Some((manager, path)) = status.conflicts().find(|(manager, _)| !NO_RIVALS.contains(manager)) else {
            continue;
        };
        let mut finding =
            Finding::warning(format!("applying {id} conflicts with the field manager {manager}")).about(id);
        if let Some(field) = facts.stack.get(id).and_then(|object| blamed_field::follow(object, path)) {
            finding = finding.at(&field).label(format!("{manager} owns this"));
        }
        out.report(finding.observed(&status.message).phase(pass.phase).symptom(Symptom::Changed(id.clone())));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::fixtures;

    #[rstest]
    #[case("tuner", &[5])]
    #[case("kubectl-client-side-apply", &[])]
    fn a_field_of_another_program_is_pointed_at(#[case] manager: &str, #[case] lines: &[u32]) {
        let mut evidence =
            fixtures::installed("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  mode: slow");
        let conflict = fixtures::conflict(&evidence, manager, ".data.mode");
        evidence.install.as_mut().unwrap().interventions.push(conflict);
        assert_eq!(Vec::from_iter(CHECK.findings(&evidence).into_iter().map(|f| f.source.unwrap().line)), lines);
    }
}
