//! The one way to wait: `while !is_done() && wait.again().await {}`.

use std::time::Duration;

use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout_at},
};

const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

pub struct Wait {
    began: Instant,
    looked: Instant,
    limit: Duration,
    least_pause: Duration,
    changes: Option<watch::Receiver<()>>,
}

impl Wait {
    /// For what sends no events, such as a starting server or discovery. The pauses grow as time goes by.
    pub fn polling(limit: Duration) -> Self {
        let now = Instant::now();
        Self { began: now, looked: now, limit, least_pause: SHORTEST_PAUSE, changes: None }
    }

    /// For a question that costs the one who answers it.
    pub fn polling_slowly(limit: Duration) -> Self {
        Self { least_pause: LONGEST_PAUSE, ..Self::polling(limit) }
    }

    /// Wakes at each change, and a few times a second for what depends on the time.
    pub fn watching(limit: Duration, changes: watch::Receiver<()>) -> Self {
        Self { changes: Some(changes), ..Self::polling(limit) }
    }

    pub fn elapsed(&self) -> Duration {
        self.began.elapsed()
    }

    /// Returns when it is worth looking again, or `false` if the time is up.
    pub async fn again(&mut self) -> bool {
        let now = Instant::now();
        let left = self.limit.saturating_sub(now - self.began);
        if left.is_zero() {
            return false;
        }
        let pause = match &mut self.changes {
            Some(changes) => {
                _ = timeout_at(now + left.min(LONGEST_PAUSE), changes.changed()).await;
                // Looking again after each of a thousand events would only slow the server down.
                (now - self.looked) * 4
            }
            None => (now - self.began) / 50,
        };
        sleep_until(now + pause.clamp(self.least_pause, LONGEST_PAUSE).min(left)).await;
        self.changes.iter_mut().for_each(watch::Receiver::mark_unchanged);
        self.looked = Instant::now();
        true
    }

    /// Waits until `is_done` holds, and tells whether it did in time.
    pub async fn until(mut self, mut is_done: impl FnMut() -> bool) -> bool {
        while !is_done() {
            if !self.again().await {
                return false;
            }
        }
        true
    }
}
