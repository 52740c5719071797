//! What the kubelet's words about a failed image pull mean.

/// Whether the registry could not be reached, which is the machine's fault and not the stack's.
pub fn is_registry_down(cause: &str) -> bool {
    const SIGNS: [&str; 7] =
        ["dial tcp", "no such host", "i/o timeout", "TLS handshake", "proxyconnect", "toomanyrequests", "503 Service"];
    cause.to_lowercase().contains("failed to pull") && SIGNS.iter().any(|sign| cause.contains(sign))
}
