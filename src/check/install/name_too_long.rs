use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Object, Symptom, Workload},
};

pub const CHECK: Check = Check {
    id: "install/name-too-long",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A name or a label value is longer than Kubernetes allows",
    cause: "A Service, a Job, a container, a volume and a label value may have 63 characters, a CronJob and a \
            StatefulSet 52, and a container port 15. A prefix, or a suffix after `trunc 63`, takes a name past that.",
    remediation: "shorten it; in a chart, truncate after the suffix is added",
    rule,
};

/// A controller adds 11 characters to the last two.
const KINDS: [(&str, usize); 5] =
    [("Service", 63), ("Namespace", 63), ("Job", 63), ("CronJob", 52), ("StatefulSet", 52)];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for object in facts.stack {
        out.judged();
        let Some((field, limit)) = limited(object).into_iter().find(|(field, limit)| field.text().len() > *limit)
        else {
            continue;
        };
        let (id, length) = (object.id(), field.text().len());
        let finding =
            Finding::error(format!("{id} has a name of {length} characters where {limit} are allowed")).at(&field);
        out.report(
            finding.label("too long").explains(Symptom::Refused(id.clone())).explains(Symptom::NotReady(id.clone())),
        );
    }
}

fn limited(object: &Object) -> Vec<(Field<'_>, usize)> {
    let own = KINDS.iter().find(|(kind, _)| object.is(kind)).map(|(_, limit)| (object.at("/metadata/name"), *limit));
    let mut fields = Vec::from_iter(own.into_iter().chain(object.labels().entries().map(|(_, value)| (value, 63))));
    if let Some(workload) = Workload::of(object) {
        let names =
            workload.all_containers().chain(workload.spec().get("volumes").items()).map(|part| part.get("name"));
        fields.extend(names.chain(workload.pod_labels().entries().map(|(_, value)| value)).map(|field| (field, 63)));
        fields.extend(workload.ports().map(|port| (port.get("name"), 15)));
    }
    fields
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("v1", "Service", 63, Status::Passed)]
    #[case("v1", "Service", 64, Status::Failed)]
    #[case("batch/v1", "CronJob", 53, Status::Failed)]
    #[case("v1", "ConfigMap", 64, Status::Passed)]
    fn each_kind_has_its_limit(
        #[case] version: &str,
        #[case] kind: &str,
        #[case] length: usize,
        #[case] expected: Status,
    ) {
        let object = format!("{{apiVersion: {version}, kind: {kind}, metadata: {{name: {}}}}}", "a".repeat(length));
        assert_eq!(CHECK.status(&fixtures::linted(&object)), expected);
    }
}
