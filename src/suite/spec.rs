//! The keys of a suite file. Their comments are the descriptions in its JSON Schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Expectation, Gateway, ImageSpec, Matrix, Scenario, Snapshots, StageList, StageSpec, Step, Waiver, scalar::Word,
    scenario::ScenarioEntry,
};
use crate::model::{ApplyMode, HelmMajor, KubeVersion, Profile, ProviderKind};

/// A stack, the cluster that it is put on, and what is asked of it there. Paths are relative to this file.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(title = "shakedown suite")]
pub struct SuiteSpec {
    /// The version of this format.
    #[schemars(extend("const" = "shakedown/v1"))]
    pub api_version: String,
    /// Always `Suite`.
    #[schemars(extend("const" = "Suite"))]
    pub kind: String,
    /// Names the runs in reports.
    pub name: String,
    /// Values for `${name}` anywhere in this file. `--set` overrides them, and `$${` is a literal `${`.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Word>")]
    pub vars: BTreeMap<String, String>,
    /// The cluster to start.
    #[serde(default)]
    pub cluster: ClusterSpec,
    /// Runs the suite once for each combination of these values.
    #[serde(default)]
    pub matrix: Matrix,
    /// The namespace of objects that name none, unless their stage gives one. Default: `default`, or on
    /// `kubeconfig` the context's.
    pub namespace: Option<String>,
    /// How manifests are applied, unless their stage says. Default: server-side from Kubernetes 1.22, else client-side.
    pub apply: Option<ApplyMode>,
    /// The Helm that installs charts: 3 or 4. Default: 4, and 3 before Kubernetes 1.22.
    pub helm_version: Option<HelmMajor>,
    /// Images to load into the cluster.
    #[serde(default)]
    pub images: Vec<ImageSpec>,
    /// What the stack takes for granted: installed once, and not judged.
    #[serde(default)]
    pub given: Vec<StageSpec>,
    /// The previous release. With it there are two runs, an upgrade and a fresh install.
    #[serde(default)]
    pub upgrade_from: Vec<StageSpec>,
    /// The stack, in stages. Each settles before the next.
    pub install: Vec<StageSpec>,
    /// Steps after the install that are not judged.
    #[serde(default)]
    pub setup: Vec<Step>,
    /// Where requests to a `target` go.
    pub gateway: Option<Gateway>,
    /// What shows that the stack does its job.
    #[serde(default)]
    #[schemars(with = "Vec<ScenarioEntry>")]
    pub scenarios: Vec<Scenario>,
    /// Where the accepted resources are kept.
    pub snapshots: Option<Snapshots>,
    /// Findings that are accepted, each with its reason.
    #[serde(default)]
    pub waive: Vec<Waiver>,
    /// Makes the suite a reproduction: it passes when these findings appear.
    #[serde(default)]
    pub expect: Vec<Expectation>,
    /// What a reproduction lacks of the run that it was made from. While it lists anything, no fault counts as gone.
    #[serde(default)]
    pub incomplete: Vec<String>,
}

impl SuiteSpec {
    pub(super) fn stages_mut(&mut self, list: StageList) -> &mut Vec<StageSpec> {
        match list {
            StageList::Given => &mut self.given,
            StageList::UpgradeFrom => &mut self.upgrade_from,
            StageList::Install => &mut self.install,
        }
    }

    /// Those of all three lists, in the order in which they are installed.
    pub fn stages(&self) -> impl Iterator<Item = &StageSpec> {
        self.given.iter().chain(&self.upgrade_from).chain(&self.install)
    }

    /// Those of `setup` and of every scenario.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.setup.iter().chain(self.scenarios.iter().flat_map(Scenario::all_steps))
    }

    /// Adds images from outside the file. Where one replaces the same as an earlier one, it wins.
    pub fn add_images(&mut self, images: Vec<ImageSpec>) {
        for new in images {
            for old in self.images.iter_mut().filter(|old| old.replace.is_some() && old.replace == new.replace) {
                old.lists.retain(|list| !new.lists.contains(list));
            }
            self.images.retain(|old| old.replace.is_none() || !old.lists.is_empty());
            self.images.push(new);
        }
    }
}

/// The cluster of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct ClusterSpec {
    /// Where it comes from. Default: control-plane.
    pub provider: Option<ProviderKind>,
    /// Its version. Default: the newest that is pinned.
    pub kubernetes: Option<KubeVersion>,
    /// The rules that it holds pods to.
    pub profile: Option<Profile>,
    /// Namespaces that the profile leaves alone. Those that `given` makes are exempt already.
    pub profile_exempt: Vec<String>,
    /// The provider's own configuration file, merged with the harness's. For `kubeconfig`, the kubeconfig.
    pub config: Option<String>,
    /// The node image of kind or k3s.
    pub image: Option<String>,
    /// The context that the `kubeconfig` provider uses.
    pub context: Option<String>,
    /// Whether pods and image pulls may reach anything outside the cluster. Default: true.
    pub outside: Option<bool>,
}

impl ClusterSpec {
    /// Takes each key that `other` has.
    pub(super) fn take_over(&mut self, other: Self) {
        let own = std::mem::take(self);
        *self = Self {
            provider: other.provider.or(own.provider),
            kubernetes: other.kubernetes.or(own.kubernetes),
            profile: other.profile.or(own.profile),
            profile_exempt: [own.profile_exempt, other.profile_exempt].concat(),
            config: other.config.or(own.config),
            image: other.image.or(own.image),
            context: other.context.or(own.context),
            outside: other.outside.or(own.outside),
        };
    }
}
