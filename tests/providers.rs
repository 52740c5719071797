//! What the providers that run pods leave behind when a run is cut short, and how they fail.
#![cfg(target_os = "linux")]

mod common;

use std::{
    env, fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use common::{RunOutput, TestEnv, project, skip};
use nix::{
    sys::signal::{Signal, killpg},
    unistd::{Pid, geteuid},
};
use rstest::rstest;

const POD: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: sleeper, namespace: default}
spec:
  selector: {matchLabels: {app: sleeper}}
  template:
    metadata: {labels: {app: sleeper}}
    spec: {containers: [{name: main, image: 'shakedown.test/busybox:1', command: [sleep, inf]}]}
";
const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}}";
const POD_STAGE: &str = "images: [{archive: '${cache}/images/busybox.tar'}]\ninstall:\n  - manifests: [pod.yaml]";
/// Tells the test that the run has come this far, and goes no further.
const LAST_STAGE: &str = "  - command: touch reached; sleep 3600";

fn can_run(provider: &str) -> bool {
    let (able, lack) = match provider {
        "native" => (geteuid().is_root(), "the native provider needs root"),
        _ => (env::var_os("SHAKEDOWN_ENGINE").is_some(), "Docker is used only under scripts/engine"),
    };
    if !able {
        skip(lack);
    }
    able
}

fn env_with(suite: &str) -> TestEnv {
    let env = TestEnv::new();
    env.write("pod.yaml", POD).write("settings.yaml", SETTINGS);
    env.write("suite.yaml", format!("apiVersion: shakedown/v1\nkind: Suite\nname: test\n{suite}\n"));
    env
}

/// A run in a process group of its own, as a terminal would start it.
struct Running<'a> {
    env: &'a TestEnv,
    child: Child,
}

impl<'a> Running<'a> {
    fn start(env: &'a TestEnv, provider: &str) -> Self {
        let mut command = env.command(["run", "suite.yaml", "--cluster", provider]);
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn().unwrap();
        Self { env, child }
    }

    /// Waits until `come_so_far` holds, and then returns the cluster's folder.
    fn until(&mut self, provider: &str, come_so_far: impl Fn(&Path) -> bool) -> PathBuf {
        let deadline = Instant::now() + Duration::from_secs(500);
        loop {
            if let Some(folder) = folder_of(self.env, provider).filter(|folder| come_so_far(folder)) {
                return folder;
            }
            if self.child.try_wait().unwrap().is_some() {
                panic!("the run ended early: {}", std::io::read_to_string(self.child.stderr.take().unwrap()).unwrap());
            }
            assert!(Instant::now() < deadline, "the run did not come so far");
            thread::sleep(Duration::from_millis(100));
        }
    }

    fn end(self, signal: Signal) -> RunOutput {
        killpg(Pid::from_raw(self.child.id().cast_signed()), signal).unwrap();
        self.env.finish(self.child.wait_with_output().unwrap())
    }
}

fn folder_of(env: &TestEnv, provider: &str) -> Option<PathBuf> {
    let mut folders = fs::read_dir(env.temporary.path()).unwrap().flatten();
    let prefix = format!("shakedown-{provider}-");
    folders.find(|folder| folder.file_name().to_string_lossy().starts_with(&prefix)).map(|folder| folder.path())
}

