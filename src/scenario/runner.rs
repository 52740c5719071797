//! The scenarios of one run, from their namespaces to their evidence.

use std::{sync::Arc, time::Duration};

use futures::{
    StreamExt, TryStreamExt,
    future::{join_all, try_join_all},
    stream,
};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{
    context::{Context, Mode, World},
    error::{ScenarioError, Stop},
    repeat::{self, Repeater},
    step::{Placed, failure_in},
};
use crate::{
    client::WriteOptions,
    cluster::Cluster,
    evidence::{
        resilience::Shake,
        scenario::{ScenarioEvidence, ScenarioRecord, StepKind, StepOutcome, StepRecord},
    },
    inference::milliseconds,
    manifest::InputError,
    model::{Object, ObjectId, Phase, Source},
    suite::{Scenario, Step, Suite, step::Action},
};

/// More would starve each other of a node's CPU, and time out for that.
const SIDE_BY_SIDE: usize = 8;

/// Which scenarios to run.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// Text that a scenario's name must contain.
    pub filter: Option<String>,
    /// If there are any, a scenario must have one of them.
    pub tags: Vec<String>,
}

impl Selection {
    pub fn includes(&self, scenario: &Scenario) -> bool {
        self.filter.as_ref().is_none_or(|text| scenario.name.contains(text))
            && (self.tags.is_empty() || self.tags.iter().any(|tag| scenario.tags.contains(tag)))
    }
}

pub struct Scenarios<'a> {
    world: Arc<World<'a>>,
    upgrading: bool,
    /// `None` until the suite's `setup` has run.
    setup: Option<Context<'a>>,
    plays: Vec<Play<'a>>,
    evidence: ScenarioEvidence,
    /// What was deleted, and waited for in vain.
    held: Vec<ObjectId>,
}

/// One scenario as it goes.
struct Play<'a> {
    scenario: &'a Scenario,
    /// `None` until it has a namespace.
    context: Option<Context<'a>>,
    /// Its namespace, if that was made for it.
    made: Option<Object>,
    before_upgrade: Vec<StepRecord>,
    steps: Vec<StepRecord>,
    /// Of the steps that ran last, those to repeat.
    trailing: Vec<usize>,
    duration_ms: u64,
}

fn placed<'a>(source_at: impl Fn(&str) -> Option<Source>, key: &str, steps: &'a [Step]) -> Vec<Placed<'a>> {
    let place = |(index, step)| Placed { step, source: source_at(&format!("/{key}/{index}")) };
    steps.iter().enumerate().map(place).collect()
}

impl<'a> Scenarios<'a> {
    pub fn new(cluster: &'a Cluster, suite: &'a Suite, selection: &Selection) -> Self {
        let selected = suite.spec.scenarios.iter().filter(|scenario| selection.includes(scenario));
        let plays = selected.map(|scenario| Play {
            scenario,
            context: None,
            made: None,
            before_upgrade: Vec::new(),
            steps: Vec::new(),
            trailing: Vec::new(),
            duration_ms: 0,
        });
        let world = Arc::new(World::new(cluster, suite));
        Self {
            world,
            upgrading: false,
            setup: None,
            plays: plays.collect(),
            evidence: ScenarioEvidence::default(),
            held: Vec::new(),
        }
    }

    /// See [`World::foresee`].
    pub async fn foresee(&self) -> Result<(), ScenarioError> {
        self.world.foresee(self.plays.iter().map(|play| play.scenario)).await
    }

    /// Runs the suite's `setup` steps, unless they have run.
    pub async fn setup(&mut self) -> Result<(), ScenarioError> {
        if self.setup.is_none() {
            let context = self.setup.insert(Context::new(&self.world, None, "default".into(), self.upgrading));
            let suite = self.world.suite;
            self.evidence.setup =
                context.run_all(&placed(|pointer| suite.source_at(pointer), "setup", &suite.spec.setup), None).await?;
            _ = self.world.saved.set(context.history().saved.clone());
        }
        Ok(())
    }

    /// Runs the `beforeUpgrade` steps, after the `setup` that they rest on.
    pub async fn before_upgrade(&mut self) -> Result<(), ScenarioError> {
        self.upgrading = true;
        if self.plays.iter().all(|play| play.scenario.before_upgrade.is_empty()) {
            return Ok(());
        }
        self.play(Phase::Previous).await
    }

    pub async fn run(&mut self) -> Result<(), ScenarioError> {
        self.play(Phase::Scenarios).await
    }

