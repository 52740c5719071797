//! The API server's "no", and its silence.

use std::error::Error;

use crate::{host::root_cause, model::Status};

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{0}")]
    Refused(Status),
    /// A fault of the machine.
    #[error("the API server does not answer: {0}")]
    Unreachable(String),
}

/// Parts the server's "no", which is evidence, from its silence, which ends the run.
pub fn answer<T>(result: Result<T, ApiError>) -> Result<Result<T, Status>, ApiError> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(ApiError::Refused(status)) => Ok(Err(status)),
        Err(silence) => Err(silence),
    }
}

impl ApiError {
    pub fn status(&self) -> Option<&Status> {
        if let Self::Refused(status) = self { Some(status) } else { None }
    }

    pub fn code(&self) -> Option<u16> {
        self.status().map(|status| status.code)
    }

    /// Whether the object, or its whole kind, does not exist.
    pub fn is_absent(&self) -> bool {
        self.code() == Some(404)
    }

    /// See [`Status::is_denied_by_rbac`].
    pub fn is_forbidden(&self) -> bool {
        self.status().is_some_and(Status::is_denied_by_rbac)
    }

    pub(super) fn unreachable(error: impl Error) -> Self {
        Self::Unreachable(root_cause(&error))
    }

    /// A proxy or an aggregated API may answer with plain text.
    pub(super) fn of_reply(code: u16, body: &[u8]) -> Self {
        let status = serde_json::from_slice::<Status>(body).ok().filter(|status| status.code != 0);
        Self::Refused(status.unwrap_or_else(|| Status::new(code, "", String::from_utf8_lossy(body).trim())))
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status.into()),
            other => Self::unreachable(other),
        }
    }
}

/// The request cannot be made at all, as for a name that would address another object.
impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Refused(Status::of_words(&format!("the name is invalid: metadata.name: Invalid value: {error}")))
    }
}
