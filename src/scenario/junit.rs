//! Reading the JUnit files of other test runners, which agree on little but `testcase`.

use std::time::Duration;

use roxmltree::{Document, Node};

use crate::{
    evidence::scenario::{Failure, StepOutcome, TestCase},
    inference::milliseconds,
    redact::clip,
};

/// A traceback says most at its end.
const MOST_LINES: usize = 30;

pub fn parse(xml: &str) -> Result<Vec<TestCase>, String> {
    let document = Document::parse(xml).map_err(|error| error.to_string())?;
    match document.root_element().tag_name().name() {
        "testsuites" | "testsuite" => {
            Ok(document.descendants().filter(|node| node.has_tag_name("testcase")).map(case).collect())
        }
        other => Err(format!("it starts with <{other}>, not <testsuites>")),
    }
}

fn case(node: Node<'_, '_>) -> TestCase {
    let child = |names: &[&str]| node.children().find(|child| names.contains(&child.tag_name().name()));
    let outcome = match (child(&["failure", "error"]), child(&["skipped"])) {
        (Some(failure), _) => {
            let message = failure.attribute("message").unwrap_or_default().trim();
            let text = failure.text().unwrap_or_default().trim();
            // Some runners put a whole report into the message, and begin it with a rule.
            let text = if text.is_empty() && message.contains('\n') { message } else { text };
            let summary = message.lines().chain(text.lines()).find(|line| line.contains(char::is_alphanumeric));
            let summary = summary.unwrap_or("no reason is given");
            let lines: Vec<_> = text.lines().map(|line| clip(line, 300)).collect();
            StepOutcome::Failed(
                Failure::new(clip(summary, 300)).observed(lines[lines.len().saturating_sub(MOST_LINES)..].join("\n")),
            )
        }
        (None, Some(_)) => StepOutcome::Skipped,
        (None, None) => StepOutcome::Passed,
    };
    let time = node.attribute("time").and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
    TestCase {
        class: node
            .attribute("classname")
            .or(node.parent().and_then(|suite| suite.attribute("name")))
            .unwrap_or_default()
            .into(),
        name: node.attribute("name").unwrap_or_default().into(),
        duration_ms: time.map_or(0, milliseconds),
        outcome,
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[test]
    fn a_bare_suite_with_a_local_timestamp_is_read() {
        let cases = parse(
            r#"<testsuite name="e2e" timestamp="2024-01-01T10:00:00.1">
                 <testcase name="a" time="1.5"/>
                 <testcase name="b" classname="c"><error message="1 &lt; 2">trace</error></testcase>
                 <testcase name="c" time="-1"><skipped/></testcase>
               </testsuite>"#,
        );
        let [a, b, c] = &cases.unwrap()[..] else { panic!("three cases") };
        assert!(matches!((&*a.class, a.duration_ms, &a.outcome), ("e2e", 1500, StepOutcome::Passed)));
        assert!(matches!(&b.outcome, StepOutcome::Failed(failure) if failure.summary == "1 < 2"));
        assert!(matches!(c.outcome, StepOutcome::Skipped));
    }

    #[rstest]
    #[case("<html/>")]
    #[case("<testsuites><testsuite>")]
    fn other_text_is_refused(#[case] xml: &str) {
        assert!(parse(xml).is_err());
    }
}
