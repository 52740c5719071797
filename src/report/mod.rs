//! What the runs came to, as data, and in every form that people and programs read.

mod document;
mod folder;
mod run;

pub use document::{Report, Shard};
pub use folder::{read, write};
pub use run::{Input, PhaseTime, Record, RunReport};
