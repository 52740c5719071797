//! The keys and list items that a template, helper or values file spells out, as a tree.

use serde_json::Value;

use super::action::{self, Action, BOUNDARY, CONTROL, OUTPUT};
use crate::{
    manifest::{Numbers, documents, scalar},
    model::SourceFile,
};

pub struct Outline {
    pub file: SourceFile,
    /// A root for each document and each `define`.
    pub documents: Vec<Node>,
    pub actions: Vec<Action>,
}

#[derive(Debug, Default)]
pub struct Node {
    /// `None` for a list item or a root.
    pub key: Option<String>,
    /// What follows the key on its line. For a block scalar, its first literal line between two [`OUTPUT`]s.
    pub text: String,
    pub line: u32,
    /// From after the last literal line before it to before the next one that is not its own.
    pub span: (u32, u32),
    /// Its last literal line.
    pub last: u32,
    pub children: Vec<Node>,
    /// Twice its indentation, and one more for an item, which may stand as far left as its list's key.
    level: usize,
}

impl Outline {
    const MOST_LEVELS: usize = 200;

    pub fn of(file: SourceFile) -> Self {
        let (masked, actions) = action::mask(&file.text);
        let (mut documents, mut open, mut literal) = (Vec::new(), vec![Node::root(1)], 0);
        for (line, number) in masked.lines().zip(1..) {
            let line = line.trim_start_matches(CONTROL);
            let (content, indent) = (line.trim(), line.len() - line.trim_start_matches(' ').len());
            if line.starts_with("---") || line.contains(BOUNDARY) {
                close(&mut open, 0, number);
                documents.push(std::mem::replace(&mut open[0], Node::root(number)));
                documents.last_mut().into_iter().for_each(|root| root.span.1 = number);
                literal = number;
            }
            let bare = content.trim_matches([CONTROL, OUTPUT, BOUNDARY, ' ']);
            if bare.is_empty() || line.starts_with("---") || line.contains(BOUNDARY) {
                continue;
            }
            let is_inside = |node: &&mut Node| 2 * (indent + 1) > node.level && node.is_text();
            if let Some(scalar) = open.last_mut().filter(is_inside) {
                scalar.continue_with(content);
            } else if !bare.starts_with('#') {
                let (mut rest, mut level) = (content.trim_start_matches([CONTROL, ' ']), 2 * (indent + 1));
                while let Some(inner) =
                    rest.strip_prefix('-').filter(|inner| inner.is_empty() || inner.starts_with(' '))
                {
                    close(&mut open, level + 1, number);
                    open.push(Node { level: level + 1, line: number, span: (literal + 1, 0), ..Node::default() });
                    level += 2 * (rest.len() - inner.trim_start().len());
                    rest = inner.trim_start();
                }
                match split_key(rest) {
                    Some((key, text)) => {
                        close(&mut open, level, number);
                        let (key, text) = (Some(unquoted(key)), tidy(text));
                        open.push(Node { key, text, level, line: number, span: (literal + 1, 0), ..Node::default() });
                    }
                    None if rest.is_empty() => {}
                    None => open.last_mut().into_iter().for_each(|node| (node.text, node.line) = (tidy(rest), number)),
                }
                open.truncate(Self::MOST_LEVELS);
            }
            literal = number;
        }
        close(&mut open, 0, u32::MAX);
        open[0].span.1 = u32::MAX;
        documents.append(&mut open);
        Self { file, documents, actions }
    }

    /// The documents, and the items of those that are lists.
    pub fn objects(&self) -> impl Iterator<Item = &Node> {
        self.documents
            .iter()
            .flat_map(|root| root.child("items").map_or(std::slice::from_ref(root), |list| &list.children))
    }

    pub fn actions_in(&self, (from, to): (u32, u32)) -> &[Action] {
        let after = &self.actions[self.actions.partition_point(|action| action.line < from)..];
        &after[..after.partition_point(|action| action.line <= to)]
    }
}

/// Hands the open nodes at this level or deeper to their parents.
fn close(open: &mut Vec<Node>, level: usize, line: u32) {
    while open.len() > 1 {
        let Some(mut node) = open.pop_if(|node| node.level >= level) else { break };
        (node.span.1, node.last) = (line - 1, node.children.last().map_or(node.line, |child| child.last));
        open.last_mut().expect("the root stays open").children.push(node);
    }
}

