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

const STAGED: &str = "vars: {release: 1}
cluster: {provider: kind, kubernetes: 1.30}
images: [{archive: old.tar, replace: shop/api, in: [install, given]}]
given: [{name: issuer, manifests: [issuer.yaml]}, {name: ingress, manifests: [nginx.yaml]}, {manifests: [db.yaml]}]
install: [{manifests: ['${release}-${provider}.yaml']}]
";

fn overlaid(overlay: &str, pinned: &[(&str, &str)]) -> Result<SuiteSpec, InputError> {
    let pinned = pinned.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let overlay = format!("apiVersion: shakedown/v1\nkind: Overlay\n{overlay}");
    let overlay = OverlayFile::read(&decode("here/overlay.yaml", overlay.as_bytes())?)?;
    let file = SuiteFile::read(&decode("ci/suite.yaml", format!("{HEAD}{STAGED}").as_bytes())?)?;
    Ok(file.resolve_under(&[overlay], &pinned)?.spec)
}

#[test]
fn an_overlay_swaps_omits_and_adds_stages_with_paths_of_its_own() {
    let overlay = "swap: {ingress: {manifests: traefik.yaml}}\nomit: [issuer]\ngiven: [{manifests: [store.yaml]}]";
    let given: Vec<_> = overlaid(overlay, &[]).unwrap().given.iter().map(StageSpec::title).collect();
    assert_eq!(given, ["here/traefik.yaml", "ci/db.yaml", "here/store.yaml"]);
}

#[rstest]
#[case(&[("build", "7")], "ci/2.7-native.yaml")]
#[case(&[("build", "7"), ("release", "3"), ("provider", "k3s")], "ci/3-k3s.yaml")]
fn an_overlay_wins_over_the_suite_and_a_flag_over_both(#[case] pinned: &[(&str, &str)], #[case] file: &str) {
    let spec = overlaid("vars: {release: '2.${build}'}\ncluster: {provider: native}", pinned).unwrap();
    assert_eq!(spec.install[0].title(), file);
    assert_eq!(spec.cluster.kubernetes.unwrap().to_string(), "1.30");
}

#[test]
fn a_later_image_takes_over_only_where_it_replaces() {
    let images = overlaid("images: [{archive: new.tar, replace: shop/api}]", &[]).unwrap().images;
    let places: Vec<_> = images.iter().map(|image| (image.archive.as_str(), &image.lists[..])).collect();
    assert_eq!(places, [("ci/old.tar", &[StageList::Given][..]), ("here/new.tar", &[StageList::Install])]);
}

#[rstest]
#[case("omit:\n- isuer", "here/overlay.yaml:4: the suite shop has no stage `isuer`")]
#[case("swap:\n  mesh: {manifests: [a]}", "here/overlay.yaml:4: the suite shop has no stage `mesh`")]
#[case("swap:\n  ingress: {}", "here/overlay.yaml:4: a stage needs exactly one")]
#[case("vars:\n  relase: 2", "here/overlay.yaml:4: the suite has no variable `relase`")]
#[case("image: []", "did you mean `images`?")]
fn a_wrong_overlay_names_its_line(#[case] overlay: &str, #[case] expected: &str) {
    let message = overlaid(overlay, &[]).unwrap_err().to_string();
    assert!(message.contains(expected), "{message}");
}
