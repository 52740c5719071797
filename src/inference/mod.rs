//! Clients for the inference protocols.
