//! A plan's stages as objects. All bad input shows here, before any cluster starts.

use std::{collections::BTreeSet, path::Path};

use super::{Failure, Plan, Skippable, credentials};
use crate::{
    evidence::{Evidence, Installer, Omission, Setting, Stage},
    install::{self, Prepared, Replacement},
    manifest::{self, InputError, Reader},
    model::{ApplyMode, KubeVersion, Objects, Phase, ProviderKind},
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

pub(super) fn stages_of(prepared: &[Prepared]) -> Vec<Stage> {
    prepared.iter().map(|prepared| prepared.stage.clone()).collect()
}

impl Rendered {
    pub async fn of(plan: &Plan, reader: &Reader) -> Result<Self, Failure> {
        credentials::learn_from_files(&plan.suite);
        Self::render(plan, reader).await.map_err(|failure| failure.redacted(&plan.suite.redactor))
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
        // `create` is a question put to the stack, not to what merely has to be there.
        for prepared in given.iter_mut().chain(&mut previous).filter(|prepared| prepared.spec.apply.is_none()) {
            prepared.avoid_create(suite.spec.cluster.kubernetes.unwrap_or(KubeVersion::NEWEST));
        }
        scenario::validate(suite)?;
        let of_steps = suite.spec.steps().filter_map(|step| step.action.file()).map(|file| suite.dir.join(file));
        for file in of_steps.chain(credentials::listed_files(suite)) {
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
        let runs_pods = plan.options.cluster.is_some() && plan.suite.provider() != ProviderKind::ControlPlane;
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

    /// Puts the image that was loaded under the name `loaded` in the place of the one that it replaces.
    pub(super) fn swap_image(&mut self, image: &ImageSpec, loaded: &str) {
        let Some(Ok(replacement)) = image.replace.as_deref().map(Replacement::of) else { return };
        for (list, stages) in StageList::ALL.iter().zip([&mut self.given, &mut self.previous, &mut self.stages]) {
            if image.lists.contains(list) {
                replacement.apply(stages, loaded);
            }
        }
    }

    /// What is known before any cluster starts, with the phases that are to be left out.
    pub fn evidence(&self, plan: &Plan) -> Evidence {
        let cluster = &plan.suite.spec.cluster;
        let given = stages_of(&self.given);
        let made_by_given: BTreeSet<_> = (Stage::objects_of(&given).iter())
            .map(|object| if object.is("Namespace") { object.name() } else { object.namespace() }.to_owned())
            .filter(|namespace| !matches!(namespace.as_str(), "" | "default"))
            .collect();
        let setting = Setting {
            kubernetes: cluster.kubernetes.unwrap_or(KubeVersion::NEWEST),
            profile: cluster.profile.unwrap_or_default(),
            profile_exempt: cluster.profile_exempt.iter().cloned().chain(made_by_given).collect(),
            ..Setting::default()
        };
        let phases = [Phase::Upgrade, Phase::Scenarios, Phase::Reinstall, Phase::Snapshot, Phase::Uninstall];
        let omitted = phases.into_iter().filter_map(|phase| Some((phase, self.omission(phase, plan)?))).collect();
        let (previous, stages) = (stages_of(&self.previous), stages_of(&self.stages));
        Evidence { setting, given, previous, stages, omitted, ..Evidence::default() }
    }

    fn omission(&self, phase: Phase, plan: &Plan) -> Option<Omission> {
        let not_applicable = |reason: &str| Some(Omission::NotApplicable(reason.into()));
        let not_run = |reason: &str| Some(Omission::NotRun(reason.into()));
        let (spec, is_upgrade) = (&plan.suite.spec, !self.previous.is_empty());
        let is_borrowed = plan.suite.provider() == ProviderKind::Kubeconfig;
        match (phase, &plan.options.cluster) {
            (Phase::Upgrade, _) if !is_upgrade => not_applicable("no previous release was given with --upgrade-from"),
            (Phase::Scenarios, _) if spec.scenarios.is_empty() && spec.setup.is_empty() => {
                not_applicable("there are no scenarios")
            }
            (Phase::Snapshot, _) if spec.snapshots.is_none() => not_applicable("no folder was given with --snapshots"),
            (Phase::Reinstall | Phase::Snapshot | Phase::Uninstall, Some(_))
                if is_upgrade && plan.reports_fresh_install() =>
            {
                not_applicable("it is judged in the fresh install")
            }
            (Phase::Reinstall, Some(flags)) if flags.skip.contains(&Skippable::Reinstall) => {
                not_run("left out by --skip reinstall")
            }
            (Phase::Uninstall, Some(flags)) if flags.skip.contains(&Skippable::Uninstall) => {
                not_run("left out by --skip uninstall")
            }
            (Phase::Uninstall, Some(flags)) if flags.keep => not_run("left out by --keep"),
            (Phase::Uninstall, Some(flags)) if is_borrowed && !flags.uninstall => {
                not_run("on a cluster of yours it needs --uninstall")
            }
            _ => None,
        }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Prepared> {
        self.given.iter().chain(&self.previous).chain(&self.stages)
    }

    pub(super) fn uses_kubectl(&self) -> bool {
        self.all().any(|prepared| prepared.stage.installer == Installer::Manifests(ApplyMode::ClientSide))
    }

    pub(super) fn weight(&self) -> usize {
        self.all().flat_map(|prepared| &prepared.stage.objects).map(|object| install::weight(object.json())).sum()
    }

    pub(super) fn has_owners_or_quotas(&self) -> bool {
        self.all()
            .flat_map(|prepared| prepared.stage.objects.iter())
            .any(|object| object.is("ResourceQuota") || object.owners().next().is_some())
    }

    /// Whether anything but rendered manifests will write to the cluster.
    pub(super) fn is_open_ended(&self, plan: &Plan) -> bool {
        self.all().any(|prepared| !matches!(prepared.stage.installer, Installer::Manifests(_)))
            || plan.suite.provider() != ProviderKind::ControlPlane
            || !plan.suite.spec.scenarios.is_empty()
            || !plan.suite.spec.setup.is_empty()
    }
}
