//! The command line: arguments, signals and exit codes.

mod clean;
mod command;
mod diff;
mod doctor;
mod exit;
mod explain;
mod init;
mod matrix;
mod merge;
mod run;
mod schema;
mod triage;

pub use command::main;
