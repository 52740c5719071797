//! Runs the checks side by side, and folds each symptom into the finding that explains it.

use std::collections::{BTreeMap, BTreeSet};

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Check, Facts, Outcome, catalog, causes, coverage, merge};
use crate::{
    evidence::{Evidence, Omission},
    model::{Depth, Finding, Phase, Severity, Symptom},
    redact::Redactor,
};

/// How a check ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Status {
    /// It judged something and found no fault.
    Passed,
    /// It found an error.
    Failed,
    /// It found warnings only.
    Warned,
    /// All that it found is waived.
    Waived,
    /// It could not run, or could not decide.
    NotChecked,
    /// It had nothing to judge.
    NotApplicable,
}

impl Status {
    /// The status of a check with these findings, if there are any.
    pub(crate) fn of<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Option<Self> {
        let worst = findings.into_iter().map(|finding| finding.severity).max()?;
        Some(if worst == Severity::Error { Self::Failed } else { Self::Warned })
    }
}

/// One check's line in a report.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// `family/name`.
    pub id: String,
    /// How it ended.
    pub status: Status,
    /// Why it was not checked or not applicable, or what it could not decide beside its findings.
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Judgement {
    pub checks: Vec<CheckResult>,
    /// Errors first, then in the order of the files.
    pub findings: Vec<Finding>,
}

pub fn judge(evidence: &Evidence, checks: &[&Check]) -> Judgement {
    let lint = |evidence: &Evidence| judge(evidence, &catalog::all()).findings;
    Facts::with(evidence, lint, |facts| {
        let (checks, findings): (_, Vec<_>) = checks.par_iter().map(|check| run(check, facts)).unzip();
        let mut judgement = Judgement { checks, findings: findings.into_iter().flatten().collect() };
        judgement.fold_symptoms();
        judgement.findings = merge::alike(judgement.findings);
        judgement.finish();
        judgement
    })
}

fn run(check: &Check, facts: &Facts<'_>) -> (CheckResult, Vec<Finding>) {
    let mut outcome = Outcome::default();
    let (status, reason) = obstacle(check, facts).unwrap_or_else(|| {
        (check.rule)(facts, &mut outcome);
        coverage::qualify(check, facts, &mut outcome);
        quiet_status(&outcome)
    });
    let findings = outcome.findings.into_iter().map(|finding| complete(finding, check, facts));
    (CheckResult { id: check.id.into(), status, reason }, findings.collect())
}

/// Why a check cannot run at all.
fn obstacle(check: &Check, evidence: &Evidence) -> Option<(Status, Option<String>)> {
    let (status, reason) = match check.needs.and_then(|phase| evidence.omitted.get(&phase)) {
        Some(Omission::NotApplicable(reason)) => (Status::NotApplicable, reason.as_str()),
        _ if check.depth > evidence.setting.depth && check.depth == Depth::Pods => {
            (Status::NotChecked, "needs running pods: run with --cluster native, kind or k3s")
        }
        Some(Omission::NotRun(reason) | Omission::OnRequest(reason)) => (Status::NotChecked, reason.as_str()),
        None if coverage::never_began(check, evidence) => (Status::NotChecked, coverage::UNFINISHED),
        None if check.depth > evidence.setting.depth => {
            (Status::NotChecked, "needs an API server: use `shakedown run`")
        }
        None => return None,
    };
    Some((status, Some(reason.to_owned())))
}

/// The status of a check that ran, leaving its findings aside.
fn quiet_status(outcome: &Outcome) -> (Status, Option<String>) {
    match outcome.undecided.as_slice() {
        [] if outcome.judged || !outcome.findings.is_empty() => (Status::Passed, None),
        [] => (Status::NotApplicable, None),
        few @ ([_] | [_, _] | [_, _, _]) => (Status::NotChecked, Some(few.join("; "))),
        many => (Status::NotChecked, Some(format!("{}; and {} more", many[..2].join("; "), many.len() - 2))),
    }
}

