//! Holds the reader to the real kubectl: both are given the same bytes.

use std::{fs, process::Command};

use proptest::{prelude::*, test_runner::RngSeed};
use rstest::rstest;
use serde_json::Value;

use super::{InputError, decode_lossily, parse};
use crate::{
    host::{Progress, programs},
    model::KubeVersion,
};

const A: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
const JSON: &str = r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "j"}"#;
const FLOW: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: f}}";

/// The text with whole objects for `$A`, `$B` and `$FLOW`, and an open one for `$JSON`.
fn file(text: &str) -> String {
    text.replace("$A", A).replace("$B", &A.replace("name: a", "name: b")).replace("$JSON", JSON).replace("$FLOW", FLOW)
}

async fn by_kubectl(bytes: &[u8]) -> Option<Vec<Value>> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in.yaml"), bytes).unwrap();
    let mut command = Command::new(programs::kubectl(KubeVersion::NEWEST, &Progress::silent()).await.unwrap());
    command.args("patch --local --type=merge --patch={} --output=json --filename=in.yaml".split(' '));
    let output = command.current_dir(&folder).env("KUBECONFIG", "/dev/null").output().unwrap();
    let objects = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    output.status.success().then(|| objects.map(|object| with_floats(object.unwrap())).collect())
}

fn by_us(bytes: &[u8]) -> Result<Vec<Value>, InputError> {
    Ok(parse(&decode_lossily("in.yaml", bytes)?)?.iter().map(|object| with_floats(object.json().clone())).collect())
}

/// Go prints a large float as an integer.
fn with_floats(value: Value) -> Value {
    match value {
        Value::Number(number) if !number.is_i64() => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(with_floats).collect(),
        Value::Object(map) => map.into_iter().map(|(key, value)| (key, with_floats(value))).collect(),
        other => other,
    }
}

async fn assert_agree(files: impl IntoIterator<Item = Vec<u8>>) {
    let mut differences = Vec::new();
    for bytes in files {
        let (theirs, ours) = (by_kubectl(&bytes).await, by_us(&bytes));
        if theirs.as_ref() != ours.as_ref().ok() {
            differences.push(format!("{:?}\nkubectl: {theirs:?}\nwe: {ours:?}", String::from_utf8_lossy(&bytes)));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n\n"));
}

#[rstest]
#[case::numbers(
    "1:30 ¦ 0b11 ¦ 0o14 ¦ 014 ¦ 089 ¦ 1_000 ¦ 1e3 ¦ 1E+3 ¦ .5 ¦ 5. ¦ +1 ¦ 0x_1 ¦ -0 ¦ 1.10 ¦ 12e03 ¦ ._1 ¦ 1_0.5"
)]
#[case::large_numbers("1e400 ¦ 1e21 ¦ 1e17 ¦ 100000000000000000000 ¦ 9223372036854775808 ¦ .inf ¦ -.Inf ¦ .NaN")]
#[case::words("yes ¦ No ¦ y ¦ off ¦ ~ ¦ Null ¦ = ¦ << ¦ 2001-01-01 ¦ @x ¦ `x ¦ %x ¦ - x ¦ x: y ¦ x: ¦ x\ty ¦ x\n    y")]
#[case::escapes(r#""x\/y" ¦ "x\\/y" ¦ "\ud83d\ude00" ¦ "\e\N\_\L\0\ " ¦ "\x41" ¦ "\'" ¦ '\'"#)]
#[case::characters("\"a\x07\" ¦ a\x7f ¦ a\u{85}b ¦ a\u{2028}b ¦ a\u{feff}b")]
#[case::comments("\"x\"#c ¦ 'x'#c ¦ [a]#c ¦ [a,#c\n   b] ¦ x\t# c ¦ |#c\n    x")]
#[case::blocks(
    "|2\n     x\n    y ¦ |+\n    x\n\n ¦ >-\n    x\n\n    y ¦ |\n    x\n  \t\n ¦ |\n    \tx ¦ |\n    ---\n    x"
)]
#[case::brackets(
    "[-] ¦ {a: -} ¦ [?] ¦ [? a] ¦ [a:b] ¦ {a:1} ¦ [:a] ¦ {\"a\":b} ¦ [http://x/y?z] ¦ [a,] ¦ [,] ¦ [a,\nb] ¦ [a,\n\tb]"
)]
#[case::keys("{~: a} ¦ {1.5: a, yes: b, 0x10: c, 1e3: d} ¦ {[a]: b} ¦ {a, b} ¦ \n    ? a\n    : b ¦ \n    : b")]
#[case::tags("!!str 1 ¦ !!int \"1\" ¦ !!int x ¦ !!float 1 ¦ !!bool yes ¦ !!null x ¦ !foo 1 ¦ ! 1 ¦ !!set {a}")]
#[case::binary("!!binary aGk= ¦ !!binary \"a Gk=\" ¦ !!binary /w==")]
#[case::anchors("&a.b x ¦ &a-b_c x ¦ &é x ¦ *nope ¦ [&x b, &x c, *x] ¦ [&x b, {*x : c}]")]
#[case::merge_order(
    "{a: 2, <<: {a: 1, b: 1}} ¦ {<<: {a: 1}, a: 2} ¦ {<<: {a: 1}, <<: {a: 2}} ¦ {a: 3, <<: [{a: 1}, {a: 2}]}"
)]
#[case::merge_of_merge("[&x {a: 1, <<: {a: 2, b: 2}}, {b: 3, <<: *x, a: 4}]")]
#[case::no_merge("{<<: a} ¦ {\"<<\": {a: b}} ¦ {<<: } ¦ [&x [{a: b}], {<<: *x}] ¦ {!!merge <<: {a: b}}")]
#[case::tabs("b\n\t\n  c: d ¦ b\n\t ¦ \"b\"\n\t# c ¦ b\n    \t\n  c: d ¦ \"b\"\n    \t\n  c: d ¦ \n  -\ta")]
#[tokio::test]
async fn a_value_is_read_as_kubectl_reads_it(#[case] values: &str) {
    assert_agree(values.split(" ¦ ").map(|value| format!("{A}data:\n  a: {value}\n").into_bytes())).await;
}

