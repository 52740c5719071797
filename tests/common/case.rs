//! The labels of `fixtures/cases` and `fixtures/charts`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Case {
    pub check: String,
    pub severity: String,
    pub object: String,
    pub args: Vec<String>,
    #[serde(skip)]
    folder: PathBuf,
}

impl Case {
    /// The flags for the files that a case may have besides its two stacks.
    pub const BEFOREHAND: [(&str, &str); 2] = [("--given", "given"), ("--upgrade-from", "previous")];

    pub fn read(label: &Path) -> Self {
        Self { folder: label.parent().unwrap().into(), ..serde_json::from_slice(&fs::read(label).unwrap()).unwrap() }
    }

    pub fn all() -> Vec<Self> {
        let mut labels = super::entries(Path::new(&super::project("fixtures/cases")));
        labels.retain(|folder| folder.is_dir());
        labels.sort();
        labels.iter().map(|folder| Self::read(&folder.join("case.json"))).collect()
    }

    /// The folder of this name, or else the YAML file.
    pub fn file(&self, name: &str) -> String {
        let folder = self.folder.join(name);
        if folder.exists() { folder } else { folder.with_extension("yaml") }.display().to_string()
    }

    /// All the flags that its run needs.
    pub fn flags(&self) -> Vec<String> {
        let files = Self::BEFOREHAND.map(|(flag, name)| [flag.into(), self.file(name)]);
        self.args
            .iter()
            .cloned()
            .chain(files.into_iter().filter(|[_, file]| Path::new(file).exists()).flatten())
            .collect()
    }
}
