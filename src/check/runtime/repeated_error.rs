use super::recurring::{self, Recurring};
use crate::{
    check::{Check, Facts, Outcome},
    evidence::runtime::Cause,
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "runtime/repeated-error",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A container logs one error over and over",
    cause: "Something fails each time it is tried, and is still failing when the stack should be at rest: five times or \
            more, over five seconds or more, three of them after the scenarios.",
    remediation: "mend what the line complains of, or log it once and below the error level if it is expected",
    rule,
};

const TIMES: usize = 5;
const TIMES_AT_REST: usize = 3;
const SECONDS: i64 = 5;

/// What sound controllers log in passing, and what only says that a test cluster has no way out.
const HARMLESS: [&str; 9] = [
    "the object has been modified",
    "TLS handshake error",
    "context canceled",
    "no such host",
    "network is unreachable",
    "name resolution",
    "server misbehaving",
    "i/o timeout",
    // `rbac/refused` names the rule that is missing.
    "is forbidden: User",
];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut errors = recurring::all(facts, out, &[Cause::MadeUpRequest, Cause::BadRequest, Cause::Shake]);
    errors.iter_mut().for_each(|error| error.times.retain(|at| Some(*at) > facts.runtime.installed));
    let has_failed = |error: &Recurring<'_>| facts.unsettled().any(|unsettled| unsettled.object == error.log.workload);
    errors.retain(|error @ Recurring { complaint, times, .. }| {
        times.len() >= TIMES
            && times[times.len() - 1].duration_since(times[0]).as_secs() >= SECONDS
            && times.iter().filter(|at| Some(**at) > facts.runtime.at_rest).count() >= TIMES_AT_REST
            && !complaint.is_panic
            && !complaint.lines.iter().any(|line| HARMLESS.iter().any(|words| line.contains(words)))
            && !has_failed(error)
    });
    for error in recurring::commonest(errors) {
        out.report(error.finding(facts, Severity::Warning, "logs the same error over and over"));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::fixtures::complaining, *};
    use crate::check::Status;

    #[rstest]
    #[case::goes_on("no such bucket", &[12, 16, 21, 23, 25], Status::Warned)]
    #[case::ends_with_the_scenarios("no such bucket", &[11, 12, 14, 16, 18, 21], Status::Passed)]
    #[case::one_burst("no such bucket", &[21, 21, 21, 22, 22], Status::Passed)]
    #[case::while_it_started("no such bucket", &[1, 3, 5, 21, 22, 23], Status::Passed)]
    #[case::while_it_was_shaken("no such bucket", &[31, 35, 40, 45, 50], Status::Passed)]
    #[case::a_conflict("the object has been modified", &[12, 16, 21, 23, 25], Status::Passed)]
    fn only_what_goes_on_at_rest_counts(#[case] line: &str, #[case] at: &[i64], #[case] status: Status) {
        assert_eq!(CHECK.status(&complaining(false, line, at, Cause::Shake)), status);
    }
}
