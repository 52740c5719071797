//! What the user has said about how findings are to be weighed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    model::{Depth, Finding, Severity},
    suite::policy::{Expectation, Waiver},
};

#[derive(Clone, Debug)]
pub struct Policy {
    pub waivers: Vec<Waiver>,
    pub baseline: Baseline,
    /// With any of these, they alone decide the verdict.
    pub expectations: Vec<Expectation>,
    pub expect: Expect,
    pub fail_on: Severity,
    pub require: Option<Depth>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            waivers: Vec::new(),
            baseline: Baseline::default(),
            expectations: Vec::new(),
            expect: Expect::Present,
            fail_on: Severity::Error,
            require: None,
        }
    }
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
pub struct Baseline(BTreeMap<String, Severity>);

impl Baseline {
    /// A known warning that has become an error is news.
    pub fn covers(&self, finding: &Finding) -> bool {
        self.0.get(&finding.fingerprint).is_some_and(|&known| known >= finding.severity)
    }
}

impl<'a> FromIterator<&'a Finding> for Baseline {
    fn from_iter<I: IntoIterator<Item = &'a Finding>>(findings: I) -> Self {
        let mut known = BTreeMap::new();
        for finding in findings {
            let severity = known.entry(finding.fingerprint.clone()).or_insert(finding.severity);
            *severity = finding.severity.max(*severity);
        }
        Self(known)
    }
}
