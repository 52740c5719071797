//! Sets waived findings aside, and notices waivers that have outlived their fault.

use std::{collections::BTreeMap, fmt::Display};

use serde::{Deserialize, Serialize};

use super::policy::Unused;
use crate::{
    check::{Judgement, Status, waiver},
    model::Finding,
    suite::policy::Waiver,
};

/// A waiver that was used, with all that it covered.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Waived {
    pub check: String,
    pub object: Option<String>,
    pub reason: String,
    pub findings: Vec<Finding>,
}

impl Waived {
    /// What the waiver names.
    pub fn subject(&self) -> String {
        subject(&self.check, self.object.as_ref())
    }
}

fn subject(check: impl Display, object: Option<impl Display>) -> String {
    object.map_or_else(|| check.to_string(), |object| format!("{check} on {object}"))
}

/// Moves what the waivers cover out of the judgement. A finding that several cover goes to the first.
pub(super) fn set_aside(judgement: &mut Judgement, waivers: &[Waiver]) -> Vec<Waived> {
    let mut used = Vec::new();
    for waiver in waivers {
        let findings: Vec<_> = judgement.findings.extract_if(.., |finding| waiver.covers(finding)).collect();
        for result in judgement.checks.iter_mut().filter(|result| findings.iter().any(|f| f.check == result.id)) {
            let left = judgement.findings.iter().filter(|finding| finding.check == result.id);
            result.status = Status::of(left).unwrap_or(Status::Waived);
        }
        if !findings.is_empty() {
            let object = waiver.object.as_ref().map(ToString::to_string);
            used.push(Waived { check: waiver.check.to_string(), object, reason: waiver.reason.clone(), findings });
        }
    }
    used
}

/// Tells at each finding that a waiver would cover, had it not expired.
pub(super) fn note_expired(judgement: &mut Judgement, expired: &[Waiver]) {
    for finding in &mut judgement.findings {
        if let Some(last) = expired.iter().filter(|waiver| waiver.covers(finding)).find_map(|waiver| waiver.expires) {
            finding.message += &format!(" (its waiver held until {last})");
        }
    }
}

/// Warns of each waiver that covers nothing although a check that it names has run. Returns the warnings that are
/// deferred, by what each waiver names.
pub(super) fn warn_of_unused(judgement: &mut Judgement, waivers: &[Waiver], mode: Unused) -> BTreeMap<String, Finding> {
    let is_unused = |waiver: &&Waiver| {
        let mut named = judgement.checks.iter().filter(|result| waiver.check.matches(&result.id)).peekable();
        let could_tell = named.peek().is_none() || named.any(|result| result.status != Status::NotChecked);
        could_tell && !judgement.findings.iter().any(|finding| waiver.covers(finding))
    };
    let subjects =
        waivers.iter().filter(is_unused).map(|unused| (subject(&unused.check, unused.object.as_ref()), unused));
    let unused: BTreeMap<_, _> =
        subjects.map(|(subject, it)| (subject.clone(), waiver::unused(&subject, &it.source))).collect();
    let (now, deferred) = match mode {
        Unused::Warn => (unused, BTreeMap::new()),
        Unused::Defer => (BTreeMap::new(), unused),
        Unused::Ignore => return BTreeMap::new(),
    };
    if let Some(result) = judgement.checks.iter_mut().find(|result| result.id == waiver::CHECK.id)
        && !waivers.is_empty()
        && deferred.is_empty()
    {
        result.status = Status::of(now.values()).unwrap_or(Status::Passed);
    }
    judgement.findings.extend(now.into_values());
    deferred
}
