//! When waiting for a stage has no more point. A pure function of what was seen, and when.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tokio::time::Instant;

use super::NotReady;
use crate::{
    evidence::install::{NotReadyObject, NotReadyReason},
    host::timeouts,
    model::{ObjectId, Workload, pull::is_registry_down},
};

pub type Waits = BTreeMap<ObjectId, NotReady>;

/// Where in a pass a stage stands.
#[derive(Clone, Copy, Default)]
pub struct Turn<'a> {
    /// What an earlier stage left broken.
    pub known: &'a [NotReadyObject],
    /// What the first install left broken, where this is the second. It is not waited for at all.
    pub hopeless: &'a [NotReadyObject],
    /// Whether another stage follows, after which all is looked at again.
    pub has_next: bool,
}

pub struct Patience<'a> {
    runs_pods: bool,
    turn: Turn<'a>,
    /// When something last moved, and how many were waited for then.
    moved: Instant,
    waited_for: usize,
    /// A crashing pod seems to be on its way at each restart, which is no progress.
    ever_troubled: BTreeSet<ObjectId>,
    attempts: BTreeMap<ObjectId, i32>,
    /// The attempts that had begun when something last moved.
    attempts_before: BTreeMap<ObjectId, i32>,
    /// Whether anything came up meanwhile, which may have mended the rest.
    has_progressed: bool,
}

impl<'a> Patience<'a> {
    pub fn new(runs_pods: bool, turn: Turn<'a>, now: Instant) -> Self {
        Self {
            runs_pods,
            turn,
            moved: now,
            waited_for: 0,
            ever_troubled: BTreeSet::new(),
            attempts: BTreeMap::new(),
            attempts_before: BTreeMap::new(),
            has_progressed: false,
        }
    }

    /// Takes in how things stand, and tells whether all that is still waited for will stay so.
    pub fn is_over(&mut self, waits: &Waits, now: Instant) -> bool {
        for (id, wait) in waits.iter().filter(|(_, wait)| !matches!(wait, NotReady::Progressing(_))) {
            self.ever_troubled.insert(id.clone());
            if let NotReady::Troubled { attempts: Some(attempts), .. } = wait {
                self.attempts.insert(id.clone(), *attempts);
            }
        }
        let has_shrunk = waits.len() < self.waited_for;
        self.has_progressed |= has_shrunk;
        if has_shrunk || self.waited_for == 0 || waits.keys().any(|id| !self.ever_troubled.contains(id)) {
            let is_trying = |id| matches!(waits.get(id), Some(NotReady::Progressing(_)));
            self.attempts_before =
                self.attempts.iter().map(|(id, n)| (id.clone(), n + i32::from(is_trying(id)))).collect();
            (self.moved, self.waited_for) = (now, waits.len());
        }
        let has_workload = waits.keys().any(is_workload);
        waits.iter().all(|(id, wait)| self.limit(id, wait, has_workload).is_some_and(|limit| now >= self.moved + limit))
    }

    /// How long after the last movement a wait is given up, if ever.
    fn limit(&self, id: &ObjectId, wait: &NotReady, has_workload: bool) -> Option<Duration> {
        let usual = if self.runs_pods { timeouts().back_off } else { timeouts().controller_retry };
        match wait {
            NotReady::Progressing(_) => None,
            NotReady::Failed { .. } => Some(Duration::ZERO),
            NotReady::NoStatus => Some(timeouts().reaction),
            // Whatever else is in trouble then follows from the workload.
            NotReady::Troubled { .. } if has_workload && !is_workload(id) => Some(Duration::ZERO),
            NotReady::BestEffort if has_workload && !id.is_built_in() => Some(Duration::ZERO),
            NotReady::BestEffort => Some(usual),
            NotReady::Troubled { kind, cause, attempts } => {
                let has_recurred = *attempts > self.attempts_before.get(id).copied();
                let is_known = self.turn.known.iter().any(|old| old.object == *id);
                // The cluster is backing off, and what came up may have mended the cause.
                let may_be_mended = self.runs_pods && self.has_progressed && attempts.is_some() && !has_recurred;
                let may_pass_over = is_known && self.turn.has_next;
                if may_be_mended && !may_pass_over {
                    return None;
                }
                // So may an object that stands later in the files than the workload.
                if *kind == NotReadyReason::PodsRefused && !has_recurred && !may_pass_over {
                    return Some(timeouts().back_off);
                }
                let crashes = attempts.filter(|_| *kind == NotReadyReason::PodsFailing);
                let is_old = is_known && crashes.is_none();
                let is_plain = (has_recurred && crashes >= Some(2)) || is_registry_down(cause) || is_old;
                Some(if is_plain { timeouts().crash_loop.min(usual) } else { usual })
            }
        }
    }
}

pub fn is_workload(id: &ObjectId) -> bool {
    Workload::KINDS.iter().any(|kind| id.is(kind))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn crashed(restarts: i32) -> Option<NotReady> {
        Some(NotReady::Troubled { kind: NotReadyReason::PodsFailing, cause: "exit 1".into(), attempts: Some(restarts) })
    }

    fn refused(count: i32) -> Option<NotReady> {
        Some(NotReady::Troubled { kind: NotReadyReason::PodsRefused, cause: "no quota".into(), attempts: Some(count) })
    }

    fn starting() -> Option<NotReady> {
        Some(NotReady::Progressing(String::new()))
    }

    /// Each row: from this second on, a server and its database stand so. Returns when the wait is given up.
    fn given_up_at(rows: &[(u64, Option<NotReady>, Option<NotReady>)]) -> Option<u64> {
        let start = Instant::now();
        let mut patience = Patience::new(true, Turn::default(), start);
        (0..300).find(|&second| {
            let (_, server, database) = rows.iter().rfind(|row| row.0 <= second).unwrap().clone();
            let named = [("server", server), ("database", database)].into_iter();
            let waits = named.filter_map(|(name, wait)| Some((ObjectId::new("apps", "Deployment", "a", name), wait?)));
            patience.is_over(&waits.collect(), start + Duration::from_secs(second))
        })
    }

    #[rstest]
    #[case::a_third_crash(&[(0, starting(), None), (2, crashed(0), None), (14, crashed(2), None)], 14)]
    #[case::a_long_back_off_with_nothing_new(&[(0, crashed(5), None)], 35)]
    #[case::its_database_came_up(&[(0, crashed(4), starting()), (70, crashed(4), None), (150, None, None)], 150)]
    #[case::and_it_crashes_all_the_same(&[(0, crashed(4), starting()), (70, crashed(4), None), (150, crashed(5), None)], 150)]
    #[case::a_run_that_began_before(
        &[(0, crashed(2), starting()), (60, starting(), starting()), (70, starting(), None), (72, crashed(3), None), (112, None, None)],
        112
    )]
    #[case::a_refusal_that_is_not_tried_again_yet(&[(0, refused(13), starting()), (42, refused(13), None), (82, None, None)], 82)]
    #[case::a_refusal_that_recurs(&[(0, refused(1), None), (5, refused(10), None)], 35)]
    fn a_cause_is_final_once_it_has_recurred(
        #[case] rows: &[(u64, Option<NotReady>, Option<NotReady>)],
        #[case] second: u64,
    ) {
        assert_eq!(given_up_at(rows), Some(second));
    }
}
