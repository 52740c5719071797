//! An image that is loaded into the cluster, as a suite, an overlay or the command line gives it.

use std::{fmt, str::FromStr};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::StageList;
use crate::model::Source;

/// An image that is loaded into the cluster.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageSpec {
    /// A Docker or OCI archive.
    pub archive: String,
    /// An image of the stack that this one takes the place of, wherever it is named, ConfigMaps too.
    pub replace: Option<String>,
    /// The lists of stages in which it is replaced. Default: `install` alone.
    #[serde(rename = "in", default = "the_stack", skip_serializing_if = "is_the_stack")]
    pub lists: Vec<StageList>,
    #[serde(skip)]
    pub archive_source: Option<Source>,
    #[serde(skip)]
    pub replace_source: Option<Source>,
}

fn the_stack() -> Vec<StageList> {
    vec![StageList::Install]
}

fn is_the_stack(lists: &[StageList]) -> bool {
    lists == the_stack()
}

impl ImageSpec {
    /// One that is loaded and replaces nothing.
    pub fn of_archive(archive: &str) -> Self {
        Self { archive: archive.into(), replace: None, lists: the_stack(), archive_source: None, replace_source: None }
    }
}

/// `ARCHIVE` or `IMAGE=ARCHIVE`.
impl FromStr for ImageSpec {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            None => Ok(Self::of_archive(text)),
            Some(("", _) | (_, "")) => Err("write it as ARCHIVE or IMAGE=ARCHIVE"),
            Some((image, archive)) => Ok(Self { replace: Some(image.into()), ..Self::of_archive(archive) }),
        }
    }
}

impl fmt::Display for ImageSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.replace.iter().try_for_each(|image| write!(f, "{image}="))?;
        f.write_str(&self.archive)
    }
}
