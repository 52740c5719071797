//! The headings of a review.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    Access,
    Webhooks,
    Ports,
    Identity,
    Images,
    Schemas,
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Access => "Wider RBAC",
            Self::Webhooks => "Webhooks",
            Self::Ports => "Ports",
            Self::Identity => "UIDs and privileges",
            Self::Images => "Images",
            Self::Schemas => "CRD versions and fields",
        })
    }
}
