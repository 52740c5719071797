//! Removes a stack as its installer would, and sees what stays.

mod aftermath;
mod removal;
mod waiting;

pub use removal::Removal;