    async fn play(&mut self, phase: Phase) -> Result<(), ScenarioError> {
        self.setup().await?;
        let obstacle = failure_in(&self.evidence.setup).map(|step| format!("the setup step `{}` failed", step.title));
        let (world, upgrading) = (&self.world, self.upgrading);
        let (mut alone, mut together) = (Vec::new(), Vec::new());
        for play in &mut self.plays {
            let queue = if play.scenario.serial { &mut alone } else { &mut together };
            queue.push(play.go(world, phase, upgrading, obstacle.as_deref()));
        }
        stream::iter(together).buffer_unordered(SIDE_BY_SIDE).try_collect::<()>().await?;
        stream::iter(alone).buffered(1).try_collect().await
    }

    /// Repeats the trailing read-only steps while `install` goes on and once after it. After an upgrade it also
    /// examines the objects that were made under the previous release.
    pub async fn during<T>(&mut self, phase: Phase, install: impl Future<Output = T>) -> Result<T, ScenarioError> {
        self.repeating(phase, None, install, |_| Duration::MAX).await
    }

    /// The same around a shake. `patience` tells from its outcome how long each step may take to pass again.
    pub async fn around<T>(
        &mut self,
        shake: Shake,
        work: impl Future<Output = T>,
        patience: impl FnOnce(&T) -> Duration,
    ) -> Result<T, ScenarioError> {
        self.repeating(Phase::Resilience, Some(shake), work, patience).await
    }

    async fn repeating<T>(
        &mut self,
        phase: Phase,
        shake: Option<Shake>,
        work: impl Future<Output = T>,
        patience: impl FnOnce(&T) -> Duration,
    ) -> Result<T, ScenarioError> {
        let (mut rehearsals, mut old) = (Vec::new(), Vec::new());
        for play in &self.plays {
            let Some(context) = &play.context else { continue };
            let (steps, records) = match phase {
                Phase::Upgrade => (play.placed_before_upgrade(), &play.before_upgrade),
                _ => (play.placed_steps(), &play.steps),
            };
            let repeater = |&at: &usize| {
                Repeater::new(context, &play.scenario.name, phase, shake, steps[at].clone(), &records[at])
            };
            // A new pod has a new log.
            let lasting = play
                .trailing
                .iter()
                .filter(|&&at| shake.is_none() || !matches!(steps[at].step.action, Action::Logs(_)));
            rehearsals.push(Repeater::rehearse(lasting.map(repeater).collect()));
            if phase == Phase::Upgrade {
                old.extend(context.standing().await.into_iter().map(|(object, source)| (context, object, source)));
            }
        }
        let mut repeaters: Vec<_> = try_join_all(rehearsals).await?.into_iter().flatten().collect();
        let over = CancellationToken::new();
        let work = async {
            let _ends_the_repeats = over.drop_guard_ref();
            work.await
        };
        let mut repeats = Vec::new();
        for repeater in &mut repeaters {
            repeats.push(repeater.until(&over));
        }
        let (done, repeated) = tokio::join!(work, try_join_all(repeats));
        repeated?;
        let limit = patience(&done);
        self.world.forget_kinds().await;
        for (context, object, source) in old {
            self.evidence.old_objects.push(context.examine(&object, source).await?);
        }
        try_join_all(repeaters.iter_mut().map(|repeater| repeater.after(limit))).await?;
        self.evidence.repeats.extend(repeaters.into_iter().map(|repeater| repeater.repeat));
        Ok(done)
    }

    /// Deletes what the scenarios' steps have made, and waits for its finalizers. Returns each with its step.
    pub async fn remove_objects(&mut self, limit: Duration) -> Vec<(Object, Option<Source>)> {
        let contexts = || self.plays.iter().filter_map(|play| play.context.as_ref());
        let made = contexts().flat_map(|context| context.history().made.clone()).collect();
        let held = join_all(contexts().map(|context| context.remove_made(limit))).await;
        self.held.extend(held.concat());
        made
    }

    /// Deletes what the steps have made, and returns what a finalizer holds. The scenarios' namespaces may still be
    /// terminating afterwards.
    pub async fn clean_up(&mut self) -> Vec<ObjectId> {
        self.remove_objects(Duration::MAX).await;
        let mut held = self.held.clone();
        for namespace in self.plays.iter().filter_map(|play| play.made.as_ref()) {
            // A namespace that stays is for the uninstall to show.
            let _ = self.world.api.delete(namespace, WriteOptions::default()).await;
        }
        if let Some(setup) = &self.setup {
            held.extend(setup.remove_made(Duration::MAX).await);
        }
        held
    }

    pub fn evidence(&self) -> ScenarioEvidence {
        let record = |play: &Play<'_>| ScenarioRecord {
            name: play.scenario.name.clone(),
            namespace: play.context.as_ref().map(|context| context.namespace.clone()).unwrap_or_default(),
            duration_ms: play.duration_ms,
            steps: [&play.before_upgrade[..], &play.steps].concat(),
        };
        ScenarioEvidence { scenarios: self.plays.iter().map(record).collect(), ..self.evidence.clone() }
    }
}

