//! Takes the actions out of a template, so that what stays can be read by its indentation.

/// Stands for an action that prints.
pub const OUTPUT: char = '\u{e000}';
/// Stands for `if`, `range`, `end` and the like.
pub const CONTROL: char = '\u{e001}';
/// Stands for a `define`, and for its `end`.
pub const BOUNDARY: char = '\u{e002}';

pub struct Action {
    pub line: u32,
    pub text: String,
}

impl Action {
    /// The helpers that it includes, or the one that it defines.
    pub fn helpers(&self) -> impl Iterator<Item = &str> {
        let parts: Vec<_> = self.text.split('"').collect();
        let calls =
            |before: &str| ["include", "template", "define"].iter().any(|word| before.trim_end().ends_with(word));
        Vec::from_iter(parts.chunks_exact(2).filter(|pair| calls(pair[0])).map(|pair| pair[1])).into_iter()
    }

    /// The paths below `.Values` that it names.
    pub fn values(&self) -> impl Iterator<Item = Vec<&str>> {
        let paths = self.text.split(".Values.").skip(1);
        let paths = paths.filter_map(|rest| rest.split(|c: char| !c.is_alphanumeric() && !"._".contains(c)).next());
        paths.map(|path| path.split('.').collect())
    }
}

/// The text with a mark for each action, on the same lines as before.
pub fn mask(mut text: &str) -> (String, Vec<Action>) {
    let (mut masked, mut actions, mut open, mut line) = (String::new(), Vec::new(), Vec::new(), 1);
    while let Some((before, rest)) = text.split_once("{{") {
        let is_comment = rest.trim_start_matches(['-', ' ']).starts_with("/*");
        let from = if is_comment { rest.find("*/").unwrap_or(0) } else { 0 };
        let Some(end) = rest[from..].find("}}").map(|end| from + end) else { break };
        let action = rest[..end].trim_matches('-').trim();
        let mut words = action.split(|c: char| c.is_whitespace() || c == '(');
        let mark = match words.next().unwrap_or_default() {
            _ if is_comment => None,
            word @ ("define" | "if" | "range" | "with" | "block") => {
                open.push(if word == "define" { BOUNDARY } else { CONTROL });
                open.last().copied()
            }
            "end" => open.pop(),
            "else" | "break" | "continue" | "fail" => Some(CONTROL),
            word if word.starts_with('$') && matches!(words.next(), Some(":=" | "=")) => None,
            _ => Some(OUTPUT),
        };
        line += before.matches('\n').count() as u32;
        actions.extend((!is_comment).then(|| Action { line, text: action.into() }));
        let breaks = rest[..end].matches('\n').count();
        masked.extend(before.chars().chain(mark).chain(std::iter::repeat_n('\n', breaks)));
        (text, line) = (&rest[end + 2..], line + breaks as u32);
    }
    (masked + text, actions)
}
