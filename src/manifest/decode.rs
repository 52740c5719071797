//! Bytes to text, in the encodings that editors and shells save.

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

use super::InputError;
use crate::model::SourceFile;

/// The largest file that is read: fifteen times all of Kubeflow.
pub const MOST_BYTES: usize = 128 << 20;

pub fn too_large(name: &str) -> InputError {
    InputError::new(name, format!("larger than the limit of {} MiB", MOST_BYTES >> 20))
}

/// Reads UTF-8 or UTF-16, with or without a byte-order mark, and any line ends.
pub fn decode(name: &str, bytes: &[u8]) -> Result<SourceFile, InputError> {
    if bytes.len() > MOST_BYTES {
        return Err(too_large(name));
    }
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [1..=255, 0, 1..=255, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, 0, 1..=255, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    let (mut text, malformed) = encoding.decode_without_bom_handling(&bytes[mark..]);
    if let Some(offset) = text.find('\0').or_else(|| malformed.then(|| text.find('\u{fffd}')).flatten()) {
        let line = text[..offset].matches('\n').count() as u32 + 1;
        let cause = format!("not {} text", encoding.name());
        return Err(InputError::new(name, cause).line(line).help("give a YAML or JSON file, saved as UTF-8"));
    }
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    // Files that were joined with `cat` carry their marks into the middle.
    if text.contains("\n\u{feff}") {
        text = text.replace("\n\u{feff}", "\n").into();
    }
    Ok(SourceFile { name: name.into(), text: text.into() })
}
