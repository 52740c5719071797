//! Findings as diagnostics. Of like findings only the first are shown whole.

use console::Style;

use super::{Screen, excerpt};
use crate::{
    model::{Finding, Phase, Severity},
    report::{occurrence::Occurrence, text::some_of},
};

const MOST_CHANGES: usize = 5;

/// How many findings of one check are shown whole, and how many more get a line.
fn allowance(finding: &Finding) -> (usize, usize) {
    match (finding.severity, finding.phase) {
        // Failed steps share a check and little else: what was observed is the point of each.
        (Severity::Error, Phase::Setup | Phase::Scenarios) => (12, 12),
        (Severity::Error, _) => (3, 12),
        _ => (1, 3),
    }
}

pub(super) fn draw(screen: &mut Screen, occurrences: &[Occurrence<'_>]) {
    // Errors come last, so that they are what is on the screen when the run ends.
    let groups: Vec<_> = occurrences.chunk_by(Occurrence::is_like).collect();
    let (errors, warnings) = groups.split_at(groups.partition_point(|g| g[0].finding.severity == Severity::Error));
    for group in warnings.iter().chain(errors) {
        let (whole, brief) = allowance(group[0].finding);
        group.iter().take(whole).for_each(|occurrence| diagnostic(screen, occurrence));
        for Occurrence { finding, extent, .. } in group.iter().skip(whole).take(brief) {
            let place = finding.source.as_ref().map(|source| format!("{source}: ")).unwrap_or_default();
            let extent = if *extent == group[0].extent { String::new() } else { format!(" (in {extent})") };
            screen.note("also", format_args!("{place}{}{extent}", finding.message));
        }
        if group.len() > whole + brief {
            screen.note("also", format_args!("{} more like these, in the report", group.len() - whole - brief));
        }
    }
    screen.gap();
}

fn diagnostic(screen: &mut Screen, Occurrence { finding, extent, .. }: &Occurrence<'_>) {
    let bold = Style::new().bold();
    let colour = if finding.severity == Severity::Error { bold.clone().red() } else { bold.clone().yellow() };
    screen.gap();
    screen.line(&[
        (colour, &format_args!("{}[{}]", finding.severity, finding.check)),
        (bold, &format_args!(": {}", finding.message)),
    ]);
    if let Some(source) = &finding.source {
        excerpt::draw(screen, source, finding.label.as_deref());
    }
    if let Some(object) = finding.object.as_ref().filter(|object| !finding.message.contains(&object.name)) {
        screen.note("object", object);
    }
    finding.observed.iter().for_each(|observed| screen.note("observed", observed));
    finding.diff.iter().take(MOST_CHANGES).for_each(|change| screen.note("changed", change));
    if finding.diff.len() > MOST_CHANGES {
        screen.note("changed", format_args!("{} more, in the report", finding.diff.len() - MOST_CHANGES));
    }
    if !finding.related.is_empty() {
        screen.note("involves", some_of(&finding.related, if finding.related.len() <= 4 { 4 } else { 2 }));
    }
    screen.note("in", extent);
    finding.help.iter().for_each(|help| screen.note("help", help));
}
