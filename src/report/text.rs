//! Text that came from a user's files or from a cluster, made harmless to show.

use std::fmt::Display;

/// Spells out whatever a terminal, an XML parser or a CI runner would act on. Line ends stay.
pub fn printable(text: impl Display) -> String {
    let mut shown = String::new();
    for c in text.to_string().replace("\r\n", "\n").chars() {
        let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match c {
            '\n' => shown.push(c),
            '\t' => shown.push(' '),
            _ if c.is_control() || reorders || matches!(c, '\u{fffe}' | '\u{ffff}') => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    // GitHub's runner takes this for a command anywhere in a line.
    shown.replace("##[", "## [")
}

pub fn one_line(text: impl Display) -> String {
    printable(text).lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

/// The first few items, and how many more there are.
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut items = items.into_iter();
    let named: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => named.join(", "),
        more => format!("{} and {more} more", named.join(", ")),
    }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
