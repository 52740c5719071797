//! What every provider that runs pods must do, shown on real clusters.

mod clauses;
mod native;
mod providers;
mod test_cluster;
