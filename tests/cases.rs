//! Every stack in `fixtures/cases` and `fixtures/charts` is caught with its fault and passes without it, on a real API server.

mod common;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use common::{Case, RunOutput, TestEnv};
use rstest::rstest;

fn run(stacks: impl IntoIterator<Item = String>, flags: Vec<String>) -> RunOutput {
    TestEnv::new().run(["run".into()].into_iter().chain(stacks).chain(flags))
}

#[rstest]
fn a_broken_stack_is_caught(#[files("fixtures/c[ah]*s/*/case.json")] label: PathBuf) {
    let case = Case::read(&label);
    let errors = usize::from(case.severity == "error");
    let output = run([case.file("broken")], case.flags()).exits(errors as i32);
    let found = output.only(&case.check);
    assert_eq!((found.name(), &found.severity), (&*case.object, &case.severity), "{}", output.stdout);
    assert!(found.line() > 0, "{}", output.stdout);
    assert_eq!(output.errors().len(), errors, "one cause is one finding:\n{}", output.stdout);
}

#[rstest]
fn the_files_alone_show_it(#[files("fixtures/lint/*/case.json")] label: PathBuf) {
    let (case, env) = (Case::read(&label), TestEnv::new());
    let found = env.run(["lint", &case.file("broken")]).exits(0).only(&case.check);
    assert_eq!((found.name(), &found.severity), (&*case.object, &case.severity));
    env.run(["lint", &case.file("fixed"), "--fail-on", "warning"]).exits(0);
}

#[rstest]
fn a_fixed_chart_is_clean(#[files("fixtures/charts/*/case.json")] label: PathBuf) {
    let case = Case::read(&label);
    let output = run([case.file("fixed")], case.flags()).exits(0);
    assert!(output.findings().iter().all(|finding| finding.check == "install/needs-cert-manager"), "{}", output.stdout);
}

/// But for the case of how kubectl applies a file, and those that are charts already.
#[rstest]
fn a_chart_of_the_same_objects_has_the_same_finding(
    #[files("fixtures/cases/*/case.json")]
    #[files("fixtures/lint/*/case.json")]
    #[exclude("crd-too-large|configmap-json-broken|ingress-names-no-service")]
    label: PathBuf,
) {
    let (case, env) = (Case::read(&label), TestEnv::new());
    let chart = |file: String| {
        let name = Path::new(&file).file_stem().unwrap().to_string_lossy().into_owned();
        env.write(&format!("{name}/Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}");
        env.write(&format!("{name}/templates/all.yaml"), fs::read(&file).unwrap());
        name
    };
    let flags = case.flags().into_iter().map(|flag| if flag.ends_with("previous.yaml") { chart(flag) } else { flag });
    let output = env
        .run(["run".into(), "--skip=rollback,uninstall".into(), chart(case.file("broken"))].into_iter().chain(flags));
    let (found, as_file) =
        (output.only(&case.check), env.run(["lint".into(), case.file("broken")].into_iter().chain(case.flags())));
    assert_eq!((found.name(), &found.severity), (&*case.object, &case.severity), "{}", output.stdout);
    assert_eq!(found.file(), "broken/templates/all.yaml");
    assert!(as_file.of(&case.check).iter().all(|foreseen| foreseen.line() == found.line()), "{}", output.stdout);
    assert_eq!(output.errors().len(), usize::from(case.severity == "error"), "{}", output.stdout);
}

/// Helm writes the release's name on each object, and a chart's Service mostly has that name too.
#[test]
fn a_reference_to_the_releases_namesake_is_followed() {
    let env = TestEnv::new();
    env.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}");
    env.write(
        "shop/templates/a.yaml",
        "{apiVersion: v1, kind: Service, metadata: {name: shop}, spec: {ports: [port: 80]}}",
    );
    env.write(
        "shop/templates/b.yaml",
        "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: shop}
spec: {defaultBackend: {service: {name: shop, port: {number: 8080}}}}",
    );
    assert_eq!(env.sh("run shop --skip reinstall,uninstall").exits(1).only("install/missing-reference").line(), 4);
}

/// Starting a cluster is most of the cost, so the stacks that need the same flags share one.
#[test]
fn every_fixed_stack_is_clean() {
    let mut by_flags: BTreeMap<Vec<String>, Vec<Case>> = BTreeMap::new();
    Case::all().into_iter().for_each(|case| by_flags.entry(case.flags()).or_default().push(case));
    assert!(!by_flags.is_empty());
    for (flags, cases) in by_flags {
        let output = run(cases.iter().map(|case| case.file("fixed")), flags).exits(0);
        assert!(cases.iter().all(|case| output.of(&case.check).is_empty()), "{}", output.stdout);
    }
}
