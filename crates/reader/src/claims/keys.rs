//! Between values as stored and the keys that predicates compare.

use arrow_buffer::i256;
use half::f16;
use pagehop_decode::Physical;
use pagehop_predicate::{Domain, Key, Test, float_from_rank};

use crate::schema::LeafColumn;

/// The key of a value in its plain form. `None` if it is not a value that the column can hold.
pub(crate) fn key_of(column: &LeafColumn, stored: &[u8]) -> Option<Key> {
    let leaf = &column.leaf;
    let is_unsigned = leaf.data_type.is_unsigned_integer();
    Some(match (column.domain, leaf.physical) {
        (Domain::Null | Domain::Unordered, _) | (_, Physical::Int96) => return None,
        (Domain::Bytes | Domain::Uuid, _) => Key::Bytes(stored.to_vec()),
        (_, Physical::Boolean) => Key::int(*stored.first()? != 0),
        (_, Physical::Float) => Key::float(f32::from_le_bytes(stored.try_into().ok()?).into()),
        (_, Physical::Double) => Key::float(f64::from_le_bytes(stored.try_into().ok()?)),
        (Domain::Float, _) => Key::float(f16::from_le_bytes(stored.try_into().ok()?).to_f64()),
        (_, Physical::Int32) => {
            let value = i32::from_le_bytes(stored.try_into().ok()?);
            let value = if is_unsigned { i64::from(value.cast_unsigned()) } else { value.into() };
            // Narrow columns drop the upper bits, so only values without any are ordered as read.
            let bits = 8 * leaf.data_type.primitive_width()?.min(4) - usize::from(!is_unsigned);
            if !matches!(value >> bits, 0 | -1) {
                return None;
            }
            Key::int(value)
        }
        (_, Physical::Int64) if is_unsigned => Key::int(u64::from_le_bytes(stored.try_into().ok()?)),
        (_, Physical::Int64) => Key::int(i64::from_le_bytes(stored.try_into().ok()?)),
        (_, Physical::Fixed(width)) if stored.len() != width => return None,
        (_, Physical::Fixed(_) | Physical::ByteArray) => {
            // A decimal, big-endian and in two's complement.
            let is_negative = *stored.first()? >= 0x80;
            let mut bytes = [if is_negative { 0xFF } else { 0 }; 32];
            bytes[32usize.checked_sub(stored.len())?..].copy_from_slice(stored);
            Key::Int(i256::from_be_bytes(bytes))
        }
    })
}

/// Every plain form that a value equal to `key` may have been stored in: none if it cannot occur.
/// `None` if there are too many to list, as for NaN.
fn stored_forms(column: &LeafColumn, key: &Key) -> Option<Vec<Vec<u8>>> {
    let number = match key {
        Key::Bytes(bytes) => return Some(vec![bytes.clone()]),
        // Several stored values may be rebased to this one.
        Key::Int(_) if column.leaf.rebased_below().is_some_and(|end| *key < Key::int(end)) => return None,
        Key::Int(number) => number,
    };
    let mut forms: Vec<Vec<u8>> = match (column.domain, column.leaf.physical) {
        (_, Physical::Boolean | Physical::Int96 | Physical::ByteArray) => return None,
        (Domain::Float, physical) => {
            let value = float_from_rank(number.as_i128() as i64);
            if value.is_nan() {
                return None;
            }
            let store = |value: f64| match physical {
                Physical::Double => value.to_le_bytes().to_vec(),
                Physical::Float => (value as f32).to_le_bytes().to_vec(),
                _ => f16::from_f64(value).to_le_bytes().to_vec(),
            };
            vec![store(value), store(-value)]
        }
        (_, Physical::Fixed(width)) => vec![number.to_be_bytes()[32usize.checked_sub(width)?..].to_vec()],
        (_, physical) => vec![number.to_le_bytes()[..physical.width()?].to_vec()],
    };
    // This drops what was rounded or wrapped on the way, and the negative of all floats but zero.
    forms.retain(|form| key_of(column, form).as_ref() == Some(key));
    // Writers differ on whether a narrow integer's top bit is extended over the stored 32.
    if let (Some(width @ (1 | 2)), Physical::Int32, [form]) =
        (column.leaf.data_type.primitive_width(), column.leaf.physical, &forms[..])
        && form[width - 1] >= 0x80
    {
        let mut other = form.clone();
        for byte in &mut other[width..] {
            *byte = !*byte;
        }
        forms.push(other);
    }
    Some(forms)
}

/// What to look for in a bloom filter. `None` if a test may pass values that cannot be listed.
pub(crate) fn bloom_probes<C>(column: &LeafColumn, test: &Test<C>) -> Option<Vec<Vec<u8>>> {
    if test.null || test.values.starts_inside() {
        return None;
    }
    let mut probes = Vec::new();
    for key in test.values.exceptions()? {
        probes.extend(stored_forms(column, &key)?);
    }
    Some(probes)
}
