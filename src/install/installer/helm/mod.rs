//! Installs, tests, rolls back and uninstalls a chart with the real Helm.

mod hooks;
mod output;
mod post_renderer;
mod release;
mod test;

pub use release::Helm;
pub use test::helm_test;
