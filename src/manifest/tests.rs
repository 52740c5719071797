//! Files as people save them.

use proptest::{prelude::*, test_runner::RngSeed};
use rstest::rstest;
use serde_json::{Value, json};

use super::*;
use crate::model::Object;

const CLEAN: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: café\ndata:\n  a: b\n";

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<Object>, InputError> {
    parse(&decode("in.yaml", bytes.as_ref())?)
}

fn values(bytes: impl AsRef<[u8]>) -> Vec<Value> {
    read(bytes).unwrap().iter().map(|object| object.json().clone()).collect()
}

fn clean_json() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "café"}, "data": {"a": "b"}})
}

#[rstest]
#[case::crlf(CLEAN.replace('\n', "\r\n").into_bytes())]
#[case::byte_order_mark(format!("\u{feff}{CLEAN}").into_bytes())]
#[case::utf16_le(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect())]
#[case::utf16_be(format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_be_bytes).collect())]
#[case::empty_documents(format!("---\n---\n# nothing\n---\n{CLEAN}...\n---\n").into_bytes())]
#[case::json(clean_json().to_string().into_bytes())]
#[case::json_with_tabs(format!("{:#}", clean_json()).replace("  ", "\t").into_bytes())]
#[case::list(json!({"apiVersion": "v1", "kind": "List", "items": [clean_json()]}).to_string().into_bytes())]
#[case::typed_list("{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: café}, data: {a: b}}]}".into())]
#[case::merge_keys(CLEAN.replace("  a: b", "  <<: [&x {a: c}, *x]\n  a: b").into_bytes())]
#[case::exported(CLEAN.replace("data:\n  a", "  uid: u\n  resourceVersion: '7'\n  managedFields: [{}]\nstatus: {}\ndata:\n  a").into_bytes())]
fn a_messy_file_reads_like_the_clean_one(#[case] bytes: Vec<u8>) {
    assert_eq!(values(bytes), [clean_json()]);
}

#[test]
fn concatenated_json_keeps_its_lines() {
    let objects = read(format!("{0:#}\n{0:#}{0}", clean_json())).unwrap();
    let lines: Vec<_> = objects.iter().map(|object| object.source_at("/kind").unwrap().line).collect();
    assert_eq!(lines, [6, 16, 20]);
}

#[test]
fn an_absent_field_points_at_the_nearest_written_one() {
    let source = read(CLEAN).unwrap()[0].source_at("/data/missing").unwrap();
    assert_eq!((source.line, source.text.as_deref()), (5, Some("data:")));
}

#[rstest]
#[case::tab(CLEAN.replace("  name", "\tname"), "in.yaml:4: a tab")]
#[case::duplicate_key(format!("{CLEAN}  a: c\n"), "in.yaml:7: duplicate key `a`")]
#[case::template_value(CLEAN.replace("café", "{{ .Release.Name }}"), "in.yaml:4: this is a Helm template")]
#[case::template_block(format!("{{{{- if .Values.on }}}}\n{CLEAN}{{{{- end }}}}\n"), "in.yaml:1: this is a Helm template")]
#[case::html("<!DOCTYPE html>\n<html><body>a: b: c</body></html>".into(), "in.yaml:1: this is an HTML page")]
#[case::fenced(format!("```yaml\n{CLEAN}```\n"), "in.yaml:1: this is a Markdown code fence")]
#[case::no_kind(CLEAN.replace("kind: ConfigMap\n", ""), "it has no `kind`")]
#[case::numeric_name(CLEAN.replace("café", "404"), "in.yaml:4: `metadata.name` is not a string")]
#[case::binary("a: b\n\0".into(), "in.yaml:2: not UTF-8 text")]
#[case::nesting("[".repeat(150) + &"]".repeat(150), "nested deeper than the limit")]
fn what_is_ambiguous_names_its_cause(#[case] text: String, #[case] expected: &str) {
    let message = read(text).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn aliases_cannot_expand_without_bound() {
    let levels = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}]\n", n - 1));
    let message = read(format!("a0: &a0 x\n{}", levels.collect::<String>())).unwrap_err().to_string();
    assert!(message.contains("aliases expand past the limit"), "{message}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn arbitrary_bytes_give_objects_or_an_error_that_names_the_file(
        noise in prop_oneof![any::<Vec<u8>>(), "[-:{}\\[\\],&*!|>'\"#<?a1 \t\n]{0,40}".prop_map(String::into_bytes)],
        cut in 0..CLEAN.len(),
    ) {
        for bytes in [noise.clone(), [&CLEAN.as_bytes()[..cut], &noise, &CLEAN.as_bytes()[cut..]].concat()] {
            match read(bytes) {
                Ok(objects) => prop_assert!(objects.iter().all(|object| !object.name().is_empty())),
                Err(error) => prop_assert!(error.to_string().starts_with("in.yaml:")),
            }
        }
    }
}
