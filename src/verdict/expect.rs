//! Whether a reproduction showed its fault.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Expect, Verdict};
use crate::{
    check::{Judgement, Status},
    model::{Depth, Finding},
    suite::policy::Expectation,
};

/// What became of one entry of `expect`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Expected {
    pub expectation: String,
    pub presence: Presence,
    /// Why it was not checked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Presence {
    Present,
    Absent,
    NotChecked,
}

impl fmt::Display for Presence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

pub(super) fn look_for(expectation: &Expectation, judgement: &Judgement, depth: Depth, lacks: &[String]) -> Expected {
    let mut seen = judgement.findings.iter().flat_map(Finding::unmerged);
    let (presence, reason) = if seen.any(|finding| expectation.is_met_by(finding)) {
        (Presence::Present, None)
    } else {
        let lack = lacks.first().map(|lack| format!("the reproduction is `incomplete`: {lack}"));
        lack.or_else(|| doubt(expectation, judgement, depth))
            .map_or((Presence::Absent, None), |why| (Presence::NotChecked, Some(why)))
    };
    Expected { expectation: expectation.to_string(), presence, reason }
}

/// Why the lack of a matching finding proves nothing.
fn doubt(expectation: &Expectation, judgement: &Judgement, depth: Depth) -> Option<String> {
    let mut named = judgement.checks.iter().filter(|result| expectation.check.matches(&result.id)).peekable();
    if named.peek().is_none() {
        return Some("there is no such check".into());
    }
    let only_foreseen = judgement.findings.iter().any(|f| expectation.concerns(f) && f.observed.is_none());
    if only_foreseen && depth < Depth::Pods {
        return Some(format!("the fault is foreseen at depth {depth}, but only a deeper run can observe it"));
    }
    named.filter(|result| result.status != Status::NotApplicable).find_map(|result| result.reason.clone())
}

pub(super) fn verdict(expected: &[Expected], expect: Expect) -> (Verdict, String) {
    let (unwanted, failure, success) = match expect {
        Expect::Present => (Presence::Absent, "not reproduced", "reproduced"),
        Expect::Absent => (Presence::Present, "still there", "gone"),
    };
    let with = |presence| expected.iter().find(|entry| entry.presence == presence);
    if let Some(entry) = with(unwanted) {
        (Verdict::Fail, format!("{failure}: {}", entry.expectation))
    } else if let Some(Expected { expectation, reason, .. }) = with(Presence::NotChecked) {
        (Verdict::Error, format!("{expectation} was not checked: {}", reason.as_deref().unwrap_or_default()))
    } else {
        let all: Vec<_> = expected.iter().map(|entry| entry.expectation.as_str()).collect();
        (Verdict::Pass, format!("{success}: {}", all.join("; ")))
    }
}
