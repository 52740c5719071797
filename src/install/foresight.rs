//! What installing a stack would do to the objects that a cluster of the user's has already.

use futures::{StreamExt, TryStreamExt, stream};

use super::{InstallError, Prepared, Site, error::answer};
use crate::{
    cluster::WriteOptions,
    evidence::Installer,
    model::{ApplyMode, Object},
};

impl Site<'_> {
    /// Sends what the stages would, for a guard that only rehearses. Returns the Helm releases that exist.
    pub async fn foresee<'p>(&self, stages: impl Iterator<Item = &'p Prepared>) -> Result<Vec<String>, InstallError> {
        let mut releases = Vec::new();
        for prepared in stages {
            let is_hook = |object: &Object| object.annotation("helm.sh/hook").exists();
            let send = async |object: &Object| match prepared.stage.installer {
                // Helm deletes what has a hook's name, and refuses by itself to take over anything else.
                Installer::Helm if is_hook(object) => {
                    answer(self.api.delete(object, WriteOptions::default()).await).map(drop)
                }
                Installer::Helm | Installer::Command | Installer::Manifests(ApplyMode::Create) => Ok(()),
                Installer::Manifests(_) => {
                    answer(self.api.apply(object, WriteOptions { force: true, ..WriteOptions::default() }).await)
                        .map(drop)
                }
            };
            let sends: Vec<_> = prepared.stage.objects.iter().map(&send).collect();
            stream::iter(sends).buffer_unordered(8).try_collect::<()>().await?;
            if let Some(release) = &prepared.release
                && self.helm_has(prepared, release).await?
                && self.ledger().releases_of_user.insert((release.namespace.clone(), release.name.clone()))
            {
                releases.push(format!("the Helm release {}/{} would be upgraded", release.namespace, release.name));
            }
        }
        Ok(releases)
    }

    /// Whether a stage is a Helm release that was there before.
    pub(super) fn is_users_release(&self, prepared: &Prepared) -> bool {
        let key = prepared.release.as_ref().map(|release| (release.namespace.clone(), release.name.clone()));
        key.is_some_and(|key| self.ledger().releases_of_user.contains(&key))
    }
}
