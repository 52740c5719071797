//! Keeps Secrets' values, tokens and private keys out of all that is shown or stored.

use std::{cmp::Reverse, collections::BTreeSet, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use regex::{Captures, Regex};
use serde_json::Value;

use super::Evidence;
use crate::model::{Finding, Object, diff::WITHHELD};

/// Shorter values cannot be told from ordinary text.
const SHORTEST: usize = 4;
/// From this length a value is withheld even inside a longer word.
const DISTINCTIVE: usize = 8;
/// A line of a longer value is a secret of its own from this length.
const SHORTEST_LINE: usize = 16;

/// Credentials that their shape gives away. The first group, where there is one, is kept.
static SHAPES: LazyLock<Regex> = LazyLock::new(|| {
    let shapes = [
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|$)",
        r"(?<scheme>(?i-u:bearer|authorization: *basic) +)[A-Za-z0-9._~+/=-]{8,}",
        r"eyJ[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]{8,}\.[A-Za-z0-9_-]*",
        r"(?<user>://[^/ \n:@]*:)[^/ \n@]+@",
        r"(?<pem>LS0tLS1CRUdJTi[A-Za-z0-9+/]+=*)",
    ];
    Regex::new(&shapes.join("|")).expect("the shapes above are well formed")
});

/// Knows the values of a run's Secrets.
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    /// Longest first, so that a value which holds another goes whole.
    values: Vec<String>,
}

impl Redactor {
    /// Learns every Secret in the evidence: written, given, live or left over.
    pub fn of(evidence: &Evidence) -> Self {
        let stages = evidence.given.iter().chain(&evidence.previous).chain(&evidence.stages);
        let written = stages.flat_map(|stage| stage.objects.iter().chain(stage.rerendered.iter().flatten()));
        let before = evidence.upgrade.iter().flat_map(|upgrade| &upgrade.before);
        let left = evidence.uninstall.iter().flat_map(|uninstall| &uninstall.leftovers);
        Self::of_objects(written.chain(&evidence.live).chain(before).chain(left))
    }

    /// Learns the Secrets among these objects. A value that is also an object's name or namespace is public.
    pub fn of_objects<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let (mut values, mut public) = (BTreeSet::new(), BTreeSet::from(["true", "false", "null", WITHHELD]));
        for object in objects {
            public.extend([object.name(), object.namespace()]);
            if object.is("Secret") {
                values.extend(object.at("/data").entries().flat_map(|(_, field)| spellings(field.value, true)));
                values.extend(object.at("/stringData").entries().flat_map(|(_, field)| spellings(field.value, false)));
            }
        }
        let mut values: Vec<_> = values.into_iter().filter(|v| v.len() >= SHORTEST && !public.contains(&**v)).collect();
        values.sort_by_key(|value| Reverse(value.len()));
        Self { values }
    }

    /// Forgets the values that are short enough to be ordinary words, for text that must keep its meaning.
    pub fn distinctive(mut self) -> Self {
        self.values.retain(|value| value.len() >= DISTINCTIVE);
        self
    }

    pub fn text(&self, text: &mut String) {
        let fitting = self.values.partition_point(|value| value.len() > text.len());
        for value in &self.values[fitting..] {
            if text.contains(value.as_str()) {
                *text = without(text, value);
            }
        }
        if text.len() >= DISTINCTIVE && SHAPES.is_match(text) {
            *text = SHAPES.replace_all(text, withhold_shape).into_owned();
        }
    }

    /// Every string in a value. Keys stay.
    pub fn json(&self, json: &mut Value) {
        match json {
            Value::String(text) => self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(map) => map.values_mut().for_each(|value| self.json(value)),
            _ => {}
        }
    }

    /// All of a finding that is free text. Ids and file names stay, as scripts match on them.
    pub fn finding(&self, finding: &mut Finding) {
        let line = finding.source.iter_mut().flat_map(|source| &mut source.text);
        let texts = [&mut finding.label, &mut finding.observed, &mut finding.help].into_iter().flatten();
        texts.chain(line).chain([&mut finding.message]).for_each(|text| self.text(text));
        let values = finding.diff.iter_mut().flat_map(|change| [&mut change.before, &mut change.after]);
        values.flatten().for_each(|value| self.json(value));
    }
}

