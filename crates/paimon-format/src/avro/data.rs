//! Data files in Avro, which is how Paimon stores postponed rows.
//!
//! The table's schema says what the values mean. The file's own schema says only how they are laid out.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, ListArray, MapArray, RecordBatch, RecordBatchOptions, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef, Fields, Schema as ArrowSchema};
use bytes::Bytes;

use super::{Decoder, Schema, for_each_record};
use crate::column::array_of;
use crate::{Error, Result, Value};

const MAGIC_LEN: usize = 4;
const SYNC_LEN: usize = 16;

/// Cuts an Avro file into its blocks as its bytes arrive.
#[derive(Default)]
pub struct AvroBlocks {
    header: Option<Bytes>,
    pending: Bytes,
}

impl AvroBlocks {
    /// Takes the file's next bytes.
    pub fn supply(&mut self, bytes: &[u8]) {
        self.pending = [&self.pending, bytes].concat().into();
    }

    /// How many bytes are in no block that has been given out.
    pub fn pending_len(&self) -> usize {
        self.pending.len()
    }

    /// The header and the next block, which together are an Avro file. `None` if that takes more bytes.
    pub fn next_block(&mut self) -> Option<Bytes> {
        if self.header.is_none() {
            let len = header_len(&self.pending).ok()?;
            self.header = Some(self.pending.split_to(len));
        }
        let len = block_len(&self.pending).ok()?;
        let block = self.pending.split_to(len);
        Some([self.header.as_deref()?, &block].concat().into())
    }
}

fn header_len(bytes: &Bytes) -> Result<usize> {
    let mut input = Decoder::new(bytes);
    input.take(MAGIC_LEN)?;
    input.skip(&Schema::Map(Schema::Bytes.into()))?;
    input.take(SYNC_LEN)?;
    Ok(input.position())
}

fn block_len(bytes: &Bytes) -> Result<usize> {
    let mut input = Decoder::new(bytes);
    let _record_count = input.long()?;
    let _records = input.slice()?;
    input.take(SYNC_LEN)?;
    Ok(input.position())
}

/// The columns at the positions `wanted` among `fields`, which are the last fields of each record.
///
/// Before those, a record may have copies of its key. Text must be asked for as `Utf8`, and bytes as `Binary`.
pub fn read_avro_columns(file: &Bytes, fields: &Fields, wanted: &[usize]) -> Result<RecordBatch> {
    let mut columns: Vec<Option<Vec<Datum>>> = fields.iter().map(|_| None).collect();
    for &position in wanted {
        columns[position] = Some(Vec::new());
    }
    let mut row_count = 0;
    let read_record = |decoder: &mut Decoder, schema: &Schema| {
        let Schema::Record(stored) = schema else { return Err(Error::corrupt("expected a record")) };
        let Some(key_count) = stored.len().checked_sub(fields.len()) else {
            return Err(Error::corrupt("it has fewer fields than its table schema"));
        };
        for (_, schema) in &stored[..key_count] {
            decoder.skip(schema)?;
        }
        for (position, (_, schema)) in stored[key_count..].iter().enumerate() {
            let Some(column) = &mut columns[position] else {
                decoder.skip(schema)?;
                continue;
            };
            let field = &fields[position];
            column.push(
                read(decoder, schema, field.data_type()).map_err(|error| error.in_column(field.name()))?,
            );
        }
        row_count += 1;
        Ok(())
    };
    for_each_record(file, |_| Ok(()), read_record)?;

    let mut arrays = Vec::with_capacity(wanted.len());
    for &position in wanted {
        let field = &fields[position];
        let array = build(columns[position].take().unwrap_or_default(), field.data_type());
        arrays.push(array.map_err(|error| error.in_column(field.name()))?);
    }
    let schema =
        ArrowSchema::new(wanted.iter().map(|&position| fields[position].clone()).collect::<Fields>());
    let options = RecordBatchOptions::new().with_row_count(Some(row_count));
    RecordBatch::try_new_with_options(Arc::new(schema), arrays, &options).map_err(Error::corrupt)
}

/// One decoded value.
enum Datum {
    Null,
    Atom(Value),
    /// The fields of a struct, the items of a list, or the entries of a map, each as a struct.
    Parts(Vec<Datum>),
}

fn read(decoder: &mut Decoder, schema: &Schema, to: &DataType) -> Result<Datum> {
    let Some(schema) = decoder.branch(schema)? else { return Ok(Datum::Null) };
    let mut parts = Vec::new();
    match (schema, to) {
        (Schema::Record(stored), DataType::Struct(fields)) if stored.len() == fields.len() => {
            for ((_, schema), field) in stored.iter().zip(fields) {
                parts.push(read(decoder, schema, field.data_type())?);
            }
        }
        // Avro's own maps have text for keys. Any other is an array of entries.
        (Schema::Array(item), DataType::List(field) | DataType::Map(field, _)) => {
            while let count @ 1.. = decoder.item_count()? {
                for _ in 0..count {
                    parts.push(read(decoder, item, field.data_type())?);
                }
            }
        }
        (Schema::Map(value), DataType::Map(entry, _)) => {
            let DataType::Struct(fields) = entry.data_type() else {
                unreachable!("a map's entry is a struct")
            };
            while let count @ 1.. = decoder.item_count()? {
                for _ in 0..count {
                    let key = read(decoder, &Schema::Bytes, fields[0].data_type())?;
                    let value = read(decoder, value, fields[1].data_type())?;
                    parts.push(Datum::Parts(vec![key, value]));
                }
            }
        }
        _ => return read_atom(decoder, schema, to).map(Datum::Atom),
    }
    Ok(Datum::Parts(parts))
}

