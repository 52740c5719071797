//! The command line: arguments, signals and exit codes.

mod clean;
mod command;
mod doctor;
mod exit;
mod explain;
mod init;
mod matrix;
mod run;
mod schema;
mod triage;

pub use command::main;
