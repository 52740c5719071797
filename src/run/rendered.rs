//! A plan's stages as objects. All bad input shows here, before any cluster starts.

use std::path::Path;

use super::{Failure, Plan, credentials, implied};
use crate::{
    evidence::{Installer, Stage},
    install::{self, Prepared, Replacement},
    manifest::{self, InputError, Reader},
    model::{KubeVersion, Objects},
    report::Input,
    scenario,
    suite::{ImageSpec, StageList},
};

#[derive(Clone, Debug, Default)]
pub struct Rendered {
    pub given: Vec<Prepared>,
    pub previous: Vec<Prepared>,
    pub stages: Vec<Prepared>,
    pub inputs: Vec<Input>,
}

impl Rendered {
    pub async fn of(plan: &Plan, reader: &Reader) -> Result<Self, Failure> {
        credentials::learn_from_files(&plan.suite);
        let render =
            async |plan| Self::render(plan, reader).await.map_err(|failure| failure.redacted(&plan.suite.redactor));
        let rendered = render(plan).await.map_err(|failure| match plan.policy.incomplete.first() {
            Some(lack) => Failure::Machine(format!("the reproduction is `incomplete`: {lack}\n{failure}")),
            None => failure,
        })?;
        let spec = &plan.suite.spec;
        let is_open = spec.namespace.is_none() && spec.install.iter().all(|stage| stage.namespace.is_none());
        let Some(namespace) = rendered.implied_namespace().filter(|_| is_open) else { return Ok(rendered) };
        let mut there = plan.clone();
        there.suite.spec.namespace = Some(namespace.clone());
        let moved = render(&there).await?;
        if moved.implied_namespace().is_some() {
            return Ok(rendered);
        }
        reader.note(format!(
            "these files expect the namespace {namespace}, so it is used: `--namespace` chooses another"
        ));
        Ok(moved)
    }

    fn implied_namespace(&self) -> Option<String> {
        implied::namespace(&Prepared::objects_of(&self.stages))
    }

    async fn render(plan: &Plan, reader: &Reader) -> Result<Self, Failure> {
        let (suite, reader, known) = (&plan.suite, reader.fork(), &mut Objects::default());
        for file in plan.file.iter().chain(&plan.options.stack.overlay) {
            reader.text(file).await?;
        }
        let mut given = install::prepare(&suite.spec.given, suite, &reader, known).await?;
        let mut previous = install::prepare(&suite.spec.upgrade_from, suite, &reader, known).await?;
        let stages = install::prepare(&suite.spec.install, suite, &reader, known).await?;
        if stages.is_empty() {
            return Err(InputError::at(suite.source_at("/install"), "every stage is left out by its `when`").into());
        }
        let is_empty = |prepared: &&Prepared| prepared.release.is_some() && prepared.stage.objects.is_empty();
        for Prepared { stage, .. } in stages.iter().filter(is_empty) {
            let error = InputError::new(&stage.name, "the chart renders no Kubernetes objects");
            match stages.iter().chain(&previous).all(|prepared| is_empty(&prepared)) {
                true => return Err(error.named_at(stage.source.as_ref()).into()),
                false => reader.note(error.to_string()),
            }
        }
        // `create` is a question put to the stack, not to what merely has to be there.
        for prepared in given.iter_mut().chain(&mut previous).filter(|prepared| prepared.spec.apply.is_none()) {
            prepared.avoid_create(suite.spec.cluster.kubernetes.unwrap_or(KubeVersion::NEWEST));
        }
        scenario::validate(suite)?;
        let of_steps = suite.spec.steps().filter_map(|step| step.action.file()).map(|file| suite.dir.join(file));
        let of_scenarios = suite
            .spec
            .scenarios
            .iter()
            .filter_map(|scenario| scenario.file())
            .filter(|file| Some(*file) != plan.file.as_deref());
        let files: std::collections::BTreeSet<_> =
            of_steps.chain(of_scenarios.map(Into::into)).chain(credentials::listed_files(suite)).collect();
        for file in files {
            // One that is missing is a command's to write.
            _ = reader.note_file(&manifest::tidy(&file));
        }
        let inputs =
            reader.digests().iter().map(|(name, sum)| Input { name: name.clone(), sha256: sum.clone() }).collect();
        let rendered = Self { given, previous, stages, inputs };
        suite.redactor.learn_objects(rendered.all().flat_map(|prepared| prepared.stage.renderings()));
        rendered.check_images(plan)?;
        Ok(rendered)
    }

    fn check_images(&self, plan: &Plan) -> Result<(), InputError> {
        let runs_pods = plan.options.cluster.is_some() && plan.capabilities().runs_pods;
        for image in &plan.suite.spec.images {
            if runs_pods && !Path::new(&image.archive).is_file() {
                let cause = format!("{}: no such image archive", image.archive);
                return Err(InputError::at(image.archive_source.clone(), cause));
            }
            let Some(old) = &image.replace else { continue };
            let is_named =
                |replacement: Replacement| image.lists.iter().any(|&list| replacement.matches(self.list(list)));
            if !Replacement::of(old).is_ok_and(is_named) {
                let error = InputError::at(image.replace_source.clone(), format!("the stack names no image `{old}`"));
                return Err(
                    error.help("to replace it in other stages than the stack's, add `in: [given, upgradeFrom]`")
                );
            }
        }
        Ok(())
    }

    fn list(&self, list: StageList) -> &[Prepared] {
        match list {
            StageList::Given => &self.given,
            StageList::UpgradeFrom => &self.previous,
            StageList::Install => &self.stages,
        }
    }

    pub(super) fn list_mut(&mut self, list: StageList) -> &mut [Prepared] {
        match list {
            StageList::Given => &mut self.given,
            StageList::UpgradeFrom => &mut self.previous,
            StageList::Install => &mut self.stages,
        }
    }

    /// Puts the image that was loaded under the name `loaded` in the place of the one that it replaces.
    pub(super) fn swap_image(&mut self, image: &ImageSpec, loaded: &str) {
        let Some(Ok(replacement)) = image.replace.as_deref().map(Replacement::of) else { return };
        for list in StageList::ALL.into_iter().filter(|list| image.lists.contains(list)) {
            replacement.apply(self.list_mut(list), loaded);
        }
    }

    /// What is given, the previous release, and the stack.
    pub(super) fn as_evidence(&self) -> (Vec<Stage>, Vec<Stage>, Vec<Stage>) {
        StageList::ALL.map(|list| self.list(list).iter().map(|prepared| prepared.stage.clone()).collect()).into()
    }

    pub fn all(&self) -> impl Iterator<Item = &Prepared> {
        self.given.iter().chain(&self.previous).chain(&self.stages)
    }

    pub(super) fn all_mut(&mut self) -> impl Iterator<Item = &mut Prepared> {
        self.given.iter_mut().chain(&mut self.previous).chain(&mut self.stages)
    }

    pub(super) fn has_owners_or_quotas(&self) -> bool {
        self.all()
            .flat_map(|prepared| prepared.stage.objects.iter())
            .any(|object| object.is("ResourceQuota") || object.owners().next().is_some())
    }

    /// Whether anything will be written that is not known by now, as it is for manifests and charts.
    pub(super) fn is_open_ended(&self, plan: &Plan) -> bool {
        self.all().any(|prepared| prepared.stage.installer == Installer::Command)
            || plan.capabilities().runs_pods
            || !plan.suite.spec.scenarios.is_empty()
            || !plan.suite.spec.setup.is_empty()
    }
}
