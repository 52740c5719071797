use std::sync::LazyLock;

use regex::Regex;

use super::blamed_field;
use crate::{
    check::{Check, Facts, Outcome},
    evidence::Observation,
    model::{Depth, Finding, Phase, Severity, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/unknown-field",
    depth: Depth::Api,
    needs: Some(Phase::Install),
    reads: &[Observation::Replies, Observation::Schemas],
    summary: "An object has a field that its kind does not",
    cause: "The field is misspelt, indented wrongly, or of another version. A strict client is refused, and a lenient \
            one has the field dropped, so that it silently has no effect.",
    remediation: "correct the field's name or place; `kubectl explain` lists what belongs there",
    rule,
};

/// The words of server-side apply, of strict decoding, and of an old kubectl's own validation.
static UNKNOWN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r#"(\.\S+): field not declared in schema|(?:ValidationError\(\w+([^)]*)\): )?unknown field \\?"([^"\\]+)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    let Some(pass) = &facts.install else { return };
    out.judged();
    let refusals = facts.refusals().map(|refusal| (true, &refusal.object, &refusal.status.message));
    let remarks = pass.warnings.iter().map(|remark| (false, &remark.object, &remark.message));
    for (is_refused, id, words) in refusals.chain(remarks) {
        // Helm 3 lets a field go that Helm 4 and kubectl refuse.
        let is_of_chart = facts.stack.get(id).is_some_and(|object| object.template().is_some());
        let severity = if is_refused || is_of_chart { Severity::Error } else { Severity::Warning };
        for found in UNKNOWN.captures_iter(words) {
            let parts: Vec<_> = found.iter().skip(1).flatten().map(|part| part.as_str().trim_matches('.')).collect();
            let path = parts.join(".").trim_matches('.').to_owned();
            let effect = if is_refused { "is refused for" } else { "loses" };
            let mut finding = Finding::new(severity, format!("{id} {effect} its unknown field {path}")).about(id);
            if let Some(field) = facts.stack.get(id).and_then(|object| blamed_field::follow(object, &path)) {
                finding = finding.at(&field).label("no such field");
            }
            // One line of a template may print many.
            let place = (id, finding.source.clone().filter(|_| is_of_chart).ok_or(path.clone()));
            finding.explains.extend(is_refused.then(|| Symptom::Refused(id.clone())));
            out.report(finding.observed(words).phase(pass.phase).alike_in(place).key(path));
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::{
        check::{Status, stack_fixture::StackFixture},
        evidence::install::Remark,
    };

    #[rstest]
    #[case(r#"failed to create typed patch object: .spec.template.spec.containers[name="server"].argz: field not declared in schema"#)]
    #[case(r#"strict decoding error: unknown field "spec.template.spec.containers[0].argz""#)]
    #[case(r#"ValidationError(Deployment.spec.template.spec.containers[0]): unknown field "argz" in Container"#)]
    fn each_wording_leads_to_the_line(#[case] words: &str) {
        let finding = CHECK.fires(&StackFixture::sound().with("args:", "argz:").refused("guard", words));
        assert_eq!(finding.source.unwrap().text.unwrap().trim(), "argz: []");
    }

    #[rstest]
    #[case("unknown field \"spec.replica\"", Status::Warned)]
    #[case("this version is deprecated", Status::Passed)]
    fn a_dropped_field_is_a_warning(#[case] message: &str, #[case] expected: Status) {
        let mut evidence = StackFixture::sound().installed();
        let object = evidence.stack().workloads().next().unwrap().object.id().clone();
        evidence.install.as_mut().unwrap().warnings.push(Remark { object, message: message.into() });
        assert_eq!(CHECK.status(&evidence), expected);
    }

    #[test]
    fn a_kind_with_no_schema_proves_nothing() {
        let mut evidence = StackFixture::sound().installed();
        let issuers = crate::client::Kind::new("cert-manager.io", "Issuer", "issuers");
        evidence.live.push(crate::client::own::definition(issuers, true, &["v1"]));
        assert_eq!(CHECK.status(&evidence), Status::NotChecked);
    }
}
