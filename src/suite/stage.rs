//! One stage of an install, as a suite or the command line gives it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Condition, Timeout, scalar::Word};
use crate::{
    manifest::{self, Shape},
    model::{ApplyMode, Source},
};

/// A key of the suite that holds stages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum StageList {
    Given,
    UpgradeFrom,
    Install,
}

impl StageList {
    pub const ALL: [Self; 3] = [Self::Given, Self::UpgradeFrom, Self::Install];
}

impl std::fmt::Display for StageList {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// One stage: exactly one of `manifests`, `kustomize`, `helm` and `command`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct StageSpec {
    /// A name by which an overlay can swap or omit the stage.
    pub name: Option<String>,
    /// Files, folders and URLs that are applied together.
    pub manifests: Vec<String>,
    /// A folder that the real kustomize renders.
    pub kustomize: Option<String>,
    /// A chart that the real helm installs, upgrades and uninstalls.
    pub helm: Option<HelmSpec>,
    /// More arguments for `helm upgrade --install` or `kustomize build`, such as `--reuse-values` or `--enable-helm`.
    pub args: Vec<String>,
    /// Any installer, run by `sh` in the suite's folder with KUBECONFIG set. Its objects are whatever it writes.
    pub command: Option<String>,
    /// What undoes `command`. Without it, the objects that the command wrote are deleted.
    pub uninstall: Option<String>,
    /// More environment for `command` and `uninstall`.
    #[schemars(with = "BTreeMap<String, Word>")]
    pub env: BTreeMap<String, String>,
    /// Files and folders below the suite's folder that `command` needs. A bundle takes these along, and no others.
    pub files: Vec<PathBuf>,
    /// The namespace of objects that name none, and of a Helm release.
    pub namespace: Option<String>,
    /// How the manifests are applied.
    pub apply: Option<ApplyMode>,
    /// The stage is left out unless this CEL expression holds.
    pub when: Option<Condition>,
    /// How often a failed stage is tried again. A retry that was needed is a warning.
    pub retries: u32,
    /// How long the stage may take to install, and then to settle. Default: 5m.
    pub timeout: Option<Timeout>,
    #[serde(skip)]
    pub source: Option<Source>,
    /// Where `command` runs.
    #[serde(skip)]
    pub dir: PathBuf,
}

/// A Helm release.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HelmSpec {
    /// A folder, an archive, an oci:// address, or a name in `repo`.
    pub chart: String,
    /// The URL of a chart repository.
    pub repo: Option<String>,
    /// The version of a remote chart. Default: the newest.
    #[schemars(with = "Option<Word>")]
    pub version: Option<String>,
    /// The name of the release. Default: the chart's.
    pub release: Option<String>,
    /// Files of values.
    #[serde(default)]
    pub values: Vec<String>,
    /// Values as for `helm --set`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Word>")]
    pub set: BTreeMap<String, String>,
}

/// A path of a suite as seen from the working folder. URLs and `-` stay as they are.
pub fn locate(dir: &Path, path: &mut String) {
    if !manifest::is_remote(path) && path != "-" {
        *path = manifest::tidy(&dir.join(&*path)).to_string_lossy().into();
    }
}

impl StageSpec {
    /// The stage for one input of the command line.
    pub fn of_input(location: &str) -> Self {
        match Shape::of(location) {
            Shape::Chart(chart) => Self {
                helm: Some(HelmSpec { chart: chart.to_string_lossy().into(), ..HelmSpec::default() }),
                ..Self::default()
            },
            _ => Self { manifests: vec![location.into()], ..Self::default() },
        }
    }

    /// Its file, chart or command, for messages.
    pub fn title(&self) -> String {
        let chart = self.helm.as_ref().map(|helm| &helm.chart);
        let names = self.manifests.iter().chain(&self.kustomize).chain(chart).chain(&self.command);
        let brief = |name: &String| name.lines().next().and_then(|line| line.split('?').next()).map(str::to_owned);
        let last_part = |name: String| match manifest::is_remote(&name) {
            true => name.rsplit('/').next().unwrap_or_default().to_owned(),
            false => name,
        };
        names.filter_map(brief).map(last_part).collect::<Vec<_>>().join(", ")
    }

    /// What the types alone cannot say of a stage.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let kinds = [!self.manifests.is_empty(), self.kustomize.is_some(), self.helm.is_some(), self.command.is_some()];
        if kinds.iter().filter(|&&given| given).count() != 1 {
            Some("a stage needs exactly one of `manifests`, `kustomize`, `helm` and `command`")
        } else if self.command.is_none() && (self.uninstall.is_some() || !self.env.is_empty() || !self.files.is_empty())
        {
            Some("`uninstall`, `env` and `files` belong to a `command` stage")
        } else if !self.args.is_empty() && self.helm.is_none() && self.kustomize.is_none() {
            Some("`args` belongs to a `helm` or `kustomize` stage")
        } else if self.apply.is_some() && (self.helm.is_some() || self.command.is_some()) {
            Some("`apply` belongs to a `manifests` or `kustomize` stage")
        } else {
            None
        }
    }

    pub(super) fn anchor(&mut self, dir: &Path, source: Option<Source>) {
        self.manifests.iter_mut().chain(&mut self.kustomize).for_each(|path| locate(dir, path));
        if let Some(helm) = &mut self.helm {
            let chart = helm.repo.is_none().then_some(&mut helm.chart);
            helm.values.iter_mut().chain(chart).for_each(|path| locate(dir, path));
        }
        (self.dir, self.source) = (dir.into(), source);
    }
}
