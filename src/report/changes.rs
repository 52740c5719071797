//! What a matrix shows that an earlier run of it did not, and the other way round.

use serde::{Deserialize, Serialize};

use super::text::some_of;
use crate::model::{Severity, Source};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Changes {
    /// When the earlier report was made.
    pub since: String,
    pub new: Vec<Entry>,
    pub fixed: Vec<Entry>,
    pub cells: Vec<Turn>,
}

/// One finding, and the cells in which it came or went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub check: String,
    pub severity: Severity,
    pub fingerprint: String,
    pub message: String,
    pub source: Option<Source>,
    pub cells: Vec<String>,
}

/// A cell whose verdict is another. `None` where a matrix does not have it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.new.is_empty() && self.fixed.is_empty() && self.cells.is_empty()
    }

    pub(super) fn tally(&self) -> String {
        format!("{} new, {} fixed, {} with another verdict", self.new.len(), self.fixed.len(), self.cells.len())
    }

    /// Each change as its kind, its subject and its words.
    pub(super) fn rows(&self) -> Vec<[String; 3]> {
        let side = |side: &Option<String>| side.clone().unwrap_or("absent".into());
        let cells = self
            .cells
            .iter()
            .map(|turn| ["cell".into(), turn.name.clone(), format!("{} -> {}", side(&turn.before), side(&turn.after))]);
        let row = |kind: &str, entry: &Entry| {
            let place = entry.source.as_ref().map(|source| format!("{source}: ")).unwrap_or_default();
            let words = format!("{place}{} (in {})", entry.message, some_of(&entry.cells, 4));
            [kind.into(), format!("{}[{}]", entry.severity, entry.check), words]
        };
        cells
            .chain(self.new.iter().map(|entry| row("new", entry)))
            .chain(self.fixed.iter().map(|entry| row("fixed", entry)))
            .collect()
    }
}
