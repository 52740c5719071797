//! Clients for the inference protocols. They record what a server did, and leave the judging to checks.

mod client;
mod datatype;
mod grpc;
mod input;
mod messages;
mod model;
mod openai;
mod v1;
mod v2;

pub use client::{Client, Endpoint, Reply, milliseconds, quote};
pub use input::{Input, InputError};
pub use model::{Model, Question};
