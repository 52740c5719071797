//! Finds the line of a template, helper, file or values file that produced each rendered value.
//!
//! A line counts only if it has the value's key, at the value's place, with a text that the value fits. Where no line
//! does, or two do equally well, the value keeps its line in the rendering.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    action::Action,
    outline::{Node, Outline, fits},
};
use crate::model::{Lines, SourceFile};

/// Helpers that include helpers.
const MOST_INCLUDES: usize = 4;

/// Where a value may come from besides its template.
pub struct Outlines {
    /// The helpers, and the files that templates read.
    pub shared: Vec<Outline>,
    /// The user's values, the later first, and then each chart's by its folder.
    pub values: Vec<(Option<String>, Outline)>,
    /// The stage's arguments, and what it sets.
    pub settings: Vec<String>,
}

impl Outlines {
    /// Whether `--set` has a say in the values at a dotted path.
    fn sets(&self, path: &str) -> bool {
        self.settings
            .iter()
            .any(|setting| ["=", ".", "["].iter().any(|next| setting.contains(&format!("{path}{next}"))))
    }
}

/// Where a template lies.
pub struct Place {
    pub path: String,
    /// The folder of each chart on the way to it, with the name by which that chart's parent knows it.
    pub charts: Vec<(String, String)>,
}

/// How well a part of a file fits a value, and the lines that it gives the value's parts.
#[derive(Default)]
pub struct Fit<'o> {
    score: i64,
    /// How many values fit, and how many stand otherwise in the file.
    leaves: u32,
    misses: u32,
    line: Option<(&'o SourceFile, u32)>,
    /// Whether that line holds all of the value.
    is_whole: bool,
    children: HashMap<String, Fit<'o>>,
}

#[derive(Clone, Copy)]
pub struct Search<'o> {
    pub outlines: &'o Outlines,
    pub place: &'o Place,
}

impl<'o> Search<'o> {
    /// The template's own document for an object. Failing that, one from each other file, patches after their base.
    pub fn document(self, object: &Value, template: &'o Outline) -> Vec<Fit<'o>> {
        let name = &object["metadata"]["name"];
        let names = |root: &'o Node| root.child("metadata").and_then(|metadata| metadata.child("name"));
        let may_be = |root: &&'o Node| {
            let is_kind = |kind: &Node| kind.key.as_deref() == Some("kind") && kind.spells(&object["kind"]).is_some();
            (root.children.iter().any(is_kind) || root.spells(object).is_some())
                && names(root).is_none_or(|written| written.spells(name).is_some())
        };
        let candidates =
            |file: &'o Outline| file.objects().filter(may_be).map(move |root| (root, self.fit(object, root, file, 0)));
        if let Some(own) = best(candidates(template).map(|(_, fit)| fit)) {
            return vec![own];
        }
        let mut files: Vec<_> = self.outlines.shared.iter().collect();
        files.sort_by_key(|file| !file.actions.is_empty());
        let is_certain = |(root, fit): &(&'o Node, Fit<'_>)| {
            fit.misses == 0 || names(root).is_some_and(|written| written.text.trim_matches(['"', '\'']) == *name)
        };
        let others = files.into_iter().filter_map(|file| best(candidates(file).filter(is_certain).map(|(_, fit)| fit)));
        let of_values = template.actions.iter().flat_map(Action::values).flat_map(|path| self.values_at(&path));
        let listed = of_values.flat_map(|(list, file)| {
            list.children.iter().filter(may_be).map(move |item| self.fit(object, item, file, 0))
        });
        others.chain(best(listed.filter(|fit| fit.misses == 0))).collect()
    }

