//! Cuts a failing stack down to the fewest objects that still give one finding.

use std::path::Path;

use super::{
    Target,
    chart::{self, Grain},
    export::{Export, SUITE},
    minimise::{Items, needed},
    target::essence,
};
use crate::{
    check,
    evidence::{Evidence, Installer},
    host::{OwnFolder, Progress},
    install::Prepared,
    manifest::InputError,
    model::{Finding, Object, ObjectId, Phase},
    run::{self, Context, Failure, Plan, Rendered, Skippable},
};

pub struct Shrunk {
    pub finding: Finding,
    pub objects_before: usize,
    pub objects: Vec<ObjectId>,
    pub clusters: usize,
    pub caveats: Vec<String>,
}

struct Shrinker<'a> {
    plan: Plan,
    whole: Rendered,
    finding: Finding,
    context: &'a Context,
    clusters: usize,
    grain: Grain,
    /// The last stack that showed the finding on a cluster, with what was seen.
    best: (Items, Evidence, Finding),
}

/// Writes the smallest stack as a suite in `output`.
pub async fn shrink(mut plan: Plan, target: &Target, output: &Path, context: &Context) -> Result<Shrunk, Failure> {
    OwnFolder::at(output).claim([SUITE])?;
    let expected = std::mem::take(&mut plan.policy.expectations);
    plan.suite.spec.snapshots = None;
    if let Some(check) = &target.check {
        let named = || check::all().into_iter().filter(|known| check.matches(known.id));
        skip_after(&mut plan, named().filter_map(|check| check.needs).fold(Phase::Reinstall, Phase::max));
    }
    let mut whole = Rendered::of(&plan, &context.reader).await?;
    context.progress.stage("running the whole stack");
    let (evidence, findings) = attempt(&plan, whole.clone(), context).await?;
    let nothing = || InputError::new("", "the run gives no such finding, so there is nothing to shrink");
    let is_meant = |finding: &Finding| match target.is_given() || expected.is_empty() {
        true => target.matches(finding),
        false => finding.unmerged().iter().any(|part| expected.iter().any(|one| one.is_met_by(part))),
    };
    let finding = findings.into_iter().find(is_meant).ok_or_else(nothing)?;
    skip_after(&mut plan, finding.phase);
    let objects: Vec<Object> = stages(&mut whole).flat_map(|prepared| prepared.stage.objects.iter().cloned()).collect();
    let pinned = pinned(&objects, &finding, &evidence);
    let best = ((0..objects.len()).collect(), evidence, finding.clone());
    let mut shrinker = Shrinker { plan, whole, finding, context, clusters: 1, best, grain: Grain::Objects };
    shrinker.minimise(pinned).await?;

    let Shrinker { plan, clusters, best: (_, evidence, finding), .. } = shrinker;
    let export = Export::new(&plan, &evidence, &[&finding]);
    OwnFolder::at(output).replace(&export.files)?;
    let kept = evidence
        .given
        .iter()
        .chain(&evidence.previous)
        .chain(&evidence.stages)
        .filter(|stage| stage.installer != Installer::Command);
    let (objects_before, objects) =
        (objects.len(), kept.flat_map(|stage| &stage.objects).map(|o| o.id().clone()).collect());
    Ok(Shrunk { caveats: export.caveats(), finding, objects_before, objects, clusters })
}

fn stages(rendered: &mut Rendered) -> impl Iterator<Item = &mut Prepared> {
    rendered.given.iter_mut().chain(&mut rendered.previous).chain(&mut rendered.stages)
}

/// Leaves out the phases that come after this one.
fn skip_after(plan: &mut Plan, phase: Phase) {
    let later = [
        (Phase::HelmTest, Skippable::HelmTest),
        (Phase::Reinstall, Skippable::Reinstall),
        (Phase::Resilience, Skippable::Resilience),
        (Phase::Rollback, Skippable::Rollback),
        (Phase::Uninstall, Skippable::Uninstall),
    ];
    for flags in &mut plan.options.cluster.iter_mut() {
        flags.skip.extend(later.iter().filter(|(skippable, _)| *skippable > phase).map(|(_, skip)| *skip));
    }
}

/// The finding's object and those that its fix names, but not those that merely suffered from it.
fn pinned(objects: &[Object], finding: &Finding, evidence: &Evidence) -> Items {
    let suffered = |id: &ObjectId| evidence.refusals().any(|refusal| refusal.object == *id);
    let is_pinned =
        |id: &ObjectId| finding.object.as_ref() == Some(id) || (finding.related.contains(id) && !suffered(id));
    objects.iter().enumerate().filter(|(_, object)| is_pinned(object.id())).map(|(index, _)| index).collect()
}

