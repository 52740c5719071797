//! Charts from the first flag to the bundle, with the real Helm 4 and Helm 3.

mod common;

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
};

use common::{SUITE, TestEnv, cached, corpus, files_in, program, runs_pods};
use rstest::rstest;
use serde_json::json;
use sha2::{Digest, Sha256};

const GATE: &str = "apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: NodePort
  ports:
    {{- toYaml .Values.ports | nindent 4 }}
";
const PORT: &str = "port/fixed-node-port";

/// With a chart `shop` of one template.
fn shop(template: &str) -> TestEnv {
    let env = TestEnv::new();
    env.write("shop/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
        .write("shop/templates/a.yaml", template);
    env.write("shop/values.yaml", "ports:\n  - port: 80\n    nodePort: 30001\n");
    env
}

fn package(env: &TestEnv) -> Vec<u8> {
    let helm =
        Command::new(program("kubernetes-helm", "helm")).args(["package", "shop"]).current_dir(env.path("")).output();
    assert!(helm.unwrap().status.success());
    std::fs::read(env.path("shop-1.0.0.tgz")).unwrap()
}

#[test]
fn values_and_the_release_name_work_as_in_helm() {
    let env = shop(GATE);
    env.write("mine.yaml", "\u{feff}ports:\r\n  - port: 80\r\n    nodePort: 31380\r\n");
    assert!(env.sh("lint shop").exits(0).says("Helm 4.").of(PORT).is_empty());
    let found = env.sh("lint shop -f mine.yaml --release door").exits(0).only(PORT);
    assert_eq!((found.name(), found.file(), found.line()), ("door", "mine.yaml", 3));
    let output =
        env.sh("lint shop -f mine.yaml --set ports[0].nodePort=31381,profile=demo --helm-version 3").says("Helm 3.");
    assert!(output.only(PORT).message.contains("31381") && output.only(PORT).file().ends_with("a.yaml (rendered)"));
    env.write("pasted.yaml", "a:\n  b:\u{a0}1\n")
        .sh("lint shop -f pasted.yaml")
        .exits(2)
        .says("pasted.yaml:2: this line holds a no-break");
    env.write("in.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}")
        .sh("lint in.yaml -f mine.yaml")
        .exits(2);
}

#[test]
fn the_ci_values_are_a_matrix() {
    let env = shop(GATE);
    env.write("shop/ci/plain-values.yaml", "")
        .write("shop/ci/fixed-values.yaml", "ports: [{port: 80, nodePort: 31380}]");
    let output = env.sh("lint shop --ci-values").exits(0);
    assert_eq!(
        Vec::from_iter(output.runs().iter().map(|run| &run["name"])),
        ["shop [values=fixed]", "shop [values=plain]"]
    );
    assert_eq!(output.only(PORT).file(), "shop/ci/fixed-values.yaml");
}

#[test]
fn a_dependency_is_built_outside_the_chart_and_traced_under_its_alias() {
    let env = shop(GATE);
    let dependency = "{name: shop, version: 1.0.0, repository: 'file://../shop', alias: door}";
    env.write(
        "mall/Chart.yaml",
        format!("{{apiVersion: v2, name: mall, version: 1.0.0, dependencies: [{dependency}]}}"),
    );
    env.write("mall/values.yaml", "door:\n  ports:\n    - port: 80\n      nodePort: 31380\n");
    let before = files_in(&env.path("mall"));
    let found = env.sh("lint mall").exits(0).only(PORT);
    assert_eq!((found.file(), found.line(), files_in(&env.path("mall"))), ("mall/values.yaml", 4, before));
    assert_eq!(env.leftovers(), [""; 0]);
}

#[test]
fn an_archive_and_a_registry_hold_charts_too() {
    let env = shop(&GATE.replace("{{- toYaml .Values.ports | nindent 4 }}", "- {port: 80, nodePort: 31380}"));
    let (archive, config) = (package(&env), br#"{"apiVersion": "v2", "name": "shop", "version": "1.0.0"}"#.to_vec());
    let found = env.sh("lint shop-1.0.0.tgz").exits(0).only(PORT);
    assert_eq!((found.file(), found.line()), ("shop-1.0.0.tgz/templates/a.yaml", 8));

    let digest = |bytes: &[u8]| format!("sha256:{}", hex::encode(Sha256::digest(bytes)));
    let part = |kind: &str, bytes: &[u8]| json!({"mediaType": format!("application/vnd.cncf.helm.{kind}"), "digest": digest(bytes), "size": bytes.len()});
    let manifest = json!({"schemaVersion": 2, "config": part("config.v1+json", &config), "layers": [part("chart.content.v1.tar+gzip", &archive)]});
    let blobs = [manifest.to_string().into_bytes(), config, archive];
    let registry = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = registry.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in registry.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let blob = blobs.iter().find(|blob| head[0].contains(&digest(blob))).unwrap_or(&blobs[0]);
            let headers = "Connection: close\r\nContent-Type: application/vnd.oci.image.manifest.v1+json";
            _ = write!(
                stream,
                "HTTP/1.1 200 OK\r\n{headers}\r\nDocker-Content-Digest: {}\r\nContent-Length: {}\r\n\r\n",
                digest(blob),
                blob.len()
            );
            _ = stream.write_all(if head[0].starts_with("GET") { blob } else { &[] });
        }
    });
    assert_eq!(
        env.sh(&format!("lint oci://{address}/charts/shop:1.0.0 --helm-arg=--plain-http")).exits(0).only(PORT).line(),
        8
    );
}

