//! The verdict of one run.

use std::collections::BTreeSet;

use super::{Expected, Policy, Verdict, Waived, expect, waive};
use crate::{
    check::{self, CheckResult, Judgement, Status},
    evidence::Evidence,
    model::{Depth, Finding, Severity},
};

#[derive(Clone, Debug, Default)]
pub struct Decision {
    pub verdict: Verdict,
    pub reason: String,
    pub checks: Vec<CheckResult>,
    /// All that is not waived.
    pub findings: Vec<Finding>,
    /// The fingerprints of those findings that the baseline has too.
    pub baselined: BTreeSet<String>,
    pub waivers: Vec<Waived>,
    /// See [`Unused::Defer`](super::Unused::Defer).
    pub unused_here: std::collections::BTreeMap<String, Finding>,
    pub expectations: Vec<Expected>,
}

/// `error` is what kept the harness from finishing the run. What was judged until then is kept.
pub fn decide(mut judgement: Judgement, evidence: &Evidence, policy: &Policy, error: Option<&str>) -> Decision {
    let depth = evidence.setting.depth;
    let expectations: Vec<_> =
        policy.expectations.iter().map(|e| expect::look_for(e, &judgement, depth, &policy.incomplete)).collect();
    let unchecked = policy.require.and_then(|required| left_unchecked(&judgement, evidence, required));
    let today = jiff::tz::Offset::UTC.to_datetime(evidence.setting.now).date();
    let (waivers, expired): (Vec<_>, Vec<_>) =
        policy.waivers.iter().cloned().partition(|waiver| waiver.expires.is_none_or(|last| today <= last));
    judgement.unmerge(|part| waivers.iter().any(|waiver| waiver.covers(part)));
    let mut unused_here = match error {
        None => waive::warn_of_unused(&mut judgement, &policy.waivers, policy.unused),
        Some(_) => Default::default(),
    };
    unused_here
        .retain(|_, finding| !policy.baseline.covers(finding) && !waivers.iter().any(|waiver| waiver.covers(finding)));
    let waivers = waive::set_aside(&mut judgement, &waivers);
    waive::note_expired(&mut judgement, &expired);
    let (known, new): (Vec<_>, Vec<_>) = judgement.findings.iter().partition(|f| policy.baseline.covers(f));

    let (verdict, reason) = match (error, policy.require) {
        (Some(error), _) => (Verdict::Error, error.to_owned()),
        (None, Some(required)) if depth < required => {
            (Verdict::Error, format!("depth {required} is required, and the run reached {depth}"))
        }
        _ if !expectations.is_empty() => expect::verdict(&expectations, policy.expect),
        _ => {
            let fails = new.iter().any(|finding| finding.severity >= policy.fail_on);
            let waived = waivers.iter().map(|waiver| waiver.findings.len()).sum();
            (if fails { Verdict::Fail } else { Verdict::Pass }, tally(&new, known.len(), waived))
        }
    };
    // A broken install keeps later checks from running, and that is the stack's fault: a failure stands.
    let (verdict, reason) = match unchecked {
        Some(unchecked) if verdict == Verdict::Pass => (Verdict::Error, unchecked),
        _ => (verdict, reason),
    };
    let baselined = known.iter().map(|finding| finding.fingerprint.clone()).collect();
    let Judgement { checks, findings } = judgement;
    Decision { verdict, reason, checks, findings, baselined, waivers, unused_here, expectations }
}

/// Names the checks of the required depth that could not run.
fn left_unchecked(judgement: &Judgement, evidence: &Evidence, required: Depth) -> Option<String> {
    let stack = evidence.stack();
    let was_due = |result: &&CheckResult| {
        check::find(&result.id)
            .map_or(required == Depth::Pods, |check| check::is_required(check, evidence, &stack, required))
    };
    let mut missed = judgement.checks.iter().filter(|result| result.status == Status::NotChecked).filter(was_due);
    let first = missed.next()?;
    let checks = check::and_more(&first.id, 1 + missed.count());
    let reason = first.reason.as_deref().unwrap_or_default();
    Some(format!("depth {required} is required, and {checks} could not be checked: {reason}"))
}

fn tally(new: &[&Finding], baselined: usize, waived: usize) -> String {
    let count = |severity| new.iter().filter(|finding| finding.severity == severity).count();
    let parts = [
        (count(Severity::Error), "error", "errors"),
        (count(Severity::Warning), "warning", "warnings"),
        (baselined, "in the baseline", "in the baseline"),
        (waived, "waived", "waived"),
    ];
    let parts = parts.iter().filter(|(count, ..)| *count > 0);
    let parts: Vec<_> = parts.map(|&(n, one, many)| format!("{n} {}", if n == 1 { one } else { many })).collect();
    if parts.is_empty() { "no findings".into() } else { parts.join(", ") }
}
