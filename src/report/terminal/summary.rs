//! The whole report: findings, what was and was not checked, and last the verdict.

use std::{collections::BTreeSet, iter, path::Path};

use console::{Alignment, Style, measure_text_width, pad_str};

use super::{Screen, findings, review};
use crate::{
    report::{
        Changes, Report, RunReport,
        folder::PAGE,
        occurrence::Occurrence,
        overview::{Grid, spelled},
        text::{one_line, some_of},
    },
    verdict::Verdict,
};

/// `dir` is where the report's files were written, if anywhere.
pub fn render(screen: &mut Screen, report: &Report, dir: Option<&Path>) {
    if let Some(upgrade) = report.upgrade() {
        review::notes(screen, upgrade, 3);
    }
    let (known, new): (Vec<_>, Vec<_>) = Occurrence::all(report).into_iter().partition(|s| s.is_baselined);
    findings::draw(screen, &new);

    if let [run] = report.runs.as_slice() {
        one_run(screen, run);
    }
    report.upgrade().iter().for_each(|upgrade| screen.note("upgrade", upgrade.tally()));
    for (reason, checks) in report.unchecked() {
        screen.note("not checked", format_args!("{}: {reason}", some_of(checks, 4)));
    }
    screen.note("stand-ins", report.stand_ins().join(", "));
    report.waivers().iter().for_each(|(subject, reason)| screen.note("waived", format_args!("{subject}: {reason}")));
    screen.note("in the baseline", some_of(known.iter().map(|s| &s.finding.check).collect::<BTreeSet<_>>(), 6));
    let notices: BTreeSet<_> = report.runs.iter().flat_map(|run| &run.snapshots).collect();
    notices.iter().for_each(|notice| screen.note("snapshots", notice));
    screen.note("bundle", some_of(report.runs.iter().flat_map(|run| &run.record.bundle), 3));
    dir.iter().for_each(|dir| screen.note("report", dir.join(PAGE).display()));
    screen.gap();
    if report.runs.len() > 1 {
        grid(screen, &Grid::of(report));
    }
    report.changes.iter().for_each(|since| changes(screen, since));
    let reason = report.headline();
    let (headline, log) = reason.split_once('\n').unwrap_or((&reason, ""));
    let headline = format!(": {}", one_line(headline));
    screen.line(&[(colour(report.verdict), &report.verdict), (Style::new().bold(), &headline)]);
    screen.note("details", log);
}

pub fn changes(screen: &mut Screen, changes: &Changes) {
    screen.line(&[(Style::new().bold(), &format_args!("since {}: {}", changes.since, changes.tally()))]);
    changes.rows().iter().for_each(|[kind, subject, words]| screen.note(kind, format_args!("{subject}: {words}")));
    screen.gap();
}

fn one_run(screen: &mut Screen, run: &RunReport) {
    screen.line(&[(Style::new(), &"run "), (Style::new().bold(), &run.name)]);
    screen.note("ran", format_args!("{}, {:.1}s", run.conditions(), run.seconds()));
    screen.note("checks", run.check_tally());
    let scenarios = run.scenarios.iter().map(|s| format!("{} {} ({:.1}s)", s.name, spelled(s.status), s.seconds));
    screen.note("scenarios", some_of(scenarios, 12));
    if !run.inference.is_empty() {
        let sound = run.inference.iter().filter(|call| call.complaint.is_none()).count();
        screen.note("inference", format_args!("{sound} of {} calls answered as expected", run.inference.len()));
    }
}

fn colour(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Pass => Style::new().bold().green(),
        Verdict::Fail => Style::new().bold().red(),
        Verdict::Error => Style::new().bold().magenta(),
    }
}

fn grid(screen: &mut Screen, grid: &Grid) {
    let rows = || iter::once(&grid.axes).chain(grid.cells.iter().map(|cell| &cell.values));
    let width = |column: usize| rows().map(|row| measure_text_width(&one_line(&row[column]))).max().unwrap_or(0) + 2;
    let widths: Vec<_> = (0..grid.axes.len()).map(width).collect();
    let padded = |row: &[String]| -> String {
        row.iter()
            .zip(&widths)
            .map(|(v, &width)| pad_str(&one_line(v), width, Alignment::Left, None).into_owned())
            .collect()
    };
    screen.line(&[(Style::new().dim(), &format_args!("  verdict  {}   time", padded(&grid.axes)))]);
    for cell in &grid.cells {
        let reason = one_line(&cell.reason);
        let rest =
            format!("{}{:6.1}s  {}", padded(&cell.values), cell.seconds, console::truncate_str(&reason, 200, "..."));
        screen.line(&[(colour(cell.verdict), &format_args!("  {:9}", cell.standing)), (Style::new(), &rest)]);
    }
    screen.gap();
}
