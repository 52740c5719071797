use serde::de::IgnoredAny;

use crate::{
    check::{Check, Facts, Outcome},
    manifest::{self, Numbers},
    model::{Depth, Finding, SourceFile},
};

pub const CHECK: Check = Check {
    id: "install/config-unparsable",
    depth: Depth::Manifests,
    needs: None,
    reads: &[],
    summary: "JSON or YAML inside a ConfigMap does not parse",
    cause: "To Kubernetes it is plain text, so only the program that reads it finds out. It is taken for JSON or \
            YAML by the ending of its key, and for JSON if it begins like an object. Text with placeholders is left \
            alone.",
    remediation: "mend the text; a comma too few or too many is the usual cause",
    rule,
};

/// Something fills these in before the text is parsed.
const PLACEHOLDERS: [&str; 6] = ["{{", "{%", "<%", "$", "%(", "[[ "];

fn rule(facts: &Facts<'_>, out: &mut Outcome) {
    for map in facts.stack.of_kind("ConfigMap") {
        for (key, field) in map.at("/data").entries().filter(|(key, _)| !key.starts_with('_')) {
            let (text, is_yaml) = (field.text(), key.ends_with(".yaml") || key.ends_with(".yml"));
            let opens_object = text
                .trim_start()
                .trim_start_matches(['[', ' ', '\n'])
                .strip_prefix('{')
                .is_some_and(|rest| rest.trim_start().starts_with('"'));
            if !(is_yaml || key.ends_with(".json") || (opens_object && !key.contains('.'))) {
                continue;
            }
            out.judged();
            let fault = if is_yaml { yaml_fault(key, text) } else { json_fault(text) };
            if let Some((line, cause)) = fault.filter(|(line, _)| !has_placeholder(text, *line, is_yaml)) {
                let finding = Finding::warning(format!(
                    "the key {key} of {} is not valid {}",
                    map.id(),
                    if is_yaml { "YAML" } else { "JSON" }
                ));
                out.report(finding.at(&field).label(format!("{cause}, in line {line} of this text")).key(key));
            }
        }
    }
}

fn json_fault(text: &str) -> Option<(usize, String)> {
    let error = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>().find_map(Result::err)?;
    Some((error.line(), error.to_string().split(" at line").next()?.to_owned()))
}

fn yaml_fault(key: &str, text: &str) -> Option<(usize, String)> {
    // Strict and lenient parsers differ in much, so only what both refuse counts.
    let file = SourceFile::new(key, text);
    manifest::documents(&file, Numbers::AsWritten).err()?;
    let error = manifest::documents_as_kubectl(&file)
        .err()
        .filter(|error| error.cause.contains("YAML") || error.cause.contains("tab"))?;
    Some((error.line? as usize, error.cause.replace("not valid YAML: ", "")))
}

/// In JSON the parser stops at a comment or a placeholder, such as `__MTU__`. In YAML it may go on for long.
fn has_placeholder(text: &str, line: usize, is_yaml: bool) -> bool {
    let near = if is_yaml { text } else { text.lines().nth(line.saturating_sub(1)).unwrap_or_default() };
    let outside_strings: String = if is_yaml { near.replace('$', "") } else { near.split('"').step_by(2).collect() };
    PLACEHOLDERS.iter().chain(["//", "/*"].iter().filter(|_| !is_yaml)).any(|mark| outside_strings.contains(mark))
        || (!is_yaml && outside_strings.as_bytes().windows(3).any(|three| three.iter().all(u8::is_ascii_uppercase)))
        || near.contains("{{")
        || near.lines().any(|line| line.trim_start().starts_with('$'))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;
    use crate::check::{Status, fixtures};

    #[rstest]
    #[case("deploy", r#"{"a": 1,}"#, Status::Warned)]
    #[case("a.json", "{\"a\": \"$x\" \"b\": 2}", Status::Warned)]
    #[case("a.yaml", "a: b\n c: d", Status::Warned)]
    #[case("a.json", "{\"a\": 1}\n{\"a\": 2}", Status::Passed)]
    #[case("log-format", r#"{"status": $status}"#, Status::Passed)]
    #[case("cni", r#"{"mtu": __CNI_MTU__}"#, Status::Passed)]
    #[case("a.json", r#"{"on": True}"#, Status::Warned)]
    #[case("a.json", "{\n// Ours\n}", Status::Passed)]
    #[case("a.yaml", "{{ if .A }}\na: b\n{{ end }}", Status::Passed)]
    #[case("a.conf", "{\"a\" b}", Status::NotApplicable)]
    fn templates_and_other_formats_are_left_alone(#[case] key: &str, #[case] text: &str, #[case] expected: Status) {
        let map = fixtures::named("v1", "ConfigMap", &format!("data: {}", serde_json::json!({key: text})));
        assert_eq!(CHECK.status(&fixtures::linted(&map)), expected);
    }
}
