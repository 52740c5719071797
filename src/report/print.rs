//! What goes to standard output.

use std::path::Path;

use super::{
    Changes, Report, github,
    terminal::{self, Screen},
};
use crate::snapshot::review::Review;

/// Shows the report, and under GitHub Actions annotates the job. `dir` is where its files were written.
pub fn print(report: &Report, dir: Option<&Path>) {
    let mut screen = Screen::for_stdout();
    if github::is_running() {
        screen.text += &github::annotations(report);
    }
    if let Err(error) = github::add_summary(report) {
        tracing::warn!(?error, "the job's summary was not written");
    }
    terminal::render(&mut screen, report, dir);
    screen.show();
}

pub fn print_changes(changes: &Changes) {
    let mut screen = Screen::for_stdout();
    terminal::changes(&mut screen, changes);
    screen.show();
}

pub fn print_review(review: &Review) {
    let mut screen = Screen::for_stdout();
    terminal::review(&mut screen, review);
    screen.show();
}
