//! Finds the value of an ordered variable or axis with which a fault comes, or goes.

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
    /// The last value that is like the first.
    pub before: String,
    /// Values between the two that could not be judged, at any of which it may have turned.
    pub skipped: Vec<String>,
    pub after: String,
    /// Whether the fault goes there.
    pub is_fix: bool,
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
    let mut end = async |is_first: bool| loop {
        if open.is_empty() {
            return Err(Failure::Machine("fewer than two of the values can be judged".into()));
        }
        let value = open.remove(if is_first { 0 } else { open.len() - 1 });
        match judge(value).await? {
            Outcome::Good => return Ok((value, None)),
            Outcome::Bad(fault) => return Ok((value, Some(fault))),
            Outcome::Skipped(_) => {}
        }
    };
    let ((mut before, at_first), (mut after, at_last)) = (end(true).await?, end(false).await?);
    let (is_fix, mut fault) = match (at_first, at_last) {
        (None, None) => return Err(refuse(format!("{before} and {after} are both good"))),
        (Some(fault), Some(_)) => return Err(refuse(format!("{before} and {after} are both bad: {fault}"))),
        (Some(fault), None) => (true, fault),
        (None, Some(fault)) => (false, fault),
    };
    while !open.is_empty() {
        let middle = (open.len() - 1) / 2;
        let outcome = judge(open[middle]).await?;
        match outcome {
            Outcome::Skipped(_) => _ = open.remove(middle),
            _ if (outcome != Outcome::Good) == is_fix => before = open.drain(..=middle).next_back().unwrap_or(before),
            _ => after = open.drain(middle..).next().unwrap_or(after),
        }
        if let Outcome::Bad(nearer) = outcome {
            fault = nearer;
        }
    }
    let between = values.iter().skip_while(|value| *value != before).skip(1).take_while(|value| *value != after);
    Ok(Bisection { before: before.clone(), skipped: between.cloned().collect(), after: after.clone(), is_fix, fault })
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
            Ok(found) => format!("{} {:?} {}", found.before, found.skipped, found.after),
            Err(failure) => failure.to_string(),
        }
    }

    #[rstest]
    #[case("gb", "0 [] 1")]
    #[case("gggggbbb", "4 [] 5")]
    #[case("?g??gbb?", "4 [] 5")]
    #[case("gg??bb", "1 [\"2\", \"3\"] 4")]
    #[case("bbb?gggg", "2 [\"3\"] 4")]
    #[case("bbb", "0 and 2 are both bad: fault")]
    #[case("ggg", "0 and 2 are both good")]
    #[case("?g?", "fewer than two of the values can be judged")]
    fn the_boundary_is_found_around_what_cannot_be_judged(#[case] states: &str, #[case] expected: &str) {
        assert_eq!(searched(states), expected);
    }
}
