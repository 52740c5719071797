//! The command line: arguments, signals and exit codes.

mod command;
mod exit;
mod explain;
mod run;

pub use command::main;
