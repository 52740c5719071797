//! Takes a run through its phases.

use std::{collections::BTreeSet, ops::RangeBounds};

use super::{Failure, Plan, Rendered, Session, phase};
use crate::{
    evidence::{Evidence, Setting, Stage},
    model::{KubeVersion, Phase},
    scenario::Scenarios,
};

/// What is known before any cluster starts, with the phases that are to be left out.
pub fn first_evidence(plan: &Plan, rendered: &Rendered) -> Evidence {
    let (cluster, (given, previous, stages)) = (&plan.suite.spec.cluster, rendered.as_evidence());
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
    let omitted = phase::ALL.iter().filter_map(|one| Some((one.phase(), one.omission(plan, rendered)?))).collect();
    Evidence { setting, given, previous, stages, omitted, ..Evidence::default() }
}

/// Runs those of the phases that are due.
pub async fn run_phases(
    session: &mut Session<'_>,
    scenarios: &mut Scenarios<'_>,
    phases: impl RangeBounds<Phase>,
) -> Result<(), Failure> {
    let clock = session.clock.clone();
    for one in phase::ALL.iter().filter(|one| phases.contains(&one.phase())) {
        if one.is_due(session) {
            session.unfinished = Some(one.phase());
            clock.time(one.phase(), one.run(session, scenarios)).await?;
        }
    }
    session.unfinished = None;
    session.late_failure.take().map_or(Ok(()), Err)
}
