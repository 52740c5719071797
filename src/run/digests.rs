//! What ties the shards of a matrix together.

use std::collections::{BTreeMap, BTreeSet, btree_map::Entry};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{Plan, Rendered};
use crate::{
    manifest::{self, Reader},
    suite::StageSpec,
};

/// For each cell whose inputs are all on this machine, one sum of their content. Each shard takes these of every cell,
/// its own or not, so that one which ran before a file was changed does not pass for a part of the new matrix.
pub async fn of_cells(plans: &[Plan], reader: &Reader) -> BTreeMap<String, String> {
    let (mut by_inputs, mut by_cell) = (BTreeMap::new(), BTreeMap::new());
    for plan in plans {
        let spec = &plan.suite.spec;
        if spec.stages().any(is_remote) {
            continue;
        }
        // Most cells differ only in their cluster, and are rendered once.
        let conditional = spec.stages().any(|stage| stage.when.is_some());
        let steps: Vec<_> = spec.steps().collect();
        let inputs =
            json!([plan.file, spec.given, spec.upgrade_from, spec.install, steps, conditional.then_some(&plan.name)]);
        let sum = match by_inputs.entry(inputs.to_string()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(sum(plan, reader).await),
        };
        by_cell.extend(sum.clone().map(|sum| (plan.name.clone(), sum)));
    }
    by_cell
}

/// Paths may differ from machine to machine, and another shard's files need not be here at all.
async fn sum(plan: &Plan, reader: &Reader) -> Option<String> {
    let inputs = Rendered::of(plan, reader).await.ok()?.inputs;
    let sums: BTreeSet<_> = inputs.into_iter().map(|input| input.sha256).collect();
    Some(hex::encode(Sha256::digest(String::from_iter(sums))))
}

fn is_remote(stage: &StageSpec) -> bool {
    let is_pulled = stage.helm.as_ref().is_some_and(|helm| helm.repo.is_some() || manifest::is_remote(&helm.chart));
    is_pulled || stage.manifests.iter().any(|location| manifest::is_remote(location))
}
