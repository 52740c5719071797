//! The shape of a check.

use super::Facts;
use crate::{
    evidence::Observation,
    model::{Depth, Finding, Phase},
};

/// One kind of fault, and the rule that finds it.
#[derive(Clone, Copy, Debug)]
pub struct Check {
    /// `family/name`. It never changes once released.
    pub id: &'static str,
    /// The shallowest depth at which the rule can say anything. Below it the rule is not called.
    pub depth: Depth,
    /// The phase whose evidence the rule needs. If that phase was left out, the rule is not called.
    pub needs: Option<Phase>,
    /// What its silence rests on. If one of these is unavailable, the check is not checked.
    pub reads: &'static [Observation],
    /// The fault, in one line.
    pub summary: &'static str,
    /// Why it happens, and what users see.
    pub cause: &'static str,
    /// How to mend it.
    pub remediation: &'static str,
    pub rule: fn(&Facts<'_>, &mut Outcome),
}

impl Check {
    /// What most checks of a cluster read: the state of a stack that was installed.
    pub const STATE: &[Observation] = &[Observation::Installation, Observation::Objects];
}

/// What a rule has to say. One that says nothing was not applicable.
#[derive(Debug, Default)]
pub struct Outcome {
    pub(super) judged: bool,
    pub(super) findings: Vec<Finding>,
    pub(super) undecided: Vec<String>,
}

impl Outcome {
    /// There was something to judge. With no finding and nothing undecided, the check has passed.
    pub fn judged(&mut self) {
        self.judged = true;
    }

    pub fn report(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    /// There was something to judge, and the evidence cannot decide it. The check has not passed.
    pub fn not_checked(&mut self, reason: impl Into<String>) {
        let reason = reason.into();
        if !self.undecided.contains(&reason) {
            self.undecided.push(reason);
        }
    }
}
