//! The phases of a run on a cluster. A new one is a file here, a line in [`ALL`], and a name in `model::Phase`.

mod definition;
mod given;
mod install;
mod probe;
mod reinstall;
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
    &reinstall::Reinstall,
    &snapshot::Snapshot,
    &uninstall::Uninstall,
];
