use crate::{
    check::{Check, Facts, Outcome},
    evidence::Installer,
    model::{self, ApplyMode, Depth, Finding, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "idempotency/already-exists",
    depth: Depth::Api,
    needs: Some(Phase::Reinstall),
    reads: Check::STATE,
    summary: "The installer creates where it should apply",
    cause: "`create` fails on what exists, so the install cannot be run again, not even to finish one that broke off. \
            A Service with a fixed nodePort then reports that its port is taken, by itself.",
    remediation: "install with `kubectl apply` or `helm upgrade --install`",
    rule,
};

const OWN_PORT: &str = "provided port is already allocated";

/// Whether a refusal means that the object is there from the first install. A Service's address is taken first.
pub(super) fn is_the_cause(status: &model::Status) -> bool {
    status.is_already_exists()
        || ((status.blames("nodePort") || status.blames("clusterIP")) && says_so(&status.message))
}

/// The same for what Helm or a command printed.
pub(super) fn says_so(message: &str) -> bool {
    ["already exists", OWN_PORT, "provided IP is already allocated", "cannot re-use a name"]
        .iter()
        .any(|sign| message.contains(sign))
}

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.reinstall else { return };
    out.judged();
    let existing: Vec<_> = facts.new_refusals().filter(|refusal| is_the_cause(&refusal.status)).collect();
    // The message about the port is the one that misleads people, so it is the one to show.
    if let Some(shown) =
        existing.iter().min_by_key(|refusal| (!refusal.status.message.contains(OWN_PORT), &refusal.object))
    {
        let message = match existing.len() - 1 {
            0 => format!("a second install is refused, since {} exists", shown.object),
            more => format!("a second install is refused, since {} and {more} more objects exist", shown.object),
        };
        // That much follows from asking for `create`. A port that is taken sends its users the wrong way.
        let is_asked_for = facts
            .stages
            .get(shown.stage)
            .is_some_and(|stage| stage.installer == Installer::Manifests(ApplyMode::Create))
            && shown.status.is_already_exists();
        let severity = if is_asked_for { Severity::Warning } else { Severity::Error };
        out.report(
            Finding::new(severity, message).about(&shown.object).observed(&shown.status.message).label("created twice"),
        );
    }
    for failure in pass.bare_failures().filter(|failure| !failure.healed && says_so(&failure.output)) {
        let Some(stage) = facts.stages.get(failure.stage).filter(|_| !facts.failed_at_first(failure.stage)) else {
            continue;
        };
        let finding = Finding::error(format!("`{}` fails when it is run again, on what it created before", stage.name));
        out.report(finding.source(stage.source.clone()).observed(&failure.output).key(&stage.name));
    }
}

#[cfg(test)]
mod tests {
    use super::{super::second_install::sample::second, *};
    use crate::check::{Status, fixtures};

    const PORT: &str = "is invalid: spec.ports[0].nodePort: Invalid value: 30010: provided port is already allocated";
    const STACK: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n---\n\
                         {apiVersion: v1, kind: Service, metadata: {name: gate}}";

    #[test]
    fn all_that_exists_is_one_finding_which_quotes_the_port() {
        let mut evidence = fixtures::installed(STACK);
        let refusals = [("a", "configmaps \"a\" already exists"), ("gate", PORT)];
        second(&mut evidence).refusals =
            refusals.map(|(name, message)| fixtures::refusal(&evidence, name, message)).into();
        assert_eq!(CHECK.fires(&evidence).observed.as_deref(), Some(PORT));
    }

    #[test]
    fn a_second_install_that_goes_through_passes() {
        assert_eq!(CHECK.status(&fixtures::installed(STACK)), Status::Passed);
    }
}
