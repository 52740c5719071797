//! An overlay: what one machine, or one build, changes in a suite that stays as it is.

use std::collections::BTreeMap;

use serde::{Deserialize, de::IgnoredAny};

use super::{Cell, ClusterSpec, Gateway, ImageSpec, StageList, StageSpec, SuiteSpec, Waiver, template::Template};
use crate::{
    manifest::InputError,
    model::{Field, SourceFile},
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
struct OverlaySpec {
    #[serde(rename = "apiVersion")]
    _api_version: IgnoredAny,
    #[serde(rename = "kind")]
    _kind: IgnoredAny,
    vars: Cell,
    cluster: ClusterSpec,
    images: Vec<ImageSpec>,
    given: Vec<StageSpec>,
    swap: BTreeMap<String, StageSpec>,
    omit: Vec<String>,
    gateway: Option<Gateway>,
    waive: Vec<Waiver>,
}

/// An overlay file whose variables are still open.
#[derive(Clone, Debug)]
pub struct OverlayFile(Template);

pub(super) struct Overlay<'a> {
    file: &'a Template,
    spec: OverlaySpec,
}

impl OverlayFile {
    pub fn is_one(file: &SourceFile) -> bool {
        Self::read(file).is_ok()
    }

    pub fn read(file: &SourceFile) -> Result<Self, InputError> {
        Template::read(file, "Overlay").map(Self)
    }

    /// Whether `--set` may name this variable.
    pub fn has_variable(&self, name: &str) -> bool {
        self.0.uses(name)
    }

    pub(super) fn resolve(&self, pinned: &Cell) -> Result<Overlay<'_>, InputError> {
        let file = &self.0;
        let mut spec: OverlaySpec = file.typed("", &file.filled(&file.vars(pinned)?)?)?;
        for (index, stage) in spec.given.iter_mut().enumerate() {
            file.anchor_stage(&format!("/given/{index}"), stage)?;
        }
        for (name, stage) in &mut spec.swap {
            file.anchor_stage(&swap_at(name), stage)?;
            stage.name = Some(name.clone());
        }
        file.anchor(&mut spec.cluster, &mut spec.images, &mut spec.waive);
        Ok(Overlay { file, spec })
    }
}

fn swap_at(name: &str) -> String {
    format!("/swap/{}", Field::escape(name))
}

impl Overlay<'_> {
    /// What it sets of the suite's variables, the built-in ones included.
    pub fn values(&self, suite_has: impl Fn(&str) -> bool) -> Result<Cell, InputError> {
        let OverlaySpec { vars, cluster, .. } = &self.spec;
        if let Some(name) = vars.keys().find(|name| !suite_has(name) && !self.file.uses(name)) {
            let cause = format!("the suite has no variable `{name}`");
            return Err(self.file.error(&format!("/vars/{}", Field::escape(name)), cause));
        }
        let axes = [
            ("provider", cluster.provider.map(|provider| provider.to_string())),
            ("kubernetes", cluster.kubernetes.map(String::from)),
            ("profile", cluster.profile.map(|profile| profile.to_string())),
        ];
        let axes = axes.into_iter().filter_map(|(axis, value)| Some((axis.to_owned(), value?)));
        Ok(vars.clone().into_iter().chain(axes).collect())
    }

    pub fn lay_over(self, suite: &mut SuiteSpec) -> Result<(), InputError> {
        let OverlaySpec { cluster, images, given, swap, omit, gateway, waive, .. } = self.spec;
        let swapped = swap.into_iter().map(|(name, stage)| (swap_at(&name), name, Some(stage)));
        let omitted = omit.into_iter().enumerate().map(|(index, name)| (format!("/omit/{index}"), name, None));
        for (pointer, name, new) in swapped.chain(omitted) {
            if !swap_stages(suite, &name, new.as_ref()) {
                let error = self.file.error(&pointer, format!("the suite {} has no stage `{name}`", suite.name));
                return Err(error.help(format!("give one of its stages `name: {name}`")));
            }
        }
        suite.cluster.take_over(cluster);
        suite.add_images(images);
        suite.given.extend(given);
        suite.gateway = gateway.or(suite.gateway.take());
        suite.waive.extend(waive);
        Ok(())
    }
}

/// Puts `new`, or nothing, in the place of each stage of that name, and tells whether there was one.
fn swap_stages(suite: &mut SuiteSpec, name: &str, new: Option<&StageSpec>) -> bool {
    let is_named = |stage: &StageSpec| stage.name.as_deref() == Some(name);
    let mut found = false;
    for list in StageList::ALL {
        let stages = suite.stages_mut(list);
        found |= stages.iter().any(is_named);
        *stages = stages.drain(..).filter_map(|old| if is_named(&old) { new.cloned() } else { Some(old) }).collect();
    }
    found
}
