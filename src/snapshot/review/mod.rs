//! The difference between two sets of resources, led by what a reviewer must not miss.

mod access;
mod compare;
mod schema;
mod settings;
#[cfg(test)]
mod tests;
mod topic;

pub use compare::{Review, between, in_words};
pub use topic::Topic;
