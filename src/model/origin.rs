//! Where in the user's files a value stands.

use std::{
    fmt,
    sync::{Arc, OnceLock},
};

use serde::{Deserialize, Serialize};

/// A line of one of the user's files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Source {
    /// The path or URL, as the user gave it.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// What the line says, unless it is very long or may hold a secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// A file that was read. Its text is never stored, since it may hold Secrets.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SourceFile {
    pub name: Arc<str>,
    #[serde(skip)]
    pub text: Arc<str>,
    /// Whether bytes that are no text were replaced.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_garbled: bool,
    #[serde(skip)]
    line_starts: Arc<OnceLock<Vec<usize>>>,
}

impl SourceFile {
    const LONGEST_QUOTE: usize = 200;

    pub fn new(name: impl Into<Arc<str>>, text: impl Into<Arc<str>>) -> Self {
        Self { name: name.into(), text: text.into(), is_garbled: false, line_starts: Arc::default() }
    }

    pub fn with_text(&self, text: impl Into<Arc<str>>) -> Self {
        Self { text: text.into(), line_starts: Arc::default(), ..self.clone() }
    }

    pub fn at(&self, line: u32) -> Source {
        let ends = || memchr::memchr_iter(b'\n', self.text.as_bytes());
        let starts = self.line_starts.get_or_init(|| std::iter::once(0).chain(ends().map(|end| end + 1)).collect());
        let start = starts.get(line.saturating_sub(1) as usize).copied();
        let text = start.and_then(|start| self.text[start..].lines().next()).map(str::trim_end);
        let text = text.filter(|text| text.len() <= Self::LONGEST_QUOTE).map(str::to_owned);
        Source { file: self.name.to_string(), line, text }
    }
}

/// The line of a value and of everything in it. List items are keyed by their index.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Lines {
    #[serde(rename = "l")]
    pub line: u32,
    /// An index into [`Origin::files`].
    #[serde(rename = "f", default)]
    pub file: u16,
    #[serde(rename = "c", default, skip_serializing_if = "Vec::is_empty")]
    pub children: Vec<(Box<str>, Lines)>,
}

impl Lines {
    pub fn child(&self, key: &str) -> Option<&Lines> {
        self.children.iter().find(|(name, _)| **name == *key).map(|(_, lines)| lines)
    }

    /// A JSON pointer to the innermost key on a line.
    pub fn pointer_to(&self, line: u32) -> Option<String> {
        self.children.iter().find_map(|(key, child)| {
            let inner = child.pointer_to(line).or((child.line == line).then(String::new))?;
            Some(format!("/{}{inner}", key.replace('~', "~0").replace('/', "~1")))
        })
    }

    /// The lines at a JSON pointer, or of the nearest thing around it that was written.
    pub fn nearest(&self, pointer: &str) -> &Lines {
        let mut lines = self;
        for step in pointer.split('/').skip(1) {
            match lines.child(&step.replace("~1", "/").replace("~0", "~")) {
                Some(child) => lines = child,
                None => break,
            }
        }
        lines
    }
}

/// The files that a document came from: one, unless overlays patched it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Origin {
    pub files: Vec<SourceFile>,
    pub lines: Lines,
    /// The field that shows the document to be a server's output. All that a server fills in was dropped from it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exported_by: Option<String>,
    /// For a chart's object, the path there of the file that it was rendered from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// Pointers to the keys that its rendering has twice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repeated_keys: Vec<String>,
}

impl Origin {
    pub fn new(file: &SourceFile, lines: Lines) -> Self {
        Self { files: vec![file.clone()], lines, exported_by: None, template: None, repeated_keys: Vec::new() }
    }

    pub fn source_at(&self, pointer: &str) -> Option<Source> {
        let lines = self.lines.nearest(pointer);
        Some(self.files.get(usize::from(lines.file))?.at(lines.line))
    }
}
