//! What is left when the scenarios' custom resources have been deleted.

use super::{Rig, rig::is_users_resource};
use crate::{
    evidence::{
        Writer,
        resilience::{Deletion, Removal},
    },
    host::timeouts,
    install::InstallError,
    model::{Object, Objects, Source, made_for},
};

impl Rig<'_> {
    /// `made` is all that steps made, which has been deleted and waited for.
    pub async fn removal(&self, mut made: Vec<(Object, Option<Source>)>) -> Result<Removal, InstallError> {
        made.retain(|(object, _)| is_users_resource(object));
        if made.is_empty() {
            return Ok(Removal::default());
        }
        self.target.inventory.refresh().await?;
        let deletion = |(object, source): (Object, _)| {
            let now = self.cluster.cache().get(object.id()).filter(|now| now.uid() == object.uid());
            let held_by: Vec<_> = now.iter().flat_map(Object::foreign_finalizers).map(Into::into).collect();
            // One whose deletion was denied is for the uninstall to show.
            now.as_ref().is_none_or(Object::is_deleted).then(|| Deletion { object: object.metadata(), source, held_by })
        };
        let deletions: Vec<_> = made.into_iter().filter_map(deletion).collect();
        let writers = self.target.inventory.writers();
        let unowned = || -> Objects {
            let is_unowned = |object: &&Object| {
                object.owners().next().is_none()
                    && !object.is_deleted()
                    && !self.stack.contains(object.id())
                    && !object.managers().any(|manager| writers.of(manager) == Writer::Installer)
            };
            self.target.inventory.resulting(&self.stack).iter().filter(is_unowned).map(Object::metadata).collect()
        };
        // A controller with no finalizer tidies up only when it hears of the deletion.
        let is_for_one = |object: &Object| {
            deletions.iter().any(|one| one.held_by.is_empty() && made_for::sign(object, &one.object).is_some())
        };
        self.until(timeouts().listening, || !unowned().iter().any(is_for_one)).await;
        Ok(Removal { unowned: unowned(), deletions })
    }
}
