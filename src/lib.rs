//! An end-to-end conformance harness for Kubernetes stacks.
#![allow(dead_code, unused_imports)]

mod check;
mod cli;
mod cluster;
mod evidence;
mod host;
mod inference;
mod install;
mod manifest;
mod model;
mod probe;
mod report;
mod run;
mod scenario;
mod snapshot;
mod suite;
mod triage;
mod verdict;

pub use cli::main;
