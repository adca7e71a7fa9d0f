//! Manifests in ORC or Parquet.
//!
//! Their rows are written out in Avro's encoding, so that the same code reads and checks the fields of all manifests.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BinaryViewArray, Int64Array, RecordBatch};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Fields, TimeUnit};
use bytes::Bytes;

use super::allowance::Allowance;
use super::schema::DEPTH_MAX;
use super::{Decoder, Name, Schema};
use crate::column::{byte_views, cast};
use crate::{Error, Result};

/// The rows of a manifest file that is not in Avro, gathered batch by batch.
pub struct Transcoded {
    fields: Fields,
    stored_len: usize,
    /// The number of records in each batch, and their encoding.
    blocks: Vec<(u64, Bytes)>,
    allowance: Allowance,
}

impl Transcoded {
    /// No rows yet, of a file that has these columns and so many bytes.
    pub fn new(fields: Fields, stored_len: usize) -> Self {
        Self { fields, stored_len, blocks: Vec::new(), allowance: Allowance::for_file_of(stored_len) }
    }

    /// Adds the file's next rows. It fails once they are more than a file of that size may expand to.
    pub fn push(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut columns = Vec::new();
        for position in known_positions(&self.fields) {
            columns.push(Column::of(batch.column(position))?);
        }
        let mut block = Vec::new();
        for row in 0..batch.num_rows() {
            let len_before = block.len();
            for column in &columns {
                column.write(row, &mut block);
            }
            // Even a record with no known field counts, so that their number is limited too.
            self.allowance.charge_bytes(block.len() - len_before + 1)?;
        }
        self.blocks.push((batch.num_rows() as u64, block.into_boxed_slice().into()));
        Ok(())
    }

    pub(crate) fn stored_len(&self) -> usize {
        self.stored_len
    }

    /// As [`for_each_record`](super::for_each_record) does for an Avro file.
    pub(crate) fn for_each_record(
        &self,
        check_count: impl Fn(u64) -> Result<()>,
        mut read: impl FnMut(&mut Decoder, &Schema) -> Result<()>,
    ) -> Result<()> {
        check_count(self.blocks.iter().map(|(count, _)| count).sum())?;
        let schema = record_schema(&self.fields, 0)?;
        let mut allowance = self.allowance;
        let mut first = 0;
        for (count, block) in &self.blocks {
            let mut records = Decoder::new(block);
            records.allowance = allowance;
            for index in first..first + count {
                read(&mut records, &schema).map_err(|error| error.within(format_args!("record {index}")))?;
            }
            allowance = records.allowance;
            first += count;
        }
        Ok(())
    }
}

/// Fields that nothing reads are left out, whatever their type.
fn known_positions(fields: &Fields) -> impl Iterator<Item = usize> {
    (0..fields.len()).filter(|&position| Name::of(fields[position].name()) != Name::Other)
}

fn record_schema(fields: &Fields, depth: usize) -> Result<Schema> {
    let mut known = Vec::new();
    for field in known_positions(fields).map(|position| &fields[position]) {
        known.push((Name::of(field.name()), nullable_schema(field.data_type(), depth + 1)?));
    }
    Ok(Schema::Record(known.into()))
}

/// How [`Column::write`] lays out a value of this type.
fn nullable_schema(data_type: &DataType, depth: usize) -> Result<Schema> {
    if depth > DEPTH_MAX {
        return Err(Error::unsupported(format_args!("nesting more than {DEPTH_MAX} deep")));
    }
    let value = match data_type {
        DataType::Struct(fields) => record_schema(fields, depth)?,
        DataType::List(item) => Schema::Array(nullable_schema(item.data_type(), depth + 1)?.into()),
        _ if data_type.is_string() || data_type.is_binary() => Schema::Bytes,
        _ => Schema::Integer,
    };
    Ok(Schema::Union([Schema::Null, value].into()))
}

/// An array in one of the few forms that manifests need.
struct Column {
    nulls: Option<NullBuffer>,
    values: Values,
}

enum Values {
    Integers(Int64Array),
    Bytes(BinaryViewArray),
    Lists(OffsetBuffer<i32>, Box<Column>),
    Records(Vec<Column>),
}

impl Column {
    fn of(array: &ArrayRef) -> Result<Self> {
        let integers = |array: &ArrayRef| {
            let wide = cast(array, &DataType::Int64)?;
            Ok::<_, Error>(Values::Integers(wide.as_primitive::<Int64Type>().clone()))
        };
        let values = match array.data_type() {
            DataType::Struct(fields) => {
                let children = known_positions(fields).map(|position| array.as_struct().column(position));
                Values::Records(children.map(Self::of).collect::<Result<_>>()?)
            }
            DataType::List(_) => {
                let lists = array.as_list();
                Values::Lists(lists.offsets().clone(), Box::new(Self::of(lists.values())?))
            }
            DataType::Timestamp(_, zone) => {
                integers(&cast(array, &DataType::Timestamp(TimeUnit::Millisecond, zone.clone()))?)?
            }
            found if found.is_integer() => integers(array)?,
            found if found.is_string() || found.is_binary() => Values::Bytes(byte_views(array)?),
            found => return Err(Error::corrupt(format!("no field of a manifest is of the type {found}"))),
        };
        Ok(Self { nulls: array.nulls().cloned(), values })
    }

    fn write(&self, row: usize, out: &mut Vec<u8>) {
        let is_null = self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        write_long(i64::from(!is_null), out);
        if is_null {
            return;
        }
        match &self.values {
            Values::Integers(integers) => write_long(integers.value(row), out),
            Values::Bytes(strings) => {
                let bytes = strings.value(row);
                write_long(bytes.len() as i64, out);
                out.extend_from_slice(bytes);
            }
            Values::Lists(offsets, items) => {
                let positions = offsets[row] as usize..offsets[row + 1] as usize;
                if !positions.is_empty() {
                    write_long(positions.len() as i64, out);
                }
                for position in positions {
                    items.write(position, out);
                }
                write_long(0, out);
            }
            Values::Records(fields) => {
                for field in fields {
                    field.write(row, out);
                }
            }
        }
    }
}

/// A zigzag varint.
fn write_long(value: i64, out: &mut Vec<u8>) {
    let mut zigzag = ((value << 1) ^ (value >> 63)) as u64;
    while zigzag >= 0x80 {
        out.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    out.push(zigzag as u8);
}