/// The forms in which one value of a Secret may turn up: plain, in base64, quoted, and line by line.
fn spellings(value: &Value, is_encoded: bool) -> Vec<String> {
    let written = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let decoded = is_encoded.then(|| BASE64_STANDARD.decode(written.split_whitespace().collect::<String>()).ok());
    let plain = decoded.flatten().and_then(|bytes| String::from_utf8(bytes).ok()).unwrap_or_else(|| written.clone());
    let quoted = Value::from(plain.trim()).to_string();
    let lines = plain.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_LINE && !line.starts_with("-----"));
    let mut forms: Vec<_> = lines.map(str::to_owned).collect();
    forms.extend([plain.trim(), &quoted[1..quoted.len() - 1], written.trim()].map(str::to_owned));
    forms.push(BASE64_STANDARD.encode(&plain));
    forms
}

fn without(text: &str, value: &str) -> String {
    let in_word = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '<' | '>');
    let (mut kept, mut from) = (String::new(), 0);
    for (at, _) in text.match_indices(value) {
        let end = at + value.len();
        if value.len() >= DISTINCTIVE || !(text[..at].ends_with(in_word) || text[end..].starts_with(in_word)) {
            kept.extend([&text[from..at], WITHHELD]);
            from = end;
        }
    }
    kept + &text[from..]
}

fn withhold_shape(found: &Captures<'_>) -> String {
    if let Some(pem) = found.name("pem").map(|pem| pem.as_str()) {
        let whole_groups = &pem[..pem.len() / 4 * 4];
        let decoded = BASE64_STANDARD.decode(whole_groups).unwrap_or_default();
        return if String::from_utf8_lossy(&decoded).contains("PRIVATE KEY") { WITHHELD } else { pem }.into();
    }
    match (found.name("scheme"), found.name("user")) {
        (Some(scheme), _) => format!("{}{WITHHELD}", scheme.as_str()),
        (_, Some(user)) => format!("{}{WITHHELD}@", user.as_str()),
        _ => WITHHELD.into(),
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[rstest]
    #[case::plain("login s3cr3t-pass failed", "login <withheld> failed")]
    #[case::base64("czNjcjN0LXBhc3M=", "<withheld>")]
    #[case::decoded("x=from-the-data;", "x=<withheld>;")]
    #[case::quoted(r#"got "two\nlines""#, r#"got "<withheld>""#)]
    #[case::number("invalid value 20240229", "invalid value <withheld>")]
    #[case::short_word("user root, not root-ca or chroot", "user <withheld>, not root-ca or chroot")]
    #[case::a_name("namespace payments", "namespace payments")]
    #[case::bearer("Authorization: Bearer abc.def-123456", "Authorization: Bearer <withheld>")]
    #[case::jwt("t=eyJhbGciOiJSUzI1.eyJzdWIiOiJ4In0.c2ln", "t=<withheld>")]
    #[case::url("https://ci:letmein@charts.test/x", "https://ci:<withheld>@charts.test/x")]
    #[case::cut_key("k: -----BEGIN EC PRIVATE KEY-----\nMHcC", "k: <withheld>")]
    #[case::encoded_key("LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCk1IY0M=", "<withheld>")]
    #[case::certificate("LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t", "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t")]
    fn secrets_are_withheld_and_other_text_is_not(#[case] text: &str, #[case] expected: &str) {
        let secret = Object::new(json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db", "namespace": "payments"},
            "data": {"a": BASE64_STANDARD.encode("from-the-data\n")},
            "stringData": {"b": "s3cr3t-pass", "c": "two\nlines", "d": 20240229, "e": "root", "f": "payments"},
        }));
        let mut text = text.to_owned();
        Redactor::of_objects([&secret]).text(&mut text);
        assert_eq!(text, expected);
    }
}
