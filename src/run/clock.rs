//! The timeline of a run.

use std::{sync::Arc, time::Instant};

use parking_lot::Mutex;

use crate::{host::Progress, model::Phase, report::PhaseTime};

/// Times the phases. Clones share the timeline.
#[derive(Clone)]
pub struct Clock {
    started: Instant,
    pub progress: Progress,
    phases: Arc<Mutex<Vec<PhaseTime>>>,
}

impl Clock {
    pub fn new(progress: Progress) -> Self {
        Self { started: Instant::now(), progress, phases: Arc::default() }
    }

    pub async fn time<T>(&self, phase: Phase, work: impl Future<Output = T>) -> T {
        let start = self.started.elapsed().as_secs_f64();
        let result = work.await;
        self.phases.lock().push(PhaseTime { phase, start, seconds: self.started.elapsed().as_secs_f64() - start });
        result
    }

    pub fn phases(&self) -> Vec<PhaseTime> {
        self.phases.lock().clone()
    }
}
