//! The requests of a step with `eventually`: whether to send another, and what to tell of those that failed.

use tokio::time::Instant;

use super::{
    context::Attempt,
    error::Stop,
    explain::Hopeless,
    route::Way,
    wait::{LOOK_EVERY, Stuck},
};
use crate::{evidence::scenario::Failure, host::timeouts};

/// How one request failed.
pub enum Miss {
    /// It was answered, but not as the step waits for.
    OtherAnswer,
    /// It seems not to have reached the server.
    NoRoute(String),
    /// The server failed, or took too long.
    LetDown(String),
}

pub struct Tries<'w> {
    way: &'w Way,
    is_first: bool,
    /// How the first request failed, and whether that is the stack's fault.
    first: Option<String>,
    is_blamed: bool,
    /// Since when the end of the way has claimed to be ready.
    ready_since: Instant,
    last_unanswered: Option<Instant>,
    next_look: Instant,
    stuck: Stuck,
    hopeless: Option<Hopeless>,
}

impl<'w> Tries<'w> {
    pub fn new(way: &'w Way) -> Self {
        let now = Instant::now();
        Self {
            way,
            is_first: true,
            first: None,
            is_blamed: false,
            ready_since: now,
            last_unanswered: None,
            next_look: now,
            stuck: Stuck::default(),
            hopeless: None,
        }
    }

    /// Pauses before another request, unless the time is up or what the step waits for has failed for good.
    pub async fn go_on(&mut self, attempt: &Attempt<'_, '_>, miss: Miss) -> Result<bool, Stop> {
        let (is_first, now) = (std::mem::take(&mut self.is_first), Instant::now());
        let may_be_lag = matches!(miss, Miss::NoRoute(_)) && self.way.is_inside();
        if let Miss::NoRoute(words) | Miss::LetDown(words) = miss {
            self.first = self.first.take().or(is_first.then_some(words));
            self.last_unanswered = Some(now);
            // Kubernetes tells nobody when a route is there, so whether a request comes before that is chance.
            self.is_blamed |= !may_be_lag || now >= self.ready_since + timeouts().routing;
        }
        if !attempt.may_retry().await {
            return Ok(false);
        }
        if self.way.is_inside() && now >= self.next_look {
            self.next_look = now + LOOK_EVERY;
            self.look(attempt).await?;
        }
        Ok(self.hopeless.is_none())
    }

    async fn look(&mut self, attempt: &Attempt<'_, '_>) -> Result<(), Stop> {
        let end = attempt.end_of(self.way).await;
        let mut behind = attempt.world.behind(end.as_slice()).await?;
        let claims_to_be_ready = match &end {
            Some(end) if end.condition("Ready").is_some() => end.has_condition("Ready"),
            Some(end) if end.is("Service") => behind.pods.iter().any(|pod| pod.has_condition("Ready")),
            _ => end.is_some(),
        };
        if !claims_to_be_ready {
            self.ready_since = Instant::now();
        }
        // A router that is up passes on the failure of what the scenario put behind it.
        if self.last_unanswered.is_some_and(|last| last.elapsed() < timeouts().routing) {
            behind = attempt.world.behind(&[attempt.context.made().await, Vec::from_iter(end)].concat()).await?;
        }
        self.hopeless = self.stuck.for_good(&behind);
        Ok(())
    }

    /// How the first request failed, if a user who sends only one would be right to complain.
    pub fn first_failure(&self) -> Option<String> {
        self.first.clone().filter(|_| self.is_blamed)
    }

    pub fn is_hopeless(&self) -> bool {
        self.hopeless.is_some()
    }

    /// Adds to the failure of the last request what the cluster says of its cause.
    pub async fn explain(self, attempt: &Attempt<'_, '_>, last: Failure) -> Failure {
        let (reply, unanswered) = (last.observed.clone().unwrap_or_default(), last.unanswered);
        let (failure, context) = match self.hopeless {
            Some(cause) => {
                let suspects = [attempt.context.made().await, Vec::from_iter(attempt.end_of(self.way).await)].concat();
                (cause.ends(&format!("{}, and", last.summary)), attempt.world.explain(&suspects, false).await)
            }
            None if unanswered => (last, attempt.explain_way(self.way).await),
            None => (last, String::new()),
        };
        Failure { unanswered, ..failure.observed(format!("{reply}\n{context}").trim()) }
    }
}
