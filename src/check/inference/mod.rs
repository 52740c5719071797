//! What a model server answered, and whether it kept its protocol's duties.

mod error_reply;
mod first_request_failed;
mod health;
mod id_not_echoed;
mod malformed_reply;
mod metadata;
mod protocols_disagree;
mod request_failed;
mod stream_buffered;
#[cfg(test)]
mod tests;
mod trips;
mod unreachable;
mod wrong_answer;

pub const CHECKS: &[super::Check] = &[
    error_reply::CHECK,
    first_request_failed::CHECK,
    health::CHECK,
    id_not_echoed::CHECK,
    malformed_reply::CHECK,
    metadata::CHECK,
    protocols_disagree::CHECK,
    request_failed::CHECK,
    stream_buffered::CHECK,
    unreachable::CHECK,
    wrong_answer::CHECK,
];
