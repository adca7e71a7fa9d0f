//! Files are written by `apache-avro`, which shares no code with the decoder.

use std::io::Write;

use apache_avro::types::Value as Avro;
use apache_avro::{Codec, Schema, Writer};
use bytes::Bytes;
use pagehop_base::ErrorKind;
use serde_json::{Value as Json, json};

use super::*;
use crate::BinaryRow;
use crate::testing::{damage, hex};

/// A value together with its Avro type.
#[derive(Clone)]
struct Typed {
    schema: Json,
    value: Avro,
}

fn typed(schema: Json, value: Avro) -> Typed {
    Typed { schema, value }
}

fn long(value: i64) -> Typed {
    typed(json!("long"), Avro::Long(value))
}

fn string(value: &str) -> Typed {
    typed(json!("string"), value.into())
}

fn bytes(value: &[u8]) -> Typed {
    typed(json!("bytes"), Avro::Bytes(value.to_vec()))
}

fn nullable(is_present: bool, Typed { schema, value }: Typed) -> Typed {
    let value = if is_present { value } else { Avro::Null };
    typed(json!(["null", schema]), Avro::Union(is_present.into(), value.into()))
}

fn array(items: Vec<Typed>) -> Typed {
    let schema = json!({"type": "array", "items": items[0].schema});
    typed(schema, Avro::Array(items.into_iter().map(|item| item.value).collect()))
}

fn record(name: &str, fields: Vec<(&str, Typed)>) -> Typed {
    let types: Vec<_> =
        fields.iter().map(|(name, field)| json!({"name": name, "type": field.schema})).collect();
    let values = fields.into_iter().map(|(name, field)| (name.to_owned(), field.value)).collect();
    typed(
        json!({"type": "record", "name": name, "namespace": "paimon", "fields": types}),
        Avro::Record(values),
    )
}

fn stats(name: &str) -> Typed {
    let counts = nullable(true, array(vec![nullable(true, long(300)), nullable(false, long(0))]));
    record(
        name,
        vec![("_MIN_VALUES", bytes(b"min")), ("_MAX_VALUES", bytes(b"max")), ("_NULL_COUNTS", counts)],
    )
}

fn expected_stats() -> Stats {
    Stats { min: row(b"min"), max: row(b"max"), null_counts: vec![300, -1].into() }
}

fn row(bytes: &'static [u8]) -> BinaryRow {
    Bytes::from_static(bytes).into()
}

fn write(records: Vec<Typed>, codec: Codec) -> Bytes {
    let schema = Schema::parse(records[0].schema.clone()).unwrap();
    let mut writer = Writer::with_codec(&schema, Vec::new(), codec).unwrap();
    for record in records {
        writer.append_value(record.value).unwrap();
    }
    writer.into_inner().unwrap().into()
}

/// The old layout wraps records in unions and lacks the later fields.
fn entry(number: i64, is_old: bool) -> (Typed, ManifestEntry) {
    let wrap = |record| if is_old { nullable(true, record) } else { record };
    let name = format!("data-{number}.parquet");
    let column = format!("c{}", number / 3);
    let is_even = number % 2 == 0;
    let mut file = vec![
        ("_FILE_NAME", string(&name)),
        ("_FILE_SIZE", long(number << 40)),
        ("_ROW_COUNT", long(number)),
        ("_MIN_KEY", bytes(b"first")),
        ("_MAX_KEY", bytes(b"last")),
        ("_KEY_STATS", wrap(stats("keys"))),
        ("_VALUE_STATS", wrap(stats("values"))),
        ("_MIN_SEQUENCE_NUMBER", long(i64::MIN)),
        ("_MAX_SEQUENCE_NUMBER", long(i64::MAX)),
        ("_SCHEMA_ID", long(2)),
        ("_LEVEL", long(5)),
        ("_EXTRA_FILES", array(vec![string("a.index")])),
        ("_DELETE_ROW_COUNT", nullable(is_even, long(0))),
        ("_EMBEDDED_FILE_INDEX", nullable(is_even, bytes(b"index"))),
    ];
    if !is_old {
        let map =
            typed(json!({"type": "map", "values": "double"}), Avro::Map([("k".into(), 1.5.into())].into()));
        file.extend([
            (
                "_UNKNOWN",
                record("unknown", vec![("_LEVEL", map), ("flag", typed(json!("boolean"), true.into()))]),
            ),
            ("_VALUE_STATS_COLS", nullable(true, array(vec![string(&column)]))),
            ("_EXTERNAL_PATH", nullable(is_even, string("s3://b/f"))),
            ("_FILE_SOURCE", nullable(true, long(1))),
            ("_FIRST_ROW_ID", nullable(is_even, long(number << 33))),
            ("_WRITE_COLS", nullable(is_even, array(vec![string("c")]))),
        ]);
    }
    let fields = vec![
        ("_VERSION", long(2)),
        ("_KIND", long(number % 2)),
        ("_PARTITION", bytes(b"partition")),
        ("_BUCKET", long(-2)),
        ("_TOTAL_BUCKETS", long(-1)),
        ("_FILE", wrap(record("file", file))),
    ];
    let expected = ManifestEntry {
        is_add: is_even,
        partition: row(b"partition"),
        bucket: -2,
        total_buckets: -1,
        name,
        size: (number as u64) << 40,
        row_count: number as u64,
        min_key: row(b"first"),
        max_key: row(b"last"),
        key_stats: expected_stats(),
        value_stats: expected_stats(),
        value_stats_columns: (!is_old).then(|| [column].into()),
        min_sequence: i64::MIN,
        max_sequence: i64::MAX,
        schema_id: 2,
        level: 5,
        extra_files: vec!["a.index".to_owned()],
        retract_count: is_even.then_some(0),
        embedded_index: is_even.then(|| "index".into()),
        external_path: (is_even && !is_old).then(|| "s3://b/f".to_owned()),
        write_columns: (is_even && !is_old).then(|| ["c".to_owned()].into()),
        first_row_id: (is_even && !is_old).then_some(number << 33),
        creation_millis: None,
        source: (!is_old).then_some(1),
    };
    (wrap(record("entry", fields)), expected)
}

