//! Many plans: shared out among shards, repeated, and run side by side.

use std::panic::AssertUnwindSafe;

use futures::{FutureExt, StreamExt, stream};

use super::{Context, Failure, Finished, Plan, Rendered, single};
use crate::report::{RunReport, Shard};

/// The plans of one shard. They are dealt out in turn, so that shards differ by one plan at most.
pub fn select(plans: Vec<Plan>, shard: Option<Shard>) -> Vec<Plan> {
    let is_mine = |index: usize| shard.is_none_or(|shard| index % shard.count as usize + 1 == shard.index as usize);
    plans.into_iter().enumerate().filter(|(index, _)| is_mine(*index)).map(|(_, plan)| plan).collect()
}

pub struct Batch<'a> {
    pub plans: &'a [Plan],
    pub jobs: usize,
    pub repeat: u32,
}

impl Batch<'_> {
    /// Finds bad input in any plan before the first cluster starts.
    pub async fn validate(&self, context: &Context) -> Result<(), Failure> {
        for plan in self.plans.iter().filter(|_| self.plans.len() > 1) {
            if let Err(failure @ Failure::Input(_)) = Rendered::of(plan, &context.reader).await {
                return Err(failure);
            }
        }
        Ok(())
    }

    /// The reports in the order of the plans, and what kept any run from finishing. `each` sees
    /// every run with its evidence, which is then dropped.
    pub async fn run(&self, context: &Context, each: impl Fn(&Plan, &mut Finished)) -> (Vec<RunReport>, Vec<Failure>) {
        let is_alone = self.plans.len() == 1 && self.repeat == 1;
        let turns = self.plans.iter().flat_map(|plan| (1..=self.repeat).map(move |turn| (plan, turn)));
        let each = &each;
        let one = |(order, (plan, turn)): (usize, (&Plan, u32))| {
            let (plan, mut context) = (plan.clone(), context.clone());
            async move {
                if !is_alone {
                    context.progress = context.progress.named(&plan.name);
                }
                let mut runs =
                    AssertUnwindSafe(single::run(&plan, &context)).catch_unwind().await.unwrap_or_else(|_| {
                        vec![single::failed(&plan, Failure::Machine("the harness crashed; please report this".into()))]
                    });
                for run in &mut runs {
                    run.report.record.repeat = (self.repeat > 1).then_some(turn);
                    each(&plan, run);
                }
                let outcome = |Finished { report, failure, evidence, .. }| {
                    // A large stack takes a while to free, which the report need not wait for.
                    rayon::spawn(|| drop(evidence));
                    (report, failure)
                };
                (order, Vec::from_iter(runs.into_iter().map(outcome)))
            }
        };
        let mut all: Vec<_> = stream::iter(turns.enumerate()).map(one).buffer_unordered(self.jobs).collect().await;
        all.sort_by_key(|(order, _)| *order);
        let (reports, failures): (Vec<_>, Vec<_>) = all.into_iter().flat_map(|(_, runs)| runs).unzip();
        (reports, failures.into_iter().flatten().collect())
    }
}