fn split_key(text: &str) -> Option<(&str, &str)> {
    let from = match text.chars().next()? {
        '{' | '[' => return None,
        quote @ ('"' | '\'') => text[1..].find(quote)? + 1,
        _ => 0,
    };
    let is_end = |(at, _): &(usize, &str)| {
        text[from + at + 1..].chars().next().is_none_or(|c| [' ', CONTROL, OUTPUT].contains(&c))
    };
    let at = from + text[from..].match_indices(':').find(is_end)?.0;
    Some((&text[..at], &text[at + 1..]))
}

/// Drops a comment and an anchor. What follows an `if` may or may not be printed, so it counts as any output.
fn tidy(text: &str) -> String {
    let is_quoted = text.trim_start().starts_with(['"', '\'']);
    let ends = |at: &usize| !is_quoted || text[..*at].trim_end().ends_with(['"', '\'']);
    let text = &text[..text.match_indices(" #").map(|(at, _)| at).find(ends).unwrap_or(text.len())];
    let text = text.trim().trim_end_matches([CONTROL, ' ']);
    let text = if text.starts_with('&') { text.split_once(' ').map_or("", |(_, value)| value) } else { text };
    text.split_once(CONTROL)
        .map_or(text.into(), |(before, _)| format!("{}{OUTPUT}", before.trim_start_matches(['"', '\''])))
}

fn unquoted(text: &str) -> String {
    match (text.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')), text.starts_with('"')) {
        (Some(inner), _) => inner.replace("''", "'"),
        (None, true) => serde_json::from_str(text).unwrap_or_else(|_| text.trim_matches('"').into()),
        (None, false) => text.trim_start_matches('\'').into(),
    }
}

/// How many literal characters a pattern has, if the text fits it.
pub fn fits(pattern: &str, text: &str) -> Option<usize> {
    let Some((head, rest)) = pattern.split_once(OUTPUT) else { return (pattern == text).then_some(text.len() + 1) };
    let (middle, tail) = rest.rsplit_once(OUTPUT).unwrap_or(("", rest));
    let inner = text.strip_prefix(head)?.strip_suffix(tail)?;
    middle.split(OUTPUT).try_fold(inner, |left, part| Some(left.split_once(part)?.1))?;
    Some(pattern.chars().filter(|c| *c != OUTPUT).count())
}

impl Node {
    fn root(line: u32) -> Self {
        Self { line, span: (line, 0), ..Self::default() }
    }

    pub fn child(&self, key: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.key.as_deref() == Some(key))
    }

    pub fn is_item(&self) -> bool {
        self.level % 2 == 1
    }

    /// Whether it has a value on its own line that is more than an action.
    pub fn is_text(&self) -> bool {
        self.level > 0 && self.text.chars().any(|c| c != OUTPUT)
    }

    /// Of a scalar on several lines, the first that holds text is enough to know it by.
    fn continue_with(&mut self, line: &str) {
        if self.text.starts_with(['|', '>']) {
            self.text =
                format!("{OUTPUT}{}{OUTPUT}", line.split(CONTROL).next().filter(|s| !s.is_empty()).unwrap_or(" "));
        } else if self.text.starts_with(['[', '{']) {
            self.text += line;
        } else if !self.text.ends_with(OUTPUT) {
            self.text = format!("{}{OUTPUT}", self.text.trim_start_matches(['"', '\'']));
        }
    }

    /// As [`fits`], for all of a value that stands on this node's line.
    pub fn spells(&self, value: &Value) -> Option<usize> {
        let text = &self.text;
        match value {
            Value::String(_) if text.starts_with(['|', '>']) => Some(0),
            Value::String(value) => fits(&unquoted(text), value),
            Value::Array(_) | Value::Object(_) if !text.starts_with(['[', '{']) => None,
            Value::Array(_) | Value::Object(_) if text.contains(OUTPUT) => {
                let (json, is_gap) = (value.to_string(), |c: char| !c.is_alphanumeric());
                text.split(is_gap).all(|word| json.contains(word)).then_some(text.len() / 2)
            }
            Value::Array(_) | Value::Object(_) => {
                let written = documents(&SourceFile::new("", text.as_str()), Numbers::AsKubernetes).ok()?;
                (written.first()?.value == *value).then_some(text.len())
            }
            _ if text.contains(OUTPUT) => fits(text, &value.to_string()),
            _ => (self.children.is_empty() && scalar::resolve(text, Numbers::AsKubernetes) == *value)
                .then_some(text.len() + 1),
        }
    }
}
