//! Builds JSON values, with their lines, from a parser's events.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value};

use super::{InputError, hints::hinted};
use crate::model::{Lines, SourceFile};

/// Kubeflow's deepest schema has under 40 levels.
const MOST_LEVELS: usize = 100;
/// Kubeflow has about 300,000 keys and values.
const MOST_VALUES: usize = 3_000_000;
/// What aliases may add to a file, counting each value as [`VALUE_WEIGHT`] bytes plus its text.
const MOST_ALIASED_BYTES: usize = 64 << 20;
const VALUE_WEIGHT: usize = 256;

/// One value with the lines of all its parts.
#[derive(Clone, Debug)]
pub struct Document {
    pub value: Value,
    pub lines: Lines,
    /// Keys that a map has twice, by the later one's line. The later value counts, as with kubectl.
    pub repeated: Vec<(String, u32)>,
}

/// Which value a map takes where a `<<` brings a key that it has already.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Merge {
    /// As the YAML specification has it.
    KeepsKey,
    /// As kubectl does.
    Overrides,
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
    anchor: Option<String>,
    /// In a map, the key that waits for its value, with its line.
    key: Option<(String, u32)>,
    /// Whether that key is the unquoted `<<`.
    merging: bool,
    /// The keys that only a merge has brought.
    merged: HashSet<String>,
}

pub struct Tree<'a> {
    file: &'a SourceFile,
    merge: Merge,
    open: Vec<Open>,
    anchors: HashMap<String, Node>,
    values: usize,
    aliased: usize,
    repeated: Vec<(String, u32)>,
    pub documents: Vec<Document>,
}

impl<'a> Tree<'a> {
    pub fn new(file: &'a SourceFile, merge: Merge) -> Self {
        let (open, anchors, repeated, documents) = Default::default();
        Self { file, merge, open, anchors, values: 0, aliased: 0, repeated, documents }
    }

    pub fn error(&self, line: u32, cause: impl std::fmt::Display) -> InputError {
        InputError::new(&self.file.name, cause).line(line)
    }

    /// Whether the next value is a map's key.
    pub fn awaits_key(&self) -> bool {
        self.open.last().is_some_and(|open| open.node.value.is_object() && open.key.is_none())
    }

    /// Whether the next value is what a `<<` merges.
    pub fn awaits_merge(&self) -> bool {
        self.open.last().is_some_and(|open| open.merging)
    }

    pub fn scalar(
        &mut self,
        value: Value,
        is_plain: bool,
        anchor: Option<String>,
        line: u32,
    ) -> Result<(), InputError> {
        let is_merge = is_plain && value == "<<" && self.awaits_key();
        let weight = VALUE_WEIGHT + value.as_str().map_or(0, str::len);
        self.close(Node { value, lines: Lines { line, ..Lines::default() }, weight, levels: 0 }, anchor)?;
        self.open.last_mut().into_iter().for_each(|open| open.merging |= is_merge);
        Ok(())
    }

    pub fn begin(&mut self, is_map: bool, anchor: Option<String>, line: u32) -> Result<(), InputError> {
        self.check_levels(1, line)?;
        let value = if is_map { Value::Object(Map::new()) } else { Value::Array(Vec::new()) };
        let node = Node { value, lines: Lines { line, ..Lines::default() }, weight: VALUE_WEIGHT, levels: 1 };
        self.open.push(Open { node, anchor, key: None, merging: false, merged: HashSet::new() });
        Ok(())
    }

    pub fn end(&mut self) -> Result<(), InputError> {
        let Some(Open { mut node, anchor, .. }) = self.open.pop() else { return Ok(()) };
        node.lines.children.shrink_to_fit();
        self.close(node, anchor)
    }

    pub fn is_list(&self, anchor: &str) -> bool {
        self.anchors.get(anchor).is_some_and(|node| node.value.is_array())
    }

