//! Client-side apply, by the real kubectl of the server's version.

use std::{collections::HashMap, fs, path::Path, process::Command};

use super::Attempt;
use crate::{
    host::{FileError, Finished, programs, timeouts},
    install::{InstallError, Target},
    model::{Object, Status},
};

/// Each object gets a file of its own, since kubectl names the file in most of its errors, and the object in few.
pub async fn send(target: &Target<'_>, batch: &[Object], attempt: &mut Attempt) -> Result<(), InstallError> {
    let scratch = target.scratch.path();
    let folder = tempfile::tempdir_in(scratch).map_err(FileError::at("make a folder in", scratch))?;
    let file = |index: usize| folder.path().join(format!("{index:07}.json"));
    let mut unprinted: HashMap<String, isize> = HashMap::new();
    for (index, object) in batch.iter().enumerate() {
        fs::write(file(index), object.json().to_string()).map_err(FileError::at("write", &file(index)))?;
        *unprinted.entry(printed_name(object)).or_default() += 1;
    }
    let together = apply(target, folder.path()).await?;
    together.stdout.text().lines().for_each(|name| *unprinted.entry(name.into()).or_default() -= 1);
    let errors = together.stderr.text();
    for (index, object) in batch.iter().enumerate() {
        if together.success() || unprinted[&printed_name(object)] <= 0 {
            continue;
        }
        let mut cause = cause_for(&errors, &file(index));
        if cause.is_none() {
            let alone = apply(target, &file(index)).await?;
            let errors = alone.stderr.text();
            cause = (!alone.success()).then(|| cause_for(&errors, &file(index)).unwrap_or(whole_cause(&errors)));
        }
        attempt.refusals.extend(cause.map(|cause| (object.id().clone(), Status::of_words(&cause))));
    }
    Ok(target.cache.catch_up(|_| true).await?)
}

async fn apply(target: &Target<'_>, path: &Path) -> Result<Finished, InstallError> {
    let mut command = Command::new(programs::kubectl(target.cluster.access().version, &target.progress).await?);
    command.args(["apply", "--output=name", "--filename"]).arg(path);
    // Old versions keep their discovery cache under HOME whatever `--cache-dir` says.
    command.env("HOME", target.scratch.path()).env("NO_PROXY", "*").env("no_proxy", "*");
    target.run(command, timeouts().program).await
}

/// As `--output=name` prints it.
fn printed_name(object: &Object) -> String {
    let kind = object.id().kind.to_lowercase();
    match object.api_version().split_once('/') {
        Some((group, _)) => format!("{kind}.{group}/{}", object.name()),
        None => format!("{kind}/{}", object.name()),
    }
}

/// What follows a file's name. A failed patch is printed whole before that, and may hold a Secret.
fn cause_for(errors: &str, file: &Path) -> Option<String> {
    const NEXT: [&str; 6] =
        ["Error from server", "error", "Warning:", "resource mapping", "unable to recognize", "ensure CRDs are"];
    let mut lines = errors.rsplit_once(&format!("{}\": ", file.display()))?.1.lines();
    let first = lines.next();
    let more = lines.take_while(|line| !NEXT.iter().any(|start| line.starts_with(start)));
    Some(Vec::from_iter(first.into_iter().chain(more)).join("\n"))
}

fn whole_cause(errors: &str) -> String {
    let lines: Vec<_> = errors.lines().filter(|line| !line.starts_with("Warning:")).collect();
    lines.join("\n").trim_start_matches("error: ").trim().to_owned()
}
