//! Cuts a failing stack down to the fewest objects that still give one finding.

use std::path::Path;

use super::{
    Target,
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
    model::{ApplyMode, Finding, Object, ObjectId, Phase},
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
    /// The last stack that showed the finding on a cluster, with what was seen.
    best: (Items, Evidence, Finding),
}

/// Writes the smallest stack as a suite in `output`.
pub async fn shrink(mut plan: Plan, target: &Target, output: &Path, context: &Context) -> Result<Shrunk, Failure> {
    OwnFolder::at(output).claim([SUITE])?;
    (plan.suite.spec.snapshots, plan.policy.expectations) = (None, Vec::new());
    if let Some(check) = &target.check {
        let named = || check::all().into_iter().filter(|known| check.matches(known.id));
        skip_after(
            &mut plan,
            if named().any(|check| check.needs == Some(Phase::Uninstall)) {
                Phase::Uninstall
            } else {
                Phase::Reinstall
            },
        );
    }
    let mut whole = Rendered::of(&plan, &context.reader).await?;
    // Part of a chart cannot be installed by Helm, so it is applied as what it renders.
    for prepared in stages(&mut whole).filter(|prepared| prepared.stage.installer == Installer::Helm) {
        (prepared.release, prepared.stage.installer) = (None, Installer::Manifests(ApplyMode::ServerSide));
    }
    context.progress.stage("running the whole stack");
    let (evidence, findings) = attempt(&plan, whole.clone(), context).await?;
    let nothing = || InputError::new("", "the run gives no such finding, so there is nothing to shrink");
    let finding = findings.into_iter().find(|finding| target.matches(finding)).ok_or_else(nothing)?;
    skip_after(&mut plan, finding.phase);
    let objects: Vec<Object> = stages(&mut whole).flat_map(|prepared| prepared.stage.objects.iter().cloned()).collect();
    let pinned = pinned(&objects, &finding, &evidence);
    let best = ((0..objects.len()).collect(), evidence, finding.clone());
    let mut shrinker = Shrinker { plan, whole, finding, context, clusters: 1, best };
    shrinker.minimise(pinned).await?;

    let Shrinker { plan, clusters, best: (kept, evidence, finding), .. } = shrinker;
    let export = Export::new(&plan, &evidence, &[&finding]);
    OwnFolder::at(output).replace(&export.files)?;
    let (objects_before, objects) = (objects.len(), kept.iter().map(|&index| objects[index].id().clone()).collect());
    Ok(Shrunk { caveats: export.caveats(), finding, objects_before, objects, clusters })
}

fn stages(rendered: &mut Rendered) -> impl Iterator<Item = &mut Prepared> {
    rendered.given.iter_mut().chain(&mut rendered.previous).chain(&mut rendered.stages)
}

/// Leaves out the phases that come after this one.
fn skip_after(plan: &mut Plan, phase: Phase) {
    let later = [(Phase::Reinstall, Skippable::Reinstall), (Phase::Uninstall, Skippable::Uninstall)];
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
        let is_foreseen = self.lints(&all);
        if is_foreseen {
            base.extend(needed(&base, &others(&base), &mut async |items| Ok::<_, Failure>(self.lints(items))).await?);
        }
        let spec = &mut self.plan.suite.spec;
        let steps = (std::mem::take(&mut spec.setup), std::mem::take(&mut spec.scenarios));
        if (!steps.0.is_empty() || !steps.1.is_empty()) && !self.shows(&all).await? {
            (self.plan.suite.spec.setup, self.plan.suite.spec.scenarios) = steps;
        }
        let mut holds =
            async |items: &Items| Ok::<_, Failure>((!is_foreseen || self.lints(items)) && self.shows(items).await?);
        base.extend(needed(&base, &others(&base), &mut holds).await?);
        // Halving assumes that more objects never hide the fault, so the result is proved by a run of its own.
        if self.best.0 != base {
            self.shows(&base).await?;
        }
        Ok(())
    }

    fn cut(&self, items: &Items) -> Rendered {
        let (mut cut, mut indexes) = (self.whole.clone(), 0..);
        for prepared in stages(&mut cut) {
            let kept = prepared.stage.objects.iter().zip(&mut indexes).filter(|(_, index)| items.contains(index));
            prepared.stage.objects = kept.map(|(object, _)| object).collect();
        }
        for list in [&mut cut.given, &mut cut.previous, &mut cut.stages] {
            list.retain(|prepared| {
                !prepared.stage.objects.is_empty() || prepared.stage.installer == Installer::Command
            });
        }
        cut
    }

    fn lints(&self, items: &Items) -> bool {
        let judgement = check::judge(&run::first_evidence(&self.plan, &self.cut(items)), &check::all());
        judgement.findings.iter().any(|finding| finding.fingerprint == self.finding.fingerprint)
    }

    async fn shows(&mut self, items: &Items) -> Result<bool, Failure> {
        let cut = self.cut(items);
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
