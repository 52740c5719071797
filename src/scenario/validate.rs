//! Finding a suite's mistakes before a cluster is started.

use super::{
    error::{ScenarioError, Stop},
    infer,
    load::written,
};
use crate::{
    manifest::InputError,
    suite::{Step, Suite, step::Action},
};

/// Reads every file that a step names.
pub fn validate(suite: &Suite) -> Result<(), ScenarioError> {
    let mut lists = vec![("/setup".to_owned(), &suite.spec.setup, false)];
    for (index, scenario) in suite.spec.scenarios.iter().enumerate() {
        if suite.spec.scenarios[..index].iter().any(|other| other.name == scenario.name) {
            let source = suite.source_at(&format!("/scenarios/{index}/name"));
            return Err(InputError::at(source, format!("two scenarios are named {}", scenario.name)).into());
        }
        let conditional = scenario.when.is_some();
        lists.push((format!("/scenarios/{index}/beforeUpgrade"), &scenario.before_upgrade, conditional));
        lists.push((format!("/scenarios/{index}/steps"), &scenario.steps, conditional));
    }
    // After a command, or under a condition, a file that is missing now may be no mistake.
    let is_command = |step: &Step| matches!(step.action, Action::Command(_));
    let generated = suite.spec.setup.iter().any(is_command);
    for (pointer, steps, _) in lists.into_iter().filter(|(.., conditional)| !conditional) {
        let certain = steps.iter().take_while(|step| !is_command(step) && (pointer == "/setup" || !generated));
        for (index, step) in certain.enumerate().filter(|(_, step)| step.when.is_none()) {
            match read_ahead(suite, &step.action) {
                Err(Stop::Abort(error)) => return Err(error),
                Err(Stop::Mistake(cause)) => {
                    return Err(InputError::at(suite.source_at(&format!("{pointer}/{index}")), cause).into());
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn read_ahead(suite: &Suite, action: &Action) -> Result<(), Stop> {
    match action {
        Action::Infer(step) => infer::prepare(suite, step).map(drop),
        _ => action.subject().map_or(Ok(()), |subject| written(suite, subject, "namespace").map(drop)),
    }
}
