use std::sync::Arc;

use arrow_array::types::ArrowPrimitiveType;
use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeBinaryArray, NullArray, PrimitiveArray, downcast_primitive,
};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;
use pagehop_base::{BufferMut, Error, Result};
use pagehop_row_ranges::Mask;

use super::strings::{StringColumn, VIEW_LEN};
use super::{Slots, append_entries, boolean_buffer, check_array_bytes};
use crate::bits::{compress, expand};
use crate::convert::Conversion;
use crate::piece::{Piece, Values};
use crate::{Cpu, Leaf, Physical};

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
    pub(super) fn copy_out(cpu: Cpu, leaf: &Leaf, table: &Self) -> Result<ArrayRef> {
        let mut copy = Self::new(leaf)?;
        assert!(copy.push_codes(cpu, table, &(0..table.len() as u32).collect::<Vec<_>>()));
        copy.finish(&leaf.data_type, Slots { cpu, present: &Mask::filled(true, table.len()), nulls: None })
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
                append_entries(cpu, conversion.width, entries, codes, bytes)
            }
            (Self::Strings(column), Self::Strings(table)) => column.push_codes(cpu, table, codes),
            _ => unreachable!("a table has its column's type, and booleans have none"),
        }
    }

    /// Hands all values over to an array and is empty again.
    pub(super) fn finish(&mut self, data_type: &DataType, slots: Slots) -> Result<ArrayRef> {
        match self {
            _ if *data_type == DataType::Null => Ok(Arc::new(NullArray::new(slots.present.len()))),
            Self::Strings(column) => column.finish(data_type, slots),
            Self::Bits(bits) => {
                let mut values = std::mem::take(bits);
                if slots.nulls.is_some() {
                    expand(slots.cpu, &std::mem::take(&mut values), slots.present, &mut values);
                }
                Ok(Arc::new(BooleanArray::new(boolean_buffer(values), slots.nulls)))
            }
            Self::Fixed { bytes, conversion } => {
                fixed_array(data_type, slots.spread(conversion.width, bytes), slots.nulls)
            }
        }
    }
}

fn room_to_compact(len: usize, width: usize) -> usize {
    (len + if width <= WIDEST_COMPACTED { COMPACTION_SLACK } else { 0 }).saturating_mul(width)
}

fn append_wanted(cpu: Cpu, width: usize, values: &[u8], wanted: &Mask, out: &mut BufferMut) {
    let kept =
        cpu.compact(width, values, wanted.words(), out.spare(room_to_compact(cpu.count(wanted), width)));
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
