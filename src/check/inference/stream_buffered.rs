use super::trips::{self, Notes};
use crate::{
    check::Check,
    evidence::inference::RoundTrip,
    model::{Depth, Phase, Severity},
};

pub const CHECK: Check = Check {
    id: "inference/stream-buffered",
    depth: Depth::Api,
    needs: Some(Phase::Scenarios),
    reads: &[],
    summary: "A stream arrives all at once",
    cause: "The server, or a proxy before it, holds the reply back until it is complete. Users see nothing for as long \
            as the whole answer takes.",
    remediation: "flush each event, and turn off response buffering and compression on the route",
    rule: |facts, out| trips::each(facts, out, rule),
};

/// Fewer may well come in one read.
const ENOUGH_PIECES: usize = 5;
/// Pieces that come within this many milliseconds came together.
const TOGETHER_MS: u64 = 2;
/// After a shorter wait, the model may simply have been quicker than the network.
const NOTICEABLE_MS: u64 = 100;

fn rule(trip: &RoundTrip, notes: &mut Notes) {
    for pacing in trip
        .answers()
        .filter_map(|(_, answer)| answer.pacing.as_ref())
        .filter(|pacing| pacing.pieces >= if pacing.sized { 2 } else { ENOUGH_PIECES })
    {
        notes.judged();
        if pacing.sized || pacing.last_ms.saturating_sub(pacing.first_ms) <= TOGETHER_MS {
            let certain = pacing.sized || pacing.first_ms >= NOTICEABLE_MS;
            let sized = if pacing.sized { ", with a Content-Length" } else { "" };
            let observed = format!("{} pieces came together after {} ms{sized}", pacing.pieces, pacing.first_ms);
            notes.fault(
                if certain { Severity::Error } else { Severity::Warning },
                "sends its stream all at once",
                observed,
            );
        }
    }
}