    /// `includes` counts the helpers and values that the search has gone through.
    fn fit(self, value: &Value, node: &'o Node, file: &'o Outline, includes: usize) -> Fit<'o> {
        let line =
            Some((&file.file, node.line)).filter(|_| node.key.is_some() || node.is_item() || !node.text.is_empty());
        let parts: Vec<(Option<&str>, &Value)> = match (value, node.spells(value)) {
            (_, Some(literal)) => {
                return Fit { score: 1 + literal.min(20) as i64, line, is_whole: true, leaves: 1, ..Fit::default() };
            }
            (Value::Object(map), _) if !node.is_text() => map.iter().map(|(key, part)| (Some(&**key), part)).collect(),
            (Value::Array(items), _) if !node.is_text() => items.iter().map(|item| (None, item)).collect(),
            _ => return Fit { score: -5, misses: 1, ..Fit::default() },
        };
        let mut whole = Fit { line, ..Fit::default() };
        let actions = if includes < MOST_INCLUDES { file.actions_in(node.span) } else { &[] };
        let is_between =
            |action: &&Action| node.children.iter().all(|child| !(child.line + 1..child.last).contains(&action.line));
        let has_branches = actions.iter().filter(is_between).any(|action| action.text.starts_with("else"));
        for (index, (key, part)) in parts.into_iter().enumerate() {
            let mut fit = self.among_children(key, part, node, file, includes, index);
            let is_written = fit.as_ref().is_some_and(|fit| fit.line.is_some());
            if !is_written || has_branches {
                let mut printed = self.printed(value, node, file, actions, (key, part), includes);
                printed.extend(fit.take_if(|fit| is_written && (fit.misses == 0 || printed.is_empty())));
                printed.dedup_by_key(|found| found.line.map(|(file, line)| (file.name.clone(), line)));
                // Which branch was taken, or which value won, only Helm knows.
                fit = if printed.len() > 1 {
                    Some(Fit { score: 1, leaves: 1, ..Fit::default() })
                } else {
                    printed.pop().or(fit)
                };
            }
            let Some(fit) = fit else { continue };
            (whole.score, whole.misses) = (whole.score + fit.score, whole.misses + fit.misses);
            whole.leaves += fit.leaves;
            whole.children.insert(key.map_or_else(|| index.to_string(), Into::into), fit);
        }
        whole
    }

    /// The lines from which the actions in a node may have printed one of its entries or items.
    fn printed(
        self,
        value: &Value,
        node: &Node,
        file: &'o Outline,
        actions: &[Action],
        (key, part): (Option<&str>, &Value),
        includes: usize,
    ) -> Vec<Fit<'o>> {
        let is_empty = |child: &&Node| child.key.as_ref().is_some_and(|key| value.get(key).is_some_and(Value::is_null));
        let mut printed = Vec::new();
        for action in actions {
            // An action under one key that prints that key's siblings is indented too little: it is the line to mend.
            let is_astray =
                node.children.iter().filter(is_empty).any(|child| (child.line..=child.span.1).contains(&action.line));
            for found in self.printed_by(action, key, part, includes + 1) {
                if is_astray {
                    return vec![Fit { line: Some((&file.file, action.line)), is_whole: true, score: 1, ..found }];
                }
                printed.push(Fit { score: 1, ..found });
            }
        }
        printed
    }

    /// The child of a node that spells one entry or item. In a file with no actions, an item is at its own index.
    fn among_children(
        self,
        key: Option<&str>,
        part: &Value,
        node: &'o Node,
        file: &'o Outline,
        includes: usize,
        index: usize,
    ) -> Option<Fit<'o>> {
        let fit = |child: &'o Node| self.fit(part, child, file, includes);
        let Some(key) = key else {
            let in_place = node.children.get(index).filter(|_| file.actions_in(node.span).is_empty()).map(fit);
            // A patch may have changed the rest of an item that has this very name.
            let is_named = |child: &Node| child.child("name").is_some_and(|name| part["name"] == *name.text);
            let items = node.children.iter().filter(|child| child.is_item()).map(|child| (is_named(child), fit(child)));
            let items =
                items.filter(|(is_named, fit)| *is_named || (fit.score > 0 && fit.misses == 0)).map(|(_, fit)| fit);
            return in_place.filter(|fit| fit.misses == 0).or_else(|| best(items));
        };
        let namesakes = node.children.iter().filter(|child| child.key.as_deref() == Some(key));
        let patterns = node
            .children
            .iter()
            .filter(|child| child.key.as_deref().is_some_and(|own| own != key && fits(own, key).is_some()));
        match node.child(key) {
            // Of two branches that fit as much, the more literal one is no likelier.
            Some(_) if namesakes.clone().count() > 1 => best(
                namesakes.map(fit).map(|fit| Fit { score: i64::from(fit.leaves) - 5 * i64::from(fit.misses), ..fit }),
            ),
            Some(only) => Some(fit(only)),
            // A key that an action prints may as well come from an include beside it.
            None => best(patterns.map(fit).filter(|fit| fit.misses == 0)).filter(|_| node.children.len() == 1),
        }
    }

    /// The line in each of the values that an action names, and in each helper that it includes.
    fn printed_by(self, action: &Action, key: Option<&str>, part: &Value, includes: usize) -> Vec<Fit<'o>> {
        let defines = |(root, file): &(&Node, &Outline)| {
            let mut heads =
                file.actions_in((root.line, root.line)).iter().filter(|head| head.text.starts_with("define"));
            heads.any(|head| action.helpers().any(|name| head.helpers().next() == Some(name)))
        };
        let helpers = self.outlines.shared.iter().filter(|_| action.helpers().next().is_some());
        let helpers = helpers.flat_map(|file| file.documents.iter().map(move |root| (root, file))).filter(defines);
        let wrapped: Value = match key {
            Some(key) => [(key, part.clone())].into_iter().collect(),
            None => [part.clone()].into_iter().collect(),
        };
        let within = |(node, file): (&'o Node, &'o Outline)| {
            let found = self.fit(&wrapped, node, file, includes);
            let found = if found.is_whole { found } else { found.children.into_values().next()? };
            Some(found).filter(|found| found.misses == 0 && found.score > 0 && found.line.is_some())
        };
        let is_set = |path: &Vec<&str>| self.outlines.sets(&[&path[..], key.as_slice()].concat().join("."));
        let of_values = action
            .values()
            .filter(|path| !is_set(path))
            .filter_map(|path| self.values_at(&path).into_iter().find_map(within));
        of_values.chain(helpers.filter_map(within)).collect()
    }

    /// In each values file that has a path, the one that wins first.
    fn values_at(self, path: &[&str]) -> Vec<(&'o Node, &'o Outline)> {
        let node = |(folder, file): &'o (Option<String>, Outline)| {
            let own = self.place.charts.iter().position(|(own, _)| own == folder.as_deref().unwrap_or_default())?;
            let root = file.documents.iter().find(|root| !root.children.is_empty())?;
            let names =
                self.place.charts[own + 1..].iter().map(|(_, name)| name.as_str()).filter(|_| path[0] != "global");
            Some((names.chain(path.iter().copied()).try_fold(root, Node::child)?, file))
        };
        self.outlines.values.iter().filter_map(node).collect()
    }
}

/// The one with the highest score. Where two are level, neither is known to be it.
fn best<'o>(fits: impl Iterator<Item = Fit<'o>>) -> Option<Fit<'o>> {
    let mut fits: Vec<_> = fits.collect();
    fits.sort_by_key(|fit| fit.score);
    let first = fits.pop()?;
    Some(if fits.last().is_some_and(|second| second.score == first.score) {
        Fit { score: first.score, misses: first.misses, ..Fit::default() }
    } else {
        first
    })
}

impl Fit<'_> {
    pub fn lay_over(&self, lines: &mut Lines, files: &mut Vec<SourceFile>) {
        if let Some((file, line)) = self.line {
            let index = files.iter().position(|known| known.name == file.name).unwrap_or(files.len());
            files.extend((index == files.len()).then(|| file.clone()));
            (lines.file, lines.line) = (index as u16, line);
        }
        for (key, child) in &mut lines.children {
            if let Some(fit) = if self.is_whole { Some(self) } else { self.children.get(&**key) } {
                fit.lay_over(child, files);
            }
        }
    }
}