/// The evidence of the first run, which for an upgrade is the upgrade, and the findings of all.
async fn attempt(plan: &Plan, rendered: Rendered, context: &Context) -> Result<(Evidence, Vec<Finding>), Failure> {
    let quiet = Context { progress: Progress::silent(), ..context.clone() };
    let (mut evidence, mut findings) = (None, Vec::new());
    for run in run::run_rendered(plan, rendered, &quiet).await {
        run.failure.map_or(Ok(()), Err)?;
        evidence.get_or_insert(run.evidence);
        findings.extend(run.report.findings);
    }
    Ok((evidence.unwrap_or_default(), findings))
}

impl Shrinker<'_> {
    async fn minimise(&mut self, mut base: Items) -> Result<(), Failure> {
        let all = self.best.0.clone();
        let others = |base: &Items| all.difference(base).copied().collect::<Vec<_>>();
        if self.whole.all().any(|prepared| prepared.release.is_some()) && !self.shows(&all).await? {
            self.grain = Grain::Templates;
        }
        let is_foreseen = self.lints(&all)?;
        if is_foreseen {
            base.extend(needed(&base, &others(&base), &mut async |items| self.lints(items)).await?);
        }
        let spec = &mut self.plan.suite.spec;
        let steps = (std::mem::take(&mut spec.setup), std::mem::take(&mut spec.scenarios));
        if (!steps.0.is_empty() || !steps.1.is_empty()) && !self.shows(&all).await? {
            (self.plan.suite.spec.setup, self.plan.suite.spec.scenarios) = steps;
        }
        let mut holds =
            async |items: &Items| Ok::<_, Failure>((!is_foreseen || self.lints(items)?) && self.shows(items).await?);
        base.extend(needed(&base, &others(&base), &mut holds).await?);
        // Halving assumes that more objects never hide the fault, so the result is proved by a run of its own.
        if self.best.0 != base {
            self.shows(&base).await?;
        }
        Ok(())
    }

    fn cut(&self, items: &Items) -> Result<Rendered, Failure> {
        let (mut cut, mut indexes) = (self.whole.clone(), 0..);
        for prepared in stages(&mut cut) {
            let kept = prepared.stage.objects.iter().zip(&mut indexes).filter(|(_, index)| items.contains(index));
            let kept = kept.map(|(object, _)| object).collect();
            chart::cut(prepared, kept, self.grain)?;
        }
        let acts =
            |Prepared { stage, .. }: &Prepared| !stage.objects.is_empty() || stage.installer == Installer::Command;
        cut.given.retain(acts);
        cut.previous.retain(acts);
        // An upgrade to a chart that renders nothing deletes the old one's objects.
        let old = || cut.previous.iter().flat_map(|old| &old.stage.chart);
        cut.stages
            .retain(|new| acts(new) || new.stage.chart.iter().any(|new| old().any(|old| old.is_same_release(new))));
        Ok(cut)
    }

    fn lints(&self, items: &Items) -> Result<bool, Failure> {
        let judgement = check::judge(&run::first_evidence(&self.plan, &self.cut(items)?), &check::all());
        Ok(judgement.findings.iter().any(|finding| finding.fingerprint == self.finding.fingerprint))
    }

    async fn shows(&mut self, items: &Items) -> Result<bool, Failure> {
        let cut = self.cut(items)?;
        if cut.stages.is_empty() {
            return Ok(false);
        }
        self.clusters += 1;
        self.context.progress.stage(format!("trying {} objects", items.len()));
        let (evidence, findings) = match attempt(&self.plan, cut, self.context).await {
            // A cut `given` may not install, which says that this cut is no good and no more.
            Err(Failure::Machine(_)) => return Ok(false),
            other => other?,
        };
        let is_same = |finding: &Finding| {
            let words = essence(&self.finding)
                .is_none_or(|words| finding.observed.as_ref().is_some_and(|said| said.contains(&words)));
            finding.fingerprint == self.finding.fingerprint && finding.severity == self.finding.severity && words
        };
        let found = findings.into_iter().find(is_same);
        Ok(found.map(|finding| self.best = (items.clone(), evidence, finding)).is_some())
    }
}
