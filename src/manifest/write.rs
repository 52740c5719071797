//! JSON values to YAML text.

use std::io;

use serde_json::Value;

pub fn to_yaml(value: &Value) -> io::Result<String> {
    // Folded lines would make a change of one word a change of a paragraph.
    let options = serde_saphyr::ser_options! { min_fold_chars: usize::MAX, folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(value, options).map_err(io::Error::other)
}
