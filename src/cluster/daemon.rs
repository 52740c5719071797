//! Leaving a cluster up after the harness has gone.
//!
//! A second copy of this program, as a daemon, takes over the stand-ins and the profile's webhooks, and holds the
//! lifeline of the cluster's servers. It reads that lifeline too, so `clean` ends it with the rest.

use std::{
    env, fmt, fs, io,
    os::fd::{AsFd, OwnedFd},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use serde::{Deserialize, Serialize};

use crate::{
    client::Cache,
    host::{Daemon, FileError, Scratch},
    provider::{Access, ClusterError, access::until},
    stand_in::{
        self, StandIns,
        profile::{self, Enforcer},
    },
};

/// The hidden subcommand that calls [`run_daemon`] with its one argument.
pub const DAEMON_COMMAND: &str = "daemon";
const STATE: &str = "daemon.json";
const AT_WORK: &str = "daemon.ready";

/// How to reach a cluster that was kept.
#[derive(Clone, Debug)]
pub struct Kept {
    pub kubeconfig: PathBuf,
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.kubeconfig.to_string_lossy();
        let quoted = shlex::try_quote(&path).map_err(|_| fmt::Error)?;
        write!(f, "the cluster is kept until `shakedown clean`; reach it with\n  export KUBECONFIG={quoted}")
    }
}

/// Read only by the program that wrote it, so it needs no version.
#[derive(Serialize, Deserialize)]
struct DaemonState {
    kubeconfig: PathBuf,
    stand_ins: Option<stand_in::Handover>,
    /// Its socket is the daemon's standard input.
    profile: Option<profile::Handover>,
}

/// Starts the daemon. The scratch folder is kept only once that is at work.
pub(super) async fn hand_over(
    scratch: &Scratch,
    access: &Access,
    stand_ins: Option<&StandIns>,
    enforcer: Option<&Enforcer>,
) -> Result<Kept, ClusterError> {
    let stand_ins = futures::future::OptionFuture::from(stand_ins.map(StandIns::hand_over)).await;
    let (profile, socket) = enforcer.map(Enforcer::hand_over).transpose()?.unzip();
    let state = DaemonState { kubeconfig: access.kubeconfig.clone(), stand_ins, profile };
    scratch.write(STATE, serde_json::json!(state).to_string())?;
    let mut command = Command::new(env::current_exe().map_err(FileError::at("find", Path::new("this program")))?);
    command.arg(DAEMON_COMMAND).arg(scratch.path());
    let input = socket.map_or_else(Stdio::null, |socket| OwnedFd::from(socket).into());
    let daemon = Daemon::spawn_with_input(DAEMON_COMMAND, command, input, scratch)?;
    let at_work = scratch.path().join(AT_WORK);
    tokio::select! {
        exit = daemon.exited() => return Err(exit.into()),
        ready = until("the daemon", || std::future::ready(at_work.metadata())) => ready?,
    };
    scratch.keep()?;
    Ok(Kept { kubeconfig: access.kubeconfig.clone() })
}

/// The daemon's whole life. It returns only with an error.
pub async fn run_daemon(folder: &Path) -> Result<(), ClusterError> {
    let path = folder.join(STATE);
    let state: io::Result<DaemonState> = fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice(&bytes)?));
    let state = state.map_err(FileError::at("read", &path))?;
    let _lifeline = Scratch::adopt(folder)?;
    let access = Access::from_kubeconfig(&state.kubeconfig).await?;
    let cache = Cache::new(access.api());
    let _stand_ins = match state.stand_ins {
        Some(handover) => Some(StandIns::resume(&access, &cache, handover).await?),
        None => None,
    };
    let resume = |handover| {
        let socket = io::stdin().as_fd().try_clone_to_owned().map_err(ClusterError::Socket)?;
        Enforcer::resume(&cache, handover, socket.into())
    };
    let _enforcer = state.profile.map(resume).transpose()?;
    fs::write(folder.join(AT_WORK), "").map_err(FileError::at("write to", folder))?;
    std::future::pending().await
}
