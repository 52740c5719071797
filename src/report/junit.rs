//! `junit.xml`: a test suite for each run, and a test case for each check.

use std::{io, time::Duration};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::{Report, RunReport, occurrence::described, overview::spelled, scenario::Trial, text::printable};
use crate::{
    check::{CheckResult, Status},
    model::{Finding, Severity},
    verdict::Verdict,
};

pub fn render(report: &Report) -> io::Result<String> {
    let mut junit = quick_junit::Report::new("shakedown");
    junit.set_time(duration(report.runs.iter().map(RunReport::seconds).sum()));
    junit.add_test_suites(report.runs.iter().map(suite));
    junit.to_string().map_err(io::Error::other)
}

fn duration(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}

fn suite(run: &RunReport) -> TestSuite {
    let mut suite = TestSuite::new(printable(run.title()));
    suite.set_time(duration(run.seconds()));
    let properties =
        [("unseen", run.unseen.join("; ")), ("conditions", run.conditions()), ("standIns", run.stand_ins.join(", "))];
    suite
        .add_properties(properties.into_iter().map(|(name, value)| quick_junit::Property::new(name, printable(value))));
    suite.add_test_cases(run.checks.iter().map(|check| of_check(run, check)));
    for scenario in &run.scenarios {
        suite.add_test_case(of_trial(run, &format!("scenario {}", scenario.name), scenario));
        let imported = scenario.steps.iter().flat_map(|step| &step.steps);
        suite.add_test_cases(imported.map(|test| of_trial(run, &format!("{}: {}", scenario.name, test.name), test)));
    }
    // A reader of this file alone must come to the run's verdict, also where no check is to blame for it.
    let status = match run.verdict {
        Verdict::Error => Some(TestCaseStatus::non_success(NonSuccessKind::Error)),
        _ if run.expectations.is_empty() => None,
        Verdict::Fail => Some(TestCaseStatus::non_success(NonSuccessKind::Failure)),
        Verdict::Pass => Some(TestCaseStatus::success()),
    };
    suite.add_test_cases(status.map(|status| case(run, "verdict", status, &run.reason)));
    suite
}

fn case(run: &RunReport, name: &str, mut status: TestCaseStatus, message: &str) -> TestCase {
    status.set_message(printable(message));
    let mut case = TestCase::new(printable(name), status);
    case.set_classname(printable(run.title()));
    case
}

fn of_check(run: &RunReport, check: &CheckResult) -> TestCase {
    let counts = |finding: &&Finding| {
        run.expectations.is_empty()
            && finding.severity >= run.fail_on.unwrap_or(Severity::Error)
            && !run.baselined.contains(&finding.fingerprint)
    };
    let (failing, other): (Vec<_>, Vec<_>) = run.findings.iter().filter(|f| f.check == check.id).partition(counts);
    let mut case = match (failing.first(), check.status) {
        (Some(first), _) => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_type(first.severity.to_string()).set_description(listed(&failing));
            case(run, &check.id, status, &first.message)
        }
        (None, Status::Passed | Status::Warned | Status::Failed) => case(run, &check.id, TestCaseStatus::success(), ""),
        (None, status) => {
            let waiver = run.waivers.iter().find(|waiver| waiver.findings.iter().any(|f| f.check == check.id));
            let reason = waiver.map(|waiver| &waiver.reason).or(check.reason.as_ref());
            let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
            case(run, &check.id, TestCaseStatus::skipped(), &format!("{}{reason}", spelled(status)))
        }
    };
    if !other.is_empty() {
        case.set_system_out(listed(&other));
    }
    case
}

fn of_trial(run: &RunReport, name: &str, trial: &Trial) -> TestCase {
    let status = match trial.status {
        Status::Passed => TestCaseStatus::success(),
        // In a run that passed, the failure was waived, in the baseline or expected.
        Status::Failed if run.verdict != Verdict::Pass => TestCaseStatus::non_success(NonSuccessKind::Failure),
        _ => TestCaseStatus::skipped(),
    };
    let mut case = case(run, name, status, trial.reason.as_deref().unwrap_or(spelled(trial.status)));
    case.set_time(duration(trial.seconds));
    case
}

fn listed(findings: &[&Finding]) -> String {
    let entry = |finding: &&Finding| {
        let place = finding.source.as_ref().map(|source| format!("{source}: ")).unwrap_or_default();
        format!("{place}{}: {}", finding.severity, described(finding))
    };
    printable(findings.iter().map(entry).collect::<Vec<_>>().join("\n\n"))
}
