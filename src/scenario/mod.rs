//! Runs a suite's steps on a cluster, and records what happened.

mod assert;
mod burst;
mod command;
mod context;
mod error;
mod exec;
mod explain;
mod foresight;
mod http;
mod infer;
mod junit;
mod load;
mod logs;
mod matching;
mod namespace;
mod old_objects;
mod repeat;
mod route;
mod runner;
mod saved;
mod shallow;
mod slip;
mod step;
mod tries;
mod tunnel;
mod validate;
mod wait;
mod write;

pub use context::MANAGER;
pub use error::ScenarioError;
pub use runner::{Scenarios, Selection};
pub use validate::validate;
