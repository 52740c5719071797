use crate::{
    check::{Check, Facts, Outcome},
    evidence::{Observation, Stage},
    model::{Depth, Finding, Object, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "upgrade/deletes-data",
    depth: Depth::Manifests,
    needs: Some(Phase::Upgrade),
    reads: &[Observation::Objects],
    summary: "The upgrade deletes a CRD, a PersistentVolumeClaim or a Namespace",
    cause: "Helm deletes what the new templates no longer render, even if it has moved to `crds/` or to another \
            chart. With a CRD go all its objects, with a claim its data, and with a namespace all that is in it.",
    remediation: "keep it in the templates, or first release it with the annotation `helm.sh/resource-policy: keep`",
    rule,
};

const KINDS: [(&str, &str); 3] = [
    ("CustomResourceDefinition", "every object of that kind"),
    ("PersistentVolumeClaim", "its data"),
    ("Namespace", "all that is in it"),
];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for (stage, old) in facts.previous.iter().flat_map(|stage| stage.objects.iter().map(move |old| (stage, old))) {
        let Some((kind, loss)) = KINDS.iter().find(|(kind, _)| old.is(kind)).filter(|_| !old.is_helm_hook()) else {
            continue;
        };
        out.judged();
        let id = old.id();
        let is_deleted = match &facts.upgrade {
            Some(upgrade) => upgrade.before.get(id).is_some_and(|before| {
                let is_seen = facts.sight.misses(id).is_none();
                is_seen && facts.live.get(id).is_none_or(|now| now.is_deleted() || now.uid() != before.uid())
            }),
            None => is_dropped(facts, stage, old),
        };
        if !is_deleted {
            continue;
        }
        let finding = Finding::error(format!("the upgrade deletes {id} with {loss}")).alike_in(kind);
        let mut finding = match facts.stack.get(id).filter(|new| new.is_in_crds_folder()) {
            Some(new) => finding.on(new).label("Helm does not count `crds/` as part of the release"),
            None if facts.stack.contains(id) => {
                finding.on(old).label("its release no longer renders it on this cluster")
            }
            None => finding.on(old).label("not in the new release"),
        };
        finding.explains.extend(facts.lost_with(old));
        out.report(finding.explains(Symptom::NotUpgraded(id.clone())));
    }
}

/// Whether the last of a release's previous versions has it in its templates, and the new one does not.
fn is_dropped(facts: &Facts<'_>, stage: &Stage, old: &Object) -> bool {
    let is_same = |other: &&Stage| other.chart.iter().zip(&stage.chart).any(|(a, b)| a.is_same_release(b));
    let is_last = facts.previous.iter().rfind(is_same).is_some_and(|last| std::ptr::eq(last, stage));
    let lacks = |new: &Stage| new.objects.get(old.id()).is_none_or(|new| new.is_in_crds_folder() || new.is_helm_hook());
    is_last
        && !old.is_kept_by_helm()
        && !old.is_in_crds_folder()
        && facts.stages.iter().find(is_same).is_some_and(lacks)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status,
        fixtures::{self, crd},
    };

    #[rstest]
    #[case::dropped("", None, Status::Failed)]
    #[case::moved_to_crds("", Some("crds: ''"), Status::Failed)]
    #[case::kept("helm.sh/resource-policy: keep", None, Status::Passed)]
    #[case::stays("", Some(""), Status::Passed)]
    fn a_crd_must_stay_in_the_templates(#[case] old: &str, #[case] new: Option<&str>, #[case] expected: Status) {
        let new = new.map_or("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}".into(), |new| crd(new, ""));
        assert_eq!(CHECK.status(&fixtures::charted(&crd(old, ""), &new)), expected);
    }
}
