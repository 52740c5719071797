//! Why a run could not give a verdict.

use std::error::Error;

use crate::{
    client::ApiError,
    host::{FileError, OwnError},
    install::InstallError,
    manifest::{InputError, LoadError},
    probe::ProbeError,
    provider::ClusterError,
    redact::Redactor,
    scenario::ScenarioError,
    snapshot::SnapshotError,
};

/// Every error, sorted by whose fault it is. That alone decides the exit code.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("{0}")]
    Machine(String),
    #[error("interrupted")]
    Interrupted,
}

/// An error with all its causes, on one line.
pub fn chain(error: &dyn Error) -> String {
    let causes: Vec<_> = std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string).collect();
    causes.join(": ")
}

impl From<OwnError> for Failure {
    fn from(error: OwnError) -> Self {
        match error {
            OwnError::Foreign(_) => InputError::new("", error).help("move it away, or name another folder").into(),
            OwnError::File(error) => error.into(),
        }
    }
}

impl From<SnapshotError> for Failure {
    fn from(error: SnapshotError) -> Self {
        match error {
            SnapshotError::Input(error) => error.into(),
            SnapshotError::Own(error) => error.into(),
            SnapshotError::File(error) => error.into(),
        }
    }
}

impl Failure {
    pub fn redacted(mut self, redactor: &Redactor) -> Self {
        match &mut self {
            Self::Input(InputError { file, cause, help, .. }) => {
                [file, cause].into_iter().chain(help).for_each(|text| *text = redactor.text(text));
            }
            Self::Machine(text) => *text = redactor.text(text),
            Self::Interrupted => {}
        }
        self
    }
}

macro_rules! machine_faults {
    ($($error:ident $(unless $input:ident)?),+) => {$(
        impl From<$error> for Failure {
            fn from(error: $error) -> Self {
                $(if let $error::$input(input) = error {
                    return Self::Input(input);
                })?
                Self::Machine(chain(&error))
            }
        }
    )+};
}

machine_faults!(
    ApiError,
    ClusterError unless Input,
    FileError,
    InstallError,
    LoadError unless Input,
    ProbeError,
    ScenarioError unless Input
);
