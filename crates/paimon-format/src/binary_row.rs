//! Paimon's row format, in which manifests hold partitions, keys and statistics.
//!
//! ```text
//! | field count (big-endian) | kind byte, null bits | 8-byte slots | variable area |
//!                            ^ offsets count from here, and the rest is little-endian
//! ```

use bytes::Bytes;

use crate::types::{NANOS_PER_MILLI, tick_nanos};
use crate::{Error, Result, Type, TypeKind, Value};

pub(crate) const SLOT_LEN: usize = 8;
/// Set in a slot's last byte when the slot itself holds the text or bytes.
const INLINE_MARK: u8 = 0x80;

/// A serialized row. Equality is of bytes; writers may differ in padding, so compare values instead.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct BinaryRow(pub Bytes);

impl From<Bytes> for BinaryRow {
    fn from(bytes: Bytes) -> Self {
        Self(bytes)
    }
}

impl BinaryRow {
    /// Serializes values of these types, byte for byte as Java does. `None` if one does not fit.
    pub fn from_values(values: &[Option<Value>], types: &[&Type]) -> Option<Self> {
        if values.len() != types.len() {
            return None;
        }
        let arity = values.len();
        let mut row = vec![0; variable_start(arity)];
        for (index, (value, ty)) in values.iter().zip(types).enumerate() {
            match value {
                None => {
                    let (byte, mask) = null_bit(index);
                    row[byte] |= mask;
                }
                Some(value) => {
                    let slot = write_value(value, ty, &mut row)?;
                    row[slot_start(arity, index)..][..SLOT_LEN].copy_from_slice(&slot.to_le_bytes());
                }
            }
        }
        let count = i32::try_from(arity).ok()?.to_be_bytes();
        Some(Self([count.as_slice(), &row].concat().into()))
    }

    /// The number of fields that the row claims to have.
    pub fn arity(&self) -> usize {
        self.0.first_chunk().map_or(0, |count| u32::from_be_bytes(*count) as usize)
    }

    /// The serialized form.
    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    /// The row without its field count.
    pub(crate) fn body(&self) -> &[u8] {
        self.0.get(4..).unwrap_or_default()
    }

    /// The field at `index`, which has the atomic type `ty`. `None` is null.
    pub fn value(&self, index: usize, ty: &Type) -> Result<Option<Value>> {
        let arity = self.arity();
        let row = self.body();
        if index >= arity {
            return Err(Error::corrupt(format!("a row of {arity} fields has no field {index}")));
        }
        if arity > row.len() / SLOT_LEN || variable_start(arity) > row.len() {
            return Err(Error::corrupt(format!("{} bytes cannot hold a row of {arity} fields", row.len())));
        }
        let (byte, mask) = null_bit(index);
        if row[byte] & mask != 0 {
            return Ok(None);
        }
        let slot = row[slot_start(arity, index)..].first_chunk().expect("the slots lie within the row");
        let value = Slot { bytes: slot, row, variable_start: variable_start(arity) }.read(ty);
        value.map(Some).map_err(|error| error.within(format_args!("field {index} of a row")))
    }

    /// All fields, which have these types.
    pub fn values(&self, types: &[&Type]) -> Result<Vec<Option<Value>>> {
        let arity = self.arity();
        let expected = types.len();
        if arity != expected {
            return Err(Error::corrupt(format!("a row has {arity} fields instead of {expected}")));
        }
        let mut values = Vec::with_capacity(arity);
        let mut total_len = 0;
        for (index, ty) in types.iter().enumerate() {
            let value = self.value(index, ty)?;
            // If all could point at one long text, a small row would fill any memory.
            if let Some(Value::Bytes(bytes)) = &value {
                total_len += bytes.len();
            }
            if total_len > self.0.len() {
                return Err(Error::corrupt("the fields of a row overlap"));
            }
            values.push(value);
        }
        Ok(values)
    }
}

/// The byte of the row's body that says whether a field is null, and the bit within it.
pub(crate) fn null_bit(index: usize) -> (usize, u8) {
    (1 + index / 8, 1 << (index % 8))
}

