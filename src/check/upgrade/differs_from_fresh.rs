use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Phase, diff},
};

pub const CHECK: Check = Check {
    id: "upgrade/differs-from-fresh",
    depth: Depth::Api,
    needs: Some(Phase::Upgrade),
    reads: Check::STATE,
    summary: "An upgraded cluster differs from a fresh install of the same release",
    cause: "A field that the previous release set, or that was defaulted for it, outlives the upgrade. Users who \
            upgraded then run something that was never tested.",
    remediation: "set the field explicitly in the new release",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some((upgraded, fresh)) = facts.end_states(out) else { return };
    out.judged();
    for (fresh, upgraded) in facts.stack.iter().filter_map(|o| Some((fresh.get(o.id())?, upgraded.get(o.id())?))) {
        // `upgrade/crds-not-applied` has the first, and a hook is made anew for each event.
        if facts.stack.get(fresh.id()).is_some_and(|own| own.is_in_crds_folder() || own.is_helm_hook()) {
            continue;
        }
        let mut changes = diff::of_content(fresh, upgraded);
        // Aggregated rules follow from the roles that stayed behind, which are reported themselves.
        changes.retain(|change| !(change.is_under("/rules") && fresh.at("/aggregationRule").exists()));
        if let Some(field) = changes.first().and_then(|change| facts.written(fresh.id(), &change.path)) {
            let finding =
                Finding::warning(format!("{} is not the same after an upgrade as after a fresh install", fresh.id()));
            out.report(finding.at(&field).diff(changes));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, fixtures},
        evidence::install::Upgrade,
    };

    const NEW: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {x: z}}";

    fn upgraded_to(result: &str) -> crate::evidence::Evidence {
        let upgrade =
            Upgrade { upgraded: fixtures::objects(result), fresh: Some(fixtures::objects(NEW)), ..Upgrade::default() };
        crate::evidence::Evidence { upgrade: Some(upgrade), ..fixtures::installed(NEW) }
    }

    #[test]
    fn a_field_that_outlives_the_upgrade_is_shown() {
        assert_eq!(CHECK.fires(&upgraded_to(&NEW.replace("x: z", "x: z, old: z"))).diff[0].path, "/data/old");
    }

    #[test]
    fn the_same_end_state_passes() {
        assert_eq!(CHECK.status(&upgraded_to(NEW)), Status::Passed);
    }
}
