use super::{backend::blame, served::Served};
use crate::{
    check::{Check, Facts, Outcome},
    model::Depth,
};

pub const CHECK: Check = Check {
    id: "webhook/certificate-names",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "The certificate of a webhook or aggregated API is for other names",
    cause: "The API server wants a certificate for exactly SERVICE.NAMESPACE.svc, among its DNS names. Those names are \
            plain text, so they stay behind when an overlay renames or moves the Service.",
    remediation: "add SERVICE.NAMESPACE.svc to the certificate's DNS names",
    rule,
};

/// The last Kubernetes whose Go took the common name of a certificate with no DNS names.
const LAST_WITH_COMMON_NAME: u16 = 18;

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for (callee, served) in Served::all(facts, out) {
        let Some(host) = callee.first().host().filter(|host| !served.covers(host)) else { continue };
        let (names, field) = (served.names(), served.field());
        if names.is_empty() && facts.setting.kubernetes.minor <= LAST_WITH_COMMON_NAME {
            continue;
        }
        let names = if names.is_empty() { "no DNS name".into() } else { names.join(", ") };
        let (holder, callers) = (field.object.id(), callee.callers());
        let finding = callee
            .fault(format!("{holder} is valid for {names}, but calls for {callers} go to {host}"))
            .at(&field.items().next().unwrap_or(field.clone()))
            .label(format!("not {host}"))
            .help(format!("add {host} to the certificate's DNS names"))
            .related(&callee.service);
        out.report(blame(finding, facts, &callee.hooks, &["is valid for", "not valid for any", "Common Name"]));
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::{super::pem::minted::Authority, *};
    use crate::check::{Status, stack_fixture::StackFixture};

    #[rstest]
    #[case("dnsNames: [door.old.svc]", Status::Failed)]
    #[case("dnsNames: [door.shop.svc.cluster.local]", Status::Failed)]
    #[case("commonName: door.shop.svc", Status::Failed)]
    #[case("dnsNames: ['*.shop.svc']", Status::Passed)]
    #[case("dnsNames: [door, door.shop.svc]", Status::Passed)]
    fn a_certificate_must_ask_for_the_name(#[case] names: &str, #[case] expected: Status) {
        assert_eq!(CHECK.status(&StackFixture::sound().with("dnsNames: [door.shop.svc]", names).linted()), expected);
    }

    #[rstest]
    #[case("door.old.svc", Status::Failed)]
    #[case("door.shop.svc", Status::Passed)]
    fn a_written_out_certificate_is_read(#[case] name: &str, #[case] expected: Status) {
        let authority = Authority::generate();
        assert_eq!(CHECK.status(&authority.serving(authority.trusted(), name, 3000).linted()), expected);
    }

    #[test]
    fn a_server_that_mounts_none_is_left_open() {
        let fixture = StackFixture::sound().with("secret: {secretName: tls}", "emptyDir: {}");
        assert_eq!(CHECK.status(&fixture.linted()), Status::NotChecked);
    }
}
