//! What the checks of this family ask of the second install.

use crate::{
    check::Facts,
    evidence::{
        Installer, Writer,
        install::{ApplyResult, Refusal, Verb, Workaround, Write},
    },
    model::{
        Depth, Field, Object, ObjectId,
        diff::{self, Change},
    },
};

/// What the second install showed of one suspected field.
pub enum Occurrence {
    /// There was no second install, or its watch has a gap.
    Unknown,
    Untouched,
    /// In the server's words if there was a conflict, else as the change itself.
    Overwritten(String),
}

impl Facts<'_> {
    /// Refusals that the first install did not have.
    pub(super) fn new_refusals(&self) -> impl Iterator<Item = &Refusal> {
        let refusals = self.reinstall.iter().flat_map(|pass| &pass.refusals);
        refusals.filter(|refusal| !refusal.healed && !self.was_refused(&refusal.object))
    }

    pub(super) fn was_refused(&self, id: &ObjectId) -> bool {
        self.refusals().any(|first| first.object == *id)
    }

    pub(super) fn failed_at_first(&self, stage: usize) -> bool {
        self.install.iter().flat_map(|pass| &pass.failures).any(|failure| failure.stage == stage && !failure.healed)
    }

    /// Of what Kubernetes makes by itself, only pods that come and go count: they are how a restart shows.
    pub(super) fn second_writes(&self) -> impl Iterator<Item = &Write> {
        self.reinstall.iter().flat_map(|pass| {
            pass.writes.iter().filter(|write| {
                let is_restart = |pod: &Object| pod.is("Pod") && write.verb != Verb::Updated && !pod.is_of_harness();
                pass.written
                    .get(&write.object)
                    .is_none_or(|other| is_restart(other) || !self.writers.is_incidental(other))
            })
        })
    }

    /// Whether the second install is known to have had no effect. A command can have one that no watch sees.
    pub fn second_install_changed_nothing(&self) -> bool {
        let is_idle = |pass: &ApplyResult| {
            let has_conflict = pass.needing(Workaround::ForcedConflict).next().is_some();
            pass.gap.is_none() && !has_conflict && !self.second_writes().any(|write| self.is_by_installer(write))
        };
        self.reinstall.as_ref().is_some_and(is_idle) && self.stages.iter().all(|s| s.installer != Installer::Command)
    }

    /// Whether the installer made a write, and not a controller that happened to be at work.
    pub(super) fn is_by_installer(&self, write: &Write) -> bool {
        match write.manager.as_deref().map(|manager| self.writers.of(manager)) {
            Some(Writer::Installer) => true,
            Some(Writer::Controller) => self.setting.depth < Depth::Pods,
            Some(Writer::System) => false,
            None => self.stack.contains(&write.object) && !self.is_scaling(write),
        }
    }

    /// An autoscaler writes through the `scale` subresource, which can leave no manager's name.
    fn is_scaling(&self, write: &Write) -> bool {
        let written = self.written(&write.object, "/spec/replicas").map(|field| field.value);
        matches!(write.changes.as_slice(), [change] if change.path == "/spec/replicas" && change.after.as_ref() != written)
    }

    pub(super) fn installer_changes<'s>(&'s self, id: &'s ObjectId) -> impl Iterator<Item = &'s Change> {
        let writes = self.reinstall.iter().flat_map(|pass| &pass.writes);
        writes.filter(move |write| write.object == *id && self.is_by_installer(write)).flat_map(|write| &write.changes)
    }

    /// A pod annotation that a chart draws afresh only until `lookup` finds its Secrets, which held still.
    pub(super) fn first_checksum(&self, id: &ObjectId) -> Option<Field<'_>> {
        let (pass, stage) = (self.reinstall.as_ref()?, self.stages.iter().find(|stage| stage.objects.contains(id))?);
        let (own, again) = (stage.objects.get(id)?, stage.rerendered.as_ref()?);
        let changes = diff::of_content(own, again.get(id)?);
        let is_checksum = |change: &Change| {
            change.is_under("/spec/template/metadata/annotations")
                && change.after.as_ref().and_then(|new| new.as_str()).is_some_and(|sum| sum.len() == 64)
        };
        let first = changes.first().filter(|_| changes.iter().all(is_checksum))?;
        let is_drawn = |secret: &&Object| again.get(secret.id()).is_some_and(|other| other.json() != secret.json());
        let mut drawn = stage.objects.of_kind("Secret").filter(is_drawn).peekable();
        let held_still =
            drawn.peek().is_some() && drawn.all(|secret| pass.writes.iter().all(|write| write.object != *secret.id()));
        held_still.then(|| own.at(&first.path))
    }

    /// Whether the second install wrote to a field whose path holds `name`.
    pub(super) fn occurrence(&self, id: &ObjectId, name: &str) -> Occurrence {
        let Some(pass) = &self.reinstall else { return Occurrence::Unknown };
        let conflict =
            pass.needing(Workaround::ForcedConflict).find(|one| one.object == *id && one.words().contains(name));
        let change = || self.installer_changes(id).find(|change| change.path.contains(name)).map(ToString::to_string);
        match conflict.map(|conflict| conflict.words().to_owned()).or_else(change) {
            Some(words) => Occurrence::Overwritten(words),
            None if pass.gap.is_some() => Occurrence::Unknown,
            None => Occurrence::Untouched,
        }
    }
}

#[cfg(test)]
pub mod sample {
    use serde_json::Value;

    use crate::{
        evidence::{
            Evidence,
            install::{ApplyResult, Verb, Write},
        },
        model::diff,
    };

    pub fn second(evidence: &mut Evidence) -> &mut ApplyResult {
        evidence.reinstall.as_mut().unwrap()
    }

    /// Logs a write to the stack's first object.
    pub fn write(evidence: &mut Evidence, manager: &str, verb: Verb, before: Value, after: Value) {
        let object = evidence.stack().iter().next().unwrap().id().clone();
        let changes = diff::between(&before, &after);
        second(evidence).writes.push(Write { object, verb, manager: Some(manager.into()), owned: false, changes });
    }
}
