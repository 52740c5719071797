//! The evidence of one run as a whole.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    Resource, Writers,
    chart::{Chart, HelmTest},
    cluster::StandInLog,
    install::{ApplyResult, Intervention, NotReadyObject, Refusal, Uninstall, Upgrade, Workaround},
    probe::ProbeEvidence,
    resilience::Resilience,
    runtime::Runtime,
    scenario::ScenarioEvidence,
    sight::Sight,
    snapshot::SnapshotEvidence,
};
use crate::model::{ApplyMode, Depth, KubeVersion, Object, Objects, Phase, Profile, Source, Workload};

/// The conditions of a run.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Setting {
    /// The depth that the run reached.
    pub depth: Depth,
    pub kubernetes: KubeVersion,
    pub profile: Profile,
    /// Namespaces that the profile leaves alone.
    pub profile_exempt: Vec<String>,
    /// Why the cluster does not enforce the profile, where the harness could not configure it.
    pub profile_unenforced: Option<String>,
    /// When the run began, so that a replay judges certificates by the same clock.
    pub now: jiff::Timestamp,
}

impl Default for Setting {
    fn default() -> Self {
        Self {
            depth: Depth::Manifests,
            kubernetes: KubeVersion::NEWEST,
            profile: Profile::Default,
            profile_exempt: Vec::new(),
            profile_unenforced: None,
            now: jiff::Timestamp::now(),
        }
    }
}

/// What puts a stage on the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Installer {
    Manifests(ApplyMode),
    Helm,
    /// Its objects are whatever it wrote, so they have no lines, and `lint` sees none.
    Command,
}

/// One step of an install.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    /// Its file, chart or command.
    pub name: String,
    /// Its line in the suite.
    pub source: Option<Source>,
    pub installer: Installer,
    /// Whether the way to apply is the harness's default, and so may not be the one that the stack's users take.
    #[serde(default)]
    pub applies_by_default: bool,
    /// The namespace that the user chose for it, and so provides.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// In the order of the files, duplicates included, each with its namespace filled in.
    pub objects: Objects,
    /// A second rendering, for a chart.
    #[serde(default)]
    pub rerendered: Option<Objects>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chart: Option<Chart>,
    /// How often the suite allows it to be tried again.
    #[serde(default)]
    pub retries: u32,
}

/// Why a phase left no evidence.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Omission {
    /// It could have told something. The text says why it did not run, and how to make it.
    NotRun(String),
    /// The same for a phase that is left out unless it is asked for, so that no depth promises it.
    OnRequest(String),
    /// It has nothing to tell in this run.
    NotApplicable(String),
}

/// Everything that the checks may know.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Evidence {
    pub setting: Setting,
    /// What was on the cluster beforehand, by the suite's word. It is not judged.
    pub given: Vec<Stage>,
    /// The previous release, in an upgrade run.
    pub previous: Vec<Stage>,
    /// The stack.
    pub stages: Vec<Stage>,
    /// The first install of the stack. In an upgrade run, the upgrade.
    pub install: Option<ApplyResult>,
    pub upgrade: Option<Upgrade>,
    pub reinstall: Option<ApplyResult>,
    pub helm_tests: Vec<HelmTest>,
    pub resilience: Option<Resilience>,
    /// Its stages are those of `previous`.
    pub rollback: Option<ApplyResult>,
    pub uninstall: Option<Uninstall>,
    /// The cluster after the install and the scenarios: its own objects, pods and events too.
    pub live: Objects,
    /// How much of the cluster `live` covers.
    pub sight: Sight,
    /// What the API server served then.
    pub served: Vec<Resource>,
    pub writers: Writers,
    pub stand_ins: StandInLog,
    pub probe: ProbeEvidence,
    pub runtime: Runtime,
    pub scenarios: ScenarioEvidence,
    pub snapshot: Option<SnapshotEvidence>,
    pub omitted: BTreeMap<Phase, Omission>,
    /// The first phase that did not come to its end, in a run that broke off.
    pub unfinished: Option<Phase>,
}

impl Evidence {
    /// The objects of all the stack's stages.
    pub fn stack(&self) -> Objects {
        Stage::objects_of(&self.stages)
    }

    /// Every object that it holds: written, given, live or left over.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        let stages = self.given.iter().chain(&self.previous).chain(&self.stages);
        let written = stages.flat_map(Stage::renderings);
        let before = self.upgrade.iter().flat_map(|upgrade| &upgrade.before);
        let left = self.uninstall.iter().flat_map(|uninstall| &uninstall.remaining);
        written.chain(&self.live).chain(before).chain(left)
    }

    /// What the API server refused for good in the first install.
    pub fn refusals(&self) -> impl Iterator<Item = &Refusal> {
        self.install.iter().flat_map(|pass| &pass.refusals).filter(|refusal| !refusal.healed)
    }

    /// What the first install left not ready.
    pub fn unsettled(&self) -> impl Iterator<Item = &NotReadyObject> {
        self.install.iter().flat_map(|pass| &pass.unsettled)
    }

    /// The hooks that run pods, if Helm was told to skip them since none can.
    pub fn skipped_hooks(&self) -> impl Iterator<Item = Workload<'_>> {
        let charts =
            self.stages.iter().filter(|stage| stage.installer == Installer::Helm && self.setting.depth < Depth::Pods);
        charts.flat_map(|stage| stage.objects.workloads()).filter(|workload| workload.object.is_helm_hook())
    }

    /// Where the first install needed this workaround.
    pub fn interventions(&self, workaround: Workaround) -> impl Iterator<Item = &Intervention> {
        self.install.iter().flat_map(move |pass| pass.needing(workaround))
    }
}

impl Stage {
    /// Its objects, and those of its other renderings.
    pub fn renderings(&self) -> impl Iterator<Item = &Object> {
        self.objects.iter().chain(self.rerendered.iter().flatten()).chain(self.chart.iter().flat_map(Chart::objects))
    }

    pub fn applies_server_side(&self) -> bool {
        self.installer == Installer::Manifests(ApplyMode::ServerSide)
            || self.chart.as_ref().is_some_and(|chart| !chart.is_v3())
    }

    /// Changes the objects of all its renderings alike.
    pub fn edit(&mut self, mut change: impl FnMut(&Object) -> Option<Object>) {
        let of_chart = self.chart.iter_mut().flat_map(Chart::sets_mut);
        for objects in [&mut self.objects].into_iter().chain(&mut self.rerendered).chain(of_chart) {
            *objects = objects.iter().filter_map(&mut change).collect();
        }
    }

    pub fn objects_of(stages: &[Stage]) -> Objects {
        Objects::joined(stages.iter().map(|stage| &stage.objects))
    }
}
