//! A stage of a suite, rendered and ready to install.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    time::Duration,
};

use crate::{
    evidence::{Installer, Stage, chart::Chart},
    host::{programs::Helm, timeouts},
    manifest::{self, Capabilities, InputError, LoadError, Reader, Release, ReleaseRequest, Rendering},
    model::{ApplyMode, HelmMajor, KubeVersion, Object, ObjectId, Objects},
    provider,
    suite::{StageSpec, Suite},
};

#[derive(Clone, Debug)]
pub struct Prepared {
    pub spec: StageSpec,
    pub stage: Stage,
    /// For the objects that name none.
    pub namespace: String,
    /// For a Helm stage.
    pub release: Option<Release>,
    /// Whether that release was on the user's cluster before the run.
    pub is_users_release: bool,
    /// What the first install need not send, as it had a head start.
    pub sent_ahead: BTreeSet<ObjectId>,
    /// The release's revision once this stage was installed.
    pub revision: Option<u32>,
    /// The Helm that the suite asks for.
    pub helm_version: Option<HelmMajor>,
}

impl Prepared {
    pub fn timeout(&self) -> Duration {
        self.spec.timeout.map_or(timeouts().stage, |timeout| timeout.0)
    }

    pub fn longest_timeout(stages: &[Self]) -> Duration {
        stages.iter().map(Self::timeout).max().unwrap_or(timeouts().stage)
    }

    pub fn objects_of(stages: &[Self]) -> Objects {
        Objects::joined(stages.iter().map(|prepared| &prepared.stage.objects))
    }

    /// Renders its chart, as `release`.
    async fn render_chart(&mut self, release: Release, suite: &Suite, crds: &Objects) -> Result<(), LoadError> {
        let asked = suite.spec.cluster.kubernetes;
        let is_guess = asked.is_none() && provider::Capabilities::of(suite.provider()).runs_pods;
        let cluster = Capabilities { kubernetes: asked.unwrap_or(KubeVersion::NEWEST), is_guess, crds };
        let Rendering { objects, again, chart } = release.render(cluster).await?;
        let (stage, chart) = (&mut self.stage, Chart { is_helm_chosen: self.helm_version.is_some(), ..chart });
        (stage.installer, stage.objects, stage.rerendered, stage.chart) =
            (Installer::Helm, objects, Some(again), Some(chart));
        self.release = Some(release);
        Ok(())
    }

    /// Puts a release's manifest in the place of the rendering. That keeps its hooks, its `crds` and what it draws afresh.
    pub(super) fn take_installed(&mut self, installed: &[Object]) {
        let Self { stage, namespace, .. } = self;
        let (old, again) = (stage.objects.clone(), stage.rerendered.take().unwrap_or_default());
        let is_drawn =
            |id: &ObjectId| old.get(id).is_some_and(|own| again.get(id).is_none_or(|other| own.json() != other.json()));
        let installed: Objects = installed.iter().map(|object| manifest::place(object, namespace, &old)).collect();
        let fresh = || installed.iter().filter(|object| !is_drawn(object.id()));
        let stays = |object: &&Object| {
            object.is_helm_hook() || object.is_in_crds_folder() || !old.contains(object.id()) || is_drawn(object.id())
        };
        stage.objects = old.iter().filter(stays).chain(fresh()).collect();
        stage.rerendered = Some(again.iter().filter(stays).chain(fresh()).collect());
    }

    /// `kubectl apply -f` takes no subfolders, so one that is an earlier stage is not meant again.
    fn leave_out_files_of(&mut self, earlier: &[Self]) {
        let folders = |prepared: &Self| {
            Vec::from_iter(prepared.spec.manifests.iter().map(|path| manifest::tidy(Path::new(path))))
        };
        let own = folders(self);
        let is_inside = |path: &PathBuf| {
            own.iter().any(|folder| path != folder && (path.starts_with(folder) || folder == Path::new(".")))
        };
        let inner = Vec::from_iter(earlier.iter().flat_map(folders).filter(is_inside));
        let is_read = |object: &Object| {
            object
                .origin()
                .is_some_and(|origin| inner.iter().any(|path| Path::new(&*origin.files[0].name).starts_with(path)))
        };
        if !inner.is_empty() {
            self.stage.edit(|object| (!is_read(object)).then(|| object.clone()));
        }
    }

