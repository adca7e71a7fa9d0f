//! Random schemas, data and writer settings.

use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer, i256};
use arrow_cast::cast;
use arrow_schema::{DataType, Field, Fields, TimeUnit};
use bytes::Bytes;
use fastrand::Rng;
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{Compression, Encoding, Type};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};

/// A table of up to `max_rows` rows, as some writer settings store it.
pub(crate) fn file(random: &mut Rng, max_rows: usize) -> Bytes {
    let rows = random.usize(1..=max_rows);
    let fields: Fields =
        (0..random.usize(1..5)).map(|index| field(random, &format!("c{index}"), 3)).collect();
    let batch = RecordBatch::from(structs(random, &fields, rows, None));
    super::write(&batch, properties(random, &batch))
}

fn field(random: &mut Rng, name: &str, depth: u8) -> Field {
    use DataType::*;
    let inner = |random: &mut Rng, name: &str| Arc::new(field(random, name, depth - 1));
    let data_type = match random.u8(..if depth == 0 { 1 } else { 14 }) {
        9 | 10 => Struct((0..random.usize(1..4)).map(|index| inner(random, &format!("f{index}"))).collect()),
        11 => List(inner(random, "item")),
        12 if random.bool() => LargeList(inner(random, "item")),
        12 => FixedSizeList(inner(random, "item"), 2),
        13 => {
            let entries = vec![Arc::new(Field::new("key", Utf8, false)), inner(random, "value")];
            Map(Field::new("entries", Struct(entries.into()), false).into(), false)
        }
        _ => {
            let zoned = Timestamp(TimeUnit::Microsecond, Some("+02:00".into()));
            let coded = Dictionary(Int16.into(), Utf8.into());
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
                zoned,
                Duration(TimeUnit::Second),
                coded,
            ];
            random.choice(types).unwrap()
        }
    };
    Field::new(name, data_type, random.u8(..4) > 0)
}

/// Small integers that are sorted, in runs or scattered, with few or many distinct values.
fn seeds(random: &mut Rng, len: usize) -> Vec<i64> {
    let (spread, run) = (random.choice([1, 3, 40, 3000]).unwrap(), random.choice([1, 1, 20, 700]).unwrap());
    let runs =
        std::iter::repeat_with(|| std::iter::repeat_n(random.i64(-spread..=spread), random.usize(1..=run)));
    let mut seeds: Vec<_> = runs.flatten().take(len).collect();
    if random.u8(..3) == 0 {
        seeds.sort_unstable();
    }
    seeds
}

fn structs(random: &mut Rng, fields: &Fields, len: usize, nulls: Option<NullBuffer>) -> StructArray {
    StructArray::new(fields.clone(), fields.iter().map(|field| array(random, field, len)).collect(), nulls)
}

fn array(random: &mut Rng, field: &Field, len: usize) -> ArrayRef {
    let null_below =
        if field.is_nullable() { random.choice([-9999, -9999, -30, -1, 2, 9999]).unwrap() } else { -9999 };
    let nulls = Some(seeds(random, len).into_iter().map(|seed| seed >= null_below).collect::<NullBuffer>());
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
    let longest = random.choice([1, 3, 6]).unwrap();
    let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
    let offsets = OffsetBuffer::from_lengths(
        (0..len).map(|row| if is_valid(row) { random.usize(..=longest) } else { 0 }),
    );
    let elements = offsets[len] as usize;
    match field.data_type() {
        DataType::Struct(fields) => Arc::new(structs(random, fields, len, nulls)),
        DataType::List(item) | DataType::LargeList(item) => cast(
            &ListArray::new(item.clone(), offsets, array(random, item, elements), nulls),
            field.data_type(),
        )
        .unwrap(),
        DataType::FixedSizeList(item, _) => {
            Arc::new(FixedSizeListArray::new(item.clone(), 2, array(random, item, 2 * len), nulls))
        }
        DataType::Map(entries, _) => {
            let pairs = StructArray::from(array(random, entries, elements).to_data());
            Arc::new(MapArray::new(entries.clone(), offsets, pairs, nulls, false))
        }
        leaf => make_array(
            values(leaf, &seeds(random, len), random.bool())
                .to_data()
                .into_builder()
                .nulls(nulls)
                .build()
                .unwrap(),
        ),
    }
}

