use super::{
    WebhookBackend,
    backend::{blame, leave_to_pods},
};
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Object, ObjectId, Workload, rbac::Request, wiring, wiring::DeadEnd},
};

pub const CHECK: Check = Check {
    id: "webhook/no-pods",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The Service of a webhook or aggregated API selects no pods",
    cause: "A Service finds its pods by their labels, in its own namespace. With one label out of step it has no \
            endpoints, and every call fails although the server is running.",
    remediation: "make the Service's selector agree with the labels of the server's pod template",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for callee in WebhookBackend::unproven(facts, out) {
        let Err(DeadEnd::NoPods(service)) = callee.route else { continue };
        let nearest = nearest(facts, service);
        let may_be_made = || facts.stack_may(Request::new("create", "apps", "deployments").on(service.id()));
        if let Some(reason) = facts.blind_to(&ObjectId::core("Pod", service.namespace(), "")) {
            out.not_checked(reason);
        } else if nearest.is_none() && may_be_made() {
            leave_to_pods(facts, out, format!("the pods behind {} may be made", service.id()));
        } else {
            let mut finding = callee
                .fault(format!("{} selects no pods, so calls for {} fail", service.id(), callee.callers()))
                .at(&service.at("/spec/selector"))
                .label("no pod template has these labels");
            if let Some(workload) = nearest {
                let (id, labels) = (workload.object.id(), workload.pod_labels().value);
                finding = finding.help(format!("the pods of {id} are labelled {labels}")).related(id);
            }
            out.report(blame(finding, facts, &callee.hooks, &[]));
        }
    }
}

/// The workload that the Service was most likely meant for: one with some of its labels, or with its target port.
fn nearest<'a>(facts: &Facts<'a>, service: &Object) -> Option<Workload<'a>> {
    let likeness = |workload: &Workload<'_>| {
        let labels = workload.pod_labels().value;
        let shared =
            service.at("/spec/selector").entries().filter(|(key, wanted)| labels[key] == *wanted.value).count();
        let has_port = service.at("/spec/ports").items().any(|port| {
            let target = wiring::target(&port).value;
            workload.ports().any(|own| own.value["name"] == *target || own.value["containerPort"] == *target)
        });
        shared + usize::from(has_port)
    };
    let candidates = facts.workloads().map(|workload| (likeness(&workload), workload));
    let best = candidates.filter(|(likeness, _)| *likeness > 0).max_by_key(|(likeness, workload)| {
        (workload.object.namespace() == service.namespace(), *likeness, workload.object.id())
    });
    best.map(|(_, workload)| workload)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    #[test]
    fn a_selector_out_of_step_is_shown_the_real_labels() {
        let fixture = StackFixture::sound().with("selector: {app: guard}", "selector: {app: warden}");
        assert!(CHECK.fires(&fixture.linted()).help.unwrap().contains(r#"{"app":"guard"}"#));
    }

    #[test]
    fn any_kind_of_workload_will_do() {
        assert_eq!(CHECK.status(&StackFixture::sound().with("Deployment", "DaemonSet").linted()), Status::Passed);
    }
}
