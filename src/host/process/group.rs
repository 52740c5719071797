//! A process group that ends with the harness, even after `kill -9`.
//!
//! Its leader is a *guardian*: a shell that reads a pipe and then kills its own group. Unlike Linux's parent-death
//! signal, this reaches grandchildren, does not depend on which thread forked, and can be handed to another process.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    thread,
    time::Duration,
};

use nix::{
    sys::signal::{Signal, killpg},
    unistd::Pid,
};

/// A program could not be started or waited for.
#[derive(Debug, thiserror::Error)]
#[error("cannot run {program}")]
pub struct RunError {
    program: String,
    pub source: io::Error,
}

impl RunError {
    pub(super) fn of(command: &Command) -> impl Fn(io::Error) -> Self + use<> {
        let program = command.get_program().to_string_lossy().into_owned();
        move |source| Self { program: program.clone(), source }
    }
}

/// Dropping it kills every member.
#[derive(Debug)]
pub(super) struct Group {
    /// Not reaped until the group is dropped, so its id cannot pass to a stranger.
    guardian: Child,
    released: bool,
}

impl Group {
    /// The group lives until a line or the end of input arrives on `lifeline`.
    pub fn new(lifeline: impl Into<Stdio>) -> io::Result<Self> {
        // Scripts often signal their whole group as they exit, which must not cost it its guardian.
        let guardian = Command::new("/bin/sh")
            .args(["-c", "trap '' HUP INT TERM; read -r line; kill -s KILL 0", "shakedown-guardian"])
            .env_clear()
            .current_dir("/")
            .stdin(lifeline)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        Ok(Self { guardian, released: false })
    }

    pub fn id(&self) -> i32 {
        self.guardian.id().cast_signed()
    }

    pub fn kill(&self) {
        // It fails only if no member is left.
        let _ = killpg(Pid::from_raw(self.id()), Signal::SIGKILL);
    }

    /// Leaves the group to its lifeline alone.
    pub fn release(&mut self) {
        self.released = true;
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        if !self.released {
            self.kill();
            let _ = self.guardian.wait();
        }
    }
}

/// A program that was only just written is "busy" while another thread's child, between fork and exec, has it open.
pub(super) fn retry_while_busy<T>(mut spawn: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    for _ in 0..50 {
        match spawn() {
            Err(error) if error.kind() == io::ErrorKind::ExecutableFileBusy => thread::sleep(Duration::from_millis(10)),
            other => return other,
        }
    }
    spawn()
}
