//! Reads from Helm's errors and warnings which objects they are about.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    model::{Key, Object, ObjectId, Objects, Status},
    redact::clip,
};

/// The ways in which Helm 4 and Helm 3 name an object before the server's words.
static FORMS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let forms = [
        r"object (?<namespace>[^/ ]*)/(?<name>.+?) \S+, Kind=(?<kind>\w+): (?<words>.+)",
        r#"cannot patch "(?<name>[^"]+)" with kind (?<kind>\w+): (?<words>.+)"#,
        r#"name: "(?<name>[^"]+)" namespace: "[^"]*" from "": (?<words>no matches for kind "(?<kind>\w+)" in version "[^"]+")"#,
        r#"(?<words>\b(?<kind>[A-Z]\w+) "(?<name>[^"]+)" in namespace "(?<namespace>[^"]*)" exists and cannot be imported[^;]+)"#,
        r#"(?<words>\b(?<kind>[A-Z]\w+)(\.\S+)? "(?<name>[^"]+)" is invalid: .+)"#,
    ];
    forms.map(|form| Regex::new(form).expect("a valid pattern")).into()
});

pub fn refusals(stderr: &str, objects: &Objects) -> Vec<(ObjectId, Status)> {
    let errors = stderr.match_indices("Error: ").map(|(at, _)| at).find(|at| *at == 0 || stderr[..*at].ends_with('\n'));
    // Several conflicts of one object stand on lines of their own.
    let errors =
        errors.map_or("", |at| &stderr[at..]).replace("\n- ", " - ").replace("\nconflicts with", " conflicts with");
    let mut refusals = Vec::new();
    for part in
        errors.lines().flat_map(|line| line.split(" && ")).flat_map(|part| part.split("resource mapping not found"))
    {
        let Some(found) = FORMS.iter().find_map(|form| form.captures(part)) else { continue };
        let namespace = found.name("namespace").map(|namespace| namespace.as_str());
        let mut named = objects.with(Key::Named { kind: &found["kind"], name: &found["name"] }).collect::<Vec<_>>();
        named.sort_by_key(|object| Some(object.namespace()) != namespace);
        let custom =
            || objects.iter().find(|object| object.id().kind == found["kind"] && object.name() == &found["name"]);
        refusals.extend(
            named
                .first()
                .copied()
                .or_else(custom)
                .map(|object| (object.id().clone(), Status::of_words(&found["words"]))),
        );
    }
    refusals
}

/// Whether Helm's error is this refusal of this object, in the same or in the client's words.
pub fn tells_of(stderr: &str, object: &Object, status: &Status) -> bool {
    let is_malformed =
        status.message.contains("typed patch object") && stderr.contains(&format!("{} in version", object.id().kind));
    is_malformed || stderr.contains(&status.message)
}

/// The error of a Helm 3 that ran with `--debug`, with the cause that only its log has.
pub fn without_log(stderr: &str) -> Option<String> {
    let (log, error) = stderr.split_once("\nError: ").filter(|_| stderr.contains("[debug]"))?;
    let cause = log.split_once("Failed to delete release: ").and_then(|(_, rest)| rest.lines().next());
    let lines = error.split("\nhelm.go:").take(1).chain(cause).map(|text| clip(text.trim(), 2000));
    Some(format!("Error: {}", Vec::from_iter(lines).join("\n")))
}

/// The paths of the fields that the server warned of, and dropped.
pub fn unknown_fields(stderr: &str) -> Vec<&str> {
    let rests = stderr.lines().filter(|line| line.contains("warnings.go") || line.contains("Warning: "));
    let rests = rests.filter_map(|line| Some(line.split_once("unknown field ")?.1));
    rests.filter_map(|rest| rest.split(['\\', '"']).find(|part| !part.is_empty())).collect()
}

/// `spec.ports[0].name` as a JSON pointer.
pub fn pointer(path: &str) -> String {
    format!("/{}", path.replace(['.', '['], "/").replace(']', ""))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    fn stack() -> Objects {
        let object = |version, kind, name| json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "a"}});
        [object("v1", "Service", "web"), object("v1", "ConfigMap", "web"), object("x.io/v1", "Foo", "f")]
            .map(Object::new)
            .into_iter()
            .collect()
    }

    #[rstest]
    #[case::helm_3(
        "Error: 2 errors occurred:\n\t* ConfigMap \"web\" is invalid: data: Too long\n\t* Service \"web\" is invalid: x",
        "ConfigMap Service"
    )]
    #[case::upgrade(
        "Error: UPGRADE FAILED: cannot patch \"web\" with kind Service: no && cannot patch \"f\" with kind Foo: no",
        "Service Foo"
    )]
    #[case::helm_4(
        "level=WARN error=\"object a/f x.io/v1, Kind=Foo: no\"\nError: server-side apply failed for object a/web /v1, Kind=Service: no",
        "Service"
    )]
    #[case::no_crd(
        "Error: unable to build: resource mapping not found for name: \"f\" namespace: \"\" from \"\": no matches for kind \"Foo\" in version \"x.io/v1\"",
        "Foo"
    )]
    #[case::owned(
        "Error: unable to continue with install: ConfigMap \"web\" in namespace \"a\" exists and cannot be imported into the current release",
        "ConfigMap"
    )]
    #[case::a_hook("Error: failed pre-install: timed out waiting for the condition", "")]
    fn each_error_finds_its_object(#[case] stderr: &str, #[case] kinds: &str) {
        assert_eq!(Vec::from_iter(refusals(stderr, &stack()).into_iter().map(|(id, _)| id.kind)).join(" "), kinds);
    }

    #[test]
    fn conflicts_keep_their_managers_and_fields() {
        let stderr = "Error: conflict occurred while applying object a/web /v1, Kind=ConfigMap: Apply failed with 2 conflicts: \
                      conflicts with \"one\" using v1:\n- .data.a\nconflicts with \"two\":\n- .data.b";
        let refusals = refusals(stderr, &stack());
        assert_eq!(Vec::from_iter(refusals[0].1.conflicts()), [("one", ".data.a"), ("two", ".data.b")]);
    }
}
