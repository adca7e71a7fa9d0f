//! Finding parts of a value that share their bytes.
//!
//! `parquet-variant` lets the fields of an object begin at the same offset. A few hundred bytes can then stand for more
//! values than could ever be validated or printed.

use pagehop_base::Result;

use crate::invalid;

// The basic types, in the low two bits of a value's first byte.
const SHORT_STRING: u8 = 1;
const OBJECT: u8 = 2;
const LIST: u8 = 3;
// The primitive types that have a length, in its other six bits.
const BINARY: u8 = 15;
const STRING: u8 = 16;

/// An error if the parts of `value` add up to more bytes than it has. Other faults are left to the library.
pub(crate) fn check(value: &[u8]) -> Result<()> {
    let mut unclaimed = value.len();
    let mut pending = Vec::new();
    let mut next = Some(value);
    while let Some(part) = next {
        let len = own_len(part, &mut pending).unwrap_or(0);
        unclaimed = unclaimed.checked_sub(len).ok_or_else(|| invalid("its parts overlap"))?;
        next = pending.pop();
    }
    Ok(())
}

/// The least number of bytes that the value at the start of `bytes` takes without its children, which are added to
/// `pending`. `None` if it is cut off.
fn own_len<'a>(bytes: &'a [u8], pending: &mut Vec<&'a [u8]>) -> Option<usize> {
    let first = *bytes.first()?;
    let header = first >> 2;
    let (id_len, is_large) = match (first & 3, header) {
        (OBJECT, _) => (usize::from(header >> 2 & 3) + 1, header & 0x10 != 0),
        (LIST, _) => (0, header & 4 != 0),
        (SHORT_STRING, _) => return Some(1 + usize::from(header)),
        (_, BINARY | STRING) => return number(bytes.get(1..5)?).checked_add(5),
        _ => return Some(1),
    };
    let offset_len = usize::from(header & 3) + 1;
    let ids_start = if is_large { 5 } else { 2 };
    let count = number(bytes.get(1..ids_start)?);
    let offsets_start = count.checked_mul(id_len)?.checked_add(ids_start)?;
    let offsets = bytes.get(offsets_start..)?.get(..count.checked_mul(offset_len)?)?;
    let len = offsets_start + offsets.len() + offset_len;
    let children = bytes.get(len..)?;
    pending.extend(offsets.chunks_exact(offset_len).filter_map(|offset| children.get(number(offset)..)));
    Some(len)
}

fn number(little_endian: &[u8]) -> usize {
    little_endian.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte))
}