pub(crate) fn slot_start(arity: usize, index: usize) -> usize {
    // The kind byte and the null bits are padded to whole slots.
    let header_slots = (8 + arity).div_ceil(64);
    (header_slots + index) * SLOT_LEN
}

pub(crate) fn variable_start(arity: usize) -> usize {
    slot_start(arity, arity)
}

/// The eight bytes of one field. They hold its value, or else an offset in their high half and mostly a length
/// in their low half.
pub(crate) struct Slot<'a> {
    pub(crate) bytes: &'a [u8; SLOT_LEN],
    pub(crate) row: &'a [u8],
    pub(crate) variable_start: usize,
}

impl Slot<'_> {
    fn read(&self, ty: &Type) -> Result<Value> {
        use TypeKind::*;
        let word = u64::from_le_bytes(*self.bytes);
        let low = word as u32;
        Ok(match ty.kind {
            Boolean => Value::Boolean(word as u8 != 0),
            TinyInt => Value::Int((word as i8).into()),
            SmallInt => Value::Int((word as i16).into()),
            Int | Date | Time(_) => Value::Int((word as i32).into()),
            BigInt | Decimal { precision: ..=18, .. } | Timestamp { precision: ..=3, .. } => {
                Value::Int((word as i64).into())
            }
            Float => Value::Float(f32::from_bits(low).into()),
            Double => Value::Float(f64::from_bits(word)),
            Decimal { .. } => {
                let unscaled = signed_big_endian(self.referenced(low as usize)?);
                Value::Int(unscaled.ok_or_else(|| Error::corrupt(format!("a decimal has {low} bytes")))?)
            }
            // The milliseconds are in the variable area, and the slot holds the nanoseconds beyond them.
            Timestamp { precision, .. } => {
                if i128::from(low) >= NANOS_PER_MILLI {
                    return Err(Error::corrupt(format!("a millisecond has {low} nanoseconds")));
                }
                let millis = i64::from_le_bytes(self.referenced(8)?.try_into().expect("8 bytes"));
                let nanos = i128::from(millis) * NANOS_PER_MILLI + i128::from(low);
                Value::Int(nanos.div_euclid(tick_nanos(precision)))
            }
            Char(_) | VarChar(_) | Binary(_) | VarBinary(_) => {
                Value::Bytes(self.string(low as usize)?.to_vec())
            }
            _ => return Err(Error::unsupported(format_args!("a key or partition of type {}", ty.kind))),
        })
    }

    /// Text or bytes: up to seven in the slot itself, or `referenced_len` in the variable area.
    pub(crate) fn string(&self, referenced_len: usize) -> Result<&[u8]> {
        let [inline @ .., last] = self.bytes;
        let Some(len) = last.checked_sub(INLINE_MARK) else {
            return self.referenced(referenced_len);
        };
        inline.get(..len.into()).ok_or_else(|| Error::corrupt(format!("a slot claims to hold {len} bytes")))
    }

    /// The bytes at the offset in the slot's high half.
    fn referenced(&self, len: usize) -> Result<&[u8]> {
        let offset = (u64::from_le_bytes(*self.bytes) >> 32) as usize;
        match self.row.get(offset..).and_then(|rest| rest.get(..len)) {
            Some(bytes) if offset >= self.variable_start => Ok(bytes),
            _ => Err(Error::corrupt(format!("{len} bytes at offset {offset} lie outside the variable area"))),
        }
    }
}

/// A two's complement number of 1 to 16 bytes.
fn signed_big_endian(bytes: &[u8]) -> Option<i128> {
    if bytes.len() > size_of::<i128>() {
        return None;
    }
    let (&first, rest) = bytes.split_first()?;
    let mut number = i128::from(first as i8);
    for &byte in rest {
        number = (number << 8) | i128::from(byte);
    }
    Some(number)
}

