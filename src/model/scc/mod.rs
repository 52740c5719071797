//! OpenShift's security context constraints: which a pod may use, what they fill in and what they refuse.

mod admission;
mod constraint;
mod range;
#[cfg(test)]
mod tests;

pub use admission::{Admission, Refusal};
pub use constraint::{Constraint, GROUP, KIND, RESOURCE, ROLE_PREFIX, SAFE_VOLUMES};
pub use range::UidRange;
