//! Client-side apply, by the real kubectl of the server's version.

use std::{collections::HashMap, process::Command};

use futures::{StreamExt, TryStreamExt, stream};

use super::{
    InstallError, Site,
    send::{Sent, WORKERS},
};
use crate::{
    host::{self, Finished, RunOptions, programs},
    model::Object,
};

impl Site<'_> {
    pub(super) async fn kubectl_apply(&self, objects: &[Object]) -> Result<Vec<Sent>, InstallError> {
        let together = self.kubectl(objects).await?;
        if let [object] = objects {
            return Ok(vec![self.outcome(object, &together).await?]);
        }
        // Its errors do not say reliably which object they are about, so what was not applied is tried alone.
        let mut missing: HashMap<String, isize> = HashMap::new();
        objects.iter().for_each(|object| *missing.entry(printed_name(object)).or_default() += 1);
        together.stdout.text().lines().for_each(|name| *missing.entry(name.into()).or_default() -= 1);
        let is_applied = |object: &Object| together.success() || missing[&printed_name(object)] <= 0;
        let one = async |object: &Object| match is_applied(object) {
            true => Ok(Sent::new(object, None)),
            false => self.outcome(object, &self.kubectl(std::slice::from_ref(object)).await?).await,
        };
        stream::iter(objects.iter().map(&one).collect::<Vec<_>>()).buffered(WORKERS).try_collect().await
    }

    async fn outcome(&self, object: &Object, finished: &Finished) -> Result<Sent, InstallError> {
        if finished.success() {
            return Ok(Sent::new(object, None));
        }
        // A server that is gone is no fault of the object.
        self.api.fetch("/version").await?;
        Ok(Sent::new(object, Some(complaint(&finished.stderr.text()))))
    }

    async fn kubectl(&self, objects: &[Object]) -> Result<Finished, InstallError> {
        let access = self.cluster.access();
        let mut command = Command::new(programs::kubectl(access.version, self.progress).await?);
        command.args(["apply", "--output=name", "--filename=-", "--kubeconfig"]).arg(&access.kubeconfig);
        // Old versions keep their discovery cache under HOME whatever `--cache-dir` says.
        command.env("HOME", self.scratch.path()).env("NO_PROXY", "*").env("no_proxy", "*");
        let stdin = objects.iter().flat_map(|object| format!("{}\n", object.json()).into_bytes()).collect();
        Ok(host::run(command, RunOptions { stdin, ..RunOptions::default() }).await?)
    }
}

/// As `--output=name` prints it.
fn printed_name(object: &Object) -> String {
    let kind = object.id().kind.to_lowercase();
    match object.api_version().split_once('/') {
        Some((group, _)) => format!("{kind}.{group}/{}", object.name()),
        None => format!("{kind}/{}", object.name()),
    }
}

/// The cause alone. A failed patch is printed whole before it, and may hold a Secret.
fn complaint(stderr: &str) -> String {
    let lines: Vec<_> = stderr.lines().filter(|line| !line.starts_with("Warning:")).collect();
    let text = lines.join("\n");
    let cause = text.rsplit_once("\"STDIN\": ").map_or(text.as_str(), |(_, cause)| cause);
    cause.trim_start_matches("error: ").trim_end_matches("ensure CRDs are installed first").trim().to_owned()
}
