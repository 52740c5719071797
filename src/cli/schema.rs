//! `shakedown schema`.

use schemars::generate::SchemaSettings;

use super::exit::{Exit, say};
use crate::suite::SuiteSpec;

/// Prints the JSON Schema of the types that parse a suite, in the draft that editors know best.
pub fn run() -> Exit {
    let schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<SuiteSpec>();
    say(format_args!("{:#}", schema.as_value()));
    Exit::Conforms
}
