//! Bytes to text.

use encoding_rs::UTF_8;

use super::InputError;
use crate::model::SourceFile;

/// The largest file that is read: fifteen times all of Kubeflow.
pub const MOST_BYTES: usize = 128 << 20;

pub fn too_large(name: &str) -> InputError {
    InputError::new(name, format!("larger than the limit of {} MiB", MOST_BYTES >> 20))
}

/// Reads UTF-8, or UTF-16 after a byte-order mark, with any line ends.
pub fn decode(name: &str, bytes: &[u8]) -> Result<SourceFile, InputError> {
    let file = decode_lossily(name, bytes)?;
    whole(&file).map(|()| file)
}

/// As kubectl does, which puts the replacement character for bytes that are no text.
pub fn decode_lossily(name: &str, bytes: &[u8]) -> Result<SourceFile, InputError> {
    if bytes.len() > MOST_BYTES {
        return Err(too_large(name));
    }
    let (mut text, _, is_garbled) = UTF_8.decode(bytes);
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n").into();
    }
    let mut file = SourceFile::new(name, text);
    file.is_garbled = is_garbled;
    not_text(&file, '\0').map_or(Ok(file), Err)
}

/// Refuses a file that has lost letters.
pub(super) fn whole(file: &SourceFile) -> Result<(), InputError> {
    file.is_garbled.then(|| not_text(file, char::REPLACEMENT_CHARACTER)).flatten().map_or(Ok(()), Err)
}

fn not_text(file: &SourceFile, sign: char) -> Option<InputError> {
    let line = file.text[..file.text.find(sign)?].matches('\n').count() as u32 + 1;
    Some(InputError::new(&file.name, "not UTF-8 text").line(line).help("give a YAML or JSON file, saved as UTF-8"))
}
