//! What the template is given. It escapes all of it.

use std::io;

use askama::Template;

use crate::{
    check::{CheckResult, Status},
    report::{
        PhaseTime, Report, RunReport,
        occurrence::Occurrence,
        overview::{Grid, spelled},
        text::some_of,
    },
};

/// Of one finding's diff. `report.json` has all of it.
const MOST_CHANGES: usize = 50;

#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
struct Page<'a> {
    report: &'a Report,
    title: String,
    grid: Grid,
    occurrences: Vec<Occurrence<'a>>,
}

pub fn render(report: &Report) -> io::Result<String> {
    let mut suites: Vec<_> = report.runs.iter().map(|run| run.record.suite.as_str()).collect();
    suites.dedup();
    let page = Page { report, title: some_of(suites, 3), grid: Grid::of(report), occurrences: Occurrence::all(report) };
    page.render().map_err(io::Error::other)
}

impl Page<'_> {
    /// The position of a cell's first run, by which links and the filter refer to it.
    fn anchor(&self, cell: &str) -> usize {
        self.report.runs.iter().position(|run| run.name == cell).unwrap_or_default()
    }

    fn status(&self, status: &Status) -> &'static str {
        spelled(*status)
    }

    /// What needs attention first.
    fn checks<'r>(&self, run: &'r RunReport) -> Vec<&'r CheckResult> {
        let mut checks: Vec<_> = run.checks.iter().collect();
        checks.sort_by_key(|check| (matches!(check.status, Status::Passed | Status::NotApplicable), check.status));
        checks
    }

    /// Where a phase lies on its run's timeline.
    fn bar(&self, run: &RunReport, phase: &PhaseTime) -> String {
        let percent = |seconds: f64| 100.0 * seconds / run.seconds().max(0.001);
        format!("margin-left:{:.1}%;width:{:.1}%", percent(phase.start), percent(phase.seconds))
    }
}