#[rstest]
#[case::nil("a: b\nc: {{ .Values.a.b }}", "shop/templates/a.yaml:2: ", "nil pointer")]
#[case::required("\n\n{{ required \"give a host\" .Values.host }}", "shop/templates/a.yaml:3: ", "give a host")]
#[case::no_yaml("{{ \"\\n\" }}a: b\n c: d", "shop/templates/a.yaml (rendered):", "c: d")]
fn a_template_that_fails_is_named(
    #[case] template: &str,
    #[case] place: &str,
    #[case] cause: &str,
    #[values(3, 4)] helm: u8,
) {
    let output = shop(template).sh(&format!("lint shop --helm-version {helm}")).exits(2).says(place).says(cause);
    assert!(!output.stderr.contains(".go:"), "{}", output.stderr);
}

#[rstest]
#[case::unknown_field("  bogus: 1", "install/unknown-field")]
#[case::invalid("  sessionAffinity: Never", "install/refused")]
#[case::wrong_type("  sessionAffinity: [a]", "install/refused")]
fn what_the_server_rejects_has_its_object_and_line(#[case] line: &str, #[case] check: &str, #[values(3, 4)] helm: u8) {
    let output = shop(&format!("{GATE}{line}\n"))
        .sh(&format!("run shop --helm-version {helm} --skip reinstall,uninstall"))
        .exits(1);
    let [found] = output.findings().try_into().unwrap_or_else(|_| panic!("{}", output.stdout));
    assert_eq!((&*found.check, found.name(), found.file(), found.line()), (check, "shop", "shop/templates/a.yaml", 9));
}

#[rstest]
#[case::undefined_helper("{{ include \"shop.gone\" . }}", true)]
#[case::lost_line_end("  a: b {{- \"\" -}}\n  c: d", true)]
#[case::asks_for_more("  a: {{ required \"give a host\" .Values.ui.host }}", false)]
fn a_feature_that_is_off_must_render_too(#[case] lines: &str, #[case] breaks: bool) {
    let env = shop(&format!("{GATE}{{{{- if .Values.ui.enabled }}}}\n{lines}\n{{{{- end }}}}"));
    let output = env.edit("shop/values.yaml", "ports:", "ui: {enabled: false}\nports:").sh("lint shop").exits(0);
    assert_eq!(output.of("install/template-breaks").len(), usize::from(breaks), "{}", output.stdout);
}

