//! Running a program to its end, however it behaves.

use std::{
    collections::VecDeque,
    io,
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    time::timeout,
};

use super::group::{Group, RunError, retry_while_busy};
use crate::host::timeouts;

/// How long to go on reading after the program's group has ended: only a child that left it can still hold the pipes.
const STRAGGLERS: Duration = Duration::from_secs(2);

/// The bounds of a [`run`].
#[derive(Clone, Debug)]
pub struct RunOptions {
    pub timeout: Duration,
    /// All of its standard input.
    pub stdin: Vec<u8>,
    /// How many of the last bytes of each output to keep.
    pub capture: usize,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self { timeout: timeouts().program, stdin: Vec::new(), capture: 1 << 20 }
    }
}

/// The end of what a program wrote to one of its outputs.
#[derive(Clone, Debug, Default)]
pub struct Captured {
    pub bytes: Vec<u8>,
}

impl Captured {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).into_owned()
    }
}

/// How a program's run went.
#[derive(Clone, Debug)]
pub struct Finished {
    /// `None` if it was killed for running out of time.
    pub status: Option<ExitStatus>,
    pub stdout: Captured,
    pub stderr: Captured,
}

impl Finished {
    pub fn success(&self) -> bool {
        self.status.is_some_and(|status| status.success())
    }

    /// How it ended and its last words, for an error message.
    pub fn complaint(&self) -> String {
        const LINES: usize = 20;
        let ending = self.status.map_or_else(|| "timed out".to_owned(), |status| status.to_string());
        let words = if self.stderr.bytes.trim_ascii().is_empty() { &self.stdout } else { &self.stderr }.text();
        let mut lines = Vec::new();
        for line in words.trim().lines() {
            // A frame of a Go stack is a function and then its file. kubeadm buries its error under them.
            match line.starts_with('\t') && [".go:", ".s:"].iter().any(|file| line.contains(file)) {
                true => _ = lines.pop(),
                false => lines.push(line),
            }
        }
        match lines[lines.len().saturating_sub(LINES)..].join("\n") {
            words if words.is_empty() => ending,
            words => format!("{ending}: {words}"),
        }
    }
}

/// Runs a program. Whatever it started is killed when it ends, times out, or this future is dropped.
pub async fn run(command: Command, options: RunOptions) -> Result<Finished, RunError> {
    let failed = RunError::of(&command);
    supervise(command.into(), options).await.map_err(failed)
}

async fn supervise(mut command: tokio::process::Command, options: RunOptions) -> io::Result<Finished> {
    let (lifeline, _held) = io::pipe()?;
    let group = Group::new(lifeline)?;
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.process_group(group.id()).kill_on_drop(true);
    let mut child = retry_while_busy(|| command.spawn())?;
    let (Some(mut stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        unreachable!("all three were piped above");
    };
    let (mut out, mut err) = (VecDeque::new(), VecDeque::new());
    let RunOptions { stdin: input, capture: limit, .. } = options;
    // A program need not read its input, so a broken pipe is no fault.
    let feed = async move { stdin.write_all(&input).await.ok() };
    let wait = async {
        let status = timeout(options.timeout, child.wait()).await.ok().transpose();
        group.kill();
        child.kill().await.ok();
        status
    };
    let status = {
        let pipes =
            async { tokio::join!(feed, read_tail(stdout, limit, &mut out), read_tail(stderr, limit, &mut err)) };
        tokio::pin!(pipes, wait);
        tokio::select! {
            _ = &mut pipes => wait.await,
            status = &mut wait => {
                timeout(STRAGGLERS, pipes).await.ok();
                status
            }
        }
    };
    Ok(Finished { status: status?, stdout: Captured { bytes: out.into() }, stderr: Captured { bytes: err.into() } })
}

/// Keeps the last `limit` bytes, also if it is not run to its end.
async fn read_tail(mut pipe: impl AsyncRead + Unpin, limit: usize, tail: &mut VecDeque<u8>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        tail.extend(&buffer[..length]);
        tail.drain(..tail.len().saturating_sub(limit));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn shell(script: &str, options: RunOptions) -> Finished {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        run(command, options).await.unwrap()
    }

    #[tokio::test]
    async fn input_larger_than_a_pipe_comes_back_whole() {
        let stdin = vec![b'x'; 500_000];
        let finished = shell("cat; echo done >&2", RunOptions { stdin: stdin.clone(), ..Default::default() }).await;
        assert!(finished.success() && finished.stdout.bytes == stdin);
        assert_eq!(finished.stderr.text(), "done\n");
    }

    #[tokio::test]
    async fn a_go_stack_does_not_bury_the_error() {
        let script = r"echo error: no node; for i in $(seq 30); do printf 'main.run\n\tmain.go:%s\n' $i; done; exit 1";
        assert_eq!(shell(script, RunOptions::default()).await.complaint(), "exit status: 1: error: no node");
    }

    #[tokio::test]
    async fn only_the_end_of_a_flood_is_kept() {
        let options = RunOptions { capture: 4, ..Default::default() };
        let finished = shell("head -c 200000000 /dev/zero; printf last; exit 3", options).await;
        assert_eq!(finished.complaint(), "exit status: 3: last");
    }

    #[tokio::test]
    async fn a_program_that_hangs_is_ended() {
        let options = RunOptions { timeout: Duration::from_millis(50), ..Default::default() };
        assert_eq!(shell("trap '' TERM; sleep 600", options).await.complaint(), "timed out");
    }

    #[cfg(target_os = "linux")]
    #[tokio::test]
    async fn a_forked_child_neither_holds_up_the_run_nor_survives_it() {
        let finished = shell("sleep 600 & echo $!", RunOptions::default()).await;
        let command_line = format!("/proc/{}/cmdline", finished.stdout.text().trim());
        assert!(finished.success());
        assert!(std::fs::read(command_line).unwrap_or_default().is_empty());
    }

    #[tokio::test]
    async fn a_missing_program_is_named() {
        let error = run(Command::new("no-such-installer"), RunOptions::default()).await.unwrap_err();
        assert_eq!(error.to_string(), "cannot run no-such-installer");
    }
}
