use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Finding, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/volume-missing",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A container mounts a volume that its pod does not have",
    cause: "The volume was renamed, or stands under another condition of a template than its mount. The API server \
            refuses most workloads for that. It takes a StatefulSet, and then refuses each of its pods.",
    remediation: "add the volume, or remove the mount",
    rule,
};

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for workload in facts.workloads() {
        let (object, id) = (workload.object, workload.object.id());
        let claims = object.at("/spec/volumeClaimTemplates").items().map(|claim| claim.get("metadata"));
        let volumes: Vec<_> =
            workload.spec().get("volumes").items().chain(claims).map(|it| it.get("name").text()).collect();
        let is_checked_late = object.is("StatefulSet") || object.is("Pod");
        let has_trouble = facts.unsettled().any(|unsettled| unsettled.object == *id);
        // A webhook may have added the volume.
        let was_admitted = facts.live.contains(id) && !has_trouble;
        let mounts = workload.all_containers().flat_map(|container| container.get("volumeMounts").items());
        for name in mounts.map(|mount| mount.get("name")) {
            out.judged();
            if volumes.contains(&name.text()) || was_admitted {
                continue;
            }
            let message = format!("{id} mounts the volume {}, and has none of that name", name.text());
            let finding =
                Finding::error_if(!is_checked_late, message).at(&name).label("no such volume").key(name.text());
            out.report(finding.explains(Symptom::Refused(id.clone())).explains(Symptom::NotReady(id.clone())));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{
        Status,
        fixtures::{linted, named},
    };

    #[rstest]
    #[case("Deployment", "volumes: [{name: cache}]", "", Status::Failed)]
    #[case("Deployment", "volumes: [{name: data}]", "", Status::Passed)]
    #[case("StatefulSet", "", "volumeClaimTemplates: [{metadata: {name: db}}]", Status::Warned)]
    #[case("StatefulSet", "", "volumeClaimTemplates: [{metadata: {name: data}}]", Status::Passed)]
    fn a_mount_needs_a_volume_or_a_claim(
        #[case] kind: &str,
        #[case] pod: &str,
        #[case] spec: &str,
        #[case] status: Status,
    ) {
        let pod = format!("containers: [{{name: a, volumeMounts: [{{name: data}}]}}], {pod}");
        let stack = named("apps/v1", kind, &format!("spec: {{template: {{spec: {{{pod}}}}}, {spec}}}"));
        assert_eq!(CHECK.status(&linted(&stack)), status);
    }
}
