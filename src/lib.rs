//! An end-to-end conformance harness for Kubernetes stacks.
#![allow(dead_code, unused_imports)]

mod check;
mod cluster;
mod evidence;
mod host;
mod inference;
mod manifest;
mod model;
mod probe;
mod report;
mod scenario;
mod snapshot;
mod suite;
mod verdict;
