//! Suite files, read as a run reads them.

use rstest::rstest;

use super::*;
use crate::manifest::{InputError, decode};

const HEAD: &str = "apiVersion: shakedown/v1\nkind: Suite\nname: shop\n";

fn resolve(text: &str, pinned: &[(&str, &str)]) -> Result<Suite, InputError> {
    let pinned = pinned.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let file = SuiteFile::read(&decode("ci/suite.yaml", text.as_bytes())?)?;
    file.cells(&pinned)?;
    file.resolve(&pinned)
}

#[test]
fn an_unquoted_version_keeps_its_zero() {
    let suite =
        resolve(&format!("{HEAD}cluster: {{kubernetes: 1.30}}\ninstall: [{{manifests: a.yaml}}]"), &[]).unwrap();
    assert_eq!(suite.spec.cluster.kubernetes.unwrap().to_string(), "1.30");
}

#[test]
fn variables_are_filled_in_as_text_and_paths_follow_the_file() {
    let text = format!(
        "{HEAD}vars: {{release: 1.10, dir: ../v${{release}}, tries: 2}}\ninstall:\n\
         - {{manifests: [${{dir}}/a.yaml], retries: ${{tries}}}}\n- command: echo $${{HOME}} ${{word}}\n"
    );
    let install = resolve(&text, &[("word", "a: [b")]).unwrap().spec.install;
    assert_eq!((install[0].manifests[0].as_str(), install[0].retries), ("v1.10/a.yaml", 2));
    assert_eq!(install[1].command.as_deref(), Some("echo ${HOME} a: [b"));
}

#[rstest]
#[case("instal: []", "ci/suite.yaml:4: unknown key `instal`")]
#[case("install:\n- manifests: [a]\n  retrys: 2", "did you mean `retries`?")]
#[case("install:\n- manifests: [a]\n  apply: sideways", "ci/suite.yaml:6: unknown variant `sideways`")]
#[case("install:\n- {manifests: [a], command: b}", "ci/suite.yaml:5: a stage needs exactly one")]
#[case("install:\n- manifests: [${nowhere}]", "ci/suite.yaml:5: unknown variable `nowhere`")]
#[case("vars: {a: '${a}'}\ninstall: [{manifests: [a]}]", "ci/suite.yaml:4: variables refer to each other")]
#[case("install:\n- manifests: [a]\n  when: 1 +", "ci/suite.yaml:6: not a CEL expression")]
#[case("matrix:\n  kubernets: [1.30]\ninstall: [{manifests: [a]}]", "ci/suite.yaml:5: the axis `kubernets`")]
#[case("install: []", "ci/suite.yaml:4: `install` needs at least one stage")]
fn a_wrong_suite_names_its_line(#[case] body: &str, #[case] expected: &str) {
    let message = resolve(&format!("{HEAD}{body}"), &[]).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}

#[test]
fn a_later_version_is_refused_before_its_keys_are() {
    let message = resolve("kind: Suite\napiVersion: shakedown/v2\nnovel: true", &[]).unwrap_err().to_string();
    assert!(message.starts_with("ci/suite.yaml:2: unknown suite version `shakedown/v2`"), "{message}");
}
