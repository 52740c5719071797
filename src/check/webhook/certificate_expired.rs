use super::{
    backend::{blame, is_completed_at_run_time},
    pem::Certificates,
    served::Served,
};
use crate::{
    check::{Check, Facts, Outcome},
    model::{
        Depth, Severity,
        webhook::{CaSource, Webhook},
    },
};

pub const CHECK: Check = Check {
    id: "webhook/certificate-expired",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A certificate or CA that is written into the manifests has expired",
    cause: "A certificate that was made once and committed ends on a fixed day. From then on every call fails, on old \
            installs and new ones alike.",
    remediation: "have the certificate made and renewed on the cluster, for instance by cert-manager",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for (callee, served) in Served::all(facts, out) {
        let leaf = match &served {
            Served::Written(chain, field) => chain.ends().next().map(|end| ("certificate", end, field.clone())),
            Served::Issued(_) => None,
        };
        let written = |hook: &&Webhook<'_>| CaSource::of(hook.owner).is_none();
        let authorities = callee.hooks.iter().filter(written).filter_map(|hook| {
            Some(("CA", Certificates::encoded_in(&hook.ca_bundle())?.ends().max()?, hook.ca_bundle()))
        });
        let mut ends = leaf.into_iter().chain(authorities);
        let Some((what, end, field)) = ends.find(|(_, end, _)| *end < facts.setting.now) else { continue };
        let day = end.strftime("%F");
        let mut finding =
            callee.fault(format!("the {what} for {} expired on {day}", callee.callers())).at(&field).label("expired");
        if is_completed_at_run_time(facts, callee.first()) {
            finding.severity = Severity::Warning;
        }
        out.report(blame(finding, facts, &callee.hooks, &["expired"]));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::pem::minted::Authority, *};
    use crate::check::Status;

    #[rstest]
    #[case("2031-06-01T00:00:00Z", Status::Failed)]
    #[case("2029-06-01T00:00:00Z", Status::Passed)]
    fn the_clock_of_the_run_decides(#[case] now: jiff::Timestamp, #[case] expected: Status) {
        let authority = Authority::generate();
        let mut evidence = authority.serving(authority.trusted(), "door.shop.svc", 2030).linted();
        evidence.setting.now = now;
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
