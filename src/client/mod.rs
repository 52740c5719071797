//! The Kubernetes API for objects of any kind: requests, discovery, and a cache that watches keep current.

mod api;
mod cache;
mod discovery;
mod error;
mod feed;
mod forward;
mod kind;
mod objects;
pub mod own;
mod pods;
mod store;
mod watch;

pub use api::{Api, MANAGER};
pub use cache::Cache;
pub use error::{ApiError, answer};
pub use feed::Feed;
pub use forward::connect;
pub use kind::Kind;
pub use objects::{Reply, WriteOptions};
pub use store::{Recording, Transition};