impl Context<'_> {
    async fn remove_made(&self, limit: Duration) -> Vec<ObjectId> {
        let made: Vec<_> = self.history().made.drain(..).map(|(object, _)| object).collect();
        self.world.remove(&made, limit).await
    }
}

impl<'a> Play<'a> {
    fn placed_steps(&self) -> Vec<Placed<'a>> {
        placed(|pointer| self.scenario.source_at(pointer), "steps", &self.scenario.steps)
    }

    fn placed_before_upgrade(&self) -> Vec<Placed<'a>> {
        placed(|pointer| self.scenario.source_at(pointer), "beforeUpgrade", &self.scenario.before_upgrade)
    }

    /// Runs the `finally` steps, if any step may have left something for them.
    async fn finish(&self) -> Result<Vec<StepRecord>, ScenarioError> {
        let mut records = Vec::new();
        for step in placed(|pointer| self.scenario.source_at(pointer), "finally", &self.scenario.finally) {
            records.push(match &self.context {
                Some(context) => context.run(&step, Mode::First, None).await?,
                None => step.record(StepOutcome::Skipped),
            });
        }
        Ok(records)
    }

    async fn go(
        &mut self,
        world: &Arc<World<'a>>,
        phase: Phase,
        upgrading: bool,
        obstacle: Option<&str>,
    ) -> Result<(), ScenarioError> {
        let start = Instant::now();
        let steps = if phase == Phase::Previous { self.placed_before_upgrade() } else { self.placed_steps() };
        let all = |outcome: StepOutcome| steps.iter().map(|step| step.record(outcome.clone())).collect::<Vec<_>>();
        let source = self.scenario.source_at("");
        let wanted = Context::new(world, Some(self.scenario), String::new(), upgrading)
            .holds(self.scenario.when.as_ref(), source.clone())?;
        let earlier =
            failure_in(&self.before_upgrade).map(|step| format!("`{}` failed before the upgrade", step.title));
        let limit = self.scenario.timeout.map(|timeout| timeout.0);
        let mut records = match obstacle.map(str::to_owned).or(earlier) {
            _ if !wanted || steps.is_empty() => all(StepOutcome::Skipped),
            Some(reason) => all(StepOutcome::NotChecked(reason)),
            None => match self.enter(world, upgrading).await {
                Ok(context) => context.run_all(&steps, limit).await?,
                Err(Stop::NotChecked(reason)) => all(StepOutcome::NotChecked(reason)),
                Err(Stop::Failed(failure)) => {
                    let outcome = StepOutcome::Failed(failure);
                    let entry = StepRecord { title: "start".into(), source, outcome, ..StepRecord::default() };
                    [vec![entry], all(StepOutcome::NotChecked("it has no namespace".into()))].concat()
                }
                Err(Stop::Mistake(cause)) => return Err(InputError::at(source, cause).into()),
                Err(Stop::Abort(error)) => return Err(error),
            },
        };
        // `finally` takes away what the steps rest on.
        let is_lasting = phase == Phase::Previous || self.scenario.finally.is_empty();
        self.trailing = match self.context.as_ref().filter(|_| is_lasting && records.len() == steps.len()) {
            Some(context) => repeat::trailing(context, &steps, &records).await?,
            None => Vec::new(),
        };
        if phase == Phase::Previous {
            records.iter_mut().for_each(|record| record.before_upgrade = true);
            self.before_upgrade = records;
        } else {
            self.steps = records;
            let last = self.finish().await?;
            self.steps.extend(last);
        }
        self.duration_ms += milliseconds(start.elapsed());
        Ok(())
    }

    async fn enter(&mut self, world: &Arc<World<'a>>, upgrading: bool) -> Result<&Context<'a>, Stop> {
        if let Some(context) = self.context.take() {
            return Ok(self.context.insert(context));
        }
        let (namespace, made) = world.open_namespace(self.scenario).await?;
        let context = Context::new(world, Some(self.scenario), namespace.name().into(), upgrading);
        self.made = made.then_some(namespace);
        world.until_usable(&context.namespace).await?;
        // With no previous release, the steps may still count on the objects that `beforeUpgrade` makes.
        let mut writes = self.placed_before_upgrade();
        writes.retain(|step| !upgrading && step.record(StepOutcome::Skipped).kind == StepKind::Write);
        let context = self.context.insert(context);
        match failure_in(&context.run_all(&writes, None).await.map_err(Stop::Abort)?) {
            Some(step) => {
                Err(Stop::NotChecked(format!("`{}` needs the previous release: run with --upgrade-from", step.title)))
            }
            None => Ok(context),
        }
    }
}
