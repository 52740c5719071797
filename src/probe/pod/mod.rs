//! What pods listen on, who they run as, and why they fail.

mod exec;
mod local;
mod node;
mod procfs;
mod status;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod view;

pub use local::read_file;
pub use status::started;
pub use view::view_all;
