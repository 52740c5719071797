//! Which refusals the harness tries again, and when. Each that is then accepted stays in the evidence.

use std::time::Duration;

use crate::{host::timeouts, model::Status};

/// For the retries of one stage.
pub struct Retries {
    /// How many the stage itself declares. Those are for any failure.
    pub declared: u32,
    /// Whether the stack's own servers are up, and so may yet answer or register a kind.
    pub has_servers: bool,
}

impl Retries {
    /// The pause before each round. The API server learns of a new CA or endpoint a moment after everyone else, and
    /// tells nobody when.
    pub fn pause(&self, round: u32) -> Duration {
        let first = if self.has_servers { timeouts().silence } else { timeouts().silence / 2 };
        if round == 0 { Duration::ZERO } else { first * (1 << (round - 1).min(3)) }
    }

    pub fn is_due(&self, status: &Status, round: u32) -> bool {
        let own = match () {
            () if self.has_servers && (status.is_transient() || status.is_kind_unknown()) => 5,
            () if status.is_transient() => 3,
            () if status.is_kind_unknown() => 0,
            // No other object mends the object itself.
            () if status.is_invalid() || status.is_already_exists() || status.code == 500 => 0,
            // A user would run kubectl again, by when what it lacked may be there.
            () => 1,
        };
        round < self.declared.max(own)
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("pods \"a\" is forbidden: serviceaccount \"b\" not found", 0, false, 1)]
    #[case("failed calling webhook \"a\"", 0, false, 3)]
    #[case("no matches for kind \"A\"", 0, false, 0)]
    #[case("no matches for kind \"A\"", 0, true, 5)]
    #[case("Service \"a\" is invalid", 0, true, 0)]
    #[case("Service \"a\" is invalid", 2, true, 2)]
    fn a_refusal_is_tried_again_while_it_may_pass(
        #[case] words: &str,
        #[case] declared: u32,
        #[case] has_servers: bool,
        #[case] rounds: usize,
    ) {
        let (retries, status) = (Retries { declared, has_servers }, Status::of_words(words));
        assert_eq!((0..).take_while(|round| retries.is_due(&status, *round)).count(), rounds);
    }
}