fn complete(mut finding: Finding, check: &Check, facts: &Facts<'_>) -> Finding {
    finding.check = check.id.into();
    finding.help.get_or_insert_with(|| check.remediation.into());
    if let Some(phase) = check.needs.filter(|&phase| phase > finding.phase) {
        finding.phase = phase;
    }
    if finding.source.is_none() {
        finding.source =
            finding.object.as_ref().and_then(|id| facts.shipped_ancestor(id)?.at("/metadata/name").source());
    }
    finding.fingerprint = causes::fingerprint(&finding);
    finding.causes = causes::of(&finding);
    finding
}

impl Judgement {
    fn fold_symptoms(&mut self) {
        let mut causes: BTreeMap<Symptom, Vec<usize>> = BTreeMap::new();
        for (index, finding) in self.findings.iter().enumerate() {
            finding.explains.iter().for_each(|symptom| causes.entry(symptom.clone()).or_default().push(index));
        }
        let mut explains: Vec<_> = self.findings.iter().map(|finding| finding.explains.clone()).collect();
        let mut folded = BTreeSet::new();
        for index in 0..self.findings.len() {
            let symptom = self.findings[index].clone();
            let candidates = symptom.symptom.as_ref().and_then(|symptom| causes.get(symptom)).into_iter().flatten();
            // Of several causes the gravest takes it, so that a mere risk is not raised beside a certain fault.
            let candidates = candidates.rev().filter(|&cause| *cause != index);
            let Some(&cause) = candidates.max_by_key(|&&cause| self.findings[cause].severity) else { continue };
            // What the folded finding explained is now explained by its cause.
            for explained in std::mem::take(&mut explains[index]) {
                let known = causes.get_mut(&explained).into_iter().flatten();
                known.filter(|known| **known == index).for_each(|known| *known = cause);
                explains[cause].push(explained);
            }
            let cause = &mut self.findings[cause];
            cause.parts.extend(symptom.parts.iter().cloned());
            if symptom.phase == Phase::Scenarios {
                cause.parts.push(symptom.clone());
            }
            // A check that names its causes knows them better than the cluster's words do.
            if cause.causes.is_empty()
                && matches!(symptom.symptom, Some(Symptom::Refused(_)))
                && symptom.object == cause.object
            {
                cause.causes.clone_from(&symptom.causes);
            }
            cause.related.extend(symptom.related);
            cause.severity = cause.severity.max(symptom.severity);
            cause.observed = cause.observed.take().or(symptom.observed);
            cause.related.extend(symptom.object.filter(|id| Some(id) != cause.object.as_ref()));
            for result in self.checks.iter_mut().filter(|r| r.id == symptom.check && r.status == Status::Passed) {
                result.status = Status::NotApplicable;
                result.reason = Some(format!("what it saw is reported as {}", cause.check));
            }
            folded.insert(index);
        }
        let findings = std::mem::take(&mut self.findings).into_iter().enumerate();
        self.findings = findings.filter(|(index, _)| !folded.contains(index)).map(|(_, finding)| finding).collect();
    }

    /// Takes apart each merged finding of which a part is singled out, so that the others stand by themselves.
    pub fn unmerge(&mut self, is_singled_out: impl Fn(&Finding) -> bool) {
        let parted: Vec<_> = self.findings.extract_if(.., |whole| whole.parts.iter().any(&is_singled_out)).collect();
        if !parted.is_empty() {
            self.findings.extend(parted.into_iter().flat_map(|whole| whole.parts));
            self.finish();
        }
    }

    /// A baseline has its causes as they were reported.
    pub fn redact_causes(&mut self, redactor: &Redactor) {
        self.findings
            .iter_mut()
            .flat_map(|finding| &mut finding.causes)
            .for_each(|cause| *cause = redactor.text(cause));
    }

    fn finish(&mut self) {
        self.findings.sort_by_cached_key(|f| (std::cmp::Reverse(f.severity), f.source.is_none(), f.source.clone()));
        let mut seen = BTreeSet::new();
        self.findings.retain(|finding| seen.insert((finding.fingerprint.clone(), finding.message.clone())));
        for finding in &mut self.findings {
            finding.related.sort();
            finding.related.dedup();
        }
        for result in &mut self.checks {
            if let Some(status) = Status::of(self.findings.iter().filter(|finding| finding.check == result.id)) {
                result.reason = result.reason.take().filter(|_| result.status == Status::NotChecked);
                result.status = status;
            }
        }
    }
}
