use super::recurring;
use crate::{
    check::{Check, Facts, Outcome},
    evidence::runtime::Cause,
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "runtime/panic",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A container keeps panicking, or logging the same traceback",
    cause: "The program runs into a mistake of its own, such as a nil pointer or a missing key, and its framework \
            catches that. The pod stays Ready while the work is not done. It counts from the second time, and not \
            while the harness sends objects of its own making.",
    remediation: "mend the line of code that the trace ends in",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let mut panics = recurring::all(facts, out, &[Cause::MadeUpRequest]);
    // One that ends its container is told as a restart, or as a pod that fails.
    panics.retain(|one| {
        let is_fatal = one.log.ending.as_ref().is_some_and(|ending| ending.words == one.complaint.lines);
        one.complaint.is_panic && one.times.len() > 1 && !is_fatal
    });
    for panic in recurring::commonest(panics) {
        let finding = panic.finding(facts, Severity::Error, "keeps running into a panic or an unhandled exception");
        out.report(finding.causes([panic.complaint.gist.clone()]));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::fixtures::complaining, *};
    use crate::check::Status;

    #[rstest]
    #[case::twice(&[5, 15], Cause::MadeUpRequest, Status::Failed)]
    #[case::once(&[15], Cause::MadeUpRequest, Status::Passed)]
    #[case::over_a_made_up_object(&[31, 32, 33], Cause::MadeUpRequest, Status::Passed)]
    #[case::over_a_users_bad_object(&[31, 32], Cause::BadRequest, Status::Failed)]
    fn it_must_recur_by_no_doing_of_the_harness(#[case] at: &[i64], #[case] cause: Cause, #[case] status: Status) {
        assert_eq!(CHECK.status(&complaining(true, "KeyError: 'team'", at, cause)), status);
    }

    #[test]
    fn it_is_quoted_at_its_container() {
        let finding = CHECK.fires(&complaining(true, "KeyError: 'team'", &[11, 12], Cause::Shake));
        assert_eq!(
            (finding.observed.unwrap().as_str(), finding.source.unwrap().line),
            ("2 times:\nKeyError: 'team'", 9)
        );
    }
}
