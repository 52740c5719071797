//! Which installer a stage takes.

use super::{StageInstaller, command::Command, helm::Helm, manifests::Manifests};
use crate::{
    evidence::Installer,
    install::{InstallError, Prepared, Target},
    model::{Objects, Phase},
};

/// For one stage in one phase. `stack` is that stage together with the others of its list.
pub fn of<'t>(
    target: &'t Target<'t>,
    prepared: &Prepared,
    stack: &'t Objects,
    phase: Phase,
) -> Box<dyn StageInstaller + 't> {
    match (prepared.stage.installer, prepared.release.clone()) {
        (Installer::Manifests(mode), _) => Box::new(Manifests { target, stack, mode }),
        (_, Some(release)) => Box::new(Helm { target, stack, release, phase }),
        (_, None) => Box::new(Command { target, first_run: (phase < Phase::Reinstall).then(|| target.cache.record()) }),
    }
}

/// See [`StageInstaller::foresee`].
pub async fn foresee(
    target: &Target<'_>,
    stages: impl Iterator<Item = &mut Prepared>,
) -> Result<Vec<String>, InstallError> {
    let (none, mut changes) = (Objects::default(), Vec::new());
    for prepared in stages {
        let change = of(target, prepared, &none, Phase::Install).foresee(prepared).await?;
        changes.extend(change.filter(|change| !changes.contains(change)));
    }
    Ok(changes)
}
