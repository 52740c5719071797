use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, ObjectId, Symptom, rbac},
};

pub const CHECK: Check = Check {
    id: "rbac/role-missing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A binding refers to a role that does not exist",
    cause: "An administrator may make such a binding, and it grants nothing. The account's requests are then forbidden \
            at run time. A RoleBinding finds a Role in its own namespace only.",
    remediation: "correct the kind and name in `roleRef`, or add the role",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for binding in rbac::bindings(facts.stack) {
        let reference = binding.at("/roleRef");
        let (kind, Some(name)) = (reference.get("kind").text(), reference.get("name").str()) else { continue };
        out.judged();
        let namespace = if kind == "Role" { binding.namespace() } else { "" };
        let role = ObjectId::new(&binding.id().group, kind, namespace, name);
        if facts.world.contains(&role) || is_built_in(&role) {
            continue;
        }
        if let Some(reason) = facts.blind_to(&role) {
            out.not_checked(reason);
            continue;
        }
        let finding = Finding::warning(format!("{} grants nothing: there is no {role}", binding.id()))
            .at(&reference.get("name"))
            .label(format!("no such {kind}"));
        let of_kind = |kind: &str| facts.lookalike(&ObjectId { kind: kind.into(), ..role.clone() });
        let meant = of_kind(kind).or_else(|| of_kind("ClusterRole")).or_else(|| of_kind("Role"));
        let is_refused =
            facts.refusals().any(|one| one.object == *binding.id() && one.status.message.contains("not found"));
        out.report(finding.suggests(meant).explains_if(is_refused, Symptom::Refused(binding.id().clone())));
    }
}

fn is_built_in(role: &ObjectId) -> bool {
    match role.namespace.as_str() {
        "" => role.name.starts_with("system:") || matches!(&*role.name, "cluster-admin" | "admin" | "edit" | "view"),
        "kube-system" | "kube-public" => {
            role.name.starts_with("system:") || role.name == "extension-apiserver-authentication-reader"
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case("kind: ClusterRole, name: old-powers", Status::Warned)]
    #[case("kind: Role, name: powers", Status::Warned)]
    #[case("kind: Role, name: extension-apiserver-authentication-reader", Status::Warned)]
    #[case("kind: ClusterRole, name: powers", Status::Passed)]
    #[case("kind: ClusterRole, name: 'system:auth-delegator'", Status::Passed)]
    fn a_role_is_shipped_or_built_in(#[case] reference: &str, #[case] expected: Status) {
        let fixture = StackFixture::sound().granted("").with("ClusterRoleBinding", "RoleBinding");
        assert_eq!(CHECK.status(&fixture.with("kind: ClusterRole, name: powers", reference).linted()), expected);
    }
}
