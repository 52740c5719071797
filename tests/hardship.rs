//! Runs that could wedge, or lose something: disks that take no more, and servers that never answer.
#![cfg(target_os = "linux")]

mod common;

use std::{
    fs,
    process::{Command, Stdio},
};

use common::{RunOutput, SUITE, TestEnv, project, skip};
use nix::{
    sys::{
        signal::{Signal, kill},
        stat::Mode,
    },
    unistd::{Pid, geteuid, mkfifo},
};
use rstest::rstest;

const SETTINGS: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: default}}";
const FILL: &str = "! cat /dev/zero >disk/ballast 2>/dev/null";
const LOCK: &str = "mount -o remount,ro disk";

/// Runs shell text with the program as `$0`, where `disk` is a file system of one megabyte that nobody else sees.
fn with_small_disk(env: &TestEnv, script: &str) -> Option<RunOutput> {
    if !geteuid().is_root() {
        skip("mounting a small disk takes root");
        return None;
    }
    env.write("in.yaml", SETTINGS);
    let script = format!("mkdir disk && mount -t tmpfs -o size=1m disk disk || exit 99\n{script}");
    let mut command = Command::new("unshare");
    command.args(["--mount", "sh", "-c", &script, env!("CARGO_BIN_EXE_shakedown")]);
    Some(env.finish(command.current_dir(env.path("")).env("TMPDIR", env.temporary.path()).output().unwrap()))
}

#[rstest]
#[case::too_small("true", "no space left on device")]
#[case::full(FILL, "no space left on device")]
#[case::read_only(LOCK, "read-only file system")]
fn no_room_for_the_cluster_is_the_machines_fault(#[case] spoil: &str, #[case] words: &str) {
    let env = TestEnv::new();
    let script = format!("{spoil}; TMPDIR=$PWD/disk $0 run in.yaml; code=$?; ls -A disk >left; exit $code");
    let Some(ran) = with_small_disk(&env, &script) else { return };
    let ran = ran.exits(3);
    assert!(ran.runs()[0]["error"].as_str().unwrap().to_lowercase().contains(words), "{}", ran.stdout);
    assert!(ran.findings().is_empty(), "{}", ran.stdout);
    assert_eq!(env.read("left").replace("ballast\n", ""), "");
}

#[rstest]
#[case::report_when_full("lint in.yaml --report-dir disk/kept", FILL)]
#[case::report_when_read_only("lint in.yaml --report-dir disk/kept", LOCK)]
#[case::snapshots_when_full("run in.yaml --skip reinstall,uninstall --snapshots disk/kept --update-snapshots", FILL)]
fn what_cannot_be_replaced_stays_whole(#[case] args: &str, #[case] spoil: &str) {
    let env = TestEnv::new();
    env.write("new.yaml", SETTINGS.replace("}}", "}, data: {a: b}}"));
    let script = format!(
        "$0 {args} && cp -r disk/kept before && mv new.yaml in.yaml && {spoil} || exit 99
         $0 {args}; code=$?; diff -r before disk/kept >changes; exit $code"
    );
    let Some(ran) = with_small_disk(&env, &script) else { return };
    let ran = ran.exits(3);
    assert!((ran.stdout + &ran.stderr).contains("cannot write disk/kept/"));
    assert_eq!((env.read("changes"), env.leftovers()), (String::new(), vec![]));
}

#[test]
fn a_frozen_etcd_is_the_machines_fault() {
    let env = TestEnv::new();
    let stages = "install: [{command: 'echo >ready; cat frozen'}, {manifests: [in.yaml]}]";
    env.write("in.yaml", SETTINGS).write("suite.yaml", format!("{SUITE}{stages}"));
    ["ready", "frozen"].iter().for_each(|pipe| mkfifo(&env.path(pipe), Mode::S_IRWXU).unwrap());
    let mut command = env.command(["run", "suite.yaml", "--timeout", "8s"]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    fs::read(env.path("ready")).unwrap();
    let is_etcd = |line: &str| line.split(' ').next().is_some_and(|program| program.ends_with("/etcd"));
    let (etcd, _) = env.processes().into_iter().find(|(_, line)| is_etcd(line)).unwrap();
    kill(Pid::from_raw(etcd), Signal::SIGSTOP).unwrap();
    env.write("frozen", "");
    let ran = env.finish(child.wait_with_output().unwrap()).exits(3).says("etcd");
    assert_eq!((ran.findings().len(), env.leftovers()), (0, vec![]), "{}", ran.stdout);
}

#[test]
fn a_webhook_that_never_answers_is_one_finding_on_native() {
    if !geteuid().is_root() {
        return skip("the native provider needs root");
    }
    let env = TestEnv::new();
    let stages = format!("install: [{{manifests: [{:?}]}}]", project("fixtures/mute-webhook.yaml"));
    let images = "images: [{archive: '${cache}/images/contract.tar'}]";
    env.write("suite.yaml", format!("apiVersion: shakedown/v1\nkind: Suite\nname: mute\n{images}\n{stages}"));
    let ran = env.run(["run", "suite.yaml", "--cluster", "native", "--skip", "reinstall,uninstall"]).exits(1);
    assert!(ran.only("webhook/unreachable").observed().contains("timeout=2s"), "{}", ran.stdout);
    assert_eq!((ran.errors().len(), env.leftovers()), (1, vec![]), "{}", ran.stdout);
}
