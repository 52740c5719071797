use super::removals::Removal;
use crate::{
    check::{Check, Facts, Outcome},
    evidence::Stage,
    model::{Depth, Finding, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/removed-api",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "An object uses an API version that this Kubernetes no longer serves",
    cause: "Beta versions are removed some releases after their successor arrives. The install then stops with \"no \
            matches for kind\".",
    remediation: "rewrite the object in the version that replaces it",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let version = facts.setting.kubernetes;
    for object in facts.stack {
        out.judged();
        let Some(removal) = Removal::of(object, version) else { continue };
        let (id, written) = (object.id(), object.api_version());
        let asks = |stage: &Stage| {
            stage.objects.contains(id)
                && stage.chart.iter().flat_map(|c| &c.asks_for).any(|api| api.starts_with(written))
        };
        if facts.install.is_none() && facts.stages.iter().any(asks) {
            out.not_checked(format!("the chart asks the cluster whether it serves {written}: use `shakedown run`"));
            continue;
        }
        let help = match removal.replacement(&id.kind, version) {
            Some(replacement) => format!("use {replacement}, and mind the fields that changed with it"),
            None => format!("nothing replaces {}: label the namespace for Pod Security instead", id.kind),
        };
        let mut finding = Finding::error(format!("{id} uses {written}, which Kubernetes {version} does not serve"))
            .at(&object.at("/apiVersion"))
            .label(format!("removed in 1.{}", removal.minor))
            .help(help)
            .explains(Symptom::Refused(id.clone()));
        if object.is("CustomResourceDefinition") {
            let of_its_kind = facts.refusals().filter(|refusal| {
                refusal.object.group == object.at("/spec/group").text()
                    && refusal.object.kind == object.at("/spec/names/kind").text()
            });
            finding.explains.extend(of_its_kind.map(|refusal| Symptom::Refused(refusal.object.clone())));
        }
        out.report(finding);
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{check::fixtures, model::KubeVersion};

    #[rstest]
    #[case("batch/v1beta1", "CronJob", 25, Some("use batch/v1,"))]
    #[case("batch/v1beta1", "CronJob", 24, None)]
    #[case("storage.k8s.io/v1beta1", "VolumeAttributesClass", 36, None)]
    #[case("storage.k8s.io/v1beta1", "VolumeAttributesClass", 37, Some("use storage.k8s.io/v1,"))]
    #[case("admissionregistration.k8s.io/v1beta1", "ValidatingAdmissionPolicy", 34, Some("use admissionregistration"))]
    #[case("admissionregistration.k8s.io/v1beta1", "MutatingAdmissionPolicy", 37, None)]
    #[case("extensions/v1beta1", "DaemonSet", 17, Some("use apps/v1,"))]
    #[case("extensions/v1beta1", "Ingress", 21, None)]
    #[case("extensions/v1beta1", "PodSecurityPolicy", 24, Some("use policy/v1beta1,"))]
    #[case("extensions/v1beta1", "PodSecurityPolicy", 25, Some("nothing replaces"))]
    #[case("flowcontrol.apiserver.k8s.io/v1beta1", "FlowSchema", 34, Some("use flowcontrol.apiserver.k8s.io/v1,"))]
    fn the_replacement_fits_the_version(
        #[case] api_version: &str,
        #[case] kind: &str,
        #[case] minor: u16,
        #[case] advice: Option<&str>,
    ) {
        let mut evidence =
            fixtures::linted(&format!("{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a}}}}"));
        evidence.setting.kubernetes = KubeVersion::minor(minor);
        let help = CHECK.findings(&evidence).pop().and_then(|finding| finding.help);
        assert_eq!(help.is_some(), advice.is_some());
        assert!(help.unwrap_or_default().starts_with(advice.unwrap_or_default()));
    }
}
