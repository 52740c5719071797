//! What can go wrong with a cluster.

use std::{error::Error, io};

use crate::{
    client::ApiError,
    host::{Exit, FileError, ProgramError, RunError},
    manifest::InputError,
    model::ProviderKind,
};

/// A fault of the machine or the cluster, never of the stack.
#[derive(Debug, thiserror::Error)]
pub enum ClusterError {
    #[error("the {provider} provider cannot {what}")]
    Unsupported { provider: ProviderKind, what: &'static str },
    #[error("{what} is missing: {install}")]
    Missing { what: String, install: String },
    #[error("the {provider} provider failed")]
    Provider { provider: ProviderKind, source: Box<dyn Error + Send + Sync> },
    #[error("gave up waiting for {what}")]
    Timeout { what: String },
    #[error(transparent)]
    Died(#[from] Exit),
    #[error("a request to the API server failed")]
    Request(#[from] ApiError),
    #[error("the kubeconfig cannot be used")]
    Kubeconfig(#[source] Box<kube::config::KubeconfigError>),
    #[error("the server's version is not understood: {0}")]
    Version(String),
    #[error("cannot make a certificate")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot open a socket")]
    Socket(#[source] io::Error),
    /// The exception: the user's own configuration of the cluster is at fault.
    #[error(transparent)]
    Input(#[from] InputError),
    #[error(transparent)]
    Program(#[from] ProgramError),
    #[error(transparent)]
    Run(#[from] RunError),
    #[error(transparent)]
    File(#[from] FileError),
}

impl ClusterError {
    /// A fault that only one provider knows.
    pub fn provider(provider: ProviderKind, source: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Provider { provider, source: source.into() }
    }
}

impl From<kube::Error> for ClusterError {
    fn from(error: kube::Error) -> Self {
        Self::Request(error.into())
    }
}

impl From<kube::config::KubeconfigError> for ClusterError {
    fn from(error: kube::config::KubeconfigError) -> Self {
        Self::Kubeconfig(Box::new(error))
    }
}