#[rstest]
#[case::directives("%YAML 1.1\n---\n$A ¦ %TAG ! tag:a,2000:\n---\n$A")]
#[case::separators(
    "$A---#x\n$B ¦ $A--- # x\n$B ¦ --- $FLOW ¦ $A----\n$B ¦ $A---\t\n$B ¦ ---#x\n$A ¦ $A...\n---\n$B ¦ $A...\n# c"
)]
#[case::anchors_end_with_their_document("$Ax: &x b\n---\n$Bx: *x")]
#[case::json("$JSON, \"a\": [\"x\\/y\\ud83d\\ude00\", 1.0, 1e3]} ¦ $JSON\t\n\t} ¦ $JSON}$JSON} ¦ [$JSON}] ¦ - $FLOW")]
#[case::json_and_yaml("$JSON}\n---\n$B ¦ $JSON}\n$JSON}\n---\n$B ¦ $A---\n$JSON, \"a\": \"\\/\"}")]
#[case::lists("{kind: List, items: [$FLOW]} ¦ {apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: a}}]}")]
#[case::bad_lists(
    "{kind: List, items: [{kind: List, items: [$FLOW]}]} ¦ {kind: List, items: $FLOW} ¦ {kind: List, items: [null]}"
)]
#[case::empty("$A---\n{apiVersion: v1, kind: List, items: null} ¦ $A---\n{}")]
#[case::line_ends("$Aa: |\r\n  x\r\n  y\r\n---\r\n$B ¦ $Aa: |\n  x ¦ $A---\n\u{feff}$B ¦ $A\u{feff}---\n$B")]
#[tokio::test]
async fn documents_are_read_as_kubectl_reads_them(#[case] texts: &str) {
    assert_agree(texts.split(" ¦ ").map(|text| file(text).into_bytes())).await;
}

#[tokio::test]
async fn encodings_are_read_as_kubectl_reads_them() {
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_agree([utf16(A), utf16(&format!("\u{feff}{A}")), [A.as_bytes(), b"a: caf\xe9 # caf\xe9\n"].concat()]).await;
}

#[tokio::test]
async fn the_fault_inputs_are_read_as_kubectl_reads_them() {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/faults");
    let names = ["directive", "listmap", "quotehash", "slash", "tabline", "../merge-key-order/app"];
    assert_agree(names.map(|name| fs::read(format!("{folder}/yaml-differs-from-kubectl/{name}.yaml")).unwrap())).await;
}

#[rstest]
#[case::after_dots("$A...\n$B", 5)]
#[case::without_separator("$FLOW\n$FLOW", 2)]
#[case::indented_less("  apiVersion: v1\n  kind: ConfigMap\n  metadata: {name: a}\ndata: {a: lost}", 4)]
#[case::repeated_key("$Adata: {a: lost}\ndata: {}", 5)]
#[case::items_of_an_object("$Aitems: []\n---\n$B", 4)]
#[tokio::test]
async fn what_kubectl_silently_drops_is_refused(#[case] text: &str, #[case] line: u32) {
    let kept = by_kubectl(file(text).as_bytes()).await.unwrap();
    assert!(kept.len() == 1 && !kept[0].to_string().contains("lost"), "{kept:?}");
    let error = by_us(file(text).as_bytes()).unwrap_err().to_string();
    assert!(error.starts_with(&format!("in.yaml:{line}: ")), "{error}");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 4_000, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_read_or_refused_at_one_of_its_lines(
        text in r#"([-?:,\[\]{}#&*!|>'"%@\\ \t\n\n a1é\u{85}\u{2028}\u{feff}]|---\n|\.\.\.\n|: |<<|!<|%TAG |\\x|\\u|%C3){0,24}"#,
    ) {
        let Err(error) = by_us(format!("{A}a: {text}").as_bytes()) else { return Ok(()) };
        let line = error.to_string().split(':').nth(1).unwrap().parse::<usize>().unwrap();
        prop_assert!((1..=4 + text.matches('\n').count()).contains(&line), "{error}");
    }
}
