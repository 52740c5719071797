//! What a cluster did with the pods that the manifests make suspect.

use crate::{
    check::{Facts, Outcome},
    model::{
        Finding, Object, Profile, Symptom, Workload,
        scc::{Admission, Refusal},
        selector,
    },
};

/// Whether a refusal is one by Pod Security or by a security context constraint.
pub fn is_by_policy(words: &str) -> bool {
    words.contains("violates PodSecurity") || words.contains("security context constraint")
}

/// Reports that a workload's pods are refused, unless a cluster has admitted them: a webhook may
/// supply what the manifests lack.
pub fn report_refused(facts: &Facts<'_>, out: &mut Outcome, workload: &Workload<'_>, mut finding: Finding) {
    let id = workload.object.id();
    let mut unsettled = facts.unsettled();
    let is_its_own = |pod: &Object| {
        pod.namespace() == id.namespace
            && pod.name().starts_with(&id.name)
            && selector::has_all(workload.pod_labels().value, pod.labels().value)
    };
    if unsettled.any(|one| one.object == *id && is_by_policy(&one.cause)) {
        finding = finding.explains(Symptom::NotReady(id.clone()));
    } else if facts.refusals().any(|one| one.object == *id && is_by_policy(&one.status.message)) {
        finding = finding.explains(Symptom::Refused(id.clone()));
    } else if facts.live.of_kind("Pod").any(is_its_own) {
        return;
    }
    out.report(finding);
}

/// Reports, for each workload under the `openshift` profile, those of the constraint's objections that `concerns` picks.
pub fn report_constraint(facts: &Facts<'_>, out: &mut Outcome, concerns: fn(&Refusal<'_>) -> bool) {
    for workload in facts.workloads().filter(|w| facts.profile_in(w.object.namespace()) == Profile::Openshift) {
        out.judged();
        let admission = Admission::of(facts.world, &workload);
        let refusals: Vec<_> = admission.refusals.iter().filter(|refusal| concerns(refusal)).collect();
        let Some(first) = refusals.first() else { continue };
        let mut settings: Vec<_> = refusals.iter().map(|refusal| setting(refusal)).collect();
        settings.dedup();
        let (id, constraint) = (workload.object.id(), &admission.constraint.name);
        let message = format!("OpenShift's {constraint} refuses the pods of {id} for {}", settings.join(", "));
        let finding = Finding::error(message).at(&first.field).label(&first.reason).causes(settings);
        report_refused(facts, out, &workload, finding);
    }
}

/// Whether an objection is to the number of a user or group.
pub fn is_about_ids(refusal: &Refusal<'_>) -> bool {
    refusal.field.pointer.ends_with("/runAsUser") || refusal.field.pointer.ends_with("/fsGroup")
}

fn setting(refusal: &Refusal<'_>) -> String {
    let field = &refusal.field;
    let key = field.pointer.rsplit('/').next().unwrap_or_default();
    match (field.str(), field.int()) {
        (Some(text), _) => text.into(),
        (_, Some(number)) => format!("{key} {number}"),
        _ => key.into(),
    }
}
