//! A stack's resources in a form that is the same on every cluster: made, stored and compared.

mod ignore;
mod name;
mod normalise;
mod pairing;
pub mod review;
mod store;
#[cfg(test)]
mod tests;
mod volatile;

pub use ignore::ignoring;
pub use name::safe_name;
pub use normalise::normalise;
pub use store::{SnapshotError, Store, load};
