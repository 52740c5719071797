//! A manifest's documents exactly as kubectl reads them.
//!
//! kubectl cuts a file at each `---`, and gives the pieces to a Go port of libyaml. Here they go to a Rust port, and what
//! the two ports do differently is mended by hand. Where kubectl would silently drop a part of the file, it is refused.

use std::sync::LazyLock;

use base64::{Engine, prelude::BASE64_STANDARD};
use libyaml_safer::{ErrorKind, EventData, MappingStyle, Mark, Parser, ScalarStyle, SequenceStyle};
use regex::Regex;
use serde_json::Value;

use super::{
    Document, InputError, Numbers,
    hints::hinted,
    scalar,
    tree::{Merge, Tree},
    yaml,
};
use crate::model::SourceFile;

pub fn documents(file: &SourceFile) -> Result<Vec<Document>, InputError> {
    if yaml::json_pieces(&file.text).is_some() {
        return yaml::documents(file, Numbers::AsKubernetes);
    }
    let (mut tree, mut piece, mut lines_before) = (Tree::new(file, Merge::Overrides), String::new(), 0);
    for (line, number) in file.text.lines().zip(1..) {
        match line.strip_prefix("---").map(str::trim) {
            Some(rest) if !rest.is_empty() && !rest.starts_with('#') => {
                return Err(hinted(file, number, "kubectl allows only a comment after `---`"));
            }
            Some(_) if !piece.is_empty() => {
                read(file, &std::mem::take(&mut piece), lines_before, &mut tree)?;
                lines_before = number;
            }
            _ => piece.extend([line, "\n"]),
        }
    }
    read(file, &piece, lines_before, &mut tree)?;
    Ok(tree.documents)
}

fn read(file: &SourceFile, piece: &str, lines_before: u32, tree: &mut Tree<'_>) -> Result<(), InputError> {
    let piece = without_escaped_quotes(piece.trim_start_matches('\u{feff}'));
    let (mut flow_levels, mut has_ended) = (0_usize, false);
    // The parser's own count of lines includes breaks that no editor shows, such as U+2028.
    let ends = Vec::from_iter(memchr::memchr_iter(b'\n', piece.as_bytes()));
    let line_of = |mark: Mark| ends.partition_point(|end| (*end as u64) < mark.index) as u64;
    for next in events(&piece) {
        let at = |line: u64| lines_before + line as u32 + 1;
        let event = next.map_err(|error| {
            // A character that YAML forbids is met as the text is read ahead, where lines are not counted yet.
            let forbidden = || piece.split('\n').position(|line| line.contains(|c: char| c.is_control() && c != '\t'));
            let marked = error.problem_mark().filter(|_| error.kind() != ErrorKind::Reader).map(line_of);
            let line = at(marked.or(forbidden().map(|line| line as u64)).unwrap_or(0))
                .min(at(piece.lines().count() as u64) - 1);
            match piece
                .lines()
                .take_while(|line| line.starts_with(['%', '#']) || line.is_empty())
                .position(|line| line.starts_with('%'))
            {
                Some(directive) => {
                    tree.error(at(directive as u64), "kubectl takes no `%` directive").help("remove the line")
                }
                None if has_ended => dropped(file, line),
                None => hinted(file, line, &format!("not valid YAML: {}", error.problem())),
            }
        })?;
        let line = at(line_of(event.start_mark));
        match event.data {
            EventData::DocumentStart { .. } if has_ended => return Err(dropped(file, line)),
            EventData::DocumentEnd { .. } => has_ended = true,
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let is_plain = style == ScalarStyle::Plain;
                let written =
                    piece.get(event.start_mark.index as usize..event.end_mark.index as usize).unwrap_or_default();
                let is_merge = tag.as_deref().map_or(is_plain, |tag| tag.ends_with(":merge"));
                let value = match style {
                    ScalarStyle::DoubleQuoted if written.replace("\\\\", "").contains("\\/") => {
                        Err("kubectl does not know the escape `\\/`")
                    }
                    _ if is_plain && flow_levels > 0 && value.contains('?') => {
                        Err("kubectl needs quotes around a `?` inside brackets")
                    }
                    _ => resolve(value, tag.as_deref(), is_plain),
                };
                match value.map_err(|cause| tree.error(line, cause))? {
                    Value::Null if tree.awaits_key() => return Err(hinted(file, line, "a key is empty or null")),
                    value => tree.scalar(value, is_merge, anchor, line)?,
                }
            }
            EventData::SequenceStart { anchor, style, .. } => {
                flow_levels += usize::from(style == SequenceStyle::Flow);
                tree.begin(false, anchor, line)?;
            }
            EventData::MappingStart { anchor, style, .. } => {
                flow_levels += usize::from(style == MappingStyle::Flow);
                tree.begin(true, anchor, line)?;
            }
            EventData::SequenceEnd | EventData::MappingEnd => {
                flow_levels = flow_levels.saturating_sub(1);
                tree.end()?;
            }
            EventData::Alias { anchor } if tree.awaits_merge() && tree.is_list(&anchor) => {
                return Err(tree.error(line, "`<<` merges only maps"));
            }
            EventData::Alias { anchor } => tree.alias(&anchor, line)?,
            _ => {}
        }
    }
    Ok(())
}

fn events(text: &str) -> Parser<&[u8]> {
    let mut parser = Parser::new();
    parser.set_input(text.as_bytes());
    parser
}

/// Between double quotes, Go's port takes `\'` for a quote. Only the parser knows where that is.
fn without_escaped_quotes(piece: &str) -> String {
    const MOST: usize = 100;
    let mut piece = piece.to_owned();
    for _ in 0..piece.matches("\\'").take(MOST).count() {
        let trouble = events(&piece).find_map(|event| event.err()?.problem_mark()).map(|mark| mark.index as usize);
        match trouble.filter(|at| piece.get(*at..).is_some_and(|rest| rest.starts_with("\\'"))) {
            Some(at) => _ = piece.remove(at),
            None => break,
        }
    }
    piece
}

fn dropped(file: &SourceFile, line: u32) -> InputError {
    let help = "put a `---` line between two objects, and indent an object's keys alike";
    hinted(file, line, "kubectl silently drops what follows the end of a document").help(help)
}

fn resolve(text: String, tag: Option<&str>, is_plain: bool) -> Result<Value, &'static str> {
    static NOT_FINITE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$").expect("a valid pattern"));
    let fits: fn(&Value) -> bool = match tag.map(|tag| tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default()) {
        Some("binary") => {
            let bytes =
                BASE64_STANDARD.decode(text.replace('\n', "")).map_err(|_| "a `!!binary` value is not base64")?;
            return Ok(String::from_utf8_lossy(&bytes).into());
        }
        Some("int") => Value::is_i64,
        Some("float") => Value::is_number,
        Some("bool") => Value::is_boolean,
        Some("null") => Value::is_null,
        None if is_plain => |_| true,
        _ => return Ok(text.into()),
    };
    if text.starts_with(['.', '-', '+']) && NOT_FINITE.is_match(&text) {
        return Err("this is read as a number that JSON cannot hold: put it in quotes");
    }
    Some(scalar::resolve(&text, Numbers::AsKubernetes)).filter(fits).ok_or("the value is not of the type of its tag")
}
