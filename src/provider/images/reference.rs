//! Image names as the kubelet spells them.

/// Adds the registry, the `library/` and the tag that a short name leaves out.
pub fn in_full(name: &str) -> String {
    let (registry, path) = match name.split_once('/') {
        Some((first, rest)) if first.contains(['.', ':']) || first == "localhost" => (first, rest),
        _ => ("docker.io", name),
    };
    let library = if registry == "docker.io" && !path.contains('/') { "library/" } else { "" };
    let tag = if path.contains(':') { "" } else { ":latest" };
    format!("{registry}/{library}{path}{tag}")
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("busybox", "docker.io/library/busybox:latest")]
    #[case("busybox:1.36", "docker.io/library/busybox:1.36")]
    #[case("kserve/agent:v1", "docker.io/kserve/agent:v1")]
    #[case("localhost/app", "localhost/app:latest")]
    #[case("registry.test:5000/team/app", "registry.test:5000/team/app:latest")]
    #[case("registry.test/app@sha256:abc", "registry.test/app@sha256:abc")]
    fn short_names_are_filled_in(#[case] name: &str, #[case] full: &str) {
        assert_eq!(super::in_full(name), full);
    }
}
