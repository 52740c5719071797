//! What a request's path names.

/// A collection, an object, or an object's subresource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Target {
    pub api_version: String,
    pub namespace: String,
    pub plural: String,
    pub name: Option<String>,
    pub subresource: Option<String>,
}

impl Target {
    /// `None` for discovery, health and the like.
    pub fn of(path: &str) -> Option<Self> {
        let steps: Vec<_> = path.split('/').filter(|step| !step.is_empty()).collect();
        let (api_version, rest) = match &steps[..] {
            ["api", version, rest @ ..] => ((*version).to_owned(), rest),
            ["apis", group, version, rest @ ..] => (format!("{group}/{version}"), rest),
            _ => return None,
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, next, ..] if !matches!(*next, "status" | "finalize") => (*namespace, &rest[2..]),
            _ => ("", rest),
        };
        let step = |index: usize| rest.get(index).map(|&step| step.to_owned());
        Some(Self { api_version, namespace: namespace.into(), plural: step(0)?, name: step(1), subresource: step(2) })
    }

    /// The path of an object of the same collection.
    pub fn path_of(&self, name: &str) -> String {
        let root = if self.api_version.contains('/') { "apis" } else { "api" };
        let home = if self.namespace.is_empty() { String::new() } else { format!("/namespaces/{}", self.namespace) };
        format!("/{root}/{}{home}/{}/{name}", self.api_version, self.plural)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("/api/v1/namespaces/a", "/api/v1/namespaces/x", Some("a"), None)]
    #[case("/api/v1/namespaces/a/finalize", "/api/v1/namespaces/x", Some("a"), Some("finalize"))]
    #[case("/api/v1/namespaces/a/pods", "/api/v1/namespaces/a/pods/x", None, None)]
    #[case(
        "/apis/apps/v1/namespaces/a/deployments/b/scale",
        "/apis/apps/v1/namespaces/a/deployments/x",
        Some("b"),
        Some("scale")
    )]
    fn a_path_is_taken_apart(
        #[case] path: &str,
        #[case] sibling: &str,
        #[case] name: Option<&str>,
        #[case] subresource: Option<&str>,
    ) {
        let target = Target::of(path).unwrap();
        assert_eq!(
            (&*target.path_of("x"), target.name.as_deref(), target.subresource.as_deref()),
            (sibling, name, subresource)
        );
        assert_eq!(Target::of("/apis/apps/v1"), None);
    }
}
