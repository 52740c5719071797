//! Keeping, killing and cleaning up, and faults of the machine, through the built program.
#![cfg(target_os = "linux")]

mod common;

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    path::Path,
    process::{Child, Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use common::TestEnv;
use k8s_openapi::api::core::v1::Pod;
use kube::{api::PostParams, config::Kubeconfig};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use rstest::rstest;
use serde_json::json;

/// A webhook that every pod of the namespace `default` must pass.
const WEBHOOK: &str = "
{apiVersion: v1, kind: Namespace, metadata: {name: app}}
---
{apiVersion: cert-manager.io/v1, kind: Issuer, metadata: {name: own, namespace: app}, spec: {selfSigned: {}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: hook, namespace: app}
spec: {secretName: hook, dnsNames: [hook.app.svc], issuerRef: {name: own}}
---
{apiVersion: v1, kind: Service, metadata: {name: hook, namespace: app}, spec: {selector: {app: hook}, ports: [{port: 443, targetPort: 9443}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hook, namespace: app}
spec:
  selector: {matchLabels: {app: hook}}
  template:
    metadata: {labels: {app: hook}}
    spec:
      containers: [{name: hook, image: hook, ports: [{containerPort: 9443}], readinessProbe: {tcpSocket: {port: 9443}}}]
      volumes: [{name: tls, secret: {secretName: hook}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: hook, annotations: {cert-manager.io/inject-ca-from: app/hook}}
webhooks:
  - name: pods.example.com
    clientConfig: {service: {namespace: app, name: hook}}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}
    rules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
    sideEffects: None
    admissionReviewVersions: [v1]
";

/// Its installer forks, says that it has begun, and then waits to be let go.
const WAITING: &str = "
apiVersion: shakedown/v1
kind: Suite
name: waiting
install:
  - command: sh install.sh
";
const INSTALLER: &str = "
sleep 600 &
touch begun
until [ -e go ]; do sleep 0.05; done
kubectl create configmap installed --namespace default
";

fn wait_for(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        sleep(Duration::from_millis(20));
    }
}

/// Starts a run from a folder of the env, and returns once its installer is waiting.
fn begin(env: &TestEnv, folder: &str) -> Child {
    env.write(&format!("{folder}/suite.yaml"), WAITING).write(&format!("{folder}/install.sh"), INSTALLER);
    let mut command = env.command(["run", &format!("{folder}/suite.yaml"), "--skip", "reinstall,uninstall"]);
    let mut run = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_for("the installer", || env.path(folder).join("begun").exists() || run.try_wait().unwrap().is_some());
    run
}

/// The ids and names of the processes that work in or below a folder.
fn processes_in(folder: &Path) -> Vec<(Pid, String)> {
    let inspect = |process: fs::DirEntry| {
        let pid = Pid::from_raw(process.file_name().to_str()?.parse().ok()?);
        let is_inside = fs::read_link(process.path().join("cwd")).ok()?.starts_with(folder);
        is_inside.then(|| Some((pid, fs::read_to_string(process.path().join("comm")).ok()?.trim().to_owned())))?
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(inspect).collect()
}

fn nothing_is_left(env: &TestEnv) {
    wait_for("the processes to end", || processes_in(env.temporary.path()).is_empty());
    assert_eq!(env.leftovers(), Vec::<String>::new());
}

/// Ends a kept cluster even if its test fails.
struct Cleaner(Command);

impl Drop for Cleaner {
    fn drop(&mut self) {
        _ = self.0.output();
    }
}

#[tokio::test]
async fn a_kept_cluster_goes_on_with_its_stand_ins_and_profile_until_it_is_cleaned() {
    let env = TestEnv::new();
    let _cleaner = Cleaner(env.command(["clean"]));
    env.write("stack.yaml", WEBHOOK);
    let ran =
        env.run(["run", "stack.yaml", "--profile", "openshift", "--keep", "--skip", "reinstall,uninstall"]).exits(0);
    let said = ran.stdout + &ran.stderr;
    let path = said.lines().find_map(|line| line.split_once("export KUBECONFIG=")).expect(&said).1;

    let config = kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path).unwrap(), &Default::default()).await;
    let mut config = config.unwrap();
    config.proxy_url = None;
    let client = kube::Client::try_from(config).unwrap();
    let pod = json!({"metadata": {"name": "late"}, "spec": {"containers": [{"name": "main", "image": "main"}]}});
    let pods = kube::Api::<Pod>::namespaced(client, "default");
    let pod = pods.create(&PostParams::default(), &serde_json::from_value(pod).unwrap()).await.unwrap();
    assert_eq!(pod.metadata.annotations.unwrap()["openshift.io/scc"], "restricted-v2");

    assert!(env.run(["clean"]).exits(0).stdout.contains("(kept)"));
    nothing_is_left(&env);
}

#[test]
fn a_killed_run_leaves_no_process_and_clean_takes_its_files_but_no_live_runs() {
    let env = TestEnv::new();
    let bystander = env.temporary.path().join("shakedown-notes-1");
    fs::create_dir(&bystander).unwrap();
    let (mut doomed, live) = std::thread::scope(|scope| {
        let doomed = scope.spawn(|| begin(&env, "doomed"));
        let live = begin(&env, "live");
        (doomed.join().unwrap(), live)
    });
    doomed.kill().unwrap();
    doomed.wait().unwrap();
    let servers = || processes_in(env.temporary.path()).iter().filter(|(_, name)| name == "etcd").count();
    wait_for("the killed run's processes to end", || servers() == 1 && processes_in(&env.path("doomed")).is_empty());

    assert!(env.run(["clean"]).exits(0).stdout.contains("left by a killed run"));
    assert_eq!(env.run(["clean"]).exits(0).stdout, "nothing to clean\n");
    env.write("live/go", "");
    env.finish(live.wait_with_output().unwrap()).exits(0);
    fs::remove_dir(bystander).unwrap();
    nothing_is_left(&env);
}

#[rstest]
fn a_server_that_dies_is_the_machines_fault(#[values("etcd", "kube-apiserver")] server: &str) {
    let env = TestEnv::new();
    let run = begin(&env, "stack");
    let (pid, _) = processes_in(env.temporary.path()).into_iter().find(|(_, name)| name == server).unwrap();
    kill(pid, Signal::SIGKILL).unwrap();
    let ran = env.finish(run.wait_with_output().unwrap()).exits(3);
    assert!(ran.report["verdict"] == "error" && ran.errors().is_empty(), "{}", ran.stdout);
    // A request may fail before the end of the process is noticed.
    let report = ran.report.to_string();
    assert!(report.contains(&format!("{server} ended")) || report.contains("does not answer"), "{report}");
    nothing_is_left(&env);
}

#[test]
fn a_server_that_will_not_start_is_quoted() {
    let env = TestEnv::new();
    let script = "#!/bin/sh\n[ \"$1\" = --version ] && exec echo Kubernetes v1.34.3\necho no can do >&2; exit 1\n";
    env.write("stack.yaml", WEBHOOK).write("assets/kube-apiserver", script);
    fs::set_permissions(env.path("assets/kube-apiserver"), fs::Permissions::from_mode(0o755)).unwrap();
    let output = env.command(["run", "stack.yaml"]).env("KUBEBUILDER_ASSETS", "assets").output().unwrap();
    let ran = env.finish(output).exits(3);
    assert!((ran.stdout + &ran.stderr).contains("no can do"));
    nothing_is_left(&env);
}

#[test]
fn a_failed_download_is_the_machines_fault() {
    let env = TestEnv::new();
    env.write("stack.yaml", WEBHOOK);
    let mirror = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", mirror.local_addr().unwrap());
    std::thread::spawn(move || mirror.incoming().for_each(drop));
    let mut command = env.command(["run", "stack.yaml", "--kubernetes", "1.34"]);
    command.env("SHAKEDOWN_CACHE_DIR", env.path("cache")).env("CONDA_CHANNEL_ALIAS", &url).env("NO_PROXY", "127.0.0.1");
    let ran = env.finish(command.output().unwrap()).exits(3);
    assert!((ran.stdout + &ran.stderr).contains(&format!("cannot download {url}/conda-forge/")));
    nothing_is_left(&env);
}

#[test]
fn doctor_says_what_works_and_what_is_lacking() {
    let env = TestEnv::new();
    let doctor = |cache: &str| {
        let mut command = env.command(["doctor"]);
        command.env("PATH", "").env("SHAKEDOWN_CACHE_DIR", env.path(cache));
        command.env("DOCKER_HOST", format!("unix://{}", env.path("no-engine.sock").display()));
        let said = env.finish(command.output().unwrap()).exits(0).stdout;
        said.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect::<Vec<_>>()
    };
    let lines = doctor("cache");
    assert_eq!(lines[0], "control-plane ready depth api");
    assert!(lines.iter().any(|line| line.starts_with("kind not ready") && line.contains("is missing")), "{lines:?}");
    env.write("file", "");
    assert!(doctor("file")[0].starts_with("control-plane not ready cannot write to"));
    nothing_is_left(&env);
}
