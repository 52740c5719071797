//! File names that are safe on every file system, whatever they are made from.

use sha2::{Digest, Sha256};

use crate::model::ObjectId;

const LONGEST: usize = 180;

/// One path component for any text. Different texts get different names, also where case is not told apart.
pub fn safe_name(text: &str) -> String {
    finish(tame(text), is_plain(text), text)
}

/// `Kind.group_namespace_name.yaml`.
pub(super) fn file_name(id: &ObjectId) -> String {
    let is_kind = !id.kind.is_empty() && id.kind.chars().all(|c| c.is_ascii_alphanumeric());
    let is_exact =
        is_kind && is_plain(&id.name) && [&id.group, &id.namespace].iter().all(|p| p.is_empty() || is_plain(p));
    let mut name = if is_kind { id.kind.clone() } else { tame(&id.kind) };
    for (joint, part) in [('.', &id.group), ('_', &id.namespace), ('_', &id.name)] {
        if !part.is_empty() {
            name.push(joint);
            name += &tame(part);
        }
    }
    finish(name, is_exact, &format!("{:?}", [&id.group, &id.kind, &id.namespace, &id.name])) + ".yaml"
}

fn is_plain(text: &str) -> bool {
    tame(text) == text
}

fn tame(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '.' | '-')).filter(|w| !w.is_empty());
    let tamed = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    Some(tamed.trim_matches(['.', '-'])).filter(|tamed| !tamed.is_empty()).unwrap_or("x").to_owned()
}

/// A name that has lost something of its original gets a digest of it, after a sign that no exact name has.
fn finish(mut name: String, is_exact: bool, original: &str) -> String {
    if is_exact && name.len() <= LONGEST {
        return name;
    }
    name.truncate(LONGEST);
    format!("{name}+{}", hex::encode(&Sha256::digest(original)[..6]))
}
