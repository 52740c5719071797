//! The command line: arguments, signals and exit codes.

mod command;
mod exit;
mod explain;
mod matrix;
mod run;
mod triage;

pub use command::main;
