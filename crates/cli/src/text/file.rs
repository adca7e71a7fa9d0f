//! Text files that hold a flag's value.

use std::fs;
use std::path::Path;

use crate::failure::{Failure, Result};

/// Reads UTF-8, or UTF-16 with a byte order mark, as Windows tools save it.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = fs::read(path).map_err(|error| Failure::at(path, error))?;
    // A byte order mark overrides the encoding named here, and is removed.
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        return Err(Failure::WrongCall(format!("{}: not UTF-8 or UTF-16 text", path.display())));
    }
    Ok(text.into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Option<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, bytes).unwrap();
        read_text(file.path()).ok()
    }

    #[test]
    fn a_byte_order_mark_names_the_encoding() {
        for bytes in [&b"\xC3\xA9"[..], b"\xEF\xBB\xBF\xC3\xA9", b"\xFF\xFE\xE9\0", b"\xFE\xFF\0\xE9"] {
            assert_eq!(read(bytes).as_deref(), Some("é"), "{bytes:x?}");
        }
    }

    #[test]
    fn malformed_text_is_refused_and_not_repaired() {
        let latin1 = &b"\xE9"[..];
        let half_a_unit = b"\xFF\xFEa\0b";
        let lone_surrogate = b"\xFF\xFE\0\xD8";
        for bytes in [latin1, half_a_unit, lone_surrogate] {
            assert_eq!(read(bytes), None, "{bytes:x?}");
        }
    }
}
