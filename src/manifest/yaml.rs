//! YAML and JSON text to JSON values with their lines.

use std::{borrow::Cow, collections::HashMap};

use granit_parser::{Event, Parser, ScalarStyle, ScanError, Tag};
use serde_json::{Map, Value};

use super::{InputError, scalar};
use crate::model::{Lines, SourceFile};

/// Kubeflow's deepest schema has under 40 levels.
const MOST_LEVELS: usize = 100;
/// Kubeflow has about 300,000 keys and values.
const MOST_VALUES: usize = 3_000_000;
/// What aliases may add to a file, counting each value as [`VALUE_WEIGHT`] bytes plus its text.
const MOST_ALIASED_BYTES: usize = 64 << 20;
const VALUE_WEIGHT: usize = 256;

/// How unquoted scalars such as `2.0` are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbers {
    /// As the whole number that kubectl would send.
    AsKubernetes,
    /// As the fraction that it is written as.
    AsWritten,
    /// As text, like every other scalar but null, so that the version 1.30 is not 1.3.
    Text,
}

/// One value with the lines of all its parts.
#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    pub lines: Lines,
    /// Keys that a map has twice, by the later one's line. The later value counts, as with kubectl.
    pub repeated: Vec<(String, u32)>,
}

/// The documents of a file, without the empty ones. JSON values may simply follow each other.
pub fn documents(file: &SourceFile, numbers: Numbers) -> Result<Vec<Document>, InputError> {
    documents_with(file, numbers, &|text| Ok(text.into()))
}

/// Rewrites the text of a key or scalar before it is read, or says why it cannot.
pub type Expand<'a> = &'a dyn for<'t> Fn(&'t str) -> Result<Cow<'t, str>, String>;

pub fn documents_with(file: &SourceFile, numbers: Numbers, expand: Expand<'_>) -> Result<Vec<Document>, InputError> {
    let mut builder = Builder::new(file, numbers, expand);
    match json_pieces(&file.text) {
        Some(pieces) => pieces.into_iter().try_for_each(|piece| builder.read(piece))?,
        None => builder.read(&file.text)?,
    }
    Ok(builder.documents)
}

fn json_pieces(text: &str) -> Option<Vec<&str>> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let (mut pieces, mut start) = (Vec::new(), 0);
    while let Some(value) = stream.next() {
        value.ok()?;
        pieces.push(&text[start..stream.byte_offset()]);
        start = stream.byte_offset();
    }
    Some(pieces)
}

#[derive(Clone)]
struct Node {
    value: Value,
    lines: Lines,
    /// An estimate of its memory, and its height.
    weight: usize,
    levels: usize,
}

/// A list or map whose end has not come yet.
struct Open {
    node: Node,
    anchor: usize,
    /// In a map, the key that waits for its value, with its line.
    key: Option<(String, u32)>,
    /// Whether that key is the unquoted `<<`.
    merging: bool,
    merged: Vec<Node>,
}

struct Builder<'a> {
    file: &'a SourceFile,
    numbers: Numbers,
    expand: Expand<'a>,
    lines_before: u32,
    open: Vec<Open>,
    anchors: HashMap<usize, Node>,
    values: usize,
    aliased: usize,
    repeated: Vec<(String, u32)>,
    documents: Vec<Document>,
}

impl<'a> Builder<'a> {
    fn new(file: &'a SourceFile, numbers: Numbers, expand: Expand<'a>) -> Self {
        let (open, anchors, repeated, documents) = Default::default();
        Self { file, numbers, expand, lines_before: 0, open, anchors, values: 0, aliased: 0, repeated, documents }
    }

    fn error(&self, line: u32, cause: impl std::fmt::Display) -> InputError {
        InputError::new(&self.file.name, cause).line(line)
    }

