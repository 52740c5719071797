//! What the library's calls can end with.

use std::fmt;

use crate::run::Failure;

/// Why a call did not succeed, sorted by whose fault that is.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file or a step cannot be used.
    #[error("{0}")]
    Input(String),
    /// The stack did not install, or a step failed.
    #[error("{0}")]
    Failed(String),
    /// A step needs more than this cluster can show. It has not passed.
    #[error("not checked: {0}")]
    NotChecked(String),
    /// The harness could not do its job. This says nothing about the stack.
    #[error("{0}")]
    Machine(String),
}

/// `unwrap` and a test's `?` print this form, so it is the readable one.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Error {
    pub(super) fn of(failure: impl Into<Failure>) -> Self {
        match failure.into() {
            Failure::Input(error) => Self::Input(error.to_string()),
            other => Self::Machine(other.to_string()),
        }
    }
}
