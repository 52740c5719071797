//! An error and what led to it.

use std::error::Error;

/// The error itself, and then each of its causes.
pub fn causes<'e, 'b>(error: &'e (dyn Error + 'b)) -> impl Iterator<Item = &'e (dyn Error + 'b)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The innermost cause. The layers around it often say only that a request was being sent.
pub fn root_cause(error: &dyn Error) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

/// An error with all its causes, on one line.
pub fn with_causes(error: &dyn Error) -> String {
    Vec::from_iter(causes(error).map(ToString::to_string)).join(": ")
}
