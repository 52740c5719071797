//! When waiting for a stage has no more point. A pure function of what was seen, and when.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use tokio::time::Instant;

use super::readiness::Wait;
use crate::{
    evidence::install::{Trouble, Unsettled},
    model::{ObjectId, Workload, pull::is_registry_down},
};

/// How long a cause must last, with nothing else moving, before it is taken for final. Controllers
/// retry a refused pod within seconds, and the kubelet backs off from ten.
const WITHOUT_PODS: Duration = Duration::from_secs(5);
const WITH_PODS: Duration = Duration::from_secs(35);
/// A container that was started twice more in vain has had its chance sooner.
const WITH_CRASHES: Duration = Duration::from_secs(8);
/// A controller that is at work gives a new object a status sooner.
const FOR_A_STATUS: Duration = Duration::from_secs(3);

pub type Waits = BTreeMap<ObjectId, Wait>;

/// Where in a pass a stage stands.
#[derive(Clone, Copy, Default)]
pub struct Turn<'a> {
    /// What an earlier stage left broken.
    pub known: &'a [Unsettled],
    /// Whether another stage follows, after which all is looked at again.
    pub has_next: bool,
}

pub struct Patience<'a> {
    has_pods: bool,
    turn: Turn<'a>,
    /// When something last moved, and how many were waited for then.
    moved: Instant,
    waited_for: usize,
    /// A crashing pod seems to be on its way at each restart, which is no progress.
    ever_troubled: BTreeSet<ObjectId>,
    attempts: BTreeMap<ObjectId, i64>,
    /// The attempts that had begun when something last moved.
    attempts_before: BTreeMap<ObjectId, i64>,
    /// Whether anything came up meanwhile, which may have mended the rest.
    has_progressed: bool,
}

impl<'a> Patience<'a> {
    pub fn new(has_pods: bool, turn: Turn<'a>, now: Instant) -> Self {
        Self {
            has_pods,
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
        for (id, wait) in waits.iter().filter(|(_, wait)| !matches!(wait, Wait::Progressing(_))) {
            self.ever_troubled.insert(id.clone());
            if let Wait::Troubled { attempts: Some(attempts), .. } = wait {
                self.attempts.insert(id.clone(), *attempts);
            }
        }
        let has_shrunk = waits.len() < self.waited_for;
        self.has_progressed |= has_shrunk;
        if has_shrunk || self.waited_for == 0 || waits.keys().any(|id| !self.ever_troubled.contains(id)) {
            let is_trying = |id| matches!(waits.get(id), Some(Wait::Progressing(_)));
            self.attempts_before =
                self.attempts.iter().map(|(id, n)| (id.clone(), n + i64::from(is_trying(id)))).collect();
            (self.moved, self.waited_for) = (now, waits.len());
        }
        let has_workload = waits.keys().any(is_workload);
        waits.iter().all(|(id, wait)| self.limit(id, wait, has_workload).is_some_and(|limit| now >= self.moved + limit))
    }

    /// How long after the last movement a wait is given up, if ever.
    fn limit(&self, id: &ObjectId, wait: &Wait, has_workload: bool) -> Option<Duration> {
        let usual = if self.has_pods { WITH_PODS } else { WITHOUT_PODS };
        match wait {
            Wait::Progressing(_) => None,
            Wait::Failed { .. } => Some(Duration::ZERO),
            Wait::Unanswered => Some(FOR_A_STATUS),
            // Whatever else is in trouble then follows from the workload.
            Wait::Troubled { .. } if has_workload && !is_workload(id) => Some(Duration::ZERO),
            Wait::Courtesy if has_workload && !id.is_built_in() => Some(Duration::ZERO),
            Wait::Courtesy => Some(usual),
            Wait::Troubled { kind, cause, attempts } => {
                let has_recurred = *attempts > self.attempts_before.get(id).copied();
                let is_known = self.turn.known.iter().any(|old| old.object == *id);
                // The cluster is backing off, and what came up may have mended the cause.
                let may_be_mended = self.has_pods && self.has_progressed && attempts.is_some() && !has_recurred;
                if may_be_mended && !(is_known && self.turn.has_next) {
                    return None;
                }
                let crashes = attempts.filter(|_| *kind == Trouble::PodsFailing);
                let is_old = is_known && crashes.is_none();
                let is_plain = (has_recurred && crashes >= Some(2)) || is_registry_down(cause) || is_old;
                Some(if is_plain { WITH_CRASHES.min(usual) } else { usual })
            }
        }
    }
}

fn is_workload(id: &ObjectId) -> bool {
    Workload::KINDS.iter().any(|kind| id.is(kind))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn crashed(restarts: i64) -> Option<Wait> {
        Some(Wait::Troubled { kind: Trouble::PodsFailing, cause: "exit 1".into(), attempts: Some(restarts) })
    }

    fn refused(count: i64) -> Option<Wait> {
        Some(Wait::Troubled { kind: Trouble::PodsRefused, cause: "no quota".into(), attempts: Some(count) })
    }

    fn starting() -> Option<Wait> {
        Some(Wait::Progressing(String::new()))
    }

    /// Each row: from this second on, a server and its database stand so. Returns when the wait is given up.
    fn given_up_at(rows: &[(u64, Option<Wait>, Option<Wait>)]) -> Option<u64> {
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
    fn a_cause_is_final_once_it_has_recurred(#[case] rows: &[(u64, Option<Wait>, Option<Wait>)], #[case] second: u64) {
        assert_eq!(given_up_at(rows), Some(second));
    }
}
