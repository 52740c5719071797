//! What steps run in: what all scenarios share, and what each has of its own.

use std::{sync::Arc, time::Duration};

use kube::api::ListParams;
use parking_lot::{Mutex, MutexGuard};
use serde_json::{Map, Value};
use tokio::{sync::OnceCell, time::Instant};

use super::error::Stop;
use crate::{
    client::Api,
    cluster::Cluster,
    evidence::{Resource, scenario::StepRecord},
    inference::milliseconds,
    model::{Object, ObjectId, Objects, Source},
    suite::{Scenario, Suite},
};

/// The field manager of steps. Under the installer's, applying one field would remove all of the installer's others.
pub const MANAGER: &str = "shakedown-scenario";
/// Between two tries of a step.
const PAUSE: Duration = Duration::from_millis(250);

pub struct World<'a> {
    pub cluster: &'a Cluster,
    pub suite: &'a Suite,
    pub api: Api,
    /// Every kind that the server served when it was last asked.
    kinds: tokio::sync::Mutex<Vec<Resource>>,
    /// At depth `api` writes take turns, so that a call to a stand-in can be told to be one write's.
    pub turn: tokio::sync::Mutex<()>,
    /// The cluster's workloads, roles and bindings.
    pub actors: OnceCell<Objects>,
    /// What the suite's `setup` saved, once that has run.
    pub saved: OnceCell<Map<String, Value>>,
}

impl<'a> World<'a> {
    pub fn new(cluster: &'a Cluster, suite: &'a Suite) -> Self {
        let api = cluster.access().api().as_manager(MANAGER);
        Self {
            cluster,
            suite,
            api,
            kinds: Default::default(),
            turn: Default::default(),
            actors: OnceCell::new(),
            saved: OnceCell::new(),
        }
    }

    pub fn runs_pods(&self) -> bool {
        self.cluster.runs_pods()
    }

    /// Drops what an install may have changed.
    pub async fn forget_kinds(&self) {
        self.kinds.lock().await.clear();
        self.api.forget_kinds();
    }

    /// The resource of a kind, written as `Kind` or `Kind.group`, in its group's preferred version.
    pub async fn kind(&self, written: &str) -> Result<Resource, Stop> {
        let (kind, group) = written.split_once('.').map_or((written, None), |(kind, group)| (kind, Some(group)));
        let fits = |resource: &&Resource| {
            resource.kind.eq_ignore_ascii_case(kind) && group.is_none_or(|group| group == resource.group)
        };
        let mut kinds = self.kinds.lock().await;
        if !kinds.iter().any(|resource| fits(&resource)) {
            *kinds = self.api.resources().await?;
        }
        let mut found: Vec<_> = kinds.iter().filter(fits).collect();
        found.dedup_by_key(|resource| &resource.group);
        // These only show other groups' objects a second time.
        if found.len() > 1 {
            found.retain(|resource| !matches!(resource.group.as_str(), "extensions" | "events.k8s.io"));
        }
        match found[..] {
            [resource] => Ok(resource.clone()),
            [] => Err(Stop::failed(format!("the cluster serves no kind {written}"))),
            _ => {
                let versions: Vec<_> = found.iter().map(|resource| resource.api_version()).collect();
                Err(Stop::Mistake(format!(
                    "the kind {kind} is ambiguous: give its apiVersion ({}), or in a target write {kind}.GROUP",
                    versions.join(" or ")
                )))
            }
        }
    }

    pub async fn get_core(&self, kind: &str, namespace: &str, name: &str) -> Result<Option<Object>, Stop> {
        Ok(self.api.get(&self.api.resource("v1", kind).await?, namespace, name).await?)
    }

    pub async fn list_core(&self, kind: &str, namespace: &str, query: &ListParams) -> Result<Vec<Object>, Stop> {
        Ok(self.api.list(&self.api.resource("v1", kind).await?, namespace, query).await?.objects)
    }
}

/// What a scenario has done so far.
#[derive(Default)]
pub struct History {
    /// The objects that it created, in order, each with the step that did.
    pub made: Vec<(Object, Option<Source>)>,
    pub deleted: Vec<ObjectId>,
    /// Objects that a stand-in admitted in place of the stack's webhook.
    pub unchecked: Vec<ObjectId>,
    /// Whether a step was not checked, so that what it would have waited for may be missing.
    pub has_gap: bool,
    pub saved: Map<String, Value>,
}

/// One scenario, or the suite's `setup`.
pub struct Context<'a> {
    pub world: Arc<World<'a>>,
    pub namespace: String,
    /// What CEL may ask about, but for `saved`.
    pub variables: Value,
    history: Mutex<History>,
}

impl<'a> Context<'a> {
    pub fn new(world: &Arc<World<'a>>, scenario: Option<&Scenario>, namespace: String, upgrading: bool) -> Self {
        let mut variables = world.suite.variables();
        variables["upgrade"] = upgrading.into();
        variables["params"] = scenario.map_or(Map::new().into(), Scenario::params);
        let history = History { saved: world.saved.get().cloned().unwrap_or_default(), ..History::default() };
        Self { world: world.clone(), namespace, variables, history: history.into() }
    }

    /// The objects that the steps created, as they are now.
    pub async fn made(&self) -> Vec<Object> {
        let made: Vec<_> = self.history().made.iter().map(|(object, _)| object.clone()).collect();
        self.world.refreshed(&made).await
    }

    pub fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock()
    }
}

/// One execution of a step.
pub struct Attempt<'c, 'a> {
    pub context: &'c Context<'a>,
    pub world: &'c World<'a>,
    pub timeout: Duration,
    pub deadline: Instant,
    pub mode: Mode,
    pub record: StepRecord,
    /// What came of it, as variables for CEL.
    pub result: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The step's turn in its scenario.
    First,
    /// Again, with the same patience, but without the protocols' duties.
    Again,
    /// One look or one request, with no waiting and no search for a cause.
    Glance,
}

impl<'c, 'a> Attempt<'c, 'a> {
    /// Its time runs from now.
    pub fn new(context: &'c Context<'a>, record: StepRecord, mode: Mode, timeout: Duration) -> Self {
        let deadline = Instant::now() + timeout;
        Self { context, world: &context.world, timeout, deadline, mode, record, result: Value::Null }
    }

    pub fn remaining(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    /// The timeout as the suite would write it.
    pub fn patience(&self) -> String {
        humantime::format_duration(Duration::from_millis(milliseconds(self.timeout))).to_string()
    }

    pub fn is_out_of_time(&self) -> bool {
        self.remaining() <= PAUSE
    }

    /// Pauses before another try, unless there is no time for one.
    pub async fn may_retry(&self) -> bool {
        let may = self.mode != Mode::Glance && !self.is_out_of_time();
        if may {
            tokio::time::sleep(PAUSE).await;
        }
        may
    }
}
