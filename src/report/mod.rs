//! What the runs came to, as data, and in every form that people and programs read.

mod changes;
mod compare;
mod document;
mod folder;
mod github;
mod html;
mod junit;
mod markdown;
mod merge;
mod occurrence;
mod overview;
mod place;
mod print;
mod run;
mod sarif;
mod scenario;
mod terminal;
#[cfg(test)]
mod tests;
mod text;

pub use changes::Changes;
pub use document::{Report, Shard};
pub use folder::{REPORT, begin, read, read_with_resources, write};
pub use merge::merge;
pub use print::{print, print_changes, print_review};
pub use run::{Input, PhaseTime, Record, RunReport};
