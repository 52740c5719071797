use super::{WebhookBackend, backend::blame};
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, wiring, wiring::DeadEnd},
};

pub const CHECK: Check = Check {
    id: "webhook/service-port-missing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A webhook or aggregated API is called on a port that its Service does not have",
    cause: "The API server calls the Service's own port, 443 unless the reference gives another. The container's port \
            plays no part in it.",
    remediation: "set `port` in the reference to one of the Service's ports",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for callee in WebhookBackend::unproven(facts, out) {
        let Err(DeadEnd::NoPort(service)) = callee.route else { continue };
        let offered = service.at("/spec/ports").items().filter(|port| wiring::protocol(port) == "TCP");
        let offered: Vec<_> = offered.map(|port| port.get("port").value.to_string()).collect();
        let written = callee.first().client.at("/service/port");
        let (callers, port) = (callee.callers(), callee.port);
        let mut finding = callee
            .fault(format!("calls for {callers} go to port {port}, which {} does not have", service.id()))
            .at(&written)
            .label(if written.exists() { "no such port" } else { "with no port, 443 is called" })
            .related(service.id());
        if !offered.is_empty() {
            finding =
                finding.help(format!("set `port: {}` here, or add {port} to the Service", offered.join("` or `")));
        }
        out.report(blame(finding, facts, &callee.hooks, &[]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, stack_fixture::StackFixture};

    fn on_8443() -> StackFixture {
        StackFixture::sound().with("port: 443,", "port: 8443,")
    }

    #[test]
    fn the_default_port_is_443() {
        assert!(CHECK.fires(&on_8443().linted()).help.unwrap().contains("port: 8443"));
    }

    #[test]
    fn an_old_style_conversion_webhook_is_followed_too() {
        let definition = "apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata: {name: carts.shop.example}
spec:
  versions: [{name: v1}, {name: v2}]
  conversion: {strategy: Webhook, webhookClientConfig: {service: {name: door, namespace: shop, port: 8443}}}";
        assert_eq!(
            CHECK.fires(&StackFixture::sound().plus(definition).linted()).object.unwrap().name,
            "carts.shop.example"
        );
    }

    #[test]
    fn a_matching_port_passes() {
        let fixture = on_8443().with("service: {", "service: {port: 8443, ");
        assert_eq!(CHECK.status(&fixture.linted()), Status::Passed);
    }
}