fn manifest(count: i64, is_old: bool, codec: Codec) -> (Bytes, Vec<ManifestEntry>) {
    let mut records = Vec::new();
    let mut expected = Vec::new();
    for number in 0..count {
        let (record, decoded) = entry(number, is_old);
        records.push(record);
        expected.push(decoded);
    }
    (write(records, codec), expected)
}

fn codecs() -> [Codec; 4] {
    [Codec::Null, Codec::Snappy, Codec::Deflate(Default::default()), Codec::Zstandard(Default::default())]
}

fn list_fields(version: i64) -> Vec<(&'static str, Typed)> {
    vec![
        ("_VERSION", long(version)),
        ("_FILE_NAME", string("manifest-0")),
        ("_FILE_SIZE", long(900)),
        ("_NUM_ADDED_FILES", long(3)),
        ("_NUM_DELETED_FILES", long(1)),
        ("_PARTITION_STATS", stats("partitions")),
        ("_MIN_BUCKET", nullable(true, long(-2))),
        ("_MAX_BUCKET", nullable(true, long(7))),
        ("_MIN_LEVEL", nullable(false, long(0))),
    ]
}

fn index_file(index_type: &str, has_vectors: bool) -> Typed {
    record("index", index_fields(index_type, has_vectors, 33))
}

/// Lists two vectors of 24 bytes in a file of 57.
fn index_fields(index_type: &str, has_vectors: bool, second_offset: i64) -> Vec<(&'static str, Typed)> {
    let vector = |name, offset| {
        let count = nullable(true, long(2));
        let fields =
            vec![("f0", string(name)), ("f1", long(offset)), ("f2", long(24)), ("_CARDINALITY", count)];
        nullable(true, record("vector", fields))
    };
    let vectors = array(vec![vector("a", 1), vector("b", second_offset)]);
    vec![
        ("_VERSION", long(1)),
        ("_KIND", long(0)),
        ("_PARTITION", bytes(b"partition")),
        ("_BUCKET", long(3)),
        ("_INDEX_TYPE", string(index_type)),
        ("_FILE_NAME", string("index-0")),
        ("_FILE_SIZE", long(57)),
        ("_ROW_COUNT", long(2)),
        ("_DELETIONS_VECTORS_RANGES", nullable(has_vectors, vectors)),
    ]
}

/// A file of one block, for schemas and codecs that `apache-avro` is not built to write.
fn container(schema: &str, codec: &str, count: usize, block: &[u8]) -> Bytes {
    let metadata = ["avro.schema", schema, "avro.codec", codec].map(|text| sized(text.as_bytes())).concat();
    let sync_marker = [7; 16];
    // The metadata is a map of two entries. Avro doubles a number that is not negative.
    let header = [&b"Obj\x01"[..], &[2 * 2], &metadata, &[0], &sync_marker].concat();
    [&header[..], &varint(count), &sized(block), &sync_marker].concat().into()
}

