//! Shakes a running stack as time would, and records how it takes that.

mod drift;
mod removal;
mod restart;
mod rig;
mod rotation;

pub use rig::Rig;
