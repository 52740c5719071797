//! The errors, panics and tracebacks in a container's log.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;
use serde_json::Value;

use crate::{evidence::runtime::Complaint, redact::clip};

const LONGEST_LINE: usize = 600;
const TRACE_LINES: usize = 8;
const MOST_COMPLAINTS: usize = 50;
const MOST_TIMES: usize = 500;
const TRACEBACK: &str = "Traceback (most recent call last):";

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?-u){text}")).expect("the patterns are constants")
}

static PANIC: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^panic: |^fatal error: |Observed a panic|http2?: panic serving|' (\(\d+\) )?panicked at ")
});
/// The exceptions of Python, JavaScript and Java that no sound program lets through.
static MISTAKE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\b((Key|Attribute|Type|Name|Index|UnboundLocal|ZeroDivision|Reference|Recursion)Error|(NullPointer|ClassCast|\w*IndexOutOfBounds)Exception)\b",
    )
});
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^[EF]\d{4} |\blevel="?(error|fatal)\b|^[ -~\t]{0,80}(\b(ERROR|FATAL|CRITICAL)\b|\[error\]|\terror\t)"#)
});

/// A line of a log that was asked for with timestamps.
pub struct Line<'a> {
    pub at: Timestamp,
    pub text: &'a str,
}

impl<'a> Line<'a> {
    pub fn all(log: &'a str) -> Vec<Self> {
        let line =
            |line: &'a str| line.split_once(' ').and_then(|(at, text)| Some(Self { at: at.parse().ok()?, text }));
        log.lines().filter_map(line).filter(|line| !line.text.trim().is_empty()).collect()
    }

    fn is_indented(&self) -> bool {
        self.text.starts_with([' ', '\t'])
    }
}

pub fn quoted<'a>(lines: impl IntoIterator<Item = &'a Line<'a>>) -> Vec<String> {
    lines.into_iter().map(|line| clip(line.text, LONGEST_LINE)).collect()
}