#[test]
fn a_chart_is_judged_for_what_the_cluster_serves() {
    let budget =
        "apiVersion: policy/{{ .Capabilities.APIVersions.Has \"policy/v1beta1\" | ternary \"v1beta1\" \"v1\" }}
kind: PodDisruptionBudget
metadata: {name: a}
spec: {maxUnavailable: 1}
---
{{ if .Capabilities.APIVersions.Has \"shop.example/v1/Cluster\" }}\n";
    let env = shop(&format!("{budget}{GATE}{{{{ end }}}}"));
    let crd = common::project("fixtures/faults/differs-from-kubectl/cluster-crd.yaml");
    for command in ["lint", "run --skip reinstall,uninstall"] {
        env.sh(&format!("{command} shop --given {crd} --set ports[0].port=80,ports[0].nodePort=31380"))
            .exits(0)
            .only(PORT);
    }
}

#[test]
fn a_stage_takes_arguments_and_a_command_finds_helm() {
    let env = shop(GATE);
    let stages = "upgradeFrom: [{helm: {chart: shop, set: {'ports[0].port': 81}}}]
install:
  - {helm: {chart: shop}, args: [--reuse-values, --wait]}
  - command: helm get values shop -o json >>values.txt && helm version --short >version.txt";
    env.write("suite.yaml", format!("{SUITE}helmVersion: 3\n{stages}"))
        .sh("run suite.yaml --skip reinstall,rollback,uninstall")
        .exits(0);
    assert!(env.read("values.txt").contains("81") && env.read("version.txt").starts_with("v3."));

    env.write("k/kustomization.yaml", "{helmGlobals: {chartHome: ..}, helmCharts: [{name: shop, releaseName: door}]}");
    env.write(
        "suite.yaml",
        format!("{SUITE}install: [{{kustomize: k, args: [--enable-helm, --load-restrictor=LoadRestrictionsNone]}}]"),
    );
    assert_eq!(env.sh("lint suite.yaml").exits(0).status(PORT), "passed");
}

#[test]
fn a_rollback_that_fails_is_a_warning() {
    let map = |more: &str| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: a}}, {more}}}");
    let env = shop(&map("data: {a: new}, immutable: true"));
    env.write("old/Chart.yaml", env.read("shop/Chart.yaml")).write("old/templates/a.yaml", map("data: {a: old}"));
    let found = env.sh("run shop --upgrade-from old --skip reinstall,uninstall").exits(0).only("rollback/failed");
    assert!(found.name() == "a" && found.observed().contains("immutable"), "{found:?}");
}

#[test]
fn a_bundle_keeps_the_chart_and_cannot_prove_a_fault_gone_while_it_lacks_something() {
    let env = shop(&format!("{GATE}  sessionAffinity: {{{{ .Values.mode }}}}\n"));
    env.write("shop/deploy.env", "TOKEN=not-for-a-bundle")
        .write("mine.yaml", "{mode: Never, adminPassword: hunter2-hunter2}");
    env.sh("run shop -f mine.yaml -n east --skip reinstall,uninstall").exits(1);
    let (bundle, colleague) = (files_in(&env.path("shakedown-report/bundles/shop")), TestEnv::new());
    assert!(!bundle.values().any(|text| text.contains("hunter2") || text.contains("not-for-a-bundle")));
    bundle.iter().for_each(|(name, text)| _ = colleague.write(name, text));
    colleague.sh("run suite.yaml --skip reinstall,uninstall").exits(0).says("reproduced").says("Helm 4.");
    colleague.edit("install/1-values-1.yaml", "Never", "None");
    colleague.sh("run suite.yaml --skip reinstall,uninstall --expect absent").exits(3).says("incomplete");
}

#[test]
fn shrink_keeps_to_the_expected_finding_and_to_helm() {
    let env = TestEnv::with("charts/hook-before-its-account");
    env.write("broken/templates/gate.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: BAD_}}");
    env.write(
        "suite.yaml",
        format!("{SUITE}install: [{{helm: {{chart: broken}}}}]\nexpect: [{{check: install/hook-order}}]"),
    );
    env.sh("shrink suite.yaml -o small").exits(0).says("install/hook-order").says("2 of 5 objects");
    env.sh("lint small/suite.yaml").exits(0).says("reproduced").says("Helm 4.");
}

#[rstest]
fn images_are_swapped_and_the_charts_tests_run_on_native(#[values(3, 4)] helm: u8) {
    if !runs_pods() {
        return;
    }
    let pod = |metadata: &str, image: &str, script: &str| {
        let container = format!("{{name: a, image: '{image}', command: [sh, -c, '{script}']}}");
        format!(
            "apiVersion: v1\nkind: Pod\nmetadata: {{{metadata}}}\nspec: {{restartPolicy: Never, terminationGracePeriodSeconds: 0, containers: [{container}]}}\n---\n"
        )
    };
    // Helm 3 gives no hook to a post-renderer.
    let (image, script) =
        if helm == 3 { ("shakedown.test/busybox:1", "true") } else { ("shop/api:v1", "echo no stock; false") };
    let env = shop(
        &(pod("name: api", "shop/api:v1", "sleep inf")
            + &pod("name: ping, annotations: {helm.sh/hook: test}", image, script)),
    );
    let swap = format!("--image shop/api={}", cached("images/busybox.tar").display());
    let output = env.sh(&format!("run shop --cluster native --helm-version {helm} {swap} --skip reinstall,resilience"));
    assert_eq!(
        (output.status("install/unsettled"), output.status("uninstall/leftover")),
        ("passed", "passed"),
        "{}",
        output.stdout
    );
    match helm {
        3 => assert_eq!(output.exits(0).status("install/helm-test"), "passed"),
        _ => assert!(output.exits(1).only("install/helm-test").observed().contains("no stock")),
    }
}

