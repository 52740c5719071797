use crate::{
    check::{Check, Facts, Outcome},
    evidence::{Stage, install::Workaround},
    model::{Depth, Finding, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "idempotency/conflict",
    depth: Depth::Api,
    needs: Some(Phase::Reinstall),
    reads: Check::STATE,
    summary: "The second install has a server-side apply conflict with another field manager",
    cause: "A controller has changed a field that the manifest sets too. Server-side apply stops at the conflict \
            unless it is forced, and then the two writers take turns.",
    remediation: "leave the field out of the manifest, or have the controller leave it alone",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.reinstall else { return };
    if facts.stages.iter().any(Stage::applies_server_side) {
        out.judged();
    }
    // What a scenario changed is the suite's doing.
    for conflict in
        pass.needing(Workaround::ForcedConflict).filter(|conflict| !conflict.words().contains("\"shakedown-scenario\""))
    {
        let id = &conflict.object;
        let changes: Vec<_> = facts.installer_changes(id).cloned().collect();
        let finding =
            Finding::warning(format!("a second install conflicts with another field manager of {id}")).about(id);
        let field = changes.first().and_then(|change| facts.written(id, &change.path));
        let finding = finding.source(field.and_then(|field| field.source())).observed(conflict.words());
        out.report(finding.diff(changes).symptom(Symptom::Changed(id.clone())));
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::second_install::sample, *};
    use crate::{
        check::{Status, fixtures},
        evidence::install::Verb,
    };

    const STACK: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  mode: slow";

    #[test]
    fn a_conflict_points_at_the_field_that_was_taken_back() {
        let mut evidence = fixtures::installed(STACK);
        sample::write(
            &mut evidence,
            "shakedown",
            Verb::Updated,
            json!({"data": {"mode": "fast"}}),
            json!({"data": {"mode": "slow"}}),
        );
        let conflict = fixtures::conflict(&evidence, "tuner", ".data.mode");
        sample::second(&mut evidence).interventions.push(conflict);
        assert_eq!(CHECK.fires(&evidence).source.unwrap().line, 5);
    }

    #[test]
    fn no_conflict_passes() {
        assert_eq!(CHECK.status(&fixtures::installed(STACK)), Status::Passed);
    }
}
