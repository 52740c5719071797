//! Finds the first bad value of an ordered variable or axis.

use super::Target;
use crate::{
    host::Progress,
    manifest::InputError,
    run::{self, Context, Failure, Options},
    verdict::{Expect, Verdict},
};

#[derive(Clone, Debug, PartialEq, Eq)]
enum Outcome {
    Good,
    /// With the finding's message.
    Bad(String),
    /// With the reason why it cannot be judged.
    Skipped(String),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Bisection {
    pub last_good: String,
    /// Values between the two that could not be judged, any of which may be the first bad one.
    pub skipped: Vec<String>,
    pub first_bad: String,
    pub fault: String,
}

pub async fn bisect(
    options: &Options,
    name: &str,
    values: &[String],
    target: &Target,
    context: &Context,
) -> Result<Bisection, Failure> {
    let mut judge = async |value: &str| {
        context.progress.stage(format!("trying {name}={value}"));
        let outcome = judge(options, name, value, target, context).await?;
        context.progress.note(match &outcome {
            Outcome::Good => format!("{name}={value}: good"),
            Outcome::Bad(fault) => format!("{name}={value}: bad: {fault}"),
            Outcome::Skipped(reason) => format!("{name}={value}: skipped: {reason}"),
        });
        Ok(outcome)
    };
    search(values, &mut judge).await
}

async fn judge(
    options: &Options,
    name: &str,
    value: &str,
    target: &Target,
    context: &Context,
) -> Result<Outcome, Failure> {
    let mut options = options.clone();
    options.stack.set.push((name.into(), value.into()));
    let plans = run::plan(&options, &context.reader).await?;
    let Ok([mut plan]) = <[_; 1]>::try_from(plans) else {
        return Err(InputError::new("", "each value must give one run")
            .help("pin the matrix's other axes with flags")
            .into());
    };
    // For a reproduction, good means that its fault is gone.
    plan.policy.expect = Expect::Absent;
    let mut outcome = Outcome::Good;
    for run in run::run(&plan, &Context { progress: Progress::silent(), ..context.clone() }).await {
        let finding = run.report.findings.iter().find(|finding| target.matches(finding));
        match (run.failure, run.report.verdict, finding) {
            (Some(Failure::Interrupted), ..) => return Err(Failure::Interrupted),
            (Some(_), ..) | (_, Verdict::Error, _) => outcome = Outcome::Skipped(run.report.reason),
            (_, verdict, Some(finding)) if target.is_given() || verdict == Verdict::Fail => {
                return Ok(Outcome::Bad(format!("{}: {}", finding.check, finding.message)));
            }
            _ => {}
        }
    }
    Ok(outcome)
}

async fn search(
    values: &[String],
    judge: &mut impl AsyncFnMut(&str) -> Result<Outcome, Failure>,
) -> Result<Bisection, Failure> {
    let refuse = |cause: String| Failure::from(InputError::new("", cause));
    let mut open: Vec<&String> = values.iter().collect();
    let none_judged = || Failure::Machine("fewer than two of the values can be judged".into());
    let mut last_good = loop {
        let value = if open.is_empty() { return Err(none_judged()) } else { open.remove(0) };
        match judge(value).await? {
            Outcome::Good => break value,
            Outcome::Bad(fault) => {
                return Err(refuse(format!("the first value must be good, and {value} is bad: {fault}")));
            }
            Outcome::Skipped(_) => {}
        }
    };
    let (mut first_bad, mut fault) = loop {
        let value = open.pop().ok_or_else(none_judged)?;
        match judge(value).await? {
            Outcome::Good => return Err(refuse(format!("the last value must be bad, and {value} is good"))),
            Outcome::Bad(fault) => break (value, fault),
            Outcome::Skipped(_) => {}
        }
    };
    while !open.is_empty() {
        let middle = (open.len() - 1) / 2;
        match judge(open[middle]).await? {
            Outcome::Good => last_good = open.drain(..=middle).next_back().unwrap_or(last_good),
            Outcome::Bad(found) => (first_bad, fault) = (open.drain(middle..).next().unwrap_or(first_bad), found),
            Outcome::Skipped(_) => _ = open.remove(middle),
        }
    }
    let between = values.iter().skip_while(|value| *value != last_good).skip(1).take_while(|value| *value != first_bad);
    Ok(Bisection {
        last_good: last_good.clone(),
        skipped: between.cloned().collect(),
        first_bad: first_bad.clone(),
        fault,
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    /// Each letter of `states` is a value: good, bad, or not to be judged.
    fn searched(states: &str) -> String {
        let values: Vec<_> = (0..states.len()).map(|index| index.to_string()).collect();
        let mut judge = async |value: &str| {
            Ok(match states.as_bytes()[value.parse::<usize>().unwrap()] {
                b'g' => Outcome::Good,
                b'b' => Outcome::Bad("fault".into()),
                _ => Outcome::Skipped(String::new()),
            })
        };
        match futures::executor::block_on(search(&values, &mut judge)) {
            Ok(found) => format!("{} {:?} {}", found.last_good, found.skipped, found.first_bad),
            Err(failure) => failure.to_string(),
        }
    }

    #[rstest]
    #[case("gb", "0 [] 1")]
    #[case("gggggbbb", "4 [] 5")]
    #[case("?g??gbb?", "4 [] 5")]
    #[case("gg??bb", "1 [\"2\", \"3\"] 4")]
    #[case("bbb", "the first value must be good, and 0 is bad: fault")]
    #[case("ggg", "the last value must be bad, and 2 is good")]
    #[case("?g?", "fewer than two of the values can be judged")]
    fn the_boundary_is_found_around_what_cannot_be_judged(#[case] states: &str, #[case] expected: &str) {
        assert_eq!(searched(states), expected);
    }
}
