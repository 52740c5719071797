//! A chart's files with the values and arguments that it is installed with, and Helm's marks on objects.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use regex::Regex;

use super::{Object, SourceFile};

#[derive(Clone, Debug, Default)]
pub struct ChartSource {
    /// The folder, archive or address, for messages.
    pub name: String,
    /// By their paths in the chart. A packed dependency is a folder, such as `charts/db-1.0.0.tgz`.
    pub files: BTreeMap<String, Arc<[u8]>>,
    /// The user's, of which the later wins.
    pub values: Vec<SourceFile>,
    pub set: BTreeMap<String, String>,
    pub args: Vec<String>,
}

impl ChartSource {
    pub fn text(&self, path: &str) -> Option<&str> {
        std::str::from_utf8(self.files.get(path)?).ok()
    }

    /// All between `{{` and `}}` that Helm may evaluate, one after the other.
    pub fn actions(&self) -> String {
        static ACTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").expect("a valid pattern"));
        let paths = self.files.keys().filter(|path| !path.ends_with(".md") && !path.ends_with("NOTES.txt"));
        let texts = paths.filter_map(|path| self.text(path)).chain(self.values.iter().map(|file| &*file.text));
        let texts = texts.chain(self.set.values().chain(&self.args).map(String::as_str));
        texts.flat_map(|text| ACTION.find_iter(text)).map(|action| action.as_str()).collect()
    }

    /// The files that Helm reads by itself, or that a template names. A chart's folder may hold anything besides.
    pub fn needed(&self) -> BTreeSet<&str> {
        const OWN: [&str; 6] =
            ["Chart.yaml", "requirements.yaml", "values.yaml", "values.schema.json", "templates", "crds"];
        static QUOTED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"["`]([^"`\s]+)["`]"#).expect("a valid pattern"));
        let actions = self.actions();
        let named = QUOTED.captures_iter(&actions).filter_map(|found| found.get(1)?.as_str().split('/').next());
        let named: BTreeSet<_> = named.filter(|_| actions.contains(".Files")).collect();
        let is_named = |top: &str| {
            let mut endings = named
                .iter()
                .filter_map(|glob| glob.rsplit_once('*').or(glob.rsplit_once("%s")).or(glob.rsplit_once("%v")));
            named.contains(top) || endings.any(|(_, ending)| !ending.is_empty() && top.ends_with(ending))
        };
        let is_needed = |path: &&str| {
            let top = in_own_chart(path).split('/').next().unwrap_or_default();
            OWN.contains(&top) || is_named(top)
        };
        self.files.keys().map(String::as_str).filter(is_needed).collect()
    }

    /// A file that is not [needed](Self::needed), unless a template makes its name up as it runs.
    pub fn doubtful(&self) -> Option<&str> {
        static COMPUTED: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"\.Files\.\w+\s*[^"`\s\w]"#).expect("a valid pattern"));
        let is_aside = |path: &str| {
            path.contains(".md")
                || path.ends_with(".lock")
                || [".", "LICENSE", "ci/", "tests/"].iter().any(|start| path.starts_with(start))
        };
        let needed = self.needed();
        let mut others = self
            .files
            .keys()
            .map(String::as_str)
            .filter(|path| !needed.contains(path) && !is_aside(in_own_chart(path)));
        others.next().filter(|_| COMPUTED.is_match(&self.actions()))
    }
}

/// A path less the `charts/NAME/` of the dependencies that it lies in.
pub fn in_own_chart(mut path: &str) -> &str {
    while let Some((_, inner)) = path.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
        path = inner;
    }
    path
}

impl Object {
    /// The events at which Helm makes this object as a hook, such as `pre-install`.
    pub fn hook_events(&self) -> impl Iterator<Item = &str> {
        self.annotation("helm.sh/hook").text().split(',').map(str::trim).filter(|event| !event.is_empty())
    }

    pub fn is_helm_hook(&self) -> bool {
        self.hook_events().next().is_some()
    }

    pub fn is_helm_test(&self) -> bool {
        self.is_helm_hook() && self.hook_events().all(|event| event.starts_with("test"))
    }

    pub fn hook_weight(&self) -> i64 {
        self.annotation("helm.sh/hook-weight").text().parse().unwrap_or_default()
    }

    /// Whether Helm deletes this hook once its event is over.
    pub fn is_passing_hook(&self) -> bool {
        self.annotation("helm.sh/hook-delete-policy").text().contains("hook-succeeded")
    }

    pub fn is_kept_by_helm(&self) -> bool {
        self.annotation("helm.sh/resource-policy").text() == "keep"
    }

    /// The path in its chart of the file that it was rendered from.
    pub fn template(&self) -> Option<&str> {
        self.origin()?.template.as_deref()
    }

    /// Helm installs what is in a chart's `crds` folder once, and never upgrades or deletes it.
    pub fn is_in_crds_folder(&self) -> bool {
        self.template().is_some_and(|path| in_own_chart(path).starts_with("crds/"))
    }
}
