//! No credential leaves the process, and no name is changed for that.

mod common;

use base64::{Engine, prelude::BASE64_STANDARD};
use common::{RunOutput, TestEnv, files_in};
use proptest::{prelude::*, test_runner::RngSeed};
use rstest::rstest;

const QUICK: &str = "--skip reinstall,uninstall";

/// Searches the terminal and every file in these folders.
#[track_caller]
fn holds_none(env: &TestEnv, ran: &RunOutput, folders: &[&str], markers: &[impl AsRef<str>]) {
    let mut outputs = vec![("stdout".to_owned(), ran.stdout.clone()), ("stderr".to_owned(), ran.stderr.clone())];
    outputs.extend(folders.iter().flat_map(|folder| files_in(&env.path(folder))));
    for (name, text) in &outputs {
        for marker in markers.iter().map(AsRef::as_ref) {
            // A part of one is too much already.
            let forms = [marker[..9].to_owned(), marker[marker.len() - 9..].into(), BASE64_STANDARD.encode(marker)];
            if let Some(at) = forms.iter().find_map(|form| text.find(form)) {
                let around = text.floor_char_boundary(at.saturating_sub(150))..text.floor_char_boundary(at + 60);
                panic!("{marker} is in {name}: {}", &text[around]);
            }
        }
    }
}

/// Each `@N` is a place that takes a credential. The commands and the refused object repeat them all.
const FILES: [(&str, &str); 8] = [
    (
        "suite.yaml",
        r#"
apiVersion: shakedown/v1
kind: Suite
name: planted
vars: {adminPassword: x, apiToken: '@1'}
install:
  - manifests: [app.yaml]
  - helm: {chart: chart, values: [values.yaml], set: {db.password: '@2'}}
  - {command: '. ./prod.env; echo "$REGISTRY_PASSWORD" "$DB_PASS" "$CI_TOKEN" "$(cat deploy-token)" > said', env: {REGISTRY_PASSWORD: '@3'}, files: [prod.env]}
scenarios:
  - {name: cookie, steps: [http: {url: 'http://127.0.0.1:1/?api_key=@4', headers: {Cookie: 'id=@5', Authorization: 'Bearer @6'}}]}
  - {name: inline, steps: [apply: {kind: Secret, metadata: {name: in_line}, stringdata: {a: '@7'}}]}
  - {name: file, steps: [apply: step.yaml]}
  - {name: echo, steps: [command: {run: "set -x; cat said all; false '${adminPassword}' '${apiToken}' \"$SECRET_KEY\"", env: {SECRET_KEY: '@8'}}]}
  - {name: asserted, steps: [{assert: {kind: ConfigMap, metadata: {name: app, namespace: default}, data: {copy: other}}, timeout: 1s}]}
"#,
    ),
    (
        "app.yaml",
        r#"
{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {a: '@9'}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: app}, data: {copy: 'is @9', app.yaml: "db:\n  password: @10\n", url: 'pg://u:@11@db/x'}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: web:1
          args: ['--db-password=@12', --token, '@13']
          env:
            - {name: DB_PASSWORD, value: '@14'}
            - name: JWT_SECRET
              value: '@15'
"#,
    ),
    ("values.yaml", "auth: {clientSecret: '@16'}"),
    ("chart/Chart.yaml", "{apiVersion: v2, name: c, version: 1.0.0}"),
    (
        "chart/templates/a.yaml",
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n  a: {{ .Values.db.password | quote }}\n  b: {{ .Values.auth.clientSecret | quote }}",
    ),
    ("prod.env", "DB_PASS='@17'\n"),
    ("deploy-token", "@18\n"),
    ("step.yaml", "{kind: Secret, metadata: {name: from_file}, stringData: {a: '@19'}}"),
];
/// The last two are `--set` and the environment.
const PLACES: usize = 21;

