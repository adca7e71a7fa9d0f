//! Text as Java's `writeUTF` writes it: a 16-bit length, and then each UTF-16 unit by itself in the manner of UTF-8.

use crate::cursor::Cursor;
use crate::{Error, Result};

pub(super) fn read_text(cursor: &mut Cursor) -> Result<String> {
    let start = cursor.position();
    let len = u16::from_be_bytes(cursor.array()?);
    let bytes = cursor.take(len.into())?;
    decode(bytes).ok_or_else(|| Error::corrupt(format!("the text at byte {start} is not modified UTF-8")))
}

fn decode(bytes: &[u8]) -> Option<String> {
    let mut units = Vec::with_capacity(bytes.len());
    let mut bytes = bytes.iter();
    while let Some(&first) = bytes.next() {
        let (payload_mask, continuations) = match first {
            0x00..=0x7F => (0x7F, 0),
            0xC0..=0xDF => (0x1F, 1),
            0xE0..=0xEF => (0x0F, 2),
            _ => return None,
        };
        let mut unit = u16::from(first & payload_mask);
        for _ in 0..continuations {
            let byte = *bytes.next()?;
            if byte & 0xC0 != 0x80 {
                return None;
            }
            unit = (unit << 6) | u16::from(byte & 0x3F);
        }
        units.push(unit);
    }
    String::from_utf16(&units).ok()
}