fn varint(number: usize) -> Vec<u8> {
    let mut zigzag = number * 2;
    let mut bytes = Vec::new();
    while zigzag >= 0x80 {
        bytes.push(zigzag as u8 | 0x80);
        zigzag >>= 7;
    }
    bytes.push(zigzag as u8);
    bytes
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&varint(bytes.len()), bytes].concat()
}

/// A small file whose one block claims `count` records and decompresses to `block`.
fn compressed(schema: &Json, count: usize, block: &[u8]) -> Bytes {
    let mut frame = Vec::with_capacity(1 << 16);
    zstd_safe::compress(&mut frame, block, 1).unwrap();
    container(&schema.to_string(), "zstandard", count, &frame)
}

#[test]
fn entries_read_back_in_each_layout_and_codec() {
    for (codec, is_old) in codecs().into_iter().zip([true, false].into_iter().cycle()) {
        let (file, expected) = manifest(300, is_old, codec);
        assert_eq!(read_manifest(file).unwrap(), expected);
    }
}

#[test]
fn bzip2_and_xz_blocks_are_read() {
    let names = ["_VERSION", "_FILE_SIZE", "_NUM_ADDED_FILES", "_NUM_DELETED_FILES"];
    let fields = names.map(|name| (name, long(0))).into_iter().chain([("_FILE_NAME", string(""))]);
    let schema = record("meta", fields.collect()).schema.to_string();
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(b"\x04\x02\x02\x00\x02m").unwrap();
    let xz = hex("fd377a585a000004e6d6b446020021010c0000008f98419c0100050402020002 \
         6d000000b441500354bb74cf00011e06c12fa41d1fb6f37d010000000004595a");
    let mut random = fastrand::Rng::with_seed(1);
    for (codec, block) in [("bzip2", bzip2.finish().unwrap()), ("xz", xz)] {
        let read = |block: &[u8]| read_manifest_list(container(&schema, codec, 1, block));
        assert_eq!(read(&block).unwrap()[0].name, "m");
        assert!(read(&block[..block.len() - 2]).is_err());
        for _ in 0..200 {
            let _ = read(&damage(&block, &mut random));
        }
    }
}

#[test]
fn a_list_reads_back_unless_a_field_is_missing_or_the_version_unknown() {
    let read = |fields| read_manifest_list(write(vec![record("meta", fields)], Codec::Null));
    let meta = read(list_fields(2)).unwrap().remove(0);
    assert_eq!((meta.size, meta.added_files, meta.deleted_files), (900, 3, 1));
    assert_eq!(meta.partition_stats, expected_stats());
    assert_eq!(meta.buckets, Some(-2..=7));
    assert_eq!(meta.levels, None);
    assert!(
        read(list_fields(3))
            .unwrap_err()
            .to_string()
            .ends_with("record 0: _VERSION: version 3 is not supported")
    );
    assert!(read(list_fields(2)[..2].to_vec()).unwrap_err().to_string().ends_with("_FILE_SIZE is missing"));
}

#[test]
fn an_index_manifest_gives_one_entry_for_each_vector() {
    let read = |files| read_index_manifest(write(files, Codec::Null));
    let entries = read(vec![index_file("HASH", false), index_file("DELETION_VECTORS", true)]).unwrap();
    let found: Vec<_> = entries
        .iter()
        .map(|entry| (&*entry.data_file, entry.bucket, entry.byte_range(), entry.cardinality))
        .collect();
    assert_eq!(found, [("a", 3, 1..33, Some(2)), ("b", 3, 33..57, Some(2))]);
    assert!(read(vec![index_file("DELETION_VECTORS", false)]).is_err());
}

#[test]
fn an_index_manifest_that_contradicts_itself_is_an_error() {
    let mut miscounted = index_fields("DELETION_VECTORS", true, 33);
    miscounted[7] = ("_ROW_COUNT", long(3));
    for (fields, cause) in [
        (miscounted, "it lists 2 of its 3 deletion vectors"),
        (index_fields("DELETION_VECTORR", true, 33), "its type is \"DELETION_VECTORR\""),
        (index_fields("DELETION_VECTORS", true, 1), "two deletion vectors start at byte 1"),
        (index_fields("DELETION_VECTORS", true, 34), "vector of b ends beyond its 57 bytes"),
    ] {
        let error = read_index_manifest(write(vec![record("index", fields)], Codec::Null)).unwrap_err();
        assert!(error.to_string().ends_with(cause), "{error}");
    }
}

