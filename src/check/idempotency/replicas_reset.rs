use super::second_install::Occurrence;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, ObjectId, Phase, Symptom},
};

pub const CHECK: Check = Check {
    id: "idempotency/replicas-reset",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "Each install resets the replicas that an autoscaler has set",
    cause: "The workload sets `replicas`, and an autoscaler scales it too. Installing again under load drops it back \
            to the number in the manifest, until the autoscaler has scaled it up once more.",
    remediation: "remove `replicas` from the workload",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for scaler in facts.stack.of_kind("HorizontalPodAutoscaler") {
        out.judged();
        let target = scaler.at("/spec/scaleTargetRef");
        let group = target.get("apiVersion").str().map_or("apps", ObjectId::group_of);
        let id = ObjectId::new(group, target.get("kind").text(), scaler.namespace(), target.get("name").text());
        let Some(replicas) = facts.written(&id, "/spec/replicas") else { continue };
        let bounds = [scaler.at("/spec/minReplicas").int().or(Some(1)), scaler.at("/spec/maxReplicas").int()];
        if !replicas.exists() || bounds.iter().all(|bound| *bound == replicas.int()) {
            continue;
        }
        let finding = Finding::warning(format!("a second install undoes what the autoscaler did to {id}"));
        let finding = finding.at(&replicas).label(format!("{} sets this", scaler.name())).related(scaler.id());
        let finding = finding.phase(Phase::Reinstall);
        // An idle cluster does not scale, so seeing nothing clears nothing.
        out.report(match facts.occurrence(&id, "replicas") {
            Occurrence::Overwritten(words) => finding.observed(words).explains(Symptom::Changed(id)),
            _ => finding,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::{Status, fixtures};

    fn stack(spec: &str) -> crate::evidence::Evidence {
        fixtures::linted(&format!(
            "{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: web}}, spec: {{{spec}}}}}\n---\n\
             {{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {{name: web}},\n \
             spec: {{maxReplicas: 5, scaleTargetRef: {{apiVersion: apps/v1, kind: StatefulSet, name: web}}}}}}"
        ))
    }

    #[test]
    fn replicas_under_an_autoscaler_are_reported() {
        assert_eq!(CHECK.fires(&stack("replicas: 2")).object.unwrap().kind, "StatefulSet");
    }

    #[test]
    fn a_workload_that_leaves_them_out_passes() {
        assert_eq!(CHECK.status(&stack("")), Status::Passed);
    }
}