    fn read(&mut self, text: &str) -> Result<(), InputError> {
        for next in Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) {
            let (event, span) = next.map_err(|error| self.syntax_error(&error))?;
            let line = self.lines_before + span.start.line() as u32;
            match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let value = (self.expand)(&value).map_err(|cause| self.error(line, cause))?;
                    let weight = VALUE_WEIGHT + value.len();
                    if value == "<<" && matches!(style, ScalarStyle::Plain { .. }) {
                        self.open.last_mut().into_iter().for_each(|open| open.merging = open.key.is_none());
                    }
                    let value = self.scalar(&value, style, tag.as_deref());
                    self.close(
                        Node { value, lines: Lines { line, ..Lines::default() }, weight, levels: 0 },
                        anchor_id,
                    )?;
                }
                Event::SequenceStart { anchor_id, .. } => self.begin(Value::Array(Vec::new()), line, anchor_id)?,
                Event::MappingStart { anchor_id, .. } => self.begin(Value::Object(Map::new()), line, anchor_id)?,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end()?,
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, line)?,
                _ => {}
            }
        }
        self.lines_before += text.matches('\n').count() as u32;
        Ok(())
    }

    fn scalar(&self, text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Value {
        match tag.and_then(Tag::core_suffix) {
            Some("int" | "float" | "bool" | "null") => scalar::resolve(text, self.numbers),
            None if matches!(style, ScalarStyle::Plain { .. }) => scalar::resolve(text, self.numbers),
            _ => text.into(),
        }
    }

    fn begin(&mut self, value: Value, line: u32, anchor: usize) -> Result<(), InputError> {
        self.check_levels(1, line)?;
        let node = Node { value, lines: Lines { line, ..Lines::default() }, weight: VALUE_WEIGHT, levels: 1 };
        self.open.push(Open { node, anchor, key: None, merging: false, merged: Vec::new() });
        Ok(())
    }

    fn check_levels(&self, more: usize, line: u32) -> Result<(), InputError> {
        if self.open.len() + more > MOST_LEVELS {
            return Err(self.error(line, format!("nested deeper than the limit of {MOST_LEVELS} levels")));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, line: u32) -> Result<(), InputError> {
        let node =
            self.anchors.get(&anchor).ok_or_else(|| self.error(line, "an alias stands inside its own anchor"))?;
        self.check_levels(node.levels, line)?;
        let node = node.clone();
        self.count_copy(&node, line)?;
        self.close(node, 0)
    }

    fn count_copy(&mut self, node: &Node, line: u32) -> Result<(), InputError> {
        self.aliased += node.weight;
        if self.aliased > MOST_ALIASED_BYTES {
            return Err(self.error(line, format!("aliases expand past the limit of {} MiB", MOST_ALIASED_BYTES >> 20)));
        }
        Ok(())
    }

    fn end(&mut self) -> Result<(), InputError> {
        let Some(Open { mut node, anchor, merged, .. }) = self.open.pop() else { return Ok(()) };
        for source in merged {
            let line = source.lines.line;
            let parts = match source.value {
                Value::Array(items) => items.into_iter().zip(source.lines.children.into_iter().map(|c| c.1)).collect(),
                other => vec![(other, source.lines)],
            };
            for (part, lines) in parts {
                let (Value::Object(mut part), Value::Object(map)) = (part, &mut node.value) else {
                    return Err(self.error(line, "`<<` merges only maps"));
                };
                for (key, lines) in lines.children {
                    if let Some(value) = part.remove(&*key).filter(|_| !map.contains_key(&*key)) {
                        map.insert(key.to_string(), value);
                        node.lines.children.push((key, lines));
                    }
                }
            }
        }
        node.lines.children.shrink_to_fit();
        self.close(node, anchor)
    }

    /// Hands a finished value to what is open around it.
    fn close(&mut self, mut node: Node, anchor: usize) -> Result<(), InputError> {
        self.values += 1;
        if self.values > MOST_VALUES {
            return Err(self.error(node.lines.line, format!("more than the limit of {MOST_VALUES} keys and values")));
        }
        if anchor != 0 {
            self.count_copy(&node, node.lines.line)?;
            self.anchors.insert(anchor, node.clone());
        }
        let Some(parent) = self.open.last_mut() else {
            let repeated = std::mem::take(&mut self.repeated);
            self.documents.extend((!node.value.is_null()).then_some(Document {
                value: node.value,
                lines: node.lines,
                repeated,
            }));
            return Ok(());
        };
        parent.node.weight += node.weight;
        parent.node.levels = parent.node.levels.max(node.levels + 1);
        let children = &mut parent.node.lines.children;
        match (&mut parent.node.value, parent.key.take()) {
            (Value::Array(items), _) => {
                children.push((items.len().to_string().into(), node.lines));
                items.push(node.value);
            }
            (Value::Object(_), Some(_)) if std::mem::take(&mut parent.merging) => parent.merged.push(node),
            (Value::Object(map), Some((key, line))) => {
                if map.insert(key.clone(), node.value).is_some() {
                    children.retain(|(name, _)| **name != key);
                    self.repeated.push((key.clone(), line));
                }
                node.lines.line = line;
                children.push((key.into(), node.lines));
            }
            _ => match node.value {
                Value::String(key) => parent.key = Some((key, node.lines.line)),
                Value::Array(_) | Value::Object(_) => return Err(self.hinted(node.lines.line, "a key is not a string")),
                other => parent.key = Some((other.to_string(), node.lines.line)),
            },
        }
        Ok(())
    }

    fn syntax_error(&self, error: &ScanError) -> InputError {
        self.hinted(self.lines_before + error.marker().line() as u32, &format!("not valid YAML: {}", error.info()))
    }

    /// The parser's words rarely name the mistake that people make; the text near the error often does.
    fn hinted(&self, line: u32, cause: &str) -> InputError {
        let numbered = || self.file.text.lines().zip(1u32..);
        let near = || numbered().skip(line.saturating_sub(2) as usize).take(3);
        let has_tab = |text: &str| text.trim_start_matches(' ').starts_with('\t');
        if let Some(error) = foreign_text(self.file) {
            error
        } else if let Some((_, line)) = near().find(|(text, _)| text.contains("{{")) {
            self.error(line, "this is a Helm template that was not rendered")
                .help("give the chart's folder, or the output of `helm template`")
        } else if let Some((_, line)) = near().find(|(text, _)| has_tab(text)) {
            self.error(line, "a tab is used for indentation").help("YAML indents with spaces only")
        } else if let Some((_, line)) = near().find(|(text, _)| text.contains('\u{a0}')) {
            self.error(line, "this line holds a no-break space").help("type a plain space in its place")
        } else if let Some((_, line)) = numbered().find(|(text, _)| text.starts_with("<<<<<<< ")) {
            self.error(line, "the file holds an unresolved merge conflict")
        } else if let Some((_, line)) = near().find(|(text, _)| text.starts_with("```")) {
            self.error(line, "this is a Markdown code fence").help("keep only the lines between the fences")
        } else {
            self.error(line, cause)
        }
    }
}

/// Recognises what a download saves in place of the manifest.
pub fn foreign_text(file: &SourceFile) -> Option<InputError> {
    let start: String = file.text.trim_start().chars().take(48).flat_map(char::to_lowercase).collect();
    let (cause, help) = if start.starts_with("<!doctype html") || start.starts_with("<html") {
        ("this is an HTML page, not a manifest", "download the raw file, not the page that shows it")
    } else if start.starts_with("version https://git-lfs") {
        ("this is a Git LFS pointer, not a manifest", "run `git lfs pull`")
    } else {
        return None;
    };
    Some(InputError::new(&file.name, cause).line(1).help(help))
}
