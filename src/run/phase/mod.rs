//! The phases of a run on a cluster. A new one is a file here, a line in [`ALL`], and a name in `model::Phase`.

mod definition;
mod given;
mod helm_test;
mod install;
mod probe;
mod reinstall;
mod resilience;
mod rollback;
mod scenarios;
mod snapshot;
mod uninstall;
mod upgrade;

use definition::RunPhase;

/// In the order in which they happen.
pub const ALL: &[&dyn RunPhase] = &[
    &given::Given,
    &upgrade::Previous,
    &upgrade::Upgrade,
    &install::Install,
    &scenarios::Setup,
    &scenarios::Play,
    &probe::Probe,
    &helm_test::HelmTest,
    &reinstall::Reinstall,
    &snapshot::Snapshot,
    &resilience::Resilience,
    &rollback::Rollback,
    &uninstall::Uninstall,
];
