//! What is known of a chart beyond the objects that it renders.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use regex::Regex;
use serde::{Deserialize, Serialize};

use crate::model::{Object, ObjectId, Objects, Source, chart::ChartSource};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Chart {
    pub release: String,
    pub namespace: String,
    /// The version of Helm.
    pub helm: String,
    /// Whether the user asked for that, and so says which one the stack's users have.
    pub is_helm_chosen: bool,
    /// The hooks of `helm test`, which are no part of the stack.
    pub tests: Objects,
    /// The objects that an upgrade renders otherwise than an install.
    pub as_upgrade: Objects,
    pub variants: Vec<Variant>,
    pub latent: Vec<LatentFault>,
    /// The API versions that its templates ask `.Capabilities` for.
    pub asks_for: BTreeSet<String>,
    /// The numbers such as `1e+06` that stand so in its files or values.
    pub floats: BTreeSet<String>,
    pub uses_revision: bool,
    pub uses_lookup: bool,
    /// The images that the harness has swapped in it, old and new.
    #[serde(skip)]
    pub swaps: Vec<(String, String)>,
    /// A bundle holds these as files.
    #[serde(skip)]
    pub source: Arc<ChartSource>,
}

/// The chart under another name, or in another namespace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variant {
    pub change: Move,
    pub release: String,
    pub namespace: String,
    /// The objects that are new or differ, and those that are gone.
    pub changed: Objects,
    pub dropped: BTreeSet<ObjectId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Move {
    OtherName,
    LongName,
    OtherNamespace,
}

/// What keeps a chart from rendering under other values.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LatentFault {
    pub source: Source,
    /// The value that brings it out when it is true.
    pub switch: Option<String>,
    pub cause: String,
}

/// One run of `helm test`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct HelmTest {
    pub stage: usize,
    /// Helm's error, and the logs of the tests' pods.
    pub failure: Option<String>,
    /// Why a test's image could not be pulled.
    pub unpulled: Option<String>,
}

impl Chart {
    /// The whole numbers in a text that stand as Go prints a float of a million or more.
    pub fn floats_in(text: &str) -> impl Iterator<Item = &str> {
        static FLOAT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?-u)\b[1-9](\.\d+)?e\+\d\d").expect("a valid pattern"));
        let found =
            text.contains("e+").then(|| FLOAT.find_iter(text)).into_iter().flatten().map(|found| found.as_str());
        found.filter(|float| float.parse::<f64>().is_ok_and(|number| number >= 1e6 && number.fract() == 0.0))
    }

    pub fn is_v3(&self) -> bool {
        self.helm.starts_with("3.")
    }

    pub fn is_same_release(&self, other: &Self) -> bool {
        (&self.release, &self.namespace) == (&other.release, &other.namespace)
    }

    pub fn variant(&self, change: Move) -> Option<&Variant> {
        self.variants.iter().find(|variant| variant.change == change)
    }

    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.tests.iter().chain(&self.as_upgrade).chain(self.variants.iter().flat_map(|variant| &variant.changed))
    }

    pub fn sets_mut(&mut self) -> impl Iterator<Item = &mut Objects> {
        [&mut self.tests, &mut self.as_upgrade].into_iter().chain(self.variants.iter_mut().map(|v| &mut v.changed))
    }
}

impl Variant {
    /// All of its objects, given those of the chart as it is installed.
    pub fn objects(&self, own: &Objects) -> Objects {
        let is_kept = |object: &&Object| !self.dropped.contains(object.id()) && !self.changed.contains(object.id());
        own.iter().filter(is_kept).chain(&self.changed).collect()
    }
}
