//! The `command` step.

use std::{fs, path::Path, process, time::SystemTime};

use super::{
    context::Attempt,
    error::Stop,
    junit,
    load::{GATEWAY, variable_for},
    route::through,
    tunnel::Tunnel,
};
use crate::{
    evidence::scenario::{Failure, StepOutcome, TestCase},
    host::{self, RunOptions},
    manifest,
    redact::clip,
    suite::step::Command,
};

const MOST_LINES: usize = 25;

impl Attempt<'_, '_> {
    pub async fn command(&mut self, step: &Command) -> Result<(), Stop> {
        let suite = self.world.suite;
        if step.env.values().chain([&step.run]).any(|text| text.contains(GATEWAY)) {
            self.need_pods()?;
        }
        let tunnel = match suite.spec.gateway.as_ref().filter(|_| self.world.runs_pods()).map(through) {
            Some([http, _]) => Some(Tunnel::open(http).await?),
            None => None,
        };
        let gateway = tunnel.as_ref().map(|tunnel| tunnel.address.to_string()).unwrap_or_default();
        let mut command = process::Command::new("sh");
        command.arg("-c").arg(step.run.replace(GATEWAY, &gateway));
        command.current_dir(Path::new(".").join(&suite.dir));
        command.env("KUBECONFIG", &self.world.cluster.access().kubeconfig);
        command.env(
            "PATH",
            host::programs::Helm::path_with(None, suite.spec.helm_version, &host::Progress::silent()).await,
        );
        command.env("SHAKEDOWN_NAMESPACE", &self.context.namespace).env("SHAKEDOWN_GATEWAY", &gateway);
        for (name, value) in &self.context.history().saved {
            // The kernel refuses a longer one, and with it the whole command.
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            if text.len() < 100_000 && !text.contains('\0') {
                command.env(variable_for(name), text);
            } else if step.run.contains(&variable_for(name)) {
                return Err(Stop::failed(format!("`{name}` is too long for an environment variable, or is no text")));
            }
        }
        command.envs(step.env.iter().map(|(name, value)| (name, value.replace(GATEWAY, &gateway))));

        let report = step.junit.as_ref().map(|file| manifest::tidy(&suite.dir.join(file)));
        let written_before = report.as_deref().and_then(modified);
        let running = host::run(command, RunOptions { timeout: self.remaining(), ..RunOptions::default() });
        let finished = match &tunnel {
            None => running.await,
            Some(tunnel) => {
                tokio::select! { finished = running => finished, stop = tunnel.serve(self.world) => return Err(stop) }
            }
        };
        let finished = finished.map_err(Stop::abort)?;

        let imported = report.map(|path| read_report(&path, written_before)).transpose();
        let summary = match (finished.status, &imported) {
            (None, _) => Some(format!("it did not end within {}", self.patience())),
            (Some(status), _) if status.code() != Some(step.exit_code.unwrap_or(0)) => {
                let wanted = step.exit_code.map(|code| format!(", not {code}")).unwrap_or_default();
                Some(format!("it ended with {status}{wanted}"))
            }
            (_, Err(problem)) => Some(problem.clone()),
            _ => None,
        };
        self.record.tests = imported.ok().flatten().unwrap_or_default();
        let a_test_failed = self.record.tests.iter().any(|test| matches!(test.outcome, StepOutcome::Failed(_)));
        let (stdout, stderr) = (finished.stdout.text(), finished.stderr.text());
        self.result = serde_json::json!({"stdout": stdout.trim_end(), "stderr": stderr.trim_end(), "exitCode": step.exit_code.unwrap_or(0)});
        let Some(summary) = summary.or(a_test_failed.then(|| "one of its tests failed".into())) else { return Ok(()) };
        Err(Failure::new(summary).observed(last_lines([&stdout, &stderr])).into())
    }
}

/// The end of a program's output and of its errors.
pub fn last_lines(streams: [&str; 2]) -> String {
    let ends = streams.map(|text| {
        let lines: Vec<_> = text.trim().lines().collect();
        Vec::from_iter(lines[lines.len().saturating_sub(MOST_LINES)..].iter().map(|line| clip(line, 300))).join("\n")
    });
    ends.join("\n").trim().into()
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

fn read_report(path: &Path, written_before: Option<SystemTime>) -> Result<Vec<TestCase>, String> {
    // The file of an earlier run must not pass for this one's.
    if modified(path) == written_before {
        return Err(format!("it did not write {}", path.display()));
    }
    let xml = fs::read(path).map_err(|error| error.to_string());
    let cases = xml.and_then(|xml| junit::parse(&String::from_utf8_lossy(&xml)));
    cases.map_err(|problem| format!("{} is no JUnit file: {problem}", path.display()))
}