    pub fn alias(&mut self, anchor: &str, line: u32) -> Result<(), InputError> {
        let unknown = || self.error(line, "an alias has no anchor that ends before it in its document");
        let node = self.anchors.get(anchor).ok_or_else(unknown)?;
        self.check_levels(node.levels, line)?;
        let node = node.clone();
        self.count_copy(&node, line)?;
        self.close(node, None)
    }

    fn check_levels(&self, more: usize, line: u32) -> Result<(), InputError> {
        if self.open.len() + more > MOST_LEVELS {
            return Err(self.error(line, format!("nested deeper than the limit of {MOST_LEVELS} levels")));
        }
        Ok(())
    }

    fn count_copy(&mut self, node: &Node, line: u32) -> Result<(), InputError> {
        self.aliased += node.weight;
        if self.aliased > MOST_ALIASED_BYTES {
            return Err(self.error(line, format!("aliases expand past the limit of {} MiB", MOST_ALIASED_BYTES >> 20)));
        }
        Ok(())
    }

    /// Hands a finished value to what is open around it.
    fn close(&mut self, mut node: Node, anchor: Option<String>) -> Result<(), InputError> {
        let line = node.lines.line;
        self.values += 1;
        if self.values > MOST_VALUES {
            return Err(self.error(line, format!("more than the limit of {MOST_VALUES} keys and values")));
        }
        if let Some(anchor) = anchor {
            self.count_copy(&node, line)?;
            self.anchors.insert(anchor, node.clone());
        }
        let Some(parent) = self.open.last_mut() else {
            let (Node { value, lines, .. }, repeated) = (node, std::mem::take(&mut self.repeated));
            self.documents.extend((!value.is_null()).then_some(Document { value, lines, repeated }));
            self.anchors.clear();
            return Ok(());
        };
        parent.node.weight += node.weight;
        parent.node.levels = parent.node.levels.max(node.levels + 1);
        match (&mut parent.node.value, parent.key.take()) {
            (Value::Array(items), _) => {
                parent.node.lines.children.push((items.len().to_string().into(), node.lines));
                items.push(node.value);
            }
            (_, Some(_)) if std::mem::take(&mut parent.merging) => {
                parent.take_in(node, self.merge).ok_or_else(|| self.error(line, "`<<` merges only maps"))?;
            }
            (_, Some((key, line))) => {
                node.lines.line = line;
                if parent.put(&key, node.value, node.lines) && !parent.merged.remove(&key) {
                    self.repeated.push((key, line));
                }
            }
            (_, None) => match node.value {
                Value::String(key) => parent.key = Some((key, line)),
                Value::Array(_) | Value::Object(_) => return Err(hinted(self.file, line, "a key is not a string")),
                other => parent.key = Some((other.to_string(), line)),
            },
        }
        Ok(())
    }
}

impl Open {
    /// Tells whether the map had the key.
    fn put(&mut self, key: &str, value: Value, lines: Lines) -> bool {
        let had_it = self.node.value.as_object_mut().is_some_and(|map| map.insert(key.into(), value).is_some());
        if had_it {
            self.node.lines.children.retain(|(name, _)| **name != *key);
        }
        self.node.lines.children.push((key.into(), lines));
        had_it
    }

    /// Merges a map, or a list of them of which the earlier wins. `None` if it is neither.
    fn take_in(&mut self, source: Node, merge: Merge) -> Option<()> {
        let mut parts = match source.value {
            Value::Array(items) => items.into_iter().zip(source.lines.children.into_iter().map(|c| c.1)).collect(),
            other => vec![(other, source.lines)],
        };
        if merge == Merge::Overrides {
            parts.reverse();
        }
        for (mut part, lines) in parts {
            let part = part.as_object_mut()?;
            for (key, lines) in lines.children {
                let is_new = self.node.value.get(&*key).is_none();
                if let Some(value) = part.remove(&*key).filter(|_| is_new || merge == Merge::Overrides) {
                    self.merged.extend(is_new.then(|| key.to_string()));
                    self.put(&key, value, lines);
                }
            }
        }
        Some(())
    }
}
