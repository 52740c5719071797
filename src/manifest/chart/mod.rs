//! Helm charts: fetched and rendered by the real helm, and traced back to the lines that made them.

mod action;
mod dependencies;
mod failure;
mod files;
mod latent;
mod outline;
mod release;
mod render;
mod search;
#[cfg(test)]
mod tests;
mod trace;
mod verbatim;

pub use files::unpacked;
pub use release::{Release, ReleaseRequest};
pub use render::{Capabilities, Rendering};
