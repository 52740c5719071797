//! Certificates, and both ends of a TLS connection.

pub mod https;
pub mod pki;
mod unverified;

pub use unverified::AnyCertificate;
