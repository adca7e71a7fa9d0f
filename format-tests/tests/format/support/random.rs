//! Random schemas, data and writer settings.

use std::iter;
use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::{MutableBuffer, NullBuffer, OffsetBuffer, i256};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Fields, TimeUnit};
use bytes::Bytes;
use fastrand::Rng;
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{Compression, Encoding, Type};
use parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion,
};
use parquet::schema::types::ColumnDescriptor;

/// A table of up to `max_rows` rows, as some writer settings store it.
pub(crate) fn file(random: &mut Rng, max_rows: usize) -> Bytes {
    let rows = random.usize(1..=max_rows);
    let fields: Fields =
        (0..random.usize(1..5)).map(|index| field(random, &format!("c{index}"), 3)).collect();
    let batch = RecordBatch::from(structs(random, &fields, rows, None));
    super::write(&batch, properties(random, &batch))
}

/// A field with at most `depth` levels of nesting below it.
fn field(random: &mut Rng, name: &str, depth: u8) -> Field {
    use DataType::{FixedSizeList, LargeList, List, Map, Struct, Utf8};
    let child = |random: &mut Rng, name: &str| Arc::new(field(random, name, depth - 1));
    let shape = if depth == 0 { 0 } else { random.u8(..14) };
    let data_type = match shape {
        9 | 10 => Struct((0..random.usize(1..4)).map(|index| child(random, &format!("f{index}"))).collect()),
        11 => List(child(random, "item")),
        12 if random.bool() => LargeList(child(random, "item")),
        12 => FixedSizeList(child(random, "item"), 2),
        13 => {
            let entries = vec![Arc::new(Field::new("key", Utf8, false)), child(random, "value")];
            Map(Field::new("entries", Struct(entries.into()), false).into(), false)
        }
        _ => leaf_type(random),
    };
    let is_nullable = random.u8(..4) > 0;
    Field::new(name, data_type, is_nullable)
}

fn leaf_type(random: &mut Rng) -> DataType {
    use DataType::*;
    let types = [
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Utf8,
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        FixedSizeBinary(3),
        FixedSizeBinary(16),
        Decimal32(9, 1),
        Decimal64(12, 0),
        Decimal128(9, 2),
        Decimal128(18, 2),
        Decimal128(30, 2),
        Decimal256(50, 1),
        Date32,
        Timestamp(TimeUnit::Millisecond, None),
        Timestamp(TimeUnit::Microsecond, Some("+02:00".into())),
        Duration(TimeUnit::Second),
        Dictionary(Int16.into(), Utf8.into()),
    ];
    random.choice(types).unwrap()
}

/// Integers of at most 3,000 either way that are sorted, in runs or scattered, with few or many distinct values.
/// Values of every type, and nulls, are derived from them.
fn small_integers(random: &mut Rng, len: usize) -> Vec<i64> {
    let spread = random.choice([1, 3, 40, 3000]).unwrap();
    let longest_run = random.choice([1, 1, 20, 700]).unwrap();
    let mut integers = Vec::new();
    while integers.len() < len {
        let value = random.i64(-spread..=spread);
        integers.extend(iter::repeat_n(value, random.usize(1..=longest_run)));
    }
    integers.truncate(len);
    if random.u8(..3) == 0 {
        integers.sort_unstable();
    }
    integers
}

fn structs(random: &mut Rng, fields: &Fields, len: usize, nulls: Option<NullBuffer>) -> StructArray {
    let columns = fields.iter().map(|field| array(random, field, len)).collect();
    StructArray::new(fields.clone(), columns, nulls)
}

fn array(random: &mut Rng, field: &Field, len: usize) -> ArrayRef {
    let nulls = if field.is_nullable() { nulls(random, len) } else { None };
    match field.data_type() {
        DataType::Struct(fields) => Arc::new(structs(random, fields, len, nulls)),
        DataType::List(item) | DataType::LargeList(item) => {
            let offsets = offsets(random, len, nulls.as_ref());
            let items = array(random, item, offsets[len] as usize);
            cast(&ListArray::new(item.clone(), offsets, items, nulls), field.data_type()).unwrap()
        }
        DataType::FixedSizeList(item, _) => {
            Arc::new(FixedSizeListArray::new(item.clone(), 2, array(random, item, 2 * len), nulls))
        }
        DataType::Map(entries, _) => {
            let offsets = offsets(random, len, nulls.as_ref());
            let pairs = StructArray::from(array(random, entries, offsets[len] as usize).to_data());
            Arc::new(MapArray::new(entries.clone(), offsets, pairs, nulls, false))
        }
        leaf => {
            let values = values(leaf, &small_integers(random, len), random.bool());
            make_array(values.to_data().into_builder().nulls(nulls).build().unwrap())
        }
    }
}

/// No nulls, some, or nothing else.
fn nulls(random: &mut Rng, len: usize) -> Option<NullBuffer> {
    let null_below = random.choice([i64::MIN, i64::MIN, -30, -1, 2, i64::MAX]).unwrap();
    let nulls: NullBuffer =
        small_integers(random, len).into_iter().map(|value| value >= null_below).collect();
    if nulls.null_count() == 0 { None } else { Some(nulls) }
}

/// The offsets of short lists, of which the null ones are empty.
fn offsets(random: &mut Rng, len: usize, nulls: Option<&NullBuffer>) -> OffsetBuffer<i32> {
    let longest = random.choice([1, 3, 6]).unwrap();
    let mut lengths = Vec::new();
    for row in 0..len {
        let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
        lengths.push(if is_null { 0 } else { random.usize(..=longest) });
    }
    OffsetBuffer::from_lengths(lengths)
}

