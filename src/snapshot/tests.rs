use std::{fs, path::Path};

use proptest::{prelude::*, test_runner::RngSeed};
use rstest::rstest;
use serde_json::{Value, from_value, json};

use super::{SnapshotError, Store, load, name::file_name, review, safe_name};
use crate::{
    evidence::snapshot::SnapshotEvidence,
    manifest,
    model::{Object, ObjectId, Objects, diff},
    redact::Redactor,
    suite::policy::Ignore,
};

fn normalise(resources: &Objects, written: &Objects) -> Objects {
    super::normalise(resources, written, &Redactor::default())
}

fn compare(dir: &Path, resources: &Objects, rules: &[Ignore]) -> Result<SnapshotEvidence, SnapshotError> {
    Store { dir, rules, redactor: &Redactor::default() }.compare(resources)
}

fn update(dir: &Path, resources: &Objects, rules: &[Ignore]) -> Result<SnapshotEvidence, SnapshotError> {
    Store { dir, rules, redactor: &Redactor::default() }.update(resources, |_| true)
}

pub fn written(yaml: &str) -> Objects {
    manifest::parse(&manifest::decode("stack.yaml", yaml.as_bytes()).unwrap()).unwrap().into()
}

const STACK: &str = "
{apiVersion: v1, kind: Service, metadata: {name: gate, namespace: n1}, spec: {ports: [{port: 80, nodePort: 31380}, {port: 81}]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: n1}, data: {since: '2020-01-01T00:00:00Z', dns: 10.0.0.53}}
";

