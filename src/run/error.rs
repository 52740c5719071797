//! Why a run could not give a verdict.

use crate::{
    client::ApiError,
    host::{FileError, OwnError, with_causes},
    install::InstallError,
    manifest::{InputError, LoadError},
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
                Self::Machine(with_causes(&error))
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
    ScenarioError unless Input
);