/// A value for each integer. With `is_wide`, they reach to the ends of their type.
fn values(data_type: &DataType, integers: &[i64], is_wide: bool) -> ArrayRef {
    use DataType::*;
    match data_type {
        Boolean => Arc::new(integers.iter().map(|integer| Some(integer % 2 == 0)).collect::<BooleanArray>()),
        Float16 | Float32 | Float64 => {
            let floats =
                Float64Array::from_iter_values(integers.iter().map(|&integer| float(integer, is_wide)));
            cast(&floats, data_type).unwrap()
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | Dictionary(..) => {
            let strings = StringArray::from_iter_values(integers.iter().map(|&integer| text(integer)));
            cast(&strings, data_type).unwrap()
        }
        FixedSizeBinary(_) => fixed_width(data_type, integers, 0x0101_0101_0101),
        _ if !is_wide => fixed_width(data_type, integers, 1),
        Decimal32(precision, _)
        | Decimal64(precision, _)
        | Decimal128(precision, _)
        | Decimal256(precision, _) => {
            // The integers have four digits, which the precision must leave room for.
            let digits = u32::from(*precision.min(&30)) - 4;
            fixed_width(data_type, integers, 10_i128.pow(digits))
        }
        _ => fixed_width(data_type, integers, 0x0123_4567_89AB_CDEF),
    }
}

fn float(integer: i64, is_wide: bool) -> f64 {
    const SPECIAL: [f64; 4] = [f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY];
    match SPECIAL.get(integer as usize % 23) {
        Some(&special) if is_wide => special,
        _ => integer as f64 / 10.0,
    }
}

fn text(integer: i64) -> String {
    if integer == 0 {
        return String::new();
    }
    let prefix = ["", "k", "é€", "a-long-shared-prefix-"][integer as usize % 4];
    let padding = "7x".repeat(integer as usize % 3);
    format!("{prefix}{padding}{integer}")
}

/// The low bytes of each integer times `factor`, as values of a type of fixed width.
fn fixed_width(data_type: &DataType, integers: &[i64], factor: i128) -> ArrayRef {
    let width = match data_type {
        DataType::FixedSizeBinary(width) => *width as usize,
        other => other.primitive_width().unwrap(),
    };
    let mut bytes = MutableBuffer::new(width * integers.len());
    for &integer in integers {
        let value = i256::from_i128(i128::from(integer).wrapping_mul(factor));
        bytes.extend_from_slice(&value.to_le_bytes()[..width]);
    }
    let builder = new_empty_array(data_type).to_data().into_builder();
    make_array(builder.len(integers.len()).buffers(vec![bytes.into()]).align_buffers(true).build().unwrap())
}

fn properties(random: &mut Rng, batch: &RecordBatch) -> WriterPropertiesBuilder {
    let statistics =
        [EnabledStatistics::None, EnabledStatistics::Chunk, EnabledStatistics::Page, EnabledStatistics::Page];
    let rows = batch.num_rows();
    let mut properties = WriterProperties::builder()
        .set_writer_version(random.choice([WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0]).unwrap())
        .set_max_row_group_row_count(Some(random.usize(rows.div_ceil(4)..=2 * rows)))
        .set_write_batch_size(random.usize(1..=rows.div_ceil(16)))
        .set_statistics_enabled(random.choice(statistics).unwrap())
        .set_offset_index_disabled(random.bool())
        .set_column_index_truncate_length(random.choice([None, Some(2), Some(64)]).unwrap())
        .set_statistics_truncate_length(random.choice([None, Some(2)]).unwrap());
    for leaf in ArrowSchemaConverter::new().convert(&batch.schema()).unwrap().columns() {
        properties = with_leaf_properties(random, properties, leaf, rows);
    }
    properties
}

fn with_leaf_properties(
    random: &mut Rng,
    properties: WriterPropertiesBuilder,
    leaf: &ColumnDescriptor,
    rows: usize,
) -> WriterPropertiesBuilder {
    let path = || leaf.path().clone();
    let pages = random.choice([1, 3, 17, 40]).unwrap();
    let properties = properties
        .set_column_encoding(path(), encoding(random, leaf.physical_type()))
        .set_column_compression(path(), codec(random))
        .set_column_dictionary_enabled(path(), random.bool())
        .set_column_dictionary_page_size_limit(path(), random.choice([200, 1 << 20]).unwrap())
        .set_column_data_page_row_count_limit(path(), rows.div_ceil(pages));
    if random.u8(..4) == 0 {
        return properties.set_column_bloom_filter_max_ndv(path(), 1000);
    }
    properties
}

fn encoding(random: &mut Rng, physical_type: Type) -> Encoding {
    use Encoding::*;
    let encodings: &[Encoding] = match physical_type {
        Type::BOOLEAN => &[PLAIN, RLE],
        Type::INT32 | Type::INT64 => &[PLAIN, DELTA_BINARY_PACKED, BYTE_STREAM_SPLIT],
        Type::BYTE_ARRAY => &[PLAIN, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY],
        Type::FIXED_LEN_BYTE_ARRAY => &[PLAIN, DELTA_BYTE_ARRAY, BYTE_STREAM_SPLIT],
        _ => &[PLAIN, BYTE_STREAM_SPLIT, ALP],
    };
    *random.choice(encodings).unwrap()
}

fn codec(random: &mut Rng) -> Compression {
    use Compression::*;
    let codecs = [
        UNCOMPRESSED,
        SNAPPY,
        SNAPPY,
        LZ4,
        LZ4_RAW,
        ZSTD(Default::default()),
        GZIP(Default::default()),
        BROTLI(Default::default()),
    ];
    random.choice(codecs).unwrap()
}
