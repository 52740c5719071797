//! YAML 1.2 and JSON text to JSON values with their lines, for the files that only the harness reads.

use std::borrow::Cow;

use granit_parser::{Event, Parser, ScalarStyle, Tag};

use super::{
    Document, InputError, Numbers, decode,
    hints::hinted,
    scalar,
    tree::{Merge, Tree},
};
use crate::model::SourceFile;

/// The documents of a file, without the empty ones. JSON values may simply follow each other.
pub fn documents(file: &SourceFile, numbers: Numbers) -> Result<Vec<Document>, InputError> {
    documents_with(file, numbers, &|text| Ok(text.into()))
}

/// Rewrites the text of a key or scalar before it is read, or says why it cannot.
pub type Expand<'a> = &'a dyn for<'t> Fn(&'t str) -> Result<Cow<'t, str>, String>;

pub fn documents_with(file: &SourceFile, numbers: Numbers, expand: Expand<'_>) -> Result<Vec<Document>, InputError> {
    // A manifest in JSON comes this way too.
    if numbers != Numbers::AsKubernetes {
        decode::whole(file)?;
    }
    let merge = if numbers == Numbers::AsKubernetes { Merge::Overrides } else { Merge::KeepsKey };
    let (mut tree, mut lines_before) = (Tree::new(file, merge), 0);
    let name = |anchor: usize| (anchor != 0).then(|| anchor.to_string());
    for text in json_pieces(&file.text).unwrap_or(vec![&file.text]) {
        for next in Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false }) {
            let (event, span) = next.map_err(|error| {
                hinted(file, lines_before + error.marker().line() as u32, &format!("not valid YAML: {}", error.info()))
            })?;
            let line = lines_before + span.start.line() as u32;
            match event {
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let text = expand(&value).map_err(|cause| tree.error(line, cause))?;
                    let is_plain = matches!(style, ScalarStyle::Plain { .. });
                    let value = match tag.as_deref().and_then(Tag::core_suffix) {
                        Some("int" | "float" | "bool" | "null") => scalar::resolve(&text, numbers),
                        None if is_plain => scalar::resolve(&text, numbers),
                        _ => text.into(),
                    };
                    tree.scalar(value, is_plain, name(anchor_id), line)?;
                }
                Event::SequenceStart { anchor_id, .. } => tree.begin(false, name(anchor_id), line)?,
                Event::MappingStart { anchor_id, .. } => tree.begin(true, name(anchor_id), line)?,
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => tree.end()?,
                Event::Alias { anchor_id, .. } => tree.alias(&anchor_id.to_string(), line)?,
                _ => {}
            }
        }
        lines_before += text.matches('\n').count() as u32;
    }
    Ok(tree.documents)
}

/// The values of a text that is all JSON.
pub(super) fn json_pieces(text: &str) -> Option<Vec<&str>> {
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
