//! What keeps the harness from installing. None of it is a finding.

use crate::{
    client::ApiError,
    host::{FileError, ProgramError, RunError},
    provider::ClusterError,
};

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    #[error("the registry cannot be reached, so {workload} gets no image: {cause}")]
    Registry { workload: String, cause: String },
    #[error(
        "this node has no AppArmor, which {workload} asks for: use another cluster, or take it out with an overlay ({cause})"
    )]
    AppArmor { workload: String, cause: String },
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    File(#[from] FileError),
}
