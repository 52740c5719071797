//! Puts a stack on a cluster and takes it off again, and records what happened.

mod departure;
mod error;
mod external;
mod feed;
mod foresight;
mod head_start;
mod images;
mod incidental;
mod kubectl;
mod order;
mod outline;
mod pass;
mod patience;
mod readiness;
mod recorder;
mod rehearsal;
mod remove;
mod scope;
mod send;
mod settle;
mod site;
mod stage;
mod tenants;
mod writes;

pub use error::InstallError;
pub use images::Replacement;
pub use order::weight;
pub use site::Site;
pub use stage::{Prepared, prepare};
