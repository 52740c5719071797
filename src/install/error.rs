//! What keeps the harness from installing. None of it is a finding.

use crate::{
    cluster::{ApiError, ClusterError},
    host::{FileError, ProgramError, RunError},
    probe::ProbeError,
};

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("the registry cannot be reached, so {workload} gets no image: {cause}")]
    Registry { workload: String, cause: String },
    #[error(transparent)]
    Probe(#[from] ProbeError),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    File(#[from] FileError),
}

/// Parts the server's "no", which is evidence, from its silence, which is an error.
pub fn answer<T>(result: Result<T, ApiError>) -> Result<Result<T, String>, InstallError> {
    match result {
        Err(error @ ApiError::Unreachable(_)) => Err(error.into()),
        other => Ok(other.map_err(|refusal| refusal.to_string())),
    }
}
