//! `shakedown clean`: removing what kept and killed runs left.

use super::exit::{Exit, complain, say};
use crate::{host::Leftover, provider, run::Failure};

/// One leftover that will not go does not save the others.
pub async fn run() -> Result<Exit, Failure> {
    let leftovers = Leftover::find()?;
    if leftovers.is_empty() {
        say("nothing to clean");
    }
    let mut exit = Exit::Conforms;
    for leftover in leftovers {
        let whose = if leftover.kept { "kept" } else { "left by a killed run" };
        let done = format!("removed {} ({whose})", leftover.path.display());
        match provider::clean(leftover).await {
            Ok(()) => say(done),
            Err(error) => {
                complain(&error.into());
                exit = Exit::Harness;
            }
        }
    }
    Ok(exit)
}
