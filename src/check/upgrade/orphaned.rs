use crate::{
    check::{Check, Facts, Outcome, charts},
    evidence::Installer,
    model::{Depth, Finding, Object, Phase, Severity, webhook::Webhook, wiring},
};

pub const CHECK: Check = Check {
    id: "upgrade/orphaned",
    depth: Depth::Manifests,
    needs: Some(Phase::Upgrade),
    reads: &[],
    summary: "An object of the previous release stays behind",
    cause: "`apply` removes nothing. What the new release renamed or dropped keeps running, granting or intercepting, \
            and no uninstall of the new release will ever remove it.",
    remediation: "keep the object's name, or have the upgrade delete the old object",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    out.judged();
    let prunes = facts.stages.iter().any(|stage| !matches!(stage.installer, Installer::Manifests(_)));
    for old in facts.previous_stack.iter().filter(|old| !facts.stack.contains(old.id()) && !is_harmless(old)) {
        let stays = if facts.install.is_some() { facts.live.contains(old.id()) } else { !prunes };
        if !stays {
            continue;
        }
        let is_dead = |hook: &Webhook<'_>| {
            let leads_nowhere = |(service, port)| {
                wiring::resolve(facts.world, &service, port).is_err_and(|end| !matches!(end, wiring::DeadEnd::Opaque))
            };
            facts.install.is_some() && hook.fails_closed() && hook.service().is_some_and(leads_nowhere)
        };
        let (severity, effect) = match Webhook::of(old).iter().any(is_dead) {
            true => (Severity::Error, ", and refuses every request since nothing answers it"),
            false => (Severity::Warning, ""),
        };
        let finding = Finding::new(severity, format!("{} stays behind after the upgrade{effect}", old.id()));
        out.report(finding.on(old).label("not in the new release"));
    }
}

/// What goes by itself, and the previous generation of a name that ends in a hash of its content.
fn is_harmless(old: &Object) -> bool {
    let suffix = old.name().rsplit('-').next().unwrap_or_default();
    let is_hashed = suffix.len() == 10 && suffix.chars().all(|c| "bcdfghkmt2456789".contains(c));
    charts::is_transient(old) || old.is("Job") || is_hashed
}

#[cfg(test)]
mod tests {
    use super::{super::rejection::upgrade, *};
    use crate::check::Status;

    fn map(name: &str) -> String {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}}}")
    }

    #[test]
    fn a_renamed_object_is_reported_under_its_old_name() {
        assert_eq!(CHECK.fires(&upgrade(&map("old"), &map("new"))).object.unwrap().name, "old");
    }

    #[test]
    fn kept_and_hashed_names_pass() {
        assert_eq!(CHECK.status(&upgrade(&map("same"), &map("same"))), Status::Passed);
        assert_eq!(CHECK.status(&upgrade(&map("app-6ct58987ht"), &map("app-g2hdhfc6tk"))), Status::Passed);
    }
}
