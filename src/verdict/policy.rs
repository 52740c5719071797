//! What the user has said about how findings are to be weighed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    check,
    model::{Depth, Finding, Severity},
    suite::policy::{Expectation, Waiver},
};

#[derive(Clone, Debug)]
pub struct Policy {
    pub waivers: Vec<Waiver>,
    pub unused: Unused,
    pub baseline: Baseline,
    /// With any of these, they alone decide the verdict.
    pub expectations: Vec<Expectation>,
    /// What the reproduction lacks.
    pub incomplete: Vec<String>,
    pub expect: Expect,
    pub fail_on: Severity,
    pub require: Option<Depth>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            waivers: Vec::new(),
            unused: Unused::Warn,
            baseline: Baseline::default(),
            expectations: Vec::new(),
            incomplete: Vec::new(),
            expect: Expect::Present,
            fail_on: Severity::Error,
            require: None,
        }
    }
}

/// What comes of a waiver that a run does not need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unused {
    Warn,
    /// It is one cell of several, and the report of them all decides.
    Defer,
    /// Flags have left out cells that may need it.
    Ignore,
}

/// What a reproduction is run for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Expect {
    /// Reproduce the fault
    #[default]
    Present,
    /// Prove it gone
    Absent,
}

/// The findings of an earlier report, by fingerprint.
#[derive(Clone, Debug, Default)]
pub struct Baseline(BTreeMap<String, Vec<Finding>>);

impl Baseline {
    /// A known warning that has become an error is news, and so is another cause on the same object.
    pub fn covers(&self, finding: &Finding) -> bool {
        // A report may have the parts of a merged finding one by one.
        self.has(finding) || finding.unmerged().iter().all(|part| self.has(part))
    }

    fn has(&self, finding: &Finding) -> bool {
        let known = self.0.get(&finding.fingerprint).map(Vec::as_slice).unwrap_or_default();
        let news = finding.causes.iter().filter(|cause| !known.iter().any(|known| has_cause(known, cause)));
        known.iter().any(|known| known.severity >= finding.severity)
            && news.count() <= known.iter().map(untold).max().unwrap_or(0)
    }
}

/// A report need not list causes, and its words tell them too.
fn has_cause(finding: &Finding, cause: &String) -> bool {
    let mut said = [&finding.message].into_iter().chain(&finding.observed).chain(&finding.help);
    match finding.causes.is_empty() {
        false => finding.causes.contains(cause),
        true => {
            said.any(|text| text.contains(cause) || check::gist(text).contains(cause))
                || finding.diff.iter().any(|change| change.field() == *cause)
                || finding.related.iter().any(|id| id.name == *cause)
        }
    }
}

/// How many causes a finding that lists none only counts, as in `and 2 more`.
fn untold(finding: &Finding) -> usize {
    let count = finding.message.strip_suffix(" more").and_then(|start| start.rsplit_once(", and ")?.1.parse().ok());
    count.filter(|_| finding.causes.is_empty()).unwrap_or(0)
}

impl<'a> FromIterator<&'a Finding> for Baseline {
    fn from_iter<I: IntoIterator<Item = &'a Finding>>(findings: I) -> Self {
        let mut known = BTreeMap::<_, Vec<_>>::new();
        findings
            .into_iter()
            .for_each(|finding| known.entry(finding.fingerprint.clone()).or_default().push(finding.clone()));
        Self(known)
    }
}
