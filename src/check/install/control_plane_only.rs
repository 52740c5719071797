use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Profile, Workload},
};

pub const CHECK: Check = Check {
    id: "install/control-plane-only",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A pod must run on a control-plane node, and none would take it",
    cause: "Those nodes are tainted on every cluster of kubeadm or OpenShift but one with a single node, which hides the \
            fault in tests. From Kubernetes 1.24, kubeadm's label and taint say `control-plane` in place of `master`. \
            The pod stays pending.",
    remediation: "select `node-role.kubernetes.io/control-plane`, and tolerate both that taint and `node-role.kubernetes.io/master`",
    rule,
};

const MASTER: &str = "node-role.kubernetes.io/master";
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";
const FIRST_WITHOUT_MASTER: u16 = 24;

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let is_scheduled =
        |it: &Workload<'_>| !it.spec().get("nodeName").exists() && it.object.at("/spec/replicas").int() != Some(0);
    for workload in facts.workloads().filter(is_scheduled) {
        let roles = required_roles(&workload);
        let Some((_, field)) = roles.first() else { continue };
        out.judged();
        let id = workload.object.id();
        let says_master = facts.setting.kubernetes.minor < FIRST_WITHOUT_MASTER
            || facts.setting.profile == Profile::Openshift
            || id.namespace.starts_with("openshift");
        let taint = if says_master { MASTER } else { CONTROL_PLANE };
        let label = if !says_master && roles.iter().all(|(role, _)| *role == MASTER) {
            "kubeadm no longer sets this label".to_owned()
        } else if !workload.spec().get("tolerations").items().any(|toleration| tolerates(&toleration, taint)) {
            format!("it does not tolerate the taint {taint}")
        } else {
            continue;
        };
        let finding = Finding::warning(format!("the pods of {id} need a control-plane node, and none would take them"));
        out.report(finding.at(field).label(label));
    }
}

/// The labels of which a node must have one, each with where it is written. Empty if a worker would do, or if the
/// label needs a value, as on k3s, whose servers have no taint.
fn required_roles<'a>(workload: &Workload<'a>) -> Vec<(&'a str, Field<'a>)> {
    let is_role = |(key, _): &(&str, Field<'_>)| [MASTER, CONTROL_PLANE].contains(key);
    let role_of = |term: Field<'a>| {
        let is_wanted = |it: &Field<'_>| {
            it.get("operator").text() == "Exists"
                || (it.get("operator").text() == "In" && it.get("values").strings().any(str::is_empty))
        };
        let wanted = term.get("matchExpressions").items().filter(is_wanted);
        wanted.map(|it| (it.get("key").text(), it.get("key"))).find(is_role)
    };
    let terms =
        workload.spec().at("/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms");
    match workload.spec().get("nodeSelector").entries().find(is_role) {
        Some(role) => Vec::from_iter(role.1.text().is_empty().then_some(role)),
        None => terms.items().map(role_of).collect::<Option<_>>().unwrap_or_default(),
    }
}

fn tolerates(toleration: &Field<'_>, taint: &str) -> bool {
    ["", taint].contains(&toleration.get("key").text()) && ["", "NoSchedule"].contains(&toleration.get("effect").text())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    fn with(spec: &str) -> StackFixture {
        let spec = spec.replace('/', "node-role.kubernetes.io/");
        StackFixture::sound().with("serviceAccountName: clerk", &spec.replace("; ", "\n      "))
    }

    #[rstest]
    #[case("nodeSelector: {/control-plane: ''}", [Status::Warned; 2])]
    #[case("nodeSelector: {/control-plane: ''}; tolerations: [{key: /master}]", [Status::Warned, Status::Passed])]
    #[case("nodeSelector: {/master: ''}; tolerations: [{operator: Exists}]", [Status::Warned, Status::Passed])]
    #[case("nodeSelector: {/control-plane: ''}; tolerations: [{operator: Exists}]", [Status::Passed; 2])]
    #[case("nodeSelector: {/control-plane: 'true'}", [Status::NotApplicable; 2])]
    #[case("nodeSelector: {/worker: ''}", [Status::NotApplicable; 2])]
    fn the_label_and_the_taint_must_both_fit(#[case] spec: &str, #[case] expected: [Status; 2]) {
        let status = |profile| CHECK.status(&with(spec).linted_under(profile));
        assert_eq!([Profile::Default, Profile::Openshift].map(status), expected);
    }

    #[rstest]
    #[case("/master", Status::Warned)]
    #[case("infra", Status::NotApplicable)]
    fn an_affinity_counts_if_each_of_its_terms_does(#[case] other: &str, #[case] expected: Status) {
        let terms =
            ["/control-plane", other].map(|key| format!("{{matchExpressions: [{{key: {key}, operator: Exists}}]}}"));
        let required =
            format!("requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: [{}]}}", terms.join(","));
        assert_eq!(CHECK.status(&with(&format!("affinity: {{nodeAffinity: {{{required}}}}}")).linted()), expected);
    }
}
