use super::values;
use crate::{
    check::{Check, Facts, Outcome},
    model::{Depth, Field, Finding, Symptom},
};

pub const CHECK: Check = Check {
    id: "install/curly-quotes",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "A value stands in typographic quotes",
    cause: "Word processors and web pages turn straight quotes into curly ones. To YAML those are letters, so the value \
            is “true” with its quotes, which no program takes for true. An annotation with it silently does nothing.",
    remediation: "replace the curly quotes with straight ones",
    rule,
};

const CURLY: [char; 8] = ['“', '”', '„', '‘', '’', '‚', '«', '»'];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for object in facts.stack {
        out.judged();
        let id = object.id();
        for field in values::find(object, is_in_curly_quotes) {
            let message = format!("in {id}, the value of `{}` includes its curly quotes", name_of(&field));
            let finding = Finding::warning(message).at(&field).label("not quotes to YAML").key(&field.pointer);
            let is_about_it = |words: &str| words.contains(CURLY) || words.contains(&name_of(&field));
            let is_refused = facts.refusals().any(|one| one.object == *id && is_about_it(&one.status.message));
            out.report(finding.explains_if(is_refused, Symptom::Refused(id.clone())));
        }
    }
}

/// One word in such quotes, alone or as the value of an option. Prose may use them as it likes.
fn is_in_curly_quotes(text: &str) -> bool {
    if text.is_ascii() || text.contains(char::is_whitespace) {
        return false;
    }
    let value = text.strip_prefix('-').and_then(|option| option.split_once('=')).map_or(text, |(_, value)| value);
    let is_quote = |letter| CURLY.contains(&letter) || letter == '"' || letter == '\'';
    let word = value.trim_matches(is_quote);
    value.starts_with(is_quote) && value.ends_with(is_quote) && !word.is_empty() && word.is_ascii()
}

/// The last key on the way to a field. Its value is not shown, since it may be a secret.
fn name_of(field: &Field<'_>) -> String {
    let key = field.pointer.rsplit('/').find(|step| step.parse::<usize>().is_err());
    Field::unescape(key.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("metadata: {name: a, annotations: {mesh.example/inject: “true”}}", Status::Warned)]
    #[case("metadata: {name: a, labels: {enabled: ‘false’}}", Status::Warned)]
    #[case("metadata: {name: a}, spec: {args: [--debug=”true”]}", Status::Warned)]
    #[case("metadata: {name: a, annotations: {note: “true” is the default}}", Status::Passed)]
    #[case("metadata: {name: a, annotations: {mesh.example/inject: \"true\"}}", Status::Passed)]
    fn one_quoted_word_is_a_slip(#[case] fields: &str, #[case] expected: Status) {
        assert_eq!(CHECK.status(&fixtures::linted(&format!("{{apiVersion: v1, kind: Pod, {fields}}}"))), expected);
    }
}
