//! The fewest items that a test still needs, by halving (Junker's QuickXplain).

use std::collections::BTreeSet;

pub type Items = BTreeSet<usize>;

/// What must be added to `base`, out of `candidates`, for the test to hold. It must hold with all of
/// them. For `k` needed items out of `n` it asks about `2k log(n/k)` times.
pub async fn needed<E>(
    base: &Items,
    candidates: &[usize],
    holds: &mut impl AsyncFnMut(&Items) -> Result<bool, E>,
) -> Result<Items, E> {
    if candidates.is_empty() || holds(base).await? { Ok(Items::new()) } else { split(base, candidates, holds).await }
}

/// The same, knowing that `base` alone is not enough.
async fn split<E>(
    base: &Items,
    candidates: &[usize],
    holds: &mut impl AsyncFnMut(&Items) -> Result<bool, E>,
) -> Result<Items, E> {
    if candidates.len() == 1 {
        return Ok(candidates.iter().copied().collect());
    }
    let (first, second) = candidates.split_at(candidates.len() / 2);
    let with_first = base.iter().chain(first).copied().collect();
    let of_second = Box::pin(needed(&with_first, second, holds)).await?;
    let of_first = match of_second.is_empty() {
        true => Box::pin(split(base, first, holds)).await?,
        false => Box::pin(needed(&(base | &of_second), first, holds)).await?,
    };
    Ok(&of_first | &of_second)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn exactly_the_culprits_are_found(culprits in proptest::collection::btree_set(0..40usize, 0..5)) {
            let all: Vec<_> = (0..40).collect();
            let mut holds = async |items: &Items| Ok::<_, ()>(items.is_superset(&culprits));
            prop_assert_eq!(futures::executor::block_on(needed(&Items::new(), &all, &mut holds)), Ok(culprits.clone()));
        }
    }
}
