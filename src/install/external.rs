//! Stages that another program installs: Helm, or any command.

use std::process::Command;

use super::{InstallError, Prepared, Site};
use crate::{
    host::{self, FileError, RunOptions, programs},
    manifest::Release,
    model::{Object, Workload},
    redact::clip,
};

/// How many characters are kept of the start and the end of what a failed program said.
const HEAD: usize = 1000;
const TAIL: usize = 3000;

/// How a program failed, or `None`.
pub type Complaint = Option<String>;

impl Prepared {
    /// The hooks that the harness applies in Helm's place. With no pods, Helm would wait for a
    /// hook's Job for ever, and without the hooks' accounts the checks would miss what they may do.
    pub(super) fn hooks_to_stand_in_for(&self, has_pods: bool) -> Vec<Object> {
        let events = |object: &Object| object.annotation("helm.sh/hook").text().to_owned();
        let runs_pods = self.stage.objects.iter().any(|o| !events(o).is_empty() && Workload::of(o).is_some());
        let hooks = self.stage.objects.iter().filter(|object| events(object).contains("-install"));
        hooks.filter(|_| runs_pods && !has_pods && self.release.is_some()).cloned().collect()
    }

    fn skips_hooks(&self, has_pods: bool) -> bool {
        !has_pods && self.stage.objects.workloads().any(|workload| workload.object.annotation("helm.sh/hook").exists())
    }
}

impl Site<'_> {
    pub(super) async fn helm_install(&self, prepared: &Prepared, release: &Release) -> Result<Complaint, InstallError> {
        let mut command = release.command(&["upgrade", "--install"], self.progress).await?;
        if !prepared.swaps.is_empty() {
            command.arg("--post-renderer=sh").arg("--post-renderer-args").arg(self.swap_script(&prepared.swaps)?);
        }
        self.helm(command, prepared).await
    }

    /// Whether the cluster has this release. One that cannot be told from none counts as there.
    pub(super) async fn helm_has(&self, prepared: &Prepared, release: &Release) -> Result<bool, InstallError> {
        let mut command = Command::new(programs::helm(self.progress).await?);
        command.args(["history", "--max=1", &release.name, "--namespace", &release.namespace]);
        Ok(self.run(command, prepared).await?.is_none_or(|complaint| !complaint.contains("release: not found")))
    }

    pub(super) async fn helm_uninstall(
        &self,
        prepared: &Prepared,
        release: &Release,
    ) -> Result<Complaint, InstallError> {
        let mut command = Command::new(programs::helm(self.progress).await?);
        command.args(["uninstall", "--ignore-not-found", &release.name, "--namespace", &release.namespace]);
        self.helm(command, prepared).await
    }

    async fn helm(&self, mut command: Command, prepared: &Prepared) -> Result<Complaint, InstallError> {
        command.args(prepared.skips_hooks(self.has_pods()).then_some("--no-hooks"));
        command.arg(format!("--timeout={}s", prepared.timeout().as_secs().max(1)));
        self.run(command, prepared).await
    }

    /// Helm renders again when it installs, so the images are swapped in its output.
    fn swap_script(&self, swaps: &[(String, String)]) -> Result<std::path::PathBuf, FileError> {
        let edge = "[^A-Za-z0-9./:@_-]";
        let swap = |(old, new): &(String, String)| {
            let context = if old.contains([':', '/', '@']) { edge } else { "image: *\"?" };
            format!("s#({context}){}({edge}|$)#\\1{new}\\2#g\n", old.replace('.', "\\."))
        };
        let program = swaps.iter().map(swap).collect::<String>() + "s#(imagePullPolicy: *\"?)Always#\\1IfNotPresent#\n";
        self.scratch.write("swap.sed", program)?;
        self.scratch.write("swap.sh", "exec sed -E -f \"$(dirname \"$0\")/swap.sed\"\n")
    }

    /// Runs a line of shell, with the kubectl of the server's version first on its PATH.
    pub(super) async fn shell(&self, line: &str, prepared: &Prepared) -> Result<Complaint, InstallError> {
        let kubectl = programs::kubectl(self.cluster.access().version, self.progress).await?;
        let own = std::env::var_os("PATH").unwrap_or_default();
        let path =
            std::env::join_paths(kubectl.parent().map(Into::into).into_iter().chain(std::env::split_paths(&own)));
        let mut command = Command::new("sh");
        command
            .args(["-c", line])
            .current_dir(&prepared.spec.dir)
            .env("PATH", path.unwrap_or(own))
            .envs(&prepared.spec.env);
        self.run(command, prepared).await
    }

    async fn run(&self, mut command: Command, prepared: &Prepared) -> Result<Complaint, InstallError> {
        command
            .env("KUBECONFIG", &self.cluster.access().kubeconfig)
            .env("KUBECACHEDIR", self.scratch.path().join("kube"));
        // Each of these would send Helm to another cluster than the kubeconfig's.
        for name in ["HELM_KUBECONTEXT", "HELM_KUBEAPISERVER", "HELM_KUBETOKEN", "KUBERNETES_MASTER"] {
            command.env_remove(name);
        }
        let finished = host::run(command, RunOptions { timeout: prepared.timeout(), ..RunOptions::default() }).await?;
        if finished.success() {
            return Ok(None);
        }
        // A server that is gone is no fault of the installer.
        self.api.fetch("/version").await?;
        let complaint = finished.complaint();
        let cut = complaint.char_indices().nth(HEAD).zip(complaint.char_indices().nth_back(TAIL));
        Ok(Some(match cut.filter(|(head, tail)| head.0 < tail.0) {
            Some((_, (tail, _))) => {
                // The end of a word could be that of a credential.
                let tail = complaint[tail..].trim_start_matches(|c: char| !c.is_whitespace());
                format!("{}{tail}", clip(&complaint, HEAD))
            }
            None => complaint,
        }))
    }
}
