//! What every provider that runs pods must do, shown on real clusters.

mod bench;
mod clauses;
mod native;
mod providers;