fn read_atom(decoder: &mut Decoder, schema: &Schema, to: &DataType) -> Result<Value> {
    Ok(match (schema, to) {
        (Schema::Fixed(1), DataType::Boolean) => Value::Boolean(fixed(decoder)? != [0]),
        (Schema::Fixed(4), DataType::Float32) => Value::Float(f32::from_le_bytes(fixed(decoder)?).into()),
        (Schema::Fixed(8), DataType::Float64) => Value::Float(f64::from_le_bytes(fixed(decoder)?)),
        // Dates, times and timestamps are stored in the units of their Arrow types.
        (Schema::Integer, _) if to.is_integer() || to.is_temporal() => Value::Int(decoder.long()?.into()),
        (Schema::Bytes, DataType::Decimal128(..)) => Value::Int(big_endian(decoder.slice()?)?),
        (Schema::Bytes, DataType::Utf8 | DataType::Binary) => Value::Bytes(decoder.slice()?.to_vec()),
        _ => return Err(Error::corrupt(format!("its Avro type is no form of {to}"))),
    })
}

fn fixed<const LEN: usize>(decoder: &mut Decoder) -> Result<[u8; LEN]> {
    Ok(decoder.take(LEN)?.try_into().expect("so many bytes were taken"))
}

/// A number in two's complement.
fn big_endian(bytes: &[u8]) -> Result<i128> {
    let is_negative = bytes.first().is_some_and(|first| *first >= 0x80);
    let mut wide = [if is_negative { 0xFF } else { 0 }; 16];
    let Some(start) = wide.len().checked_sub(bytes.len()) else {
        return Err(Error::corrupt("a decimal has more than 16 bytes"));
    };
    wide[start..].copy_from_slice(bytes);
    Ok(i128::from_be_bytes(wide))
}

/// An array of values that were [read] as the type `to`.
fn build(data: Vec<Datum>, to: &DataType) -> Result<ArrayRef> {
    let nulls = Some(data.iter().map(|datum| !matches!(datum, Datum::Null)).collect::<NullBuffer>());
    let array: ArrayRef = match to {
        DataType::Struct(fields) => {
            let len = data.len();
            let children = build_fields(data, fields)?;
            Arc::new(
                StructArray::try_new_with_length(fields.clone(), children, nulls, len)
                    .map_err(Error::corrupt)?,
            )
        }
        DataType::List(item) => {
            let (offsets, items) = build_items(data, item)?;
            Arc::new(ListArray::try_new(item.clone(), offsets, items, nulls).map_err(Error::corrupt)?)
        }
        DataType::Map(entry, _) => {
            let (offsets, entries) = build_items(data, entry)?;
            let entries = entries.as_struct().clone();
            Arc::new(
                MapArray::try_new(entry.clone(), offsets, entries, nulls, false).map_err(Error::corrupt)?,
            )
        }
        _ => array_of(&data.into_iter().map(Datum::into_atom).collect::<Vec<_>>(), to)?,
    };
    Ok(array)
}

fn build_fields(structs: Vec<Datum>, fields: &Fields) -> Result<Vec<ArrayRef>> {
    let mut columns: Vec<Vec<Datum>> = fields.iter().map(|_| Vec::new()).collect();
    for datum in structs {
        let mut parts = datum.into_parts().into_iter();
        for column in &mut columns {
            column.push(parts.next().unwrap_or(Datum::Null));
        }
    }
    columns.into_iter().zip(fields).map(|(column, field)| build(column, field.data_type())).collect()
}

/// Every item takes a byte of its block, so the limit on a block's size keeps the offsets within 32 bits.
fn build_items(lists: Vec<Datum>, item: &FieldRef) -> Result<(OffsetBuffer<i32>, ArrayRef)> {
    let lists: Vec<_> = lists.into_iter().map(Datum::into_parts).collect();
    let offsets = OffsetBuffer::from_lengths(lists.iter().map(Vec::len));
    Ok((offsets, build(lists.into_iter().flatten().collect(), item.data_type())?))
}

impl Datum {
    fn into_atom(self) -> Option<Value> {
        if let Self::Atom(value) = self { Some(value) } else { None }
    }

    fn into_parts(self) -> Vec<Self> {
        if let Self::Parts(parts) = self { parts } else { Vec::new() }
    }
}
