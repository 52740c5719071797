//! The exit codes, and printing that survives a closed pipe.

use std::{fmt::Display, io::Write};

use crate::{redact::Redactor, run::Failure, verdict::Verdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    Conforms = 0,
    Findings = 1,
    BadInput = 2,
    Harness = 3,
    Interrupted = 130,
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Conforms,
            Verdict::Fail => Self::Findings,
            Verdict::Error => Self::Harness,
        }
    }
}

impl From<&Failure> for Exit {
    fn from(failure: &Failure) -> Self {
        match failure {
            Failure::Input(_) => Self::BadInput,
            Failure::Machine(_) => Self::Harness,
            Failure::Interrupted => Self::Interrupted,
        }
    }
}

/// A line on standard output. A reader that has gone, such as `head`, is no error.
pub fn say(text: impl Display) {
    _ = writeln!(std::io::stdout(), "{text}");
}

/// An error on standard error. It may quote the user's files, so nothing in it may steer the terminal.
pub fn complain(failure: &Failure) {
    let text = Redactor::of_process().text(&failure.to_string());
    let text: String = text.chars().map(|c| if c.is_control() && c != '\n' { '\u{fffd}' } else { c }).collect();
    _ = writeln!(std::io::stderr(), "{} {text}", console::style("error:").for_stderr().red().bold());
}
