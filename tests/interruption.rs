//! Signals in each phase of a run.
#![cfg(target_os = "linux")]

mod common;

use std::{
    fs::File,
    io::{BufRead, BufReader},
    process::Stdio,
};

use common::TestEnv;
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use rstest::rstest;

/// `hold.sh` waits in one phase, so that the signal surely falls there.
const SUITE: &str = r#"
apiVersion: shakedown/v1
kind: Suite
name: slow
install:
- command: "[ -e once ] && phase=reinstall || phase=install; touch once; sh hold.sh $phase"
  uninstall: sh hold.sh uninstall
scenarios:
- {name: slow, steps: [{command: sh hold.sh scenarios}]}
"#;

/// The harness handles the first two signals alike, and never sees the third.
#[rstest]
#[case("provision", Signal::SIGINT)]
#[case("install", Signal::SIGTERM)]
#[case("scenarios", Signal::SIGINT)]
#[case("reinstall", Signal::SIGTERM)]
#[case("uninstall", Signal::SIGINT)]
#[case("provision", Signal::SIGKILL)]
#[case("install", Signal::SIGKILL)]
#[case("scenarios", Signal::SIGKILL)]
fn a_signal_in_any_phase_leaves_nothing(#[case] phase: &str, #[case] signal: Signal) {
    let env = TestEnv::new();
    env.write("suite.yaml", SUITE).write("hold.sh", format!("[ $1 != {phase} ] || {{ echo; sleep 1000; }} >held"));
    nix::unistd::mkfifo(&env.path("held"), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let mut child = env.command(["run", "suite.yaml"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut progress = BufReader::new(child.stderr.take().unwrap());
    progress.read_line(&mut String::new()).unwrap();
    let mut held = (phase != "provision").then(|| BufReader::new(File::open(env.path("held")).unwrap()));
    held.iter_mut().for_each(|pipe| _ = pipe.read_line(&mut String::new()).unwrap());
    kill(Pid::from_raw(child.id() as i32), signal).unwrap();
    let ran = env.finish(child.wait_with_output().unwrap());
    if signal == Signal::SIGKILL {
        assert_eq!(ran.code, None);
        // The kernel ends the installer's group after the harness, and the writer of this pipe with it.
        held.iter_mut().for_each(|pipe| _ = pipe.read_line(&mut String::new()).unwrap());
        // A child between its fork and its exec still holds the run's folder.
        for folder in env.temporary.path().read_dir().unwrap() {
            File::open(folder.unwrap().path()).unwrap().lock().unwrap();
        }
        env.run(["clean"]).exits(0);
    } else {
        let ran = ran.exits(130);
        assert_eq!((&ran.report["verdict"], &ran.runs()[0]["error"]), (&"error".into(), &"interrupted".into()));
        assert!(ran.findings().is_empty());
    }
    assert_eq!(env.leftovers(), [""; 0]);
}
