//! The report as people read it in a terminal or a CI log.

mod excerpt;
mod findings;
mod review;
mod screen;
mod summary;

pub use review::review;
pub use screen::Screen;
pub use summary::{changes, render};