/// The stack on a cluster whose every draw depends on `n`.
fn cluster(n: u8) -> Objects {
    let (uid, ip) = (format!("0000000{n}-aaaa-bbbb-cccc-dddddddddddd"), format!("10.96.0.{n}"));
    let object = |api_version: &str, kind: &str, name: &str, mut rest: Value| {
        (rest["apiVersion"], rest["kind"], rest["status"]) = (api_version.into(), kind.into(), json!({"seen": n}));
        let metadata = json!({"name": name, "namespace": "n1", "uid": uid, "resourceVersion": n.to_string()});
        json_patch::merge(&mut rest["metadata"], &metadata);
        Object::new(rest)
    };
    let job = |suffix: &str, task: &str| {
        let rest = json!({"metadata": {"generateName": "job-"}, "spec": {"task": task, "selector": {"uid": uid}}});
        object("batch/v1", "Job", &format!("job-{suffix}{n}"), rest)
    };
    let ports = json!([{"port": 80, "nodePort": 31380}, {"port": 81, "nodePort": 30100 + u16::from(n)}]);
    let owned = json!({"f:spec": {"f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {"f:nodePort": {}}}}});
    let data = json!({
        "since": "2020-01-01T00:00:00Z", "dns": "10.0.0.53", "last": format!("job-aaaa{n} at 2026-01-0{n}T10:00:00Z"),
        "url": format!("http://{ip}:80"), "listen": "0.0.0.0", "network": "10.0.0.0/8", "dsn": format!("pw=password-{n}"),
    });
    let mut objects = vec![
        object("v1", "Service", "gate", json!({"spec": {"clusterIP": ip, "clusterIPs": [ip], "ports": ports}})),
        object(
            "v1",
            "Service",
            "made",
            json!({"metadata": {"managedFields": [{"fieldsV1": owned}]},
            "spec": {"clusterIP": "None", "ports": [{"port": 80, "protocol": "TCP", "nodePort": 30080}]}}),
        ),
        object("v1", "ConfigMap", "c", json!({"data": data})),
        object("v1", "Secret", "s", json!({"stringData": {"pw": format!("password-{n}")}})),
        object("v1", "ServiceAccount", "sa", json!({"secrets": [{"name": format!("sa-token-{n}")}]})),
        object(
            "x.test/v1",
            "Hook",
            "h",
            json!({"caBundle": format!("ca{n}"), "metadata": {"ownerReferences": [{"uid": uid}]}}),
        ),
        job("aaaa", "first"),
        job("bbbb", "second"),
    ];
    objects.rotate_left(n.into());
    objects.into()
}

fn values(objects: &Objects) -> Vec<&Value> {
    objects.iter().map(Object::json).collect()
}

#[test]
fn two_clusters_normalise_alike_and_what_was_chosen_stays() {
    let [first, second] = [1, 8].map(|n| normalise(&cluster(n), &written(STACK)));
    assert_eq!(values(&first), values(&second));
    assert_eq!(values(&normalise(&first, &written(STACK))), values(&first));
    insta::assert_snapshot!(values(&first).iter().map(|json| format!("{json}\n")).collect::<String>());
}

fn config(name: &str, data: Value) -> Object {
    Object::new(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data}))
}

fn counts(evidence: &SnapshotEvidence) -> [usize; 3] {
    [evidence.added.len(), evidence.changed.len(), evidence.removed.len()]
}

fn listing(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> = fs::read_dir(dir).unwrap().map(|e| e.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn an_update_accepts_differences_and_deletes_only_its_own_files() {
    let folder = tempfile::tempdir().unwrap();
    let dir = folder.path();
    update(dir, &vec![config("a", json!({"k": "1"})), config("b", json!({}))].into(), &[]).unwrap();
    fs::copy(dir.join("ConfigMap_b.yaml"), dir.join("copy.yaml")).unwrap();
    fs::write(dir.join("ConfigMap_mine.yaml"), "kind: ConfigMap\nmetadata: {name: mine}").unwrap();

    let later: Objects = vec![config("a", json!({"k": "2"})), config("c", json!({}))].into();
    let evidence = compare(dir, &later, &[]).unwrap();
    assert_eq!(counts(&evidence), [1, 1, 1]);
    assert_eq!(evidence.changed[0].source.as_ref().unwrap().line, 4);
    update(dir, &later, &[]).unwrap();
    assert_eq!(counts(&compare(dir, &later, &[]).unwrap()), [0, 0, 0]);
    assert_eq!(listing(dir), ["ConfigMap_a.yaml", "ConfigMap_c.yaml", "ConfigMap_mine.yaml", "copy.yaml"]);
}

#[rstest]
#[case::conflict("# shakedown snapshot v1\n<<<<<<< ours\na: [\n", "merge conflict", true)]
#[case::newer("# shakedown snapshot v2\n", "version 2", false)]
#[case::foreign("my notes", "exactly one object", false)]
fn an_unreadable_file_is_named(#[case] text: &str, #[case] cause: &str, #[case] is_replaced: bool) {
    let folder = tempfile::tempdir().unwrap();
    let (path, resources) = (folder.path().join("ConfigMap_a.yaml"), vec![config("a", json!({}))].into());
    fs::write(&path, text).unwrap();
    let error = compare(folder.path(), &resources, &[]).unwrap_err().to_string();
    assert!(error.contains("ConfigMap_a.yaml") && error.contains(cause), "{error}");
    assert_eq!(update(folder.path(), &resources, &[]).is_ok(), is_replaced);
    assert_eq!(fs::read_to_string(path).unwrap() != text, is_replaced);
}

#[rstest]
#[case(json!({"object": "ConfigMap/a"}), 0)]
#[case(json!({"object": "*", "fields": ["/data/st*", "/data/list/0"]}), 0)]
#[case(json!({"object": "*", "fields": ["/*"]}), 0)]
#[case(json!({"object": "*", "fields": ["/data/stamp"]}), 1)]
#[case(json!({"object": "Secret"}), 1)]
fn ignore_rules_hold_before_and_after_an_update(#[case] rule: Value, #[case] changed: usize) {
    let folder = tempfile::tempdir().unwrap();
    let rules: [Ignore; 1] = [from_value(rule).unwrap()];
    let run = |n: u8| Objects::from(vec![config("a", json!({"stamp": n, "list": [n, "same"]}))]);
    for written_with in [&[][..], &rules] {
        update(folder.path(), &run(1), written_with).unwrap();
        assert_eq!(counts(&compare(folder.path(), &run(2), &rules).unwrap()), [0, changed, 0]);
    }
}

/// Text that is hard on YAML, or that looks like something a cluster draws.
fn text() -> impl Strategy<Value = String> {
    let words = [
        "yes",
        "N",
        "0644",
        "1_0",
        "1e3",
        "0x1",
        "~",
        "=",
        "- ",
        ": ",
        " #",
        "\n",
        " ",
        "\t",
        "\r",
        "---",
        "...",
        "'",
        "\"",
        "\\",
        "|",
        "10.96.0.1",
        "job-abcde",
        "2026-01-01T00:00:00Z",
        "Bearer abcdefghi",
        "caBundle",
        "a",
    ];
    let piece = prop_oneof![4 => prop::sample::select(words.to_vec()).prop_map(String::from), 1 => "(?s).{0,3}"];
    prop::collection::vec(piece, 0..4).prop_map(|pieces| pieces.concat())
}

fn json() -> impl Strategy<Value = Value> {
    let numbers = prop_oneof![any::<i64>().prop_map(Value::from), (-9.0..9.0).prop_map(|n: f64| n.into())];
    let leaf = prop_oneof![1 => Just(Value::Null), 1 => numbers, 6 => text().prop_map(Value::from)];
    leaf.prop_recursive(3, 16, 4, |inner| {
        let map = prop::collection::btree_map(text(), inner.clone(), 0..4).prop_map(|map| json!(map));
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), map]
    })
}

fn live(data: Value) -> Objects {
    let job = json!({"kind": "Job", "metadata": {"name": "job-abcde", "generateName": "job-", "uid": "1"}});
    vec![config("a", data), Object::new(job)].into()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn normalising_twice_equals_normalising_once(data in json()) {
        let once = normalise(&live(data), &Objects::default());
        let twice = normalise(&once, &Objects::default());
        prop_assert_eq!(values(&twice), values(&once));
    }

    #[test]
    fn a_diff_is_empty_exactly_when_the_normalised_objects_are_equal(a in json(), b in json(), same: bool) {
        let b = if same { a.clone() } else { b };
        let [a, b] = [a, b].map(|data| normalise(&live(data), &Objects::default()));
        let folder = tempfile::tempdir().unwrap();
        update(folder.path(), &a, &[]).unwrap();
        let is_equal = values(&a) == values(&b);
        prop_assert_eq!(counts(&compare(folder.path(), &b, &[]).unwrap()) == [0, 0, 0], is_equal);
        prop_assert_eq!(review::between(&a, &b).is_empty(), is_equal);
    }

    #[test]
    fn what_is_written_is_read_back(data in json()) {
        let (folder, object) = (tempfile::tempdir().unwrap(), config("a", data));
        update(folder.path(), &vec![object.clone()].into(), &[]).unwrap();
        let read = load(folder.path()).unwrap();
        prop_assert_eq!(diff::between(object.json(), values(&read)[0]), []);
    }

    #[test]
    fn file_names_stay_in_their_folder_and_apart(parts in prop::array::uniform4("[aA_./:]{0,3}|x{300}")) {
        let [a, b] = [0, 2].map(|at| ObjectId::core("Role", &parts[at], &parts[at + 1]));
        prop_assert_eq!(file_name(&a).eq_ignore_ascii_case(&file_name(&b)), a == b);
        prop_assert_eq!(safe_name(&a.name).eq_ignore_ascii_case(&safe_name(&b.name)), a.name == b.name);
        for name in [file_name(&a), safe_name(&a.name)] {
            prop_assert!(!name.is_empty() && !name.starts_with('.') && !name.contains('/') && name.len() < 255);
        }
    }
}

#[test]
fn replicas_that_an_autoscaler_chooses_match_any_snapshot() {
    let live = |autoscaled: &str, replicas: u32| {
        written(&format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{replicas: {replicas}}}}}\n---\n\
             {{apiVersion: a.test/v1, kind: Scaler, metadata: {{name: web}}, spec: {{scaleTargetRef: {{name: {autoscaled}}}}}}}"
        ))
    };
    for (autoscaled, changed) in [("web", 0), ("other", 1)] {
        let dir = tempfile::tempdir().unwrap();
        update(dir.path(), &live(autoscaled, 1), &[]).unwrap();
        let now = normalise(&live(autoscaled, 0), &Objects::default());
        assert_eq!(compare(dir.path(), &now, &[]).unwrap().changed.len(), changed);
    }
}
