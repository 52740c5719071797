//! An end-to-end conformance harness for Kubernetes stacks.

// Elsewhere, what only the native provider calls has no caller.
#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]

mod api;
mod check;
mod cli;
mod client;
mod cluster;
mod evidence;
mod host;
mod inference;
mod install;
mod manifest;
mod model;
mod probe;
mod provider;
mod redact;
mod report;
mod resilience;
mod run;
mod scenario;
mod snapshot;
mod stand_in;
mod suite;
mod triage;
mod verdict;

pub use api::{Cluster, ClusterBuilder, Error, Stack};
pub use check::{CheckResult, Status};
pub use cli::main;
pub use kube;
pub use model::{Depth, Finding, ObjectId, Phase, Profile, ProviderKind, Severity, Source, diff::Change};
pub use report::RunReport;
pub use verdict::Verdict;
