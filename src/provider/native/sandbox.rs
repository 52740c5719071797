//! The namespaces in which a node lives. Ending their first process ends every other, with all mounts and links.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
    fs,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    process::Command,
};

use super::{
    machine::{CNI_PLUGINS, Machine},
    network::{self, Network},
    pause, settings,
    store::Store,
};
use crate::{
    host::{Daemon, FileError, Scratch, replace_file},
    provider::{ClusterError, access::until},
};

/// The script shows the node these of the host's folders by itself.
const ALWAYS_VISIBLE: [&str; 6] = ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"];

#[derive(Clone, Debug)]
pub struct Sandbox {
    /// Of process 1, as the host numbers it.
    pid: u32,
    machine: Machine,
    pub network: Network,
}

impl Sandbox {
    /// `visible` are folders of the host that the node must be able to read. The node lives as long as the daemon.
    pub async fn create(
        scratch: &Scratch,
        machine: Machine,
        store: &Store,
        visible: Vec<PathBuf>,
        outside: bool,
    ) -> Result<(Self, Daemon), ClusterError> {
        prepare(scratch, &machine, outside)?;
        let visible = visible.iter().chain(&machine.folders);
        let visible = visible.filter(|folder| !ALWAYS_VISIBLE.iter().any(|always| folder.starts_with(always)));
        let mut command = Command::new(machine.program("unshare"));
        command.args(["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "sh", "sandbox.sh"]);
        command.arg(scratch.path()).arg(store.root()).args(visible.collect::<BTreeSet<_>>());
        command.env("PATH", machine.path()).env("NODE_NAME", settings::NODE_NAME);
        // Process 1 holds the store's lock too, so the store stays this node's when it is kept.
        let daemon = Daemon::spawn_with_input("sandbox", command, store.share_lock()?.into(), scratch)?;

        let note = scratch.path().join("sandbox.pid");
        let read = || async { fs::read_to_string(&note)?.trim().parse::<u32>().map_err(std::io::Error::other) };
        let pid = tokio::select! {
            exit = daemon.exited() => return Err(exit.into()),
            pid = until("the node's namespaces", read) => pid?,
        };
        Ok((Self { pid, machine, network: Network::of(pid).map_err(ClusterError::Socket)? }, daemon))
    }

    /// Runs the program that is added to it on the node, in the scratch folder.
    pub fn enter(&self) -> Command {
        let mut command = Command::new(self.machine.program("nsenter"));
        command.arg(format!("--target={}", self.pid)).args(["--net", "--mount", "--uts", "--ipc", "--pid", "--wd"]);
        let mut path = OsString::from("PATH=");
        path.push(self.machine.path());
        command.arg("/usr/bin/env").arg(path);
        command
    }

    pub fn command(&self, program: impl AsRef<OsStr>, args: Vec<String>) -> Command {
        let mut command = self.enter();
        command.arg(program).args(args);
        command
    }

    /// Where the host finds a file of the node.
    pub fn path_of(&self, absolute: &str) -> PathBuf {
        format!("/proc/{}/root{absolute}", self.pid).into()
    }

    pub fn uplink(&self) -> Command {
        self.network.uplink(&self.machine.program("slirp4netns"))
    }
}

/// Writes what the script builds the node from: `etc` is laid over the host's, and `root` is the node's own.
fn prepare(scratch: &Scratch, machine: &Machine, outside: bool) -> Result<(), FileError> {
    scratch.write("sandbox.sh", include_str!("sandbox.sh"))?;
    scratch.write("network.ip", network::links(outside))?;
    scratch.write("network.rules", network::rules(outside))?;
    let pause = scratch.write("pause", pause::program())?;
    fs::set_permissions(&pause, fs::Permissions::from_mode(0o700)).map_err(FileError::at("write", &pause))?;
    let in_scratch = |path: &str| scratch.path().join(path);
    replace_file(&in_scratch("etc/resolv.conf"), format!("nameserver {}\n", network::OUTSIDE_DNS))?;
    replace_file(&in_scratch("etc/cni/net.d/10-shakedown.conflist"), settings::cni().to_string())?;
    copy_plugins(&machine.cni, &in_scratch("root/opt/cni/bin"))
}

/// Copies, not links: a stack's DaemonSet may add to them or replace them.
fn copy_plugins(from: &Path, to: &Path) -> Result<(), FileError> {
    fs::create_dir_all(to).map_err(FileError::at("make", to))?;
    CNI_PLUGINS.iter().try_for_each(|plugin| {
        fs::copy(from.join(plugin), to.join(plugin)).map(drop).map_err(FileError::at("write", &to.join(plugin)))
    })
}
