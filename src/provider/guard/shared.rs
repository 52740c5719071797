//! What all of the guard's connections share.

use kube::Client;
use parking_lot::Mutex;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::ledger::Ledger;
use crate::client::Api;

pub struct Shared {
    /// With the user's credentials, for those who show the guard's token.
    pub client: Client,
    pub api: Api,
    /// With none, for those who bring their own.
    pub anonymous: Client,
    pub authorization: String,
    pub ledger: Mutex<Ledger>,
    /// A write goes on when its sender is gone, so that nothing is made unnoted.
    pub writes: TaskTracker,
    pub refused: CancellationToken,
}
