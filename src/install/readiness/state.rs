//! The ways of not being ready, and the objects that tell which it is.

use std::collections::HashMap;

use k8s_openapi::api::core::v1::Event;
use serde::de::DeserializeOwned;

use crate::{
    evidence::install::NotReadyReason,
    model::{Object, Objects},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NotReady {
    /// On its way, as far as anyone can tell.
    Progressing(String),
    /// A controller has yet to act. It is waited for while anything else moves and a while longer, and never reported.
    BestEffort,
    /// A custom resource has no status yet, and may be of a kind that never gets one.
    NoStatus,
    /// Something is wrong, and may mend. `attempts` counts how often the cluster has tried, where it tells.
    Troubled { kind: NotReadyReason, cause: String, attempts: Option<i32> },
    /// Nothing will mend it.
    Failed { kind: NotReadyReason, cause: String },
}

pub fn status_of<T: DeserializeOwned + Default>(object: &Object) -> T {
    object.at("/status").parse().unwrap_or_default()
}

/// The cluster's objects, with its pods by owner and its events by subject.
pub struct Index<'a> {
    pub live: &'a Objects,
    children: HashMap<&'a str, Vec<&'a Object>>,
    events: HashMap<&'a str, Vec<&'a Object>>,
}

impl<'a> Index<'a> {
    pub fn new(live: &'a Objects) -> Self {
        let (mut children, mut events) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for child in live.of_kind("Pod").chain(live.of_kind("ReplicaSet")).filter(|child| !child.is_deleted()) {
            child.owners().for_each(|owner| children.entry(owner).or_default().push(child));
        }
        for event in live.of_kind("Event") {
            events.entry(event.at("/involvedObject/uid").text()).or_default().push(event);
        }
        events.values_mut().for_each(|events| events.sort_by_key(|event| event.version_number()));
        Self { live, children, events }
    }

    pub fn children(&self, owner: &Object) -> &[&'a Object] {
        self.children.get(owner.uid()).map_or(&[], Vec::as_slice)
    }

    /// The events with these reasons, oldest first.
    pub fn events(&self, subject: &Object, reasons: &[&str]) -> Vec<Event> {
        let all = self.events.get(subject.uid()).into_iter().flatten();
        all.filter(|event| reasons.contains(&event.at("/reason").text())).filter_map(|e| e.at("").parse()).collect()
    }
}

pub fn message(event: &Event) -> &str {
    event.message.as_deref().unwrap_or_default().trim_start_matches("(combined from similar events): ")
}
