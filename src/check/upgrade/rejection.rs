//! What the cluster made of an upgrade.

use crate::{
    check::{Facts, Outcome},
    model::{Finding, ObjectId, Objects, Symptom},
};

impl Facts<'_> {
    /// The resources after the upgrade and after a fresh install, if they can be compared. Why not is noted in `out`.
    pub(super) fn end_states(&self, out: &mut Outcome) -> Option<(&Objects, &Objects)> {
        let upgrade = self.upgrade.as_ref()?;
        let has_failed = self.install.as_ref().is_some_and(|pass| pass.first_fault().is_some());
        match &upgrade.fresh {
            None => out.not_checked("there was no fresh install to compare with"),
            Some(_) if has_failed => out.not_checked("the upgrade did not go through"),
            Some(fresh) => return Some((&upgrade.upgraded, fresh)),
        }
        None
    }

    /// Lets the cluster decide a finding. With no cluster it stands if the manifests `suspect` it; with one, only
    /// if the object was refused in words that hold one of the `signs`.
    pub(super) fn confirmed(&self, finding: Finding, id: &ObjectId, suspect: bool, signs: &[&str]) -> Option<Finding> {
        let Some(pass) = &self.install else { return suspect.then_some(finding) };
        let has_sign = |words: &str| signs.iter().any(|sign| words.contains(sign));
        if let Some(refusal) =
            self.refusals().find(|refusal| refusal.object == *id && has_sign(&refusal.status.message))
        {
            return Some(finding.observed(&refusal.status.message).explains(Symptom::Refused(id.clone())));
        }
        let names_it = |output: &str| output.contains(&format!("\"{}\"", id.name)) && output.contains(&id.kind);
        let failure = pass.bare_failures().find(|f| !f.healed && has_sign(&f.output) && names_it(&f.output))?;
        Some(finding.observed(&failure.output).explains(Symptom::Failed(failure.stage)))
    }
}

#[cfg(test)]
pub fn upgrade(previous: &str, next: &str) -> crate::evidence::Evidence {
    use crate::check::fixtures;
    crate::evidence::Evidence { previous: vec![fixtures::stage(previous)], ..fixtures::linted(next) }
}
