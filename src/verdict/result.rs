//! Pass, fail or error.

use std::fmt;

use serde::{Deserialize, Serialize};

/// How a run ended. Of several runs, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The stack conforms.
    Pass,
    /// The stack is at fault.
    Fail,
    /// The harness could not do its job, so nothing is proved.
    #[default]
    Error,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
