//! The ways in which a step can end without passing.

use crate::{
    client::ApiError,
    evidence::scenario::Failure,
    host::{FileError, RunError},
    manifest::InputError,
    provider::ClusterError,
};

/// What ends a run. A fault of the stack is never one of these: it goes into the evidence.
#[derive(Debug, thiserror::Error)]
pub enum ScenarioError {
    /// The suite is at fault. All others are faults of the machine.
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("an image's registry cannot be reached: {0}")]
    Registry(String),
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    File(#[from] FileError),
}

#[derive(Debug)]
pub enum Stop {
    Failed(Failure),
    NotChecked(String),
    /// The step itself is wrong. Whoever knows its line makes an [`InputError`] of this.
    Mistake(String),
    Abort(ScenarioError),
}

impl Stop {
    pub fn failed(summary: impl Into<String>) -> Self {
        Self::Failed(Failure::new(summary))
    }

    pub fn mistake(cause: impl ToString) -> Self {
        Self::Mistake(cause.to_string())
    }

    pub fn abort(error: impl Into<ScenarioError>) -> Self {
        Self::Abort(error.into())
    }

    /// A failure with this summary and the server's words, unless the server did not answer at all.
    pub fn refused(summary: impl Into<String>, error: ApiError) -> Self {
        match error {
            ApiError::Unreachable(_) => Self::abort(error),
            _ => Self::Failed(Failure::new(summary).observed(error.to_string())),
        }
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<ApiError> for Stop {
    fn from(error: ApiError) -> Self {
        match error.is_forbidden() {
            true => Self::NotChecked(format!("this user may not look: {error}")),
            false => Self::refused("the API server refuses a request", error),
        }
    }
}

impl From<InputError> for Stop {
    fn from(error: InputError) -> Self {
        Self::abort(error)
    }
}
