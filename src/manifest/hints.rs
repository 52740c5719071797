//! The mistakes that people make in a file, which a parser's words rarely name.

use super::InputError;
use crate::model::SourceFile;

/// The error for a line, by the text near it if that tells more than `cause`.
pub fn hinted(file: &SourceFile, line: u32, cause: &str) -> InputError {
    let error = |line: u32, cause: &str| InputError::new(&file.name, cause).line(line);
    let numbered = || file.text.lines().zip(1u32..);
    let near = || numbered().skip(line.saturating_sub(2) as usize).take(3);
    let has_tab = |text: &str| text.trim_start_matches(' ').starts_with('\t');
    if let Some(foreign) = foreign_text(file) {
        foreign
    } else if let Some((_, line)) = near().find(|(text, _)| text.contains("{{")) {
        error(line, "this is a Helm template that was not rendered")
            .help("give the chart's folder, or the output of `helm template`")
    } else if let Some((_, line)) = near().find(|(text, _)| has_tab(text)) {
        error(line, "a tab is used for indentation").help("YAML indents with spaces only")
    } else if let Some((_, line)) = near().find(|(text, _)| text.contains('\u{a0}')) {
        error(line, "this line holds a no-break space").help("type a plain space in its place")
    } else if let Some((_, line)) = numbered().find(|(text, _)| text.starts_with("<<<<<<< ")) {
        error(line, "the file holds an unresolved merge conflict")
    } else if let Some((_, line)) = near().find(|(text, _)| text.starts_with("```")) {
        error(line, "this is a Markdown code fence").help("keep only the lines between the fences")
    } else {
        error(line, cause)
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
