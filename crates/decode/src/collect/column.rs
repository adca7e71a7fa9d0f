//! The values of a batch so far, in the three layouts that Arrow has for them.

use std::sync::Arc;

use arrow_array::types::ArrowPrimitiveType;
use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeBinaryArray, NullArray, PrimitiveArray, downcast_primitive,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;
use pagehop_base::{BufferMut, Error, Result};
use pagehop_row_ranges::Mask;

use super::slots::{Slots, boolean_buffer};
use super::strings::{StringColumn, VIEW_LEN};
use crate::bits::{compress, expand};
use crate::convert::Conversion;
use crate::cpu::Cpu;
use crate::leaf::{Leaf, Physical};
use crate::limits::check_array_bytes;
use crate::piece::{Piece, Values};

/// Values that compaction may write beyond those it keeps.
const COMPACTION_SLACK: usize = 64;
/// Wider values are moved singly, so they need no slack.
const WIDEST_COMPACTED: usize = 8;

/// Non-null values in Arrow's layout.
pub(super) enum Column {
    Fixed { bytes: BufferMut, conversion: Conversion },
    Strings(StringColumn),
    Bits(Mask),
}

impl Column {
    pub(super) fn new(leaf: &Leaf) -> Result<Self> {
        use DataType as D;
        Ok(match (leaf.physical, &leaf.data_type) {
            (_, D::Null) | (Physical::Boolean, D::Boolean) => Self::Bits(Mask::default()),
            (Physical::ByteArray, D::Utf8View | D::Utf8 | D::LargeUtf8) => {
                Self::Strings(StringColumn::new(true))
            }
            (Physical::ByteArray, D::BinaryView | D::Binary | D::LargeBinary) => {
                Self::Strings(StringColumn::new(false))
            }
            _ => Self::Fixed { bytes: BufferMut::default(), conversion: Conversion::of(leaf)? },
        })
    }

    /// A dictionary's entries, ready for [`push_codes`](Self::push_codes).
    pub(super) fn table(cpu: Cpu, leaf: &Leaf, entries: Values) -> Result<Self> {
        let mut table = Self::new(leaf)?;
        match (&mut table, entries) {
            (Self::Strings(column), Values::Strings(strings)) => column.push_dictionary(cpu, strings)?,
            _ => table.push(cpu, Piece { values: entries, wanted: None }, &mut BufferMut::default())?,
        }
        Ok(table)
    }

    /// A table's entries as an array.
    pub(super) fn to_array(&self, cpu: Cpu, leaf: &Leaf) -> Result<ArrayRef> {
        let all_codes: Vec<u32> = (0..self.len() as u32).collect();
        let mut copy = Self::new(leaf)?;
        let has_all = copy.push_codes(cpu, self, &all_codes);
        assert!(has_all, "a table has each of its own entries");
        copy.finish(&leaf.data_type, Slots::new(cpu, &Mask::filled(true, self.len())))
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Fixed { bytes, conversion } => bytes.len() / conversion.width,
            Self::Strings(column) => column.len(),
            Self::Bits(bits) => bits.len(),
        }
    }

    /// The bytes that each slot takes.
    pub(super) fn width(&self) -> usize {
        match self {
            Self::Fixed { conversion, .. } => conversion.width,
            Self::Strings(_) => VIEW_LEN,
            Self::Bits(_) => 1,
        }
    }

    pub(super) fn reserve(&mut self, len: usize) {
        match self {
            Self::Fixed { bytes, conversion } => {
                let len = room_to_compact(len, conversion.width);
                if check_array_bytes(len).is_ok() {
                    bytes.spare(len);
                }
            }
            Self::Strings(column) => column.reserve(len),
            Self::Bits(_) => {}
        }
    }

    /// Appends the piece's wanted values, which are not codes.
    pub(super) fn push(&mut self, cpu: Cpu, piece: Piece, spare: &mut BufferMut) -> Result<()> {
        match (self, piece.values, piece.wanted) {
            (Self::Fixed { bytes, conversion }, Values::Fixed(stored), Some(wanted)) => {
                if conversion.changes_nothing() {
                    append_wanted(cpu, conversion.width, stored, wanted, bytes);
                } else {
                    spare.clear();
                    append_wanted(cpu, conversion.stored_width, stored, wanted, spare);
                    conversion.append(cpu, Values::Fixed(spare), bytes)?;
                }
            }
            (Self::Fixed { bytes, conversion }, values, _) => conversion.append(cpu, values, bytes)?,
            (Self::Strings(column), Values::Strings(strings), _) => column.push(cpu, strings)?,
            (Self::Bits(column), Values::Bits(bits), Some(wanted)) => compress(cpu, bits, wanted, column),
            (Self::Bits(column), Values::Bits(bits), None) => column.extend(bits),
            _ => unreachable!("a column and its decoders follow from the same physical type"),
        }
        Ok(())
    }

    /// Appends the entries of `table` for `codes`. False, with none appended, if one is beyond it.
    #[must_use]
    pub(super) fn push_codes(&mut self, cpu: Cpu, table: &Self, codes: &[u32]) -> bool {
        match (self, table) {
            (Self::Fixed { bytes, conversion }, Self::Fixed { bytes: entries, .. }) => {
                cpu.append_gathered(conversion.width, entries, codes, bytes)
            }
            (Self::Strings(column), Self::Strings(table)) => column.push_codes(cpu, table, codes),
            _ => unreachable!("a table has its column's type, and booleans have none"),
        }
    }

    /// Hands all values over to an array and is empty again.
    pub(super) fn finish(&mut self, data_type: &DataType, slots: Slots) -> Result<ArrayRef> {
        if *data_type == DataType::Null {
            return Ok(Arc::new(NullArray::new(slots.present.len())));
        }
        match self {
            Self::Strings(column) => column.finish(data_type, slots),
            Self::Bits(bits) => {
                let mut values = std::mem::take(bits);
                if slots.nulls.is_some() {
                    let packed = std::mem::take(&mut values);
                    expand(slots.cpu, &packed, slots.present, &mut values);
                }
                Ok(Arc::new(BooleanArray::new(boolean_buffer(values), slots.nulls)))
            }
            Self::Fixed { bytes, conversion } => {
                fixed_array(data_type, slots.spread(conversion.width, bytes), slots.nulls)
            }
        }
    }
}

/// The bytes in which compaction can keep `len` values at full speed.
fn room_to_compact(len: usize, width: usize) -> usize {
    let slack = if width <= WIDEST_COMPACTED { COMPACTION_SLACK } else { 0 };
    (len + slack).saturating_mul(width)
}

fn append_wanted(cpu: Cpu, width: usize, values: &[u8], wanted: &Mask, out: &mut BufferMut) {
    let room = out.spare(room_to_compact(cpu.count(wanted), width));
    let kept = cpu.compact(width, values, wanted.words(), room);
    out.advance(kept * width);
}

fn fixed_array(data_type: &DataType, values: Buffer, nulls: Option<NullBuffer>) -> Result<ArrayRef> {
    fn primitive<T: ArrowPrimitiveType>(
        data_type: &DataType,
        values: Buffer,
        nulls: Option<NullBuffer>,
    ) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(data_type.clone()))
    }
    macro_rules! build {
        ($primitive:ty) => {
            Ok(primitive::<$primitive>(data_type, values, nulls))
        };
    }
    downcast_primitive! {
        data_type => (build),
        DataType::FixedSizeBinary(width) => Ok(Arc::new(FixedSizeBinaryArray::new(*width, values, nulls))),
        other => Err(Error::unsupported(format!("reading values as {other}"))),
    }
}