/// The flags for a release of KServe, as the stack or as what `flag` makes it.
fn kserve(corpus: &impl Fn(&str) -> String, version: &str, flag: &str) -> String {
    let charts =
        ["crd", "resources", "runtime-configs"].map(|name| corpus(&format!("kserve/{version}/charts/kserve-{name}")));
    charts.map(|chart| format!("{flag}{chart}")).join(" ") + " --set kserve.servingruntime.enabled=true"
}

#[test]
fn kserves_upgrade_to_0_18_deletes_crds_and_reproduces_elsewhere() {
    let Some(corpus) = corpus() else { return };
    let (env, colleague) = (TestEnv::new(), TestEnv::new());
    let stages = |version, names: &[&str]| {
        let stage = |name: &&str| json!({"helm": {"chart": corpus(&format!("kserve/{version}/charts/kserve-{name}")), "release": name}});
        json!(Vec::from_iter(names.iter().map(stage)))
    };
    let (old, new) =
        (stages("v0.16.0", &["crd", "resources"]), stages("v0.18.0", &["crd", "resources", "runtime-configs"]));
    env.write("suite.yaml", format!("{SUITE}namespace: kserve\nupgradeFrom: {old}\ninstall: {new}"));
    let output = env.sh("run suite.yaml --skip reinstall,uninstall").exits(1);
    output.only("upgrade/deletes-data");
    ["clusterstoragecontainers", "localmodelcaches", "localmodelnodegroups", "localmodelnodes"]
        .into_iter()
        .fold(output, |o, crd| o.says(crd));
    let bundle = std::fs::read_dir(env.path("shakedown-report/bundles")).unwrap().next().unwrap().unwrap().path();
    files_in(&bundle).iter().for_each(|(name, text)| _ = colleague.write(name, text));
    colleague.sh("run suite.yaml --skip reinstall,uninstall").exits(0).says("reproduced: upgrade/deletes-data");
}

#[test]
fn kserve_0_18_deletes_a_crd_at_the_second_install_which_is_one_finding() {
    let Some(corpus) = corpus() else { return };
    let output =
        TestEnv::new().sh(&format!("run {} -n kserve --skip uninstall", kserve(&corpus, "v0.18.0", ""))).exits(1);
    let of_second = Vec::from_iter(output.findings().into_iter().filter(|finding| finding.phase == "reinstall"));
    assert_eq!(
        Vec::from_iter(of_second.iter().map(|f| f.name())),
        ["clusterstoragecontainers.serving.kserve.io"],
        "{}",
        output.stdout
    );
    assert_eq!(output.errors().len(), 1, "{}", output.stdout);
}

#[test]
fn kserve_0_19_upgrades_to_0_20_and_its_lines_are_in_its_files() {
    let Some(corpus) = corpus() else { return };
    let (env, new) = (TestEnv::new(), kserve(&corpus, "v0.20.0", ""));
    let output = env.sh(&format!("run {new} {} -n kserve", kserve(&corpus, "v0.19.0", "--upgrade-from="))).exits(0);
    assert_eq!(output.status("rollback/failed"), "passed");
    let source = &output.of("install/needs-cert-manager")[0];
    assert!(source.file().contains("kserve-resources/files/"), "{source:?}");
}

#[test]
fn istio_passes_in_its_namespace() {
    let Some(corpus) = corpus() else { return };
    let charts = ["base", "istio-control/istio-discovery"].map(|chart| corpus(&format!("istio/1.30.3/{chart}")));
    TestEnv::new().sh(&format!("run {} -n istio-system", charts.join(" "))).exits(0);
}
