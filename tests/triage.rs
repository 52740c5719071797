//! Bundles, replay, shrink and bisect, by the commands of docs/reproducing.md.

mod common;

use base64::{Engine, prelude::BASE64_STANDARD};
use common::{TestEnv, corpus, project};

const PLANTED: [&str; 3] = ["planted-password-1", "planted-token-2", "planted-variable-3"];

fn refused_stack() -> String {
    let encoded = BASE64_STANDARD.encode(PLANTED[1]);
    format!(
        "{{apiVersion: v1, kind: Secret, metadata: {{name: keys}}, stringData: {{a: {}}}, data: {{b: {encoded}}}}}\n---\n\
         apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: refused\n  labels: {{pin: {0}!}}\ndata: {{API_TOKEN: {}}}\n",
        PLANTED[0], PLANTED[2]
    )
}

#[test]
fn a_bundle_holds_no_secret_and_reproduces_elsewhere() {
    let reporter = TestEnv::new();
    let ran =
        reporter.write("report.yaml", refused_stack()).sh("run report.yaml --skip uninstall --image app.tar").exits(1);
    let files =
        walkdir::WalkDir::new(reporter.path("shakedown-report")).into_iter().flatten().filter(|e| e.path().is_file());
    let written: String = files.map(|entry| std::fs::read_to_string(entry.path()).unwrap()).collect();
    for secret in PLANTED.into_iter().flat_map(|secret| [secret.to_owned(), BASE64_STANDARD.encode(secret)]) {
        assert!(![&written, &ran.stdout, &ran.stderr].iter().any(|text| text.contains(&secret)), "{secret} got out");
    }

    let maintainer = TestEnv::new();
    std::fs::rename(reporter.path(ran.runs()[0]["bundle"].as_str().unwrap()), maintainer.path("bundle")).unwrap();
    drop(reporter);
    assert!(maintainer.read("bundle/README.txt").contains("withheld: Secret default/keys: a"));
    assert!(maintainer.read("bundle/README.txt").contains("app.tar is not included"));
    let replayed = maintainer.run(["replay", "bundle"]).exits(1).only("install/refused");
    assert_eq!((replayed.line(), replayed.fingerprint), (7, ran.only("install/refused").fingerprint));
    let again = maintainer.run(["run", "bundle/suite.yaml", "--skip", "uninstall"]).exits(0);
    assert!(again.stdout.contains("reproduced"), "{}", again.stdout);
}

#[test]
fn a_bundle_of_the_first_format_still_replays_and_a_later_one_is_refused() {
    let env = TestEnv::new();
    assert_eq!(
        env.run(["replay", &project("fixtures/formats/bundle-1")]).exits(1).only("install/refused").name(),
        "refused"
    );
    let ran = env.write("later/bundle.json", r#"{"bundleVersion": 99}"#).run(["replay", "later"]).exits(2);
    assert!(ran.stderr.contains("use a newer shakedown"));
}

#[test]
fn kserve_0_11_1_shrinks_to_a_handful_of_objects() {
    let Some(path) = corpus() else { return };
    let files = ["kserve_kubeflow.yaml", "kserve-runtimes.yaml"].map(|file| path(&format!("kserve/v0.11.1/{file}")));
    let env = TestEnv::new();
    env.run(["shrink", &files[0], &files[1], "--kubernetes", "1.30", "--check", "webhook/ca-source-missing"]).exits(0);
    let ran = env.run(["run", "shakedown-shrunk/suite.yaml", "--skip", "reinstall,uninstall"]).exits(0);
    assert!(ran.only("webhook/ca-source-missing").observed().contains("unable to load root certificates"));
    assert!(ran.runs()[0]["objects"].as_u64().unwrap() <= 8);
    assert!(env.read("shakedown-shrunk/install/1.yaml").contains("kind: Certificate"), "the fix names it");
}

#[test]
fn bisect_names_the_planted_release_past_one_that_is_missing() {
    let env = TestEnv::new();
    for release in [1, 2, 3, 5, 6, 7, 8] {
        let port = if release < 6 { 80 } else { 0 };
        let service =
            format!("{{apiVersion: v1, kind: Service, metadata: {{name: a}}, spec: {{ports: [{{port: {port}}}]}}}}");
        env.write(&format!("v{release}.yaml"), service);
    }
    env.write(
        "suite.yaml",
        "apiVersion: shakedown/v1\nkind: Suite\nname: shop\ninstall: [{manifests: ['${release}.yaml']}]",
    );
    let ran =
        env.run(["bisect", "suite.yaml", "--over", "release=v1,v2,v3,v4,v5,v6,v7,v8", "--skip", "uninstall"]).exits(0);
    assert!(ran.stdout.starts_with("the first bad release is v6; v5 is good"), "{}", ran.stdout);
    assert!(ran.stderr.contains("release=v4: skipped"), "{}", ran.stderr);
}

#[test]
fn bisect_finds_the_kubernetes_on_which_kserve_0_11_2_cannot_be_installed_twice() {
    let Some(path) = corpus() else { return };
    let stack = path("kserve/v0.11.2/kserve_kubeflow.yaml");
    let ran = TestEnv::new().run(["bisect", &stack, "--over", "kubernetes=1.29..1.34", "--skip", "uninstall"]).exits(0);
    assert!(ran.stdout.starts_with("the first bad kubernetes is 1.31; 1.30 is good"), "{}", ran.stdout);
}
