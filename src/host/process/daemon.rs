//! Servers that run for as long as a cluster does.

use std::{
    ffi::OsString,
    fs::{File, OpenOptions},
    io::{self, Read, Seek, SeekFrom},
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread::{self, JoinHandle},
};

use tokio::sync::watch;

use super::group::{Group, RunError, retry_while_busy};
use crate::host::Scratch;

/// How a daemon ended.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{name} ended ({status}){}", if log.is_empty() { String::new() } else { format!("; its log ends:\n{log}") })]
pub struct Exit {
    name: String,
    status: String,
    /// The last lines that it wrote, unless its end was asked for.
    pub log: String,
    /// Whether it ended because it was dropped.
    pub asked_for: bool,
}

/// A child in a process group of its own. The group is killed when this is dropped or the harness dies, unless the
/// scratch folder was kept.
#[derive(Debug)]
pub struct Daemon {
    name: String,
    ending: Arc<AtomicBool>,
    group: Group,
    exit: watch::Receiver<Option<Exit>>,
    /// A thread, not a task, so that dropping can wait for the end with or without a runtime.
    waiter: Option<JoinHandle<()>>,
    scratch: Scratch,
}

impl Daemon {
    /// Starts `command` in the scratch folder, logging to `<name>.log` there. It inherits no variables: a stray
    /// `HTTPS_PROXY`, for one, would break every webhook.
    pub fn spawn(name: &str, command: Command, scratch: &Scratch) -> Result<Self, RunError> {
        Self::spawn_with_input(name, command, Stdio::null(), scratch)
    }

    /// As [`Daemon::spawn`], with something for its standard input.
    pub fn spawn_with_input(
        name: &str,
        mut command: Command,
        input: Stdio,
        scratch: &Scratch,
    ) -> Result<Self, RunError> {
        let failed = RunError::of(&command);
        let set: Vec<(OsString, OsString)> =
            command.get_envs().filter_map(|(key, value)| Some((key.into(), value?.into()))).collect();
        command.env_clear().envs(set).current_dir(scratch.path()).stdin(input);
        Self::start(name.to_owned(), command, scratch).map_err(failed)
    }

    fn start(name: String, mut command: Command, scratch: &Scratch) -> io::Result<Self> {
        let log_path = scratch.path().join(format!("{name}.log"));
        let log = OpenOptions::new().create(true).append(true).open(&log_path)?;
        let group = Group::new(scratch.lifeline()?)?;
        command.stdout(log.try_clone()?).stderr(log).process_group(group.id());
        let mut child = retry_while_busy(|| command.spawn())?;
        let (ended, exit) = watch::channel(None);
        let ending = Arc::new(AtomicBool::new(false));
        let (asked_for, its_name) = (ending.clone(), name.clone());
        let waiter = thread::Builder::new().spawn(move || {
            let status = child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
            let asked_for = asked_for.load(Ordering::SeqCst);
            let log = if asked_for { String::new() } else { last_lines(&log_path).unwrap_or_default() };
            ended.send_replace(Some(Exit { name: its_name, status, log, asked_for }));
        })?;
        Ok(Self { name, ending, group, exit, waiter: Some(waiter), scratch: scratch.clone() })
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns before the kernel has taken its memory back. A kept folder's daemon is spared.
    pub fn kill(&self) {
        if !self.scratch.is_kept() {
            self.ending.store(true, Ordering::SeqCst);
            self.group.kill();
        }
    }

    /// Resolves when the process has ended, for whatever reason.
    pub fn exited(&self) -> impl Future<Output = Exit> + Send + use<> {
        let mut exit = self.exit.clone();
        async move {
            let ended = exit.wait_for(Option::is_some).await.ok().and_then(|exit| exit.clone());
            ended.expect("the waiter sends an exit before it ends")
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        if self.scratch.is_kept() {
            return self.group.release();
        }
        self.kill();
        // The folder goes next, and nothing may still be writing to it.
        if let Some(waiter) = self.waiter.take() {
            let _ = waiter.join();
        }
    }
}

/// A Go program that panics gives the cause first, and then buries it under its stacks. Those are left out.
fn last_lines(log: &Path) -> io::Result<String> {
    const BYTES: u64 = 4 << 20;
    const WIDTH: usize = 1000;
    const LINES: usize = 8;
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(BYTES)))?;
    let mut tail = Vec::new();
    file.take(BYTES).read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(&tail);
    let said = tail.lines().take_while(|line| !(line.starts_with("goroutine ") && line.ends_with("]:")));
    let lines: Vec<_> =
        said.filter(|line| !line.trim().is_empty()).map(|line| &line[..line.floor_char_boundary(WIDTH)]).collect();
    Ok(lines[lines.len().saturating_sub(LINES)..].join("\n"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str) -> Command {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]);
        command
    }

    #[tokio::test]
    async fn an_exit_quotes_the_log_and_only_chosen_variables_are_set() {
        let scratch = Scratch::new("test").unwrap();
        let mut command = shell("echo chosen=$CHOSEN home=$HOME >&2; exit 7");
        command.env("CHOSEN", "yes");
        let daemon = Daemon::spawn("server", command, &scratch).unwrap();
        let exit = daemon.exited().await;
        assert_eq!(exit.to_string(), "server ended (exit status: 7); its log ends:\nchosen=yes home=");
    }

    #[tokio::test]
    async fn the_cause_of_a_panic_is_quoted_and_not_its_stacks() {
        let script = "echo 'panic: disk full'; echo; echo 'goroutine 1 [running]:'; /usr/bin/seq 5000; exit 2";
        let daemon = Daemon::spawn("server", shell(script), &Scratch::new("test").unwrap()).unwrap();
        assert_eq!(daemon.exited().await.log, "panic: disk full");
    }

    #[test]
    fn dropping_ends_the_process_at_once() {
        let daemon = Daemon::spawn("server", shell("exec /bin/sleep 600"), &Scratch::new("test").unwrap()).unwrap();
        let exited = daemon.exited();
        drop(daemon);
        assert!(futures::FutureExt::now_or_never(exited).unwrap().asked_for);
    }
}