#[test]
fn a_count_of_records_is_checked_before_its_block_is_decompressed() {
    let file = container("\"int\"", "zstandard", 100_000, b"no frame");
    let errors = [
        read_manifest(file.clone()).unwrap_err(),
        read_manifest_list(file.clone()).unwrap_err(),
        read_index_manifest(file.clone()).unwrap_err(),
    ];
    for error in errors {
        assert!(error.to_string().contains("more records than"), "{error}");
    }
    let listed = ManifestMeta { added_files: 1, ..ManifestMeta::default() };
    let error = read_listed_manifest(file, &listed).unwrap_err();
    assert!(error.to_string().ends_with("at least 100000 entries where its list says 1"), "{error}");
}

#[test]
fn a_small_file_cannot_take_much_memory() {
    let assert_limited = |error: Error| {
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        assert!(error.to_string().contains("expands beyond its limit"), "{error}");
    };
    assert_limited(read_manifest(compressed(&json!("bytes"), 1, &vec![0; 8 << 20])).unwrap_err());

    // These blocks are within the limit, but their items of one byte each become larger values.
    let items = [varint(500_000), vec![0; 500_001]].concat();
    let counts = record("stats", vec![("_NULL_COUNTS", array(vec![long(0)]))]);
    let list = record("meta", vec![("_PARTITION_STATS", counts)]);
    assert_limited(read_manifest_list(compressed(&list.schema, 1, &items)).unwrap_err());
    let file = record("file", vec![("_EXTRA_FILES", array(vec![string("")]))]);
    let entry = record("entry", vec![("_FILE", file)]);
    assert_limited(read_manifest(compressed(&entry.schema, 1, &items)).unwrap_err());

    // Each vector gets a copy of its index file's name.
    let mut fields = index_fields("DELETION_VECTORS", true, 33);
    let vector = record("vector", vec![("f0", string("a")), ("f1", long(1)), ("f2", long(24))]);
    fields[5] = ("_FILE_NAME", string(&"i".repeat(100_000)));
    fields[7] = ("_ROW_COUNT", long(1000));
    fields[8] = ("_DELETIONS_VECTORS_RANGES", array(vec![vector; 1000]));
    let index = write(vec![record("index", fields)], Codec::Deflate(Default::default()));
    assert_limited(read_index_manifest(index).unwrap_err());
}

#[test]
fn a_count_of_items_is_checked_against_the_bytes_that_are_left() {
    let list = record("meta", vec![("unused", array(vec![long(0)]))]);
    let file = container(&list.schema.to_string(), "null", 1, &[varint(1 << 60), vec![0; 3]].concat());
    let error = read_manifest_list(file).unwrap_err();
    assert!(error.to_string().contains("3 bytes cannot hold"), "{error}");
}

#[test]
fn other_codecs_are_refused_by_name() {
    let error = read_manifest(container("\"int\"", "lzo", 0, &[])).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().contains("lzo"), "{error}");
}

#[test]
fn schemas_that_would_run_away_are_refused() {
    let record =
        |name: &str, ty: Json| json!({"type": "record", "name": name, "fields": [{"name": "f", "type": ty}]});
    let chain = (1..50).map(|depth| record(&format!("r{depth}"), json!(format!("r{}", depth - 1))));
    for (schema, cause) in [
        (record("r", json!(["null", "r"])), "recursive"),
        (record("r", json!({"type": "array", "items": "null"})), "nothing but nulls"),
        (record(&"r".repeat(2000), json!("int")), "name has more than"),
        ([record("r0", json!("int"))].into_iter().chain(chain).collect(), "deep"),
    ] {
        let error = read_manifest(container(&schema.to_string(), "null", 0, &[])).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_cut_block_or_wrong_sync_marker_is_an_error() {
    for codec in codecs() {
        let (file, _) = manifest(2, false, codec);
        for len in file.len() - 100..file.len() {
            assert!(read_manifest(file.slice(..len)).is_err());
        }
        let mut file = file.to_vec();
        *file.last_mut().unwrap() ^= 1;
        assert!(read_manifest(Bytes::from(file)).unwrap_err().to_string().contains("sync marker"));
    }
}

#[test]
fn damage_never_panics() {
    let mut files = codecs().map(|codec| manifest(20, false, codec).0).to_vec();
    files.push(write(vec![record("meta", list_fields(2)); 20], Codec::Null));
    files.push(write(vec![index_file("DELETION_VECTORS", true); 20], Codec::Null));
    let mut random = fastrand::Rng::with_seed(1);
    for file in files.iter().cycle().take(1800) {
        let file = Bytes::from(damage(file, &mut random));
        let _ = read_manifest(file.clone());
        let _ = read_manifest_list(file.clone());
        let _ = read_index_manifest(file);
    }
}
