use super::{
    WebhookBackend,
    backend::{blame, is_completed_at_run_time, leave_to_pods},
};
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, rbac::Request, wiring::DeadEnd},
};

pub const CHECK: Check = Check {
    id: "webhook/service-missing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A webhook or aggregated API names a Service that does not exist",
    cause: "The reference is plain text, so it stays behind when an overlay renames the Service or moves it to another \
            namespace. The API server accepts it, and every call then fails.",
    remediation: "name the Service that is in front of the server, or add it to the stack",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for callee in WebhookBackend::unproven(facts, out) {
        let Err(DeadEnd::NoService) = callee.route else { continue };
        let (hook, service) = (callee.first(), &callee.service);
        let meant = facts.lookalike(service);
        let may_be_made = || facts.stack_may(Request::new("create", "", "services").on(service));
        if let Some(reason) = facts.blind_to(service) {
            out.not_checked(reason);
        } else if meant.is_none() && is_completed_at_run_time(facts, hook) && may_be_made() {
            leave_to_pods(facts, out, format!("{service} may be made"));
        } else {
            let wrong = if meant.is_some_and(|meant| meant.name() == service.name) { "namespace" } else { "name" };
            let finding = callee
                .fault(format!("calls for {} go to {service}, which does not exist", callee.callers()))
                .at(&hook.client.get("service").get(wrong))
                .label("no such Service");
            out.report(blame(finding.suggests(meant), facts, &callee.hooks, &[]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        check::{Status, fixtures, stack_fixture::StackFixture},
        evidence::{Installer, Stage},
    };

    fn moved() -> StackFixture {
        StackFixture::sound().with("service: {name: door, namespace: shop}", "service: {name: door, namespace: old}")
    }

    #[test]
    fn a_service_in_another_namespace_is_suggested() {
        assert_eq!(CHECK.fires(&moved().linted()).help.unwrap(), "the stack defines Service shop/door");
    }

    #[test]
    fn an_aggregated_api_is_followed_too() {
        let api = "{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.shop.example},
                    spec: {service: {name: ledger, namespace: shop}}}";
        assert_eq!(CHECK.fires(&StackFixture::sound().plus(api).linted()).object.unwrap().kind, "APIService");
    }

    #[test]
    fn a_command_that_has_not_run_may_make_the_service() {
        let mut evidence = moved().linted();
        evidence.stages.push(Stage { installer: Installer::Command, ..fixtures::stage("") });
        assert_eq!(CHECK.status(&evidence), Status::NotChecked);
    }

    #[test]
    fn an_existing_service_passes() {
        assert_eq!(CHECK.status(&StackFixture::sound().linted()), Status::Passed);
    }
}