/// In the order in which each was last logged.
pub fn of(lines: &[Line<'_>]) -> Vec<Complaint> {
    let (mut complaints, mut next) = (Vec::<Complaint>::new(), 0);
    while let Some(line) = lines.get(next) {
        let (found, length) = at_start(&lines[next..]);
        next += length;
        let Some(mut complaint) = found else { continue };
        if let Some(known) = complaints.iter().position(|known| known.gist == complaint.gist) {
            complaint.times = complaints.remove(known).times;
        }
        complaint.times.push(line.at);
        complaint.times.drain(..complaint.times.len().saturating_sub(MOST_TIMES));
        complaints.push(complaint);
        if complaints.len() > MOST_COMPLAINTS {
            let least = (0..MOST_COMPLAINTS).min_by_key(|&at| (complaints[at].is_panic, complaints[at].times.len()));
            complaints.remove(least.unwrap_or_default());
        }
    }
    complaints
}

/// The complaint with which these lines begin, and how many of them to pass over.
fn at_start(lines: &[Line<'_>]) -> (Option<Complaint>, usize) {
    let (text, rest) = (lines[0].text, &lines[1..]);
    let complaint = |is_panic, words: &str, lines| Complaint { is_panic, gist: gist(words), lines, times: Vec::new() };
    if let Some(start) = lines.iter().take(2).position(|line| line.text == TRACEBACK) {
        // Python prints the exceptions that were handled first, and the one that got away last.
        let mut end = start;
        loop {
            end += 1 + lines[end + 1..].iter().take_while(|line| line.is_indented()).count();
            let is_link = |line: &Line<'_>| {
                ["During handling of", "The above exception"].iter().any(|it| line.text.starts_with(it))
            };
            match lines.get(end + 1..end + 3) {
                Some([link, next]) if is_link(link) && next.text == TRACEBACK => end += 2,
                _ => break,
            }
        }
        let Some(exception) = lines.get(end) else { return (None, lines.len()) };
        let frames = || (start..end).filter(|&at| lines[at].text.trim_start().starts_with("File "));
        let frame =
            frames().rfind(|&at| !lines[at].text.contains("/lib/python")).or(frames().next_back()).unwrap_or(end);
        let code = lines[frame..end].iter().skip(1).take(1).filter(|line| !line.text.trim_start().starts_with("File "));
        let shown =
            quoted(lines[..start].iter().chain(lines[frame..end].iter().take(1).chain(code)).chain([exception]));
        let is_mistake = MISTAKE.find(exception.text).is_some_and(|found| found.start() == 0);
        return (Some(complaint(is_mistake, &format!("{} {}", exception.text, lines[frame].text), shown)), end + 1);
    }
    if text.starts_with('{')
        && let Ok(Value::Object(fields)) = serde_json::from_str(text)
    {
        let field = |keys: &[&str]| keys.iter().find_map(|key| fields.get(*key)?.as_str()).unwrap_or_default();
        let exception = field(&["exc_info", "exception"]).lines().last().unwrap_or_default();
        let words = [field(&["msg", "message"]), field(&["panic", "error", "err"]), exception].join(" ");
        let is_panic = PANIC.is_match(&words) || MISTAKE.is_match(exception);
        let level = field(&["level", "severity", "levelname"]).to_lowercase();
        let is_error = is_panic || ["error", "fatal", "critical", "dpanic"].contains(&level.as_str());
        return (is_error.then(|| complaint(is_panic, &words, quoted(&lines[..1]))), 1);
    }
    let has_frames = rest.first().is_some_and(|next| next.is_indented() && next.text.trim_start().starts_with("at "));
    if PANIC.is_match(text) || (has_frames && MISTAKE.is_match(text)) {
        return (Some(complaint(true, text, quoted(lines.iter().take(TRACE_LINES)))), 1);
    }
    (ERROR.is_match(text).then(|| complaint(false, text, quoted(&lines[..1]))), 1)
}

/// Times, addresses and generated names all have a digit, or else differ too rarely to matter.
fn gist(words: &str) -> String {
    let is_steady = |word: &&str| !word.is_empty() && !word.contains(|c: char| c.is_ascii_digit());
    clip(&Vec::from_iter(words.split(|c: char| !c.is_alphanumeric() && c != '-').filter(is_steady)).join(" "), 300)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    fn read(text: &str) -> Vec<Complaint> {
        of(&Line::all(&String::from_iter(text.lines().map(|line| format!("2026-01-01T00:00:00.5Z {line}\n")))))
    }

    fn traceback(exception: &str) -> String {
        format!(
            "{TRACEBACK}\n  File \"lib.py\", line 1, in run\n    go()\n  File \"op.py\", line 7, in go\n    spec['a']\n{exception}\n"
        )
    }

    #[rstest]
    #[case("E0102 10:00:00.1 1 main.go:4] cannot sync", Some(false))]
    #[case("time=1 level=error msg=\"cannot sync\"", Some(false))]
    #[case("2026-01-01T00:00:00Z\tERROR\tReconciler error\t{}", Some(false))]
    #[case(r#"{"level":"error","msg":"Reconciler error","error":"no route"}"#, Some(false))]
    #[case(r#"{"level":"error","msg":"Observed a panic","panic":"nil map"}"#, Some(true))]
    #[case("panic: assignment to entry in nil map\ngoroutine 1 [running]:", Some(true))]
    #[case("thread 'main' (7) panicked at src/main.rs:2:5:", Some(true))]
    #[case("java.lang.NullPointerException: null\n\tat Shop.sync(Shop.java:4)", Some(true))]
    #[case(&traceback("KeyError: 'a'"), Some(true))]
    #[case(&traceback("ConnectionRefusedError: no database"), Some(false))]
    #[case(&[traceback("KeyError: 'a'"), traceback("Denied: no")].join("\nDuring handling of the above:\n\n"), Some(false))]
    #[case(r#"{"level":"info","msg":"ERROR rate is 0","error":"none"}"#, None)]
    #[case("I0102 10:00:00.1 1 main.go:4] --log-level error, recover from panic: on", None)]
    #[case("handling a TypeError with care", None)]
    fn a_panic_is_told_from_an_error_and_that_from_chatter(#[case] log: &str, #[case] is_panic: Option<bool>) {
        assert_eq!(Vec::from_iter(read(log).iter().map(|complaint| complaint.is_panic)), Vec::from_iter(is_panic));
    }

    #[test]
    fn a_traceback_is_one_complaint_with_its_heading_and_its_last_frame() {
        let once = |time: &str| format!("[{time}] [ERROR] Handler failed\n{}", traceback("KeyError: 'a'"));
        let [complaint] = &read(&(once("10:01") + &once("10:02")))[..] else { panic!() };
        assert_eq!(complaint.times.len(), 2);
        let shown =
            ["[10:02] [ERROR] Handler failed", "  File \"op.py\", line 7, in go", "    spec['a']", "KeyError: 'a'"];
        assert_eq!(complaint.lines, shown);
    }

    #[test]
    fn a_traceback_that_is_cut_off_says_nothing() {
        assert!(read(&format!("{TRACEBACK}\n  File \"a.py\"")).is_empty() && read(TRACEBACK).is_empty());
    }
}
