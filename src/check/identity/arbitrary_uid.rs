use crate::{
    check::{
        Check, Facts, Outcome,
        pods::{self, Cause},
    },
    model::{Depth, Phase, Profile, Severity},
};

pub const CHECK: Check = Check {
    id: "identity/arbitrary-uid",
    depth: Depth::Pods,
    needs: Some(Phase::Probe),
    reads: Check::STATE,
    summary: "A container crashes under the UID that the cluster gives it",
    cause: "OpenShift runs a container under a UID of its namespace's range, in group 0. Files that belong to the \
            image's user are then closed to it, and its home is `/`. A missing passwd entry is only a warning, since \
            OpenShift's own runtime adds one.",
    remediation: "let group 0 write where the program writes, or mount an emptyDir there and set `HOME`",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    if pods::running(facts).any(|running| facts.profile_in(&running.id().namespace) == Profile::Openshift) {
        out.judged();
    }
    for failing in pods::failing(facts) {
        let finding = match failing.cause {
            Cause::Unwritable { uid } => failing.finding(
                facts,
                Severity::Error,
                &format!("crashes, as UID {uid} may not use a file that it needs"),
            ),
            Cause::NoPasswdEntry { uid } => failing
                .finding(facts, Severity::Warning, &format!("crashes where UID {uid} has no passwd entry"))
                .help("do not look the user up; often it is enough to set `USER` and `HOME`"),
            _ => continue,
        };
        out.report(finding.label("this container"));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status,
        pods::fixtures::{PodFixture, STACK},
    };

    #[rstest]
    #[case("PermissionError: [Errno 13] Permission denied: '/.cache'", Status::Failed)]
    #[case("KeyError: 'getpwuid(): uid not found: 1000720000'", Status::Warned)]
    #[case("listen tcp :443: bind: permission denied", Status::Passed)]
    #[case("error: no such flag", Status::Passed)]
    fn the_log_decides(#[case] log: &str, #[case] status: Status) {
        let fixture = PodFixture::new(STACK).under(Profile::Openshift).given_uid(1_000_720_000).crashed("main", log);
        assert_eq!(CHECK.status(&fixture), status);
    }

    #[test]
    fn the_images_own_user_is_not_arbitrary() {
        assert_eq!(
            CHECK.status(&PodFixture::new(STACK).crashed("main", "open /data: permission denied")),
            Status::NotApplicable
        );
    }
}