fn plant(env: &TestEnv, markers: &[String]) {
    for (name, text) in FILES {
        let planted =
            (1..=PLACES).rev().fold(text.to_owned(), |text, n| text.replace(&format!("@{n}"), &markers[n - 1]));
        env.write(name, planted);
    }
    env.write("all", markers.join("\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2, max_shrink_iters: 0, rng_seed: RngSeed::Fixed(14), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_marker_planted_in_any_place_is_in_no_output(
        markers in proptest::collection::vec("[A-Za-z][A-Za-z0-9]{7}[._+~-]?[A-Za-z0-9]{8,24}", 2 * PLACES),
    ) {
        let env = TestEnv::new();
        let folders = ["shakedown-report", "snapshots", "first"];
        // The second run has other values, and meets the snapshots and the resources of the first.
        for (turn, flags) in [(0, "--update-snapshots --report-dir first"), (1, "--skip uninstall")] {
            let own = &markers[turn * PLACES..][..PLACES];
            plant(&env, own);
            let line = format!("run suite.yaml --snapshots snapshots --set adminPassword={} {flags}", own[19]);
            let mut command = env.command(line.split(' '));
            command.env("CI_TOKEN", &own[20]).env("SHAKEDOWN_LOG", "trace").env("GITHUB_ACTIONS", "true");
            let ran = env.finish(command.output().unwrap()).exits(1).says("<withheld>");
            holds_none(&env, &ran, &folders, &markers);
        }
        assert!(env.read("shakedown-report/bundles/planted/prod.env").contains("DB_PASS='<withheld>'"));
        assert_eq!(env.sh("replay shakedown-report/bundles/planted").exits(1).of("snapshot/changed").len(), 0);
        holds_none(&env, &env.sh("diff first snapshots").exits(0), &folders, &markers);
    }
}

#[test]
fn a_value_that_is_withheld_in_one_field_shows_in_no_other() {
    let env = TestEnv::with("faults/named-credentials-leak");
    let markers = ["MK15envpass", "MK44stageenv", "MK43setvalue"];
    for (verb, code) in [("lint", 0), ("run", 1)] {
        let ran = env.sh(&format!("{verb} suite.yaml --set adminPassword=MK43setvalue")).exits(code);
        holds_none(&env, &ran, &["shakedown-report"], &markers);
        assert_eq!(ran.runs()[0]["command"], format!("shakedown {verb} suite.yaml --set 'adminPassword=<withheld>'"));
    }
    holds_none(&env, &env.sh("lint suite.yaml --set typoPassword=MK43setvalue").exits(2), &[], &markers);
}

#[test]
fn a_snapshot_that_holds_a_password_does_not_pass_it_on() {
    let env = TestEnv::with("formats/release-0.1");
    env.edit("stack.yaml", "name: DB_PASSWORD, value: made-up-literal", "name: DB_PASS, value: another-literal");
    let ran = env.sh(&format!("run suite.yaml {QUICK}")).exits(1).says("DB_PASS");
    holds_none(&env, &ran, &["shakedown-report"], &["made-up-literal", "another-literal"]);
    holds_none(&env, &env.sh("diff snapshots shakedown-report").exits(1), &[], &["made-up-literal"]);
}

#[test]
fn a_bundle_names_the_file_that_a_command_reads_and_does_not_take_it() {
    let env = TestEnv::with("faults/bundle-copies-credential-files");
    let ran =
        env.edit("suite.yaml", ". ./prod.env", "set -x; . ./prod.env").sh(&format!("run suite.yaml {QUICK}")).exits(1);
    holds_none(&env, &ran, &["shakedown-report"], &["MK40dotenvpass", "MK41dotenvaws"]);
    assert!(!env.path("shakedown-report/bundles/s/prod.env").exists());
    assert!(env.read("shakedown-report/bundles/s/README.txt").contains("needs prod.env, which is not included"));
}

#[test]
fn a_secret_that_holds_a_common_word_changes_no_name_and_no_image() {
    let env = TestEnv::with("faults/common-word-secret");
    let ran = env.sh(&format!("run pg.yaml --snapshots kept --update-snapshots {QUICK}")).exits(1);
    holds_none(&env, &ran, &["shakedown-report", "kept"], &["MK60realpassword", "MK61envpassword"]);
    ran.says("Service default/postgres-db");
    let again = env.sh(&format!("run shakedown-report/bundles/pg/suite.yaml {QUICK}")).exits(0);
    assert_eq!(again.status("install/refused"), "passed");

    // So the first release stored it.
    env.edit("kept/Deployment.apps_default_postgres-db.yaml", "image: postgres:16", "image: <withheld>:16");
    assert_eq!(env.sh(&format!("run pg.yaml --snapshots kept {QUICK}")).status("snapshot/changed"), "passed");
}

#[rstest]
fn a_secret_that_holds_one_of_the_harnesss_words_spoils_no_report(
    #[values("error", "install", "passed", "fail")] word: &str,
) {
    let env = TestEnv::with("faults/common-word-secret");
    let ran = env.edit("pg.yaml", "MK60realpassword", word).sh("lint pg.yaml").exits(1);
    assert_eq!((&*ran.errors()[0].phase, ran.status("port/listed-twice")), ("install", "passed"));
}