/// A value for each seed. With `is_wide`, they reach to the ends of their type.
fn values(data_type: &DataType, seeds: &[i64], is_wide: bool) -> ArrayRef {
    use DataType::*;
    let text = |&seed: &i64| {
        format!(
            "{}{}",
            ["", "k", "é€", "a-long-shared-prefix-"][seed as usize % 4],
            "7x".repeat(seed as usize % 3) + &seed.to_string()
        )
    };
    let fixed = |width: usize, scale: i128| {
        let bytes = seeds.iter().flat_map(|&seed| {
            i256::from_i128(i128::from(seed).wrapping_mul(scale)).to_le_bytes().into_iter().take(width)
        });
        let buffer = arrow_buffer::MutableBuffer::from_iter(bytes);
        let data =
            new_empty_array(data_type).to_data().into_builder().len(seeds.len()).buffers(vec![buffer.into()]);
        make_array(data.align_buffers(true).build().unwrap())
    };
    match data_type {
        Boolean => Arc::new(seeds.iter().map(|seed| Some(seed % 2 == 0)).collect::<BooleanArray>()),
        Float16 | Float32 | Float64 => {
            let special = |seed: i64| {
                [f64::NAN, -0.0, f64::INFINITY, f64::NEG_INFINITY]
                    .get(seed as usize % 23)
                    .copied()
                    .filter(|_| is_wide)
            };
            cast(
                &Float64Array::from_iter_values(
                    seeds.iter().map(|&seed| special(seed).unwrap_or(seed as f64 / 10.0)),
                ),
                data_type,
            )
            .unwrap()
        }
        Utf8 | LargeUtf8 | Utf8View | Binary | Dictionary(..) => {
            let strings = seeds.iter().map(|seed| if *seed == 0 { String::new() } else { text(seed) });
            cast(&StringArray::from_iter_values(strings), data_type).unwrap()
        }
        FixedSizeBinary(width) => fixed(*width as usize, 0x0101_0101_0101),
        Decimal32(precision, _)
        | Decimal64(precision, _)
        | Decimal128(precision, _)
        | Decimal256(precision, _) => fixed(
            data_type.primitive_width().unwrap(),
            if is_wide { 10i128.pow(u32::from(*precision.min(&30)) - 4) } else { 1 },
        ),
        _ => fixed(data_type.primitive_width().unwrap(), if is_wide { 0x0123_4567_89AB_CDEF } else { 1 }),
    }
}

fn properties(random: &mut Rng, batch: &RecordBatch) -> parquet::file::properties::WriterPropertiesBuilder {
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
        use Encoding::*;
        let encodings: &[_] = match leaf.physical_type() {
            Type::BOOLEAN => &[PLAIN, RLE],
            Type::INT32 | Type::INT64 => &[PLAIN, DELTA_BINARY_PACKED, BYTE_STREAM_SPLIT],
            Type::BYTE_ARRAY => &[PLAIN, DELTA_LENGTH_BYTE_ARRAY, DELTA_BYTE_ARRAY],
            Type::FIXED_LEN_BYTE_ARRAY => &[PLAIN, DELTA_BYTE_ARRAY, BYTE_STREAM_SPLIT],
            _ => &[PLAIN, BYTE_STREAM_SPLIT, ALP],
        };
        let path = || leaf.path().clone();
        properties = properties
            .set_column_encoding(path(), *random.choice(encodings).unwrap())
            .set_column_compression(path(), random.choice(codecs).unwrap())
            .set_column_dictionary_enabled(path(), random.bool())
            .set_column_dictionary_page_size_limit(path(), random.choice([200, 1 << 20]).unwrap())
            .set_column_data_page_row_count_limit(
                path(),
                rows.div_ceil(random.choice([1, 3, 17, 40]).unwrap()),
            );
        if random.u8(..4) == 0 {
            properties = properties.set_column_bloom_filter_max_ndv(path(), 1000);
        }
    }
    properties
}
