use crate::{
    check::{Check, Facts, Outcome},
    evidence::Installer,
    model::{ApplyMode, Depth, Finding, Object, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/too-large",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "An object is too large for client-side apply",
    cause: "`kubectl apply` keeps a copy of the whole object in an annotation, and an object's annotations may hold \
            256 KiB in all. CRDs that embed pod templates soon outgrow that.",
    remediation: "install with `kubectl apply --server-side`, or make the object smaller, for instance by dropping descriptions",
    rule,
};

const LIMIT: usize = 256 * 1024;
const COPY: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for stage in &facts.stages {
        let is_client_side = stage.installer == Installer::Manifests(ApplyMode::ClientSide);
        // Nothing says that the stack's users pass `--server-side`.
        let may_be = stage.applies_by_default && matches!(stage.installer, Installer::Manifests(_));
        for object in stage.objects.iter().filter(|_| is_client_side || may_be) {
            out.judged();
            let (id, size) = (object.id(), annotations_size(object));
            let finding = match is_client_side {
                _ if size <= LIMIT => continue,
                true => Finding::error(format!(
                    "client-side apply needs {size} bytes of annotations for {id}, and {LIMIT} are allowed"
                ))
                .explains(Symptom::Refused(id.clone())),
                false => Finding::warning(format!("plain `kubectl apply` fails on {id}, which is too large for it"))
                    .help("tell users to add `--server-side`, and say so here with `--apply server-side`")
                    .alike_in(()),
            };
            out.report(finding.on(object).label("too large"));
        }
    }
}

fn annotations_size(object: &Object) -> usize {
    // Go writes each of these as an escape of six bytes.
    let encoded = |json: String| json.len() + 5 * json.matches(['<', '>', '&']).count();
    let annotations = object.at("/metadata/annotations").entries().filter(|(key, _)| *key != COPY);
    let own: usize = annotations.map(|(key, value)| key.len() + value.text().len()).sum();
    let old_copy = object.annotation(COPY).value.to_string();
    own + COPY.len() + encoded(object.json().to_string()).saturating_sub(encoded(old_copy))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("a", 270_000, Some(ApplyMode::ClientSide), Status::Failed)]
    #[case("<", 50_000, Some(ApplyMode::ClientSide), Status::Failed)]
    #[case("a", 250_000, Some(ApplyMode::ClientSide), Status::Passed)]
    #[case("a", 270_000, None, Status::Warned)]
    #[case("a", 270_000, Some(ApplyMode::ServerSide), Status::NotApplicable)]
    fn the_copy_must_fit(
        #[case] letter: &str,
        #[case] count: usize,
        #[case] mode: Option<ApplyMode>,
        #[case] expected: Status,
    ) {
        let map = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: big}\ndata:\n  page: ";
        let mut evidence = fixtures::linted(&format!("{map}{}", letter.repeat(count)));
        evidence.stages[0].installer = Installer::Manifests(mode.unwrap_or(ApplyMode::ServerSide));
        evidence.stages[0].applies_by_default = mode.is_none();
        assert_eq!(CHECK.status(&evidence), expected);
    }
}
