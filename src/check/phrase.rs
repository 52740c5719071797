//! Wording that several checks share.

use std::fmt::Display;

/// The first of `count` things, and how many follow.
pub fn and_more(first: impl Display, count: usize) -> String {
    if count > 1 { format!("{first} and {} more", count - 1) } else { first.to_string() }
}
