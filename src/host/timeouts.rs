//! How long the harness waits for each kind of thing. A slow machine scales them all by one factor.

use std::{str::FromStr, sync::OnceLock, time::Duration};

static TIMEOUTS: OnceLock<Timeouts> = OnceLock::new();

/// The timeouts of this process.
pub fn timeouts() -> &'static Timeouts {
    TIMEOUTS.get_or_init(|| Timeouts::scaled(TimeoutScale(1.0)))
}

/// A factor for every timeout that the user has not set.
#[derive(Clone, Copy, Debug)]
pub struct TimeoutScale(f64);

impl TimeoutScale {
    pub const VARIABLE: &str = "SHAKEDOWN_TIMEOUT_SCALE";

    /// It holds only if nothing has been waited for yet.
    pub fn put_in_force(self) {
        TIMEOUTS.get_or_init(|| Timeouts::scaled(self));
    }
}

impl FromStr for TimeoutScale {
    type Err = &'static str;

    /// Below 1, what Kubernetes itself takes would be blamed on the stack.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let factor = text.parse().ok().filter(|factor| (1.0..=100.0).contains(factor));
        factor.map(Self).ok_or("give a number from 1 to 100")
    }
}

#[derive(Debug)]
pub struct Timeouts {
    /// A program such as kubectl or Docker, or a download.
    pub program: Duration,
    /// A starting cluster, or one of its parts.
    pub cluster_start: Duration,
    /// An API server that does not answer. It is longer than a managed control plane takes to fail over.
    pub outage: Duration,
    /// One request to the API server, which itself gives up at 60 s.
    pub request: Duration,
    /// One question to a webhook, a kubelet or a model server that takes it no work.
    pub answer: Duration,
    /// A download server that the run can do without.
    pub first_contact: Duration,
    /// A write reaching the API server's discovery, admission and watches.
    pub propagation: Duration,
    /// A stage, or a step that waits.
    pub stage: Duration,
    /// A step that does not wait, or one of several tries.
    pub step: Duration,
    /// A `command` step.
    pub command: Duration,
    /// The silence after which controllers count as done.
    pub silence: Duration,
    /// A controller that is at work taking up a change.
    pub reaction: Duration,
    /// A controller trying again after a failure.
    pub controller_retry: Duration,
    /// A container that keeps crashing, after the last change for the better.
    pub crash_loop: Duration,
    /// The kubelet trying again twice, as it backs off from 10 s.
    pub back_off: Duration,
    /// A pod that has not failed becoming Ready, or getting a changed Secret.
    pub pod_start: Duration,
    /// A running container opening its ports, or reading a changed file.
    pub listening: Duration,
    /// A Service or a gateway routing to a pod that is Ready.
    pub routing: Duration,
    /// A deleted pod ending, unless it uses all of its grace period.
    pub pod_exit: Duration,
    /// A running controller removing its finalizer.
    pub finalizer: Duration,
    /// A deletion that shows no progress. A garbage collector needs 40 s to learn of a kind, and the namespace
    /// controller backs off for up to 60 s.
    pub deletion: Duration,
}

impl Timeouts {
    fn scaled(TimeoutScale(factor): TimeoutScale) -> Self {
        let seconds = |seconds: f64| Duration::from_secs_f64(seconds * factor);
        Self {
            program: seconds(600.0),
            cluster_start: seconds(300.0),
            outage: seconds(90.0),
            request: seconds(75.0),
            answer: seconds(30.0),
            first_contact: seconds(5.0),
            propagation: seconds(20.0),
            stage: seconds(300.0),
            step: seconds(60.0),
            command: seconds(1800.0),
            silence: seconds(0.5),
            reaction: seconds(3.0),
            controller_retry: seconds(5.0),
            crash_loop: seconds(8.0),
            back_off: seconds(35.0),
            pod_start: seconds(120.0),
            listening: seconds(15.0),
            routing: seconds(10.0),
            pod_exit: seconds(10.0),
            finalizer: seconds(60.0),
            deletion: seconds(100.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_factor_stretches_and_never_shortens() {
        assert_eq!(Timeouts::scaled("2.5".parse().unwrap()).routing, Duration::from_secs(25));
        for text in ["0.5", "NaN", "inf", "2x", ""] {
            assert!(text.parse::<TimeoutScale>().is_err(), "{text}");
        }
    }
}
