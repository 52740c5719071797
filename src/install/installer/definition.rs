//! What every installer does, and tells.

use std::collections::BTreeSet;

use async_trait::async_trait;

use crate::{
    evidence::install::{Intervention, Remark},
    host::Finished,
    install::{InstallError, Prepared},
    model::{Object, ObjectId, Status},
    redact::clip,
};

/// What came of one run of an installer.
#[derive(Debug, Default)]
pub struct Attempt {
    pub refusals: Vec<(ObjectId, Status)>,
    pub warnings: Vec<Remark>,
    pub interventions: Vec<Intervention>,
    /// How the program failed, if one did the work.
    pub failure: Option<String>,
}

#[derive(Default)]
pub struct Teardown {
    /// How the uninstaller failed, if there is one.
    pub failure: Option<String>,
    /// What the harness is to delete.
    pub objects: Vec<Object>,
}

#[async_trait(?Send)]
pub trait StageInstaller {
    /// Installs a stage, and returns once the cache holds what was written. `only` names the objects that a retry is
    /// for. The stage's objects may be corrected by what the cluster shows.
    async fn install(
        &self,
        prepared: &mut Prepared,
        only: Option<&BTreeSet<ObjectId>>,
    ) -> Result<Attempt, InstallError>;

    async fn uninstall(&self, prepared: &Prepared) -> Result<Teardown, InstallError>;

    /// Sends what it would write, to a guard that only rehearses. Returns a change that the guard cannot see.
    async fn foresee(&self, _prepared: &mut Prepared) -> Result<Option<String>, InstallError> {
        Ok(None)
    }
}

/// The start and the end of what a program said, if it failed.
pub fn failure_of(finished: &Finished) -> Option<String> {
    const HEAD: usize = 1000;
    const TAIL: usize = 3000;
    let complaint = (!finished.success()).then(|| finished.complaint())?;
    let cut = complaint.char_indices().nth(HEAD).zip(complaint.char_indices().nth_back(TAIL));
    Some(match cut.filter(|(head, tail)| head.0 < tail.0) {
        Some((_, (tail, _))) => {
            // The end of a word could be that of a credential.
            let tail = complaint[tail..].trim_start_matches(|c: char| !c.is_whitespace());
            format!("{}{tail}", clip(&complaint, HEAD))
        }
        None => complaint,
    })
}
