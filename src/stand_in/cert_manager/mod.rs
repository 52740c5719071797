//! The stand-in for cert-manager: its kinds, its issuing of certificates, and its injecting of CAs.

mod injector;
mod issuer;
mod kinds;

pub use injector::{ca_of, ca_secret, inject};
pub use issuer::{beyond_stand_in, issue};
pub use kinds::{KINDS, define, is_installed, is_used_by};
