use super::{admitted::report_refused, standard::Level};
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Profile},
};

pub const CHECK: Check = Check {
    id: "identity/pod-security",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A pod falls short of the Pod Security standard that its namespace enforces",
    cause: "The standard comes from the profile `restricted`, or from a label of the namespace. It holds for every \
            container, init containers too. The workload is accepted with a warning and never gets a pod.",
    remediation: "set what the standard asks for; `runAsNonRoot` and `seccompProfile` can be set once for the whole pod",
    rule,
};

const FIRST_WITH_POD_SECURITY: u16 = 23;
const MOST_DEMANDS: usize = 4;

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.workloads() {
        let id = workload.object.id();
        let Some(level) = enforced(facts, &id.namespace) else { continue };
        out.judged();
        let violations = level.violations(&workload);
        let Some(first) = violations.first() else { continue };
        let mut demands: Vec<_> = violations.iter().take(MOST_DEMANDS).map(|v| v.demand.clone()).collect();
        if violations.len() > MOST_DEMANDS {
            demands.push(format!("and {} more", violations.len() - MOST_DEMANDS));
        }
        let message =
            format!("Pod Security {} refuses the pods of {id}: it wants {}", level.name(), demands.join(", "));
        let finding = Finding::error(message).at(&first.field).label(format!("needs {}", first.demand));
        report_refused(facts, out, &workload, finding.causes(violations.iter().map(|v| v.demand.clone())));
    }
}

fn enforced(facts: &Facts<'_>, namespace: &str) -> Option<Level> {
    if facts.profile_in(namespace) == Profile::Restricted {
        return Some(Level::Restricted);
    }
    let labels = facts.world.find("Namespace", "", namespace).map(|namespace| namespace.labels());
    let label = labels.and_then(|labels| labels.get("pod-security.kubernetes.io/enforce").str());
    match label.filter(|_| facts.setting.kubernetes.minor >= FIRST_WITH_POD_SECURITY) {
        Some("restricted") => Some(Level::Restricted),
        Some("baseline") => Some(Level::Baseline),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{Status, all, fixtures, judge, stack_fixture::StackFixture},
        evidence::install::NotReadyReason,
    };

    #[rstest]
    #[case(", seccompProfile: {type: RuntimeDefault}", "", "a seccompProfile in container server")]
    #[case("drop: [ALL]", "drop: [all]", "capabilities.drop: [ALL] in container server")]
    #[case("drop: [ALL]", "drop: [ALL], add: [CHOWN]", "no capability CHOWN")]
    #[case("allowPriv", "runAsNonRoot: false, allowPriv", "runAsNonRoot: true in container server")]
    #[case("secret: {secretName: tls}", "nfs: {path: /}", "no nfs volume")]
    #[case("replicas: 1\n  template:", "template:", "")]
    fn the_profile_wants_each_setting(#[case] old: &str, #[case] new: &str, #[case] demand: &str) {
        let findings = CHECK.findings(&StackFixture::sound().with(old, new).linted_under(Profile::Restricted));
        let demands: String = findings.iter().filter_map(|finding| finding.message.split("it wants ").nth(1)).collect();
        assert_eq!(demands, demand);
    }

    fn on_the_node(level: &str) -> StackFixture {
        StackFixture::sound()
            .with("{name: shop}", &format!("{{name: shop, labels: {{pod-security.kubernetes.io/enforce: {level}}}}}"))
            .with("      volumes:", "      hostPID: true\n      volumes:")
    }

    #[rstest]
    #[case("baseline", Profile::Default, Status::Failed)]
    #[case("privileged", Profile::Default, Status::NotApplicable)]
    #[case("privileged", Profile::Restricted, Status::Failed)]
    fn a_label_counts_unless_the_profile_is_stricter(
        #[case] level: &str,
        #[case] profile: Profile,
        #[case] expected: Status,
    ) {
        assert_eq!(CHECK.status(&on_the_node(level).linted_under(profile)), expected);
    }

    #[test]
    fn a_refusal_becomes_its_evidence() {
        let evidence = on_the_node("baseline").unsettled(NotReadyReason::PodsRefused, "violates PodSecurity");
        let findings = judge(&evidence, &all()).findings;
        assert_eq!(findings.len(), 1, "{findings:#?}");
        assert_eq!((&*findings[0].check, findings[0].observed.as_deref()), (CHECK.id, Some("violates PodSecurity")));
    }

    #[test]
    fn an_admitted_pod_overrules_the_manifests() {
        let mut evidence = on_the_node("baseline").installed();
        let pod = "{apiVersion: v1, kind: Pod, metadata: {name: guard-x, namespace: shop, labels: {app: guard}}}";
        evidence.live.extend(Vec::from(fixtures::objects(pod)));
        assert_eq!(CHECK.status(&evidence), Status::Passed);
    }
}