fn traces(folder: &Path) -> String {
    let output = Command::new(project("fixtures/traces")).arg(folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn error_of(ran: &RunOutput) -> &str {
    ran.runs()[0]["error"].as_str().unwrap()
}

/// Ends the run, as a user would, and shows that nothing is left of it.
fn nothing_outlives(run: Running, signal: Signal, folder: &Path) {
    let env = run.env;
    let ran = run.end(signal);
    if signal == Signal::SIGKILL {
        assert_ne!(traces(folder), "");
        env.run(["clean"]).exits(0);
    } else {
        ran.exits(130);
    }
    assert_eq!((traces(folder), env.leftovers()), (String::new(), vec![]));
}

/// A native node is cut short while its pod runs. The others are cut short as their container comes to be, which is
/// when it is hardest to find.
#[rstest]
fn a_run_that_is_cut_short_leaves_nothing(
    #[values("native", "kind", "k3s")] provider: &str,
    #[values(Signal::SIGINT, Signal::SIGKILL)] signal: Signal,
) {
    if !can_run(provider) {
        return;
    }
    let env = env_with(&format!("{POD_STAGE}\n{LAST_STAGE}"));
    let mut run = Running::start(&env, provider);
    let folder = run.until(provider, |folder| match (provider, signal) {
        ("native", _) => env.path("reached").exists(),
        (_, Signal::SIGINT) => true,
        _ => traces(folder).contains("container"),
    });
    nothing_outlives(run, signal, &folder);
}

#[test]
fn a_kept_cluster_serves_as_an_existing_one_until_it_is_cleaned() {
    if !can_run("native") {
        return;
    }
    let owner = env_with(POD_STAGE);
    let kept = owner
        .run(["run", "suite.yaml", "--cluster", "native", "--keep", "--skip", "reinstall,resilience,uninstall"])
        .exits(0);
    let folder = folder_of(&owner, "native").unwrap();
    let kubeconfig = folder.join("kubeconfig");
    assert!(kept.stderr.contains(&format!("export KUBECONFIG={}", kubeconfig.display())), "{}", kept.stderr);
    let untouched = fs::read(&kubeconfig).unwrap();

    let cluster = format!("cluster: {{config: {kubeconfig:?}, context: shakedown}}");
    for signal in [Signal::SIGINT, Signal::SIGKILL] {
        let guest = env_with(&format!("{cluster}\ninstall:\n{LAST_STAGE}"));
        let mut run = Running::start(&guest, "kubeconfig");
        let folder = run.until("kubeconfig", |_| guest.path("reached").exists());
        nothing_outlives(run, signal, &folder);
    }

    // The Deployment was there before, so only the ConfigMap is the guest's to delete.
    let guest = env_with(&format!("{cluster}\ninstall:\n  - manifests: [pod.yaml, settings.yaml]"));
    let ran = guest.run(["run", "suite.yaml", "--cluster", "kubeconfig", "--uninstall"]).exits(0);
    assert!(ran.stderr.contains("context shakedown: about to write the 2 objects"), "{}", ran.stderr);
    let again = guest.run(["run", "suite.yaml", "--cluster=kubeconfig", "--apply=create", "--skip=reinstall"]).exits(1);
    let in_the_way: Vec<_> = again.errors().iter().map(|finding| finding.name().to_owned()).collect();
    assert_eq!(in_the_way, ["sleeper"], "{}", again.stdout);
    assert_eq!(fs::read(&kubeconfig).unwrap(), untouched);

    // The guest's own pods are restarted when it asks, and the owner's never.
    let kubectl = |args: &str| {
        let mut command = Command::new(common::kubectl());
        let output = command.args(args.split(' ')).env("KUBECONFIG", &kubeconfig).env("HOME", guest.path("home"));
        String::from_utf8(output.output().unwrap().stdout).unwrap()
    };
    let owners = kubectl("get pods -o name");
    guest.write("own.yaml", POD.replace("sleeper", "guest")).edit("suite.yaml", "settings.yaml", "own.yaml");
    let shaken = guest.sh("run suite.yaml --cluster=kubeconfig --resilience --skip=reinstall").exits(0);
    assert_eq!(shaken.status("resilience/pods-not-back"), "passed");
    let killed = kubectl("get events --field-selector reason=Killing -o jsonpath={..involvedObject.name}");
    assert!(killed.starts_with("guest-") && kubectl("get pods -l app=sleeper -o name") == owners, "{killed}");

    owner.run(["clean"]).exits(0);
    assert_eq!((traces(&folder), owner.leftovers()), (String::new(), vec![]));
}

#[test]
fn a_node_without_app_armor_is_the_machines_fault() {
    if !can_run("native") {
        return;
    }
    let env = env_with(POD_STAGE);
    env.edit(
        "pod.yaml",
        "spec: {containers",
        "spec: {securityContext: {appArmorProfile: {type: RuntimeDefault}}, containers",
    );
    let ran = env.run(["run", "suite.yaml", "--cluster", "native"]).exits(3);
    assert!(error_of(&ran).contains("no AppArmor, which Deployment default/sleeper asks for"), "{}", ran.stdout);
}

#[test]
fn a_provisioned_volume_is_not_the_stacks() {
    if !can_run("kind") {
        return;
    }
    let env = env_with(&format!("{POD_STAGE}\nsnapshots: {{dir: snapshots}}"));
    let mounted = "spec: {terminationGracePeriodSeconds: 0, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], containers";
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: default},
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}";
    let pod = POD.replace("spec: {containers", mounted).replace("spec:\n", "spec:\n  strategy: {type: Recreate}\n");
    let ran = env.write("pod.yaml", format!("{claim}\n---{pod}"));
    let ran = ran.sh("run suite.yaml --cluster kind --update-snapshots --skip reinstall,resilience").exits(0);
    assert_eq!(ran.status("uninstall/leftover"), "passed");
    let snapshots = common::files_in(&env.path("snapshots"));
    assert!(snapshots["PersistentVolumeClaim_default_data.yaml"].contains("volumeName: pvc-<uid>\n"));
    assert!(snapshots.values().all(|text| !text.contains("shakedown-kind")), "{snapshots:#?}");
    assert_eq!(snapshots.len(), 2);
}

#[rstest]
#[case::native("native", "apt-get install containerd")]
#[case::kind("kind", "brew install kind")]
#[case::k3s("k3s", "apt-get install docker.io")]
fn a_missing_program_is_the_machines_fault_and_comes_with_its_fix(#[case] provider: &str, #[case] fix: &str) {
    if !can_run(provider) {
        return;
    }
    let env = env_with("");
    let output = env.command(["run", "settings.yaml", "--cluster", provider]).env("PATH", "/nowhere").output();
    let ran = env.finish(output.unwrap()).exits(3);
    assert!(error_of(&ran).contains(fix), "{}", ran.stdout);
}

#[rstest]
#[case::kind(
    "kind",
    "kubeadmConfigPatches: ['{kind: ClusterConfiguration, imageRepository: [wrong]}']",
    "the journal of"
)]
#[case::k3s("k3s", "no-such-flag: true", "no-such-flag")]
fn a_node_that_fails_has_the_last_word(#[case] provider: &str, #[case] config: &str, #[case] words: &str) {
    if !can_run(provider) {
        return;
    }
    let env = env_with("cluster: {config: node.yaml}\ninstall: [{manifests: [settings.yaml]}]");
    let ran = env.write("node.yaml", config).run(["run", "suite.yaml", "--cluster", provider]).exits(3);
    assert!(error_of(&ran).contains(words), "{}", ran.stdout);
    assert_eq!(env.leftovers(), [""; 0]);
}
