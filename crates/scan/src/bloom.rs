//! An engine's bloom filter as a test of rows.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_buffer::BooleanBuffer;
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType};
use pagehop_base::{Error, Result};
use pagehop_predicate::{Predicate, RowFilter};
use parquet::bloom_filter::Sbbf;

const BLOCK_LEN: usize = 32;

/// True for the rows whose value in `column` may be in a bloom filter, and unknown for nulls.
///
/// `bitset` is a split-block filter as Parquet defines it, without a header. Values are hashed as Parquet would
/// store the type that the scan returns: integers, dates and times of up to 32 bits in four bytes, the longer
/// ones in eight, floats and strings as they are. For another type or kind of filter, write a [`RowFilter`].
pub fn bloom_filter(column: impl Into<String>, bitset: &[u8]) -> Result<Predicate> {
    if bitset.is_empty() || !bitset.len().is_multiple_of(BLOCK_LEN) {
        let cause = format!(
            "a bloom filter has blocks of {BLOCK_LEN} bytes, and this one has {} bytes",
            bitset.len()
        );
        return Err(Error::invalid(cause));
    }
    let filter = Sbbf::new(bitset);
    let probe = RowFilter::new([column], move |batch| {
        let values = batch.column(0);
        Ok(BooleanArray::new(may_hold(&filter, values)?, values.logical_nulls()))
    });
    Ok(probe.on_dictionary().into())
}

fn may_hold(filter: &Sbbf, values: &ArrayRef) -> Result<BooleanBuffer, ArrowError> {
    use DataType::*;
    let width = match values.data_type() {
        Dictionary(_, data_type) => return may_hold(filter, &cast(values, data_type)?),
        Int8 | Int16 | UInt8 | UInt16 => return may_hold(filter, &cast(values, &Int32)?),
        Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => {
            let is_view = matches!(values.data_type(), Utf8View | BinaryView);
            let strings = cast(values, if is_view { &BinaryView } else { &LargeBinary })?;
            let string = |row| {
                if is_view {
                    strings.as_binary_view().value(row)
                } else {
                    strings.as_binary::<i64>().value(row)
                }
            };
            return Ok(BooleanBuffer::collect_bool(strings.len(), |row| filter.check(string(row))));
        }
        Int32 | UInt32 | Date32 | Time32(_) | Float32 => 4,
        Int64 | UInt64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) | Float64 => 8,
        other => return Err(Error::unsupported(format!("a bloom filter on a column of type {other}")).into()),
    };
    let data = values.to_data();
    let bytes = &data.buffers()[0][data.offset() * width..];
    Ok(BooleanBuffer::collect_bool(values.len(), |row| filter.check(&bytes[row * width..][..width])))
}
