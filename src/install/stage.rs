//! A stage of a suite, rendered and ready to install.

use std::{collections::BTreeSet, time::Duration};

use crate::{
    evidence::{Installer, Stage},
    host::timeouts,
    manifest::{self, InputError, LoadError, Reader, Release},
    model::{ApplyMode, KubeVersion, ObjectId, Objects},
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
    /// Images to swap in what Helm renders when it installs, old and new.
    pub swaps: Vec<(String, String)>,
}

impl Prepared {
    pub fn timeout(&self) -> Duration {
        self.spec.timeout.map_or(timeouts().stage, |timeout| timeout.0)
    }

    pub fn longest_timeout(stages: &[Self]) -> Duration {
        stages.iter().map(Self::timeout).max().unwrap_or(timeouts().stage)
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
            stages.push(render(spec, suite, reader).await.map_err(|error| match error {
                LoadError::Input(error) => error.named_at(spec.source.as_ref()).into(),
                other => other,
            })?);
        }
    }
    known.extend(stages.iter().flat_map(|s| s.stage.objects.of_kind("CustomResourceDefinition")).cloned());
    for Prepared { namespace, stage, .. } in &mut stages {
        for objects in [&mut stage.objects].into_iter().chain(&mut stage.rerendered) {
            *objects = objects.iter().map(|object| manifest::place(object, namespace, known)).collect();
        }
    }
    Ok(stages)
}

async fn render(spec: &StageSpec, suite: &Suite, reader: &Reader) -> Result<Prepared, LoadError> {
    let namespace = spec.namespace.as_deref().or(suite.spec.namespace.as_deref()).unwrap_or("default").to_owned();
    let kubernetes = suite.spec.cluster.kubernetes.unwrap_or(KubeVersion::NEWEST);
    let mut stage = Stage {
        name: spec.title(),
        source: spec.source.clone(),
        installer: Installer::Manifests(spec.apply.or(suite.spec.apply).unwrap_or(kubernetes.default_apply())),
        applies_by_default: spec.apply.or(suite.spec.apply).is_none(),
        objects: Objects::default(),
        rerendered: None,
        retries: spec.retries,
    };
    if let Some(folder) = &spec.kustomize
        && !matches!(manifest::Shape::of(folder), manifest::Shape::Kustomization(_))
    {
        return Err(InputError::new(folder, "holds no kustomization.yaml").into());
    }
    for location in spec.manifests.iter().chain(&spec.kustomize) {
        stage.objects.extend(reader.objects(location).await?);
    }
    let mut release = None;
    if let Some(helm) = &spec.helm {
        let release = release.insert(Release {
            chart: helm.chart.clone(),
            repo: helm.repo.clone(),
            version: helm.version.clone(),
            name: helm.release.clone().unwrap_or_default(),
            namespace: namespace.clone(),
            values: helm.values.clone(),
            set: helm.set.clone(),
            pulled: None,
        });
        release.fetch(reader).await?;
        stage.installer = Installer::Helm;
        stage.objects = release.render(reader, kubernetes).await?.into();
        stage.rerendered = Some(release.render(reader, kubernetes).await?.into());
    }
    if spec.command.is_some() {
        stage.installer = Installer::Command;
    }
    Ok(Prepared {
        spec: spec.clone(),
        stage,
        namespace,
        release,
        is_users_release: false,
        sent_ahead: BTreeSet::new(),
        swaps: Vec::new(),
    })
}
