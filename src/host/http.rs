//! The HTTP client for downloads.

use std::sync::Arc;

use rustls::{
    NamedGroup,
    crypto::{CryptoProvider, ring},
};

use super::timeouts;

/// Chooses and returns the process's TLS implementation. Must precede any TLS client or server; harmless when repeated.
#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but it is what kube links, and two providers clash"
)]
pub fn install_crypto() -> Arc<CryptoProvider> {
    let mut provider = ring::default_provider();
    // Go offers this one first, and takes ten times as long over P-384. A run makes some hundred connections.
    provider.kx_groups.sort_by_key(|group| group.name() != NamedGroup::X25519);
    // An error means that one is installed already, by an earlier call or by the program that embeds us.
    let _ = provider.install_default();
    CryptoProvider::get_default().expect("one is installed by now").clone()
}

/// A client that trusts the system's roots, honours its proxy settings and gives up on a silent server.
pub fn http_client() -> reqwest::ClientBuilder {
    install_crypto();
    reqwest::Client::builder()
        .user_agent(concat!("shakedown/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(timeouts().answer)
        .read_timeout(timeouts().step)
}
