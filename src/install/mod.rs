//! Puts a stack on a cluster as the user's tool would, takes it off again, and records what happened.

mod apply;
mod dormant;
mod error;
mod images;
mod installer;
mod inventory;
mod readiness;
mod retry;
mod settle;
mod stage;
mod target;
mod tenants;
mod uninstall;
mod watchlist;
mod writes;

pub use apply::install;
pub use error::InstallError;
pub use images::Replacement;
pub use installer::{foresee, head_start, helm_test};
pub use settle::Settler;
pub use stage::{Prepared, prepare};
pub use target::Target;
pub use uninstall::Removal;
