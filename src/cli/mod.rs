//! The command line: arguments, signals and exit codes.

mod clean;
mod command;
mod doctor;
mod exit;
mod explain;
mod matrix;
mod run;
mod triage;

pub use command::main;
