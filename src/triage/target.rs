//! Which finding is being chased.

use crate::{
    model::Finding,
    suite::policy::{ObjectPattern, Pattern},
};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct Target {
    /// The check whose finding is meant, such as port/privileged or 'port/*'
    #[arg(long)]
    pub check: Option<Pattern>,
    /// The object whose finding is meant, as Kind/name or Kind/namespace/name
    #[arg(long)]
    pub object: Option<ObjectPattern>,
}

impl Target {
    pub fn is_given(&self) -> bool {
        self.check.is_some() || self.object.is_some()
    }

    pub fn matches(&self, finding: &Finding) -> bool {
        self.check.as_ref().is_none_or(|check| check.matches(&finding.check))
            && self.object.as_ref().is_none_or(|object| finding.object.as_ref().is_some_and(|id| object.matches(id)))
    }
}

/// The part of the cluster's words that names the cause and is the same in every run: the end of
/// its chain of messages, without counts, addresses and generated names.
pub fn essence(finding: &Finding) -> Option<String> {
    const MOST_WORDS: usize = 10;
    let line = finding.unmerged()[0].observed.as_deref()?.lines().rfind(|line| line.contains(char::is_alphabetic))?;
    let varies = |word: &&str| word.contains(|c: char| c.is_ascii_digit() || matches!(c, '<' | '"' | '/' | '$'));
    line.rsplit(": ").find_map(|part| {
        let words: Vec<_> = part.split(' ').collect();
        let longest = words.split(varies).max_by_key(|run| run.len())?;
        let longest = longest[..longest.len().min(MOST_WORDS)].join(" ");
        Some(longest.trim().to_owned()).filter(|words| words.contains(' '))
    })
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "9 objects were refused: unable to load root certificates: unable to parse bytes as PEM block",
        "unable to parse bytes as PEM block"
    )]
    #[case("Post \"https://a.b.svc\": dial tcp 10.96.0.7:443: connect: connection refused", "connection refused")]
    #[case("pods \"api-7d9f-x2\" is forbidden by the quota", "is forbidden by the quota")]
    fn the_essence_is_the_stable_end_of_the_message(#[case] observed: &str, #[case] expected: &str) {
        assert_eq!(essence(&Finding::error("").observed(observed)).as_deref(), Some(expected));
    }
}
