//! An end-to-end conformance harness for Kubernetes stacks.
#![allow(dead_code, unused_imports)]

mod cluster;
mod evidence;
mod host;
mod inference;
mod model;