/// Returns the value's slot, after appending to `row` whatever the slot cannot hold.
fn write_value(value: &Value, ty: &Type, row: &mut Vec<u8>) -> Option<u64> {
    use TypeKind::*;
    // The casts below lose nothing once the type is known to hold the value.
    Value::from_key(&value.key(), ty)?;
    Some(match (value, &ty.kind) {
        (&Value::Boolean(value), Boolean) => value.into(),
        (&Value::Float(value), Float) => (value as f32).to_bits().into(),
        (&Value::Float(value), Double) => value.to_bits(),
        (&Value::Int(value), TinyInt) => (value as u8).into(),
        (&Value::Int(value), SmallInt) => (value as u16).into(),
        (&Value::Int(value), Int | Date | Time(_)) => (value as u32).into(),
        (
            &Value::Int(value),
            BigInt | Decimal { precision: ..=18, .. } | Timestamp { precision: ..=3, .. },
        ) => value as u64,
        (&Value::Int(value), Decimal { .. }) => {
            let sign_bits = if value < 0 { value.leading_ones() } else { value.leading_zeros() };
            let shortest = &value.to_be_bytes()[(sign_bits as usize - 1) / 8..];
            append(row, shortest, 16, shortest.len())
        }
        (&Value::Int(ticks), &Timestamp { precision, .. }) => {
            let nanos = ticks * tick_nanos(precision);
            let millis = nanos.div_euclid(NANOS_PER_MILLI) as i64;
            append(row, &millis.to_le_bytes(), 8, nanos.rem_euclid(NANOS_PER_MILLI) as usize)
        }
        (Value::Bytes(bytes), _) if bytes.len() < SLOT_LEN => {
            let mut slot = [0; SLOT_LEN];
            slot[..bytes.len()].copy_from_slice(bytes);
            slot[SLOT_LEN - 1] = INLINE_MARK | bytes.len() as u8;
            u64::from_le_bytes(slot)
        }
        (Value::Bytes(bytes), _) => append(row, bytes, bytes.len().next_multiple_of(SLOT_LEN), bytes.len()),
        _ => return None,
    })
}

/// Appends `bytes`, padded to `reserved`, and returns a slot of their offset and `low_half`.
fn append(row: &mut Vec<u8>, bytes: &[u8], reserved: usize, low_half: usize) -> u64 {
    let offset = row.len();
    row.extend_from_slice(bytes);
    row.resize(offset + reserved, 0);
    ((offset as u64) << 32) | low_half as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{damage, float, hex, int, text, ty};

    #[test]
    fn a_row_that_java_wrote() {
        let row = BinaryRow(hex("00000002 0000000000000000 416c657800000084 0000000000000000").into());
        let values = [text("Alex"), int(0)];
        let types = [&ty("STRING"), &ty("INT")];
        assert_eq!(row.values(&types).unwrap(), values);
        assert!(row.value(2, types[1]).is_err());
        assert!(row.values(&types[..1]).is_err());
        assert_eq!(BinaryRow::from_values(&values, &types), Some(row));
    }

    #[test]
    fn wide_rows_round_trip_and_survive_damage() {
        let fields = [
            (ty("TINYINT"), int(-3)),
            (ty("SMALLINT"), None),
            (ty("FLOAT"), float(-1.5)),
            (ty("DECIMAL(38, 2)"), int(-129)),
            (ty("DECIMAL(38, 2)"), int(128 << 100)),
            (ty("TIMESTAMP(3)"), int(-1)),
            (ty("TIMESTAMP(6)"), int(-1)),
            (ty("TIMESTAMP(9)"), int(1 << 70)),
            (ty("STRING"), text("")),
            (ty("STRING"), text("7 bytes")),
            (ty("BYTES"), text("nine more")),
        ];
        let (types, values): (Vec<_>, Vec<_>) =
            fields.iter().map(|(ty, value)| (ty, value.clone())).cycle().take(60).unzip();
        let row = BinaryRow::from_values(&values, &types).unwrap();
        assert_eq!(row.values(&types).unwrap(), values);
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let _ = BinaryRow(damage(row.bytes(), &mut random).into()).values(&types);
        }
    }
}
