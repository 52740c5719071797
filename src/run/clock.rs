//! The timeline of a run.

use std::{cell::RefCell, time::Instant};

use crate::{host::Progress, model::Phase, report::PhaseTime};

/// Times the phases, and tells the user which one is on.
pub struct Clock {
    started: Instant,
    pub progress: Progress,
    phases: RefCell<Vec<PhaseTime>>,
}

impl Clock {
    pub fn new(progress: Progress) -> Self {
        Self { started: Instant::now(), progress, phases: RefCell::default() }
    }

    pub async fn time<T>(&self, phase: Phase, work: impl Future<Output = T>) -> T {
        let start = self.started.elapsed().as_secs_f64();
        if matches!(phase, Phase::Provision | Phase::Scenarios | Phase::Probe) {
            self.progress.stage(phase);
        }
        let result = work.await;
        self.phases.borrow_mut().push(PhaseTime {
            phase,
            start,
            seconds: self.started.elapsed().as_secs_f64() - start,
        });
        result
    }

    pub fn phases(&self) -> Vec<PhaseTime> {
        self.phases.borrow().clone()
    }
}
