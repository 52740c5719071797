//! `summary.md`: the report in brief, for a job summary or a comment.

use std::fmt::Display;

use super::{
    Report,
    occurrence::Occurrence,
    overview::Grid,
    text::{one_line, some_of},
};

/// GitHub refuses a summary above 1 MiB.
const MOST_ROWS: usize = 100;
const LONGEST_TEXT: usize = 600;

pub fn render(report: &Report) -> String {
    let mut page = format!("## shakedown: {}\n\n{}\n", report.verdict, escaped(report.headline()));
    let scope: String =
        report.scope().iter().map(|(heading, text)| format!("- {heading}: {}\n", escaped(text))).collect();
    if !scope.is_empty() {
        page += &format!("\n{scope}");
    }
    if let Some(changes) = &report.changes {
        page += &format!("\nSince {}: {}.\n", escaped(&changes.since), changes.tally());
        page += &table("What has changed", &["change", "of", "what"], changes.rows().into_iter().map(Vec::from));
    }
    if let [run] = report.runs.as_slice() {
        page += &format!("\n{}: {}. Checks: {}.\n", escaped(&run.name), escaped(run.conditions()), run.check_tally());
    } else {
        let grid = Grid::of(report);
        let head: Vec<_> = grid.axes.iter().map(String::as_str).chain(["verdict", "why"]).collect();
        let rows = grid.cells.into_iter().map(|cell| [cell.values, vec![cell.standing, cell.reason]].concat());
        page += &table("Matrix", &head, rows);
    }
    let findings = Occurrence::all(report).into_iter().map(|Occurrence { finding, is_baselined, extent, .. }| {
        let severity = format!("{}{}", finding.severity, if is_baselined { " (in the baseline)" } else { "" });
        let place = finding.source.as_ref().map(ToString::to_string).unwrap_or_default();
        let extent = if extent.is_empty() { extent } else { format!(" (in {extent})") };
        let help = finding.help.clone().unwrap_or_default();
        vec![severity, finding.check.clone(), place, format!("{}{extent}", finding.message), help]
    });
    page += &table("Findings", &["severity", "check", "where", "what", "help"], findings);
    let notes = report.upgrade().into_iter().flat_map(|review| &review.notes);
    let notes = notes.map(|note| vec![note.topic.to_string(), note.object.to_string(), note.text.clone()]);
    page += &table("What the upgrade changes", &["topic", "object", "change"], notes);
    let waivers = report.waivers().into_iter().map(|(subject, reason)| vec![subject, reason.into()]);
    page += &table("Waived", &["what", "reason"], waivers);
    let unchecked = report.unchecked().into_iter().map(|(reason, checks)| vec![some_of(checks, 20), reason.into()]);
    page += &table("Not checked", &["checks", "reason"], unchecked);
    if !report.stand_ins().is_empty() {
        page += &format!("\nStand-ins: {}.\n", escaped(report.stand_ins().join(", ")));
    }
    page
}

/// Nothing, if there are no rows.
fn table(title: &str, head: &[&str], mut rows: impl Iterator<Item = Vec<String>>) -> String {
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let cell = |(text, heading): (&String, &&str)| {
        if *heading == "where" && text.contains("://") { code(text) } else { escaped(text) }
    };
    let body: String =
        rows.by_ref().take(MOST_ROWS).map(|row| line(row.iter().zip(head).map(cell).collect())).collect();
    if body.is_empty() {
        return body;
    }
    let more = match rows.count() {
        0 => String::new(),
        more => format!("\nThe full report has {more} more.\n"),
    };
    format!("\n### {title}\n\n{}|{}\n{body}{more}", line(head.iter().map(escaped).collect()), "---|".repeat(head.len()))
}

/// A URL would become a link, with the backslashes in it.
fn code(url: &str) -> String {
    format!("`{}`", one_line(url).replace('`', "%60").replace('|', "%7C"))
}

fn escaped(text: impl Display) -> String {
    let mut escaped = String::new();
    for c in console::truncate_str(&one_line(text), LONGEST_TEXT, "...").chars() {
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '#' | '~' | '!' | '$' | '@' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