    pub fn avoid_create(&mut self, kubernetes: KubeVersion) {
        if self.stage.installer == Installer::Manifests(ApplyMode::Create) {
            self.stage.installer = Installer::Manifests(kubernetes.default_apply());
        }
    }
}

/// Renders the stages whose `when` holds. `known` gathers the CRDs of all that was prepared so far.
pub async fn prepare(
    specs: &[StageSpec],
    suite: &Suite,
    reader: &Reader,
    known: &mut Objects,
) -> Result<Vec<Prepared>, LoadError> {
    let mut stages = Vec::new();
    for spec in specs {
        let wanted = spec.when.as_ref().map_or(Ok(true), |when| when.holds(&suite.variables()));
        if wanted.map_err(|error| InputError::at(spec.source.clone(), error))? {
            let mut prepared = render(spec, suite, reader, known).await.map_err(|error| match error {
                LoadError::Input(error) => error.named_at(spec.source.as_ref()).into(),
                other => other,
            })?;
            prepared.leave_out_files_of(&stages);
            known.extend(prepared.stage.objects.of_kind("CustomResourceDefinition").cloned());
            stages.push(prepared);
        }
    }
    for Prepared { namespace, stage, .. } in &mut stages {
        for objects in [&mut stage.objects].into_iter().chain(&mut stage.rerendered) {
            *objects = objects.iter().map(|object| manifest::place(object, namespace, known)).collect();
        }
    }
    Ok(stages)
}

async fn render(spec: &StageSpec, suite: &Suite, reader: &Reader, crds: &Objects) -> Result<Prepared, LoadError> {
    let namespace = spec.namespace.as_deref().or(suite.spec.namespace.as_deref()).unwrap_or("default").to_owned();
    let kubernetes = suite.spec.cluster.kubernetes.unwrap_or(KubeVersion::NEWEST);
    let mut stage = Stage {
        name: spec.title(),
        source: spec.source.clone(),
        installer: Installer::Manifests(spec.apply.or(suite.spec.apply).unwrap_or(kubernetes.default_apply())),
        applies_by_default: spec.apply.or(suite.spec.apply).is_none(),
        objects: Objects::default(),
        rerendered: None,
        chart: None,
        namespace: spec.namespace.clone().or(suite.spec.namespace.clone()),
        retries: spec.retries,
    };
    if let Some(location) = &spec.kustomize {
        let manifest::Shape::Kustomization(folder) = manifest::Shape::of(location) else {
            return Err(InputError::new(location, "holds no kustomization.yaml").into());
        };
        stage.objects.extend(manifest::kustomize(reader, &folder, &spec.args).await?);
        if stage.objects.is_empty() {
            return Err(InputError::new(location, "holds no Kubernetes objects").into());
        }
    }
    for location in &spec.manifests {
        stage.objects.extend(manifest::load(reader, location).await?);
    }
    if spec.command.is_some() {
        stage.installer = Installer::Command;
    }
    let mut prepared = Prepared {
        spec: spec.clone(),
        stage,
        namespace: namespace.clone(),
        release: None,
        is_users_release: false,
        sent_ahead: BTreeSet::new(),
        revision: None,
        helm_version: suite.spec.helm_version,
    };
    if let Some(helm) = &spec.helm {
        let request = ReleaseRequest {
            chart: &helm.chart,
            repo: helm.repo.as_deref(),
            version: helm.version.as_deref(),
            name: helm.release.as_deref(),
            namespace: &namespace,
            values: &helm.values,
            set: &helm.set,
            args: &spec.args,
            dir: &spec.dir,
        };
        let program = Helm::find(suite.spec.helm_version, HelmMajor::usual_for(kubernetes), &reader.progress).await?;
        prepared.render_chart(Release::fetch(request, program, reader).await?, suite, crds).await?;
    }
    Ok(prepared)
}
