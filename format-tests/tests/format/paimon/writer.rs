//! Writes small Paimon tables of `BIGINT` columns, with the key `k` first.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use apache_avro::types::Value as Avro;
use arrow_array::{ArrayRef, Int8Array, Int64Array, RecordBatch};
use arrow_schema::Schema;
use bytes::Bytes;
use pagehop::Table;
use pagehop::roaring::RoaringBitmap;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{pages_of, write};

pub(super) const COLUMNS: [&str; 3] = ["k", "a", "b"];
const PAGE_ROWS: usize = 50;
/// A longer file has larger pages, which keeps its test quick.
const MAX_PAGES: usize = 1000;
/// What a serialised 32-bit deletion vector starts with.
const VECTOR_MAGIC: u32 = 1_581_511_376;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Record {
    pub(super) values: [Option<i64>; 3],
    pub(super) sequence_number: i64,
    /// 0 inserts, 1 is an update's old row, 2 is its new row, and 3 deletes.
    pub(super) kind: i8,
}

impl Record {
    pub(super) fn key(&self) -> i64 {
        self.values[0].unwrap()
    }

    pub(super) fn is_retraction(&self) -> bool {
        self.kind % 2 == 1
    }
}

#[derive(Clone, Default)]
pub(super) struct File {
    pub(super) level: i32,
    pub(super) records: Vec<Record>,
    pub(super) deleted: RoaringBitmap,
    /// Changes the bytes before they are stored.
    pub(super) rewrite: Option<fn(&Bytes) -> Bytes>,
    /// Without one, it is named by its position in the snapshot.
    pub(super) name: Option<String>,
    /// Its bucket, and how many there are. Without it, there is one.
    pub(super) bucket: Option<(i32, i32)>,
    /// With it, the file has row groups of this size and field ids, as one of Paimon's in thin mode.
    pub(super) group_rows: Option<usize>,
}

impl File {
    /// Inserts of these keys, with `a` and `b` the sequence number.
    pub(super) fn of_keys(keys: impl IntoIterator<Item = i64>, sequence_number: i64, level: i32) -> Self {
        let record = |key| Record {
            values: [key, sequence_number, sequence_number].map(Some),
            sequence_number,
            kind: 0,
        };
        Self { level, records: keys.into_iter().map(record).collect(), ..Self::default() }
    }

    fn name_at(&self, position: usize) -> String {
        self.name.clone().unwrap_or_else(|| data_file_name(position))
    }

    pub(super) fn bucket_number(&self) -> i32 {
        self.bucket.map_or(0, |(number, _)| number)
    }

    fn bytes(&self) -> Bytes {
        let numbers = self.records.iter().map(|record| record.sequence_number);
        let kinds = self.records.iter().map(|record| record.kind);
        let mut arrays: Vec<(&str, ArrayRef)> = vec![
            ("_SEQUENCE_NUMBER", Arc::new(Int64Array::from_iter_values(numbers))),
            ("_VALUE_KIND", Arc::new(Int8Array::from_iter_values(kinds))),
        ];
        for (name, values) in COLUMNS.into_iter().zip(self.columns()) {
            arrays.push((name, Arc::new(Int64Array::from(values))));
        }
        let mut batch = RecordBatch::try_from_iter(arrays).unwrap();
        let mut properties = pages_of(PAGE_ROWS.max(self.records.len() / MAX_PAGES));
        if self.group_rows.is_some() {
            batch = with_field_ids(&batch);
            properties = properties.set_max_row_group_row_count(self.group_rows);
        }
        let bytes = write(&batch, properties);
        self.rewrite.map_or(bytes.clone(), |rewrite| rewrite(&bytes))
    }

    fn columns(&self) -> [Vec<Option<i64>>; 3] {
        [0, 1, 2].map(|column| self.records.iter().map(|record| record.values[column]).collect())
    }
}

fn with_field_ids(batch: &RecordBatch) -> RecordBatch {
    let mut fields = Vec::new();
    for (field, id) in batch.schema_ref().fields().iter().zip([i32::MAX - 1, i32::MAX - 2, 0, 1, 2]) {
        let metadata = HashMap::from([("PARQUET:field_id".to_owned(), id.to_string())]);
        fields.push(field.as_ref().clone().with_metadata(metadata));
    }
    RecordBatch::try_new(Arc::new(Schema::new(fields)), batch.columns().to_vec()).unwrap()
}

/// A table in a temporary folder.
pub(super) struct Written(TempDir);

impl Written {
    pub(super) fn new(options: &[(&str, &str)], files: &[File]) -> Self {
        let table = Self::without_commits(&["k"], options);
        table.commit(1, files);
        table
    }

    pub(super) fn without_commits(primary_keys: &[&str], options: &[(&str, &str)]) -> Self {
        let table = Self(tempfile::tempdir().unwrap());
        table.put_schema(0, primary_keys, options);
        table
    }

    /// Adds a snapshot of these files. Its commit claims to have added them all.
    pub(super) fn commit(&self, id: i64, files: &[File]) {
        let suffix = if id == 1 { String::new() } else { format!("-{id}") };
        self.put_manifests(files, &suffix);
        let snapshot = json!({
            "version": 3,
            "id": id,
            "schemaId": 0,
            "baseManifestList": "base",
            "deltaManifestList": format!("delta{suffix}"),
            "indexManifest": self.put_vectors(files, &suffix),
            "commitKind": "APPEND",
            "timeMillis": id,
        });
        self.put(&format!("snapshot/snapshot-{id}"), snapshot.to_string().as_bytes());
    }

    pub(super) fn path(&self, within: &str) -> PathBuf {
        self.0.path().join(within)
    }

    pub(super) fn open(&self) -> Table {
        Table::open(self.0.path()).unwrap()
    }

    /// Replaces `old` in a file of text.
    pub(super) fn edit(&self, within: &str, old: &str, new: &str) {
        let text = fs::read_to_string(self.path(within)).unwrap();
        assert!(text.contains(old), "{text}");
        self.put(within, text.replace(old, new).as_bytes());
    }

    /// Writes a file, and returns its size.
    fn put(&self, path: &str, bytes: &[u8]) -> i64 {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
        bytes.len() as i64
    }

    pub(super) fn put_schema(&self, id: i64, primary_keys: &[&str], options: &[(&str, &str)]) {
        let mut all_options = json!({ "bucket": "1" });
        for &(name, value) in options {
            all_options[name] = value.into();
        }
        let schema = json!({
            "version": 3,
            "id": id,
            "fields": [
                { "id": 0, "name": COLUMNS[0], "type": "BIGINT NOT NULL" },
                { "id": 1, "name": COLUMNS[1], "type": "BIGINT" },
                { "id": 2, "name": COLUMNS[2], "type": "BIGINT" },
            ],
            "highestFieldId": 2,
            "partitionKeys": [],
            "primaryKeys": primary_keys,
            "options": all_options,
        });
        self.put(&format!("schema/schema-{id}"), schema.to_string().as_bytes());
    }

    /// Writes the data files, one manifest that adds them all, and the snapshot's two manifest lists.
    fn put_manifests(&self, files: &[File], suffix: &str) {
        let mut entries = Vec::new();
        for (number, file) in files.iter().enumerate() {
            entries.push(self.put_data(&file.name_at(number), file));
        }
        let name = format!("manifest{suffix}");
        let size = self.put_avro(&name, entries);
        let manifest = record([
            ("_FILE_NAME", name.into()),
            ("_FILE_SIZE", size.into()),
            ("_NUM_ADDED_FILES", (files.len() as i64).into()),
            ("_VERSION", 2.into()),
            ("_NUM_DELETED_FILES", 0_i64.into()),
            ("_PARTITION_STATS", stats(&[])),
            ("_SCHEMA_ID", 0_i64.into()),
        ]);
        self.put_avro(&format!("delta{suffix}"), vec![manifest]);
        self.put_avro("base", Vec::new());
    }

    /// Writes records under the schema that the first of them has, and returns the file's size.
    fn put_avro(&self, name: &str, records: Vec<Avro>) -> i64 {
        let first = records.first().cloned().unwrap_or_else(|| record([("_VERSION", 2.into())]));
        let schema = apache_avro::Schema::parse(schema_of("entry", &first)).unwrap();
        let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
        for record in records {
            writer.append_value(record).unwrap();
        }
        self.put(&format!("manifest/{name}"), &writer.into_inner().unwrap())
    }

    /// Writes a data file, and returns its entry for a manifest.
    fn put_data(&self, name: &str, data: &File) -> Avro {
        let File { level, records, .. } = data;
        let (bucket, total_buckets) = data.bucket.unwrap_or((0, 1));
        let columns = data.columns();
        let keys = records.iter().map(Record::key);
        let numbers = records.iter().map(|record| record.sequence_number);
        let retractions = records.iter().filter(|record| record.is_retraction()).count();

        let path = format!("bucket-{bucket}/{name}");
        // A name of its own stands for the same records in every snapshot.
        let size = match fs::metadata(self.path(&path)) {
            Ok(written) if data.name.is_some() => written.len() as i64,
            _ => self.put(&path, &data.bytes()),
        };

        let file = record([
            ("_FILE_NAME", name.into()),
            ("_FILE_SIZE", size.into()),
            ("_ROW_COUNT", (records.len() as i64).into()),
            ("_MIN_KEY", binary_row(&[keys.clone().min()])),
            ("_MAX_KEY", binary_row(&[keys.max()])),
            ("_KEY_STATS", stats(&columns[..1])),
            ("_VALUE_STATS", stats(&columns)),
            ("_MIN_SEQUENCE_NUMBER", numbers.clone().min().unwrap().into()),
            ("_MAX_SEQUENCE_NUMBER", numbers.max().unwrap().into()),
            ("_SCHEMA_ID", 0_i64.into()),
            ("_LEVEL", (*level).into()),
            ("_DELETE_ROW_COUNT", (retractions as i64).into()),
        ]);
        record([
            ("_VERSION", 2.into()),
            ("_KIND", 0.into()),
            ("_PARTITION", binary_row(&[])),
            ("_BUCKET", bucket.into()),
            ("_TOTAL_BUCKETS", total_buckets.into()),
            ("_FILE", file),
        ])
    }

    /// Writes the deletion vectors and their index manifest, whose name it returns. `None` if there are none.
    fn put_vectors(&self, files: &[File], suffix: &str) -> Option<String> {
        const VERSION: u8 = 1;
        let mut bytes = vec![VERSION];
        let mut ranges: BTreeMap<i32, Vec<Avro>> = BTreeMap::new();
        for (number, file) in files.iter().enumerate() {
            if file.deleted.is_empty() {
                continue;
            }
            let mut payload = VECTOR_MAGIC.to_be_bytes().to_vec();
            file.deleted.serialize_into(&mut payload).unwrap();
            ranges.entry(file.bucket_number()).or_default().push(record([
                ("f0", file.name_at(number).into()),
                ("f1", (bytes.len() as i32).into()),
                ("f2", (payload.len() as i32).into()),
                ("_CARDINALITY", (file.deleted.len() as i64).into()),
            ]));
            bytes.extend((payload.len() as u32).to_be_bytes());
            bytes.extend(&payload);
            bytes.extend(crc32fast::hash(&payload).to_be_bytes());
        }
        if ranges.is_empty() {
            return None;
        }
        let size = self.put(&format!("index/vectors{suffix}"), &bytes);
        let mut entries = Vec::new();
        for (bucket, ranges) in ranges {
            entries.push(record([
                ("_VERSION", 1.into()),
                ("_KIND", 0.into()),
                ("_PARTITION", binary_row(&[])),
                ("_BUCKET", bucket.into()),
                ("_INDEX_TYPE", "DELETION_VECTORS".into()),
                ("_FILE_NAME", format!("vectors{suffix}").into()),
                ("_FILE_SIZE", size.into()),
                ("_ROW_COUNT", (ranges.len() as i64).into()),
                ("_DELETIONS_VECTORS_RANGES", Avro::Array(ranges)),
            ]));
        }
        let name = format!("indexes{suffix}");
        self.put_avro(&name, entries);
        Some(name)
    }
}

pub(super) fn data_file_name(number: usize) -> String {
    format!("data-{number}.parquet")
}

pub(super) fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Avro)>) -> Avro {
    Avro::Record(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

/// The Avro schema that `value` has.
pub(super) fn schema_of(name: &str, value: &Avro) -> serde_json::Value {
    match value {
        Avro::Int(_) => "int".into(),
        Avro::Long(_) => "long".into(),
        Avro::String(_) => "string".into(),
        Avro::Array(items) => {
            let item_schema = items.first().map_or("long".into(), |item| schema_of(name, item));
            json!({ "type": "array", "items": item_schema })
        }
        Avro::Record(fields) => {
            let mut field_schemas = Vec::new();
            for (name, value) in fields {
                field_schemas.push(json!({ "name": name, "type": schema_of(name, value) }));
            }
            json!({ "type": "record", "name": name, "fields": field_schemas })
        }
        _ => "bytes".into(),
    }
}

/// A BinaryRow: its number of fields, a word with a header byte and a bit for each null, and a word for each value.
pub(super) fn binary_row(values: &[Option<i64>]) -> Avro {
    let mut null_bits = 0_u64;
    for (index, value) in values.iter().enumerate() {
        if value.is_none() {
            null_bits |= 1 << (8 + index);
        }
    }
    let mut bytes = (values.len() as u32).to_be_bytes().to_vec();
    bytes.extend(null_bits.to_le_bytes());
    for value in values {
        bytes.extend(value.unwrap_or(0).to_le_bytes());
    }
    Avro::Bytes(bytes)
}

fn stats(columns: &[Vec<Option<i64>>]) -> Avro {
    let mut minima = Vec::new();
    let mut maxima = Vec::new();
    let mut null_counts = Vec::new();
    for values in columns {
        minima.push(values.iter().flatten().copied().min());
        maxima.push(values.iter().flatten().copied().max());
        null_counts.push(Avro::Long(values.iter().filter(|value| value.is_none()).count() as i64));
    }
    record([
        ("_MIN_VALUES", binary_row(&minima)),
        ("_MAX_VALUES", binary_row(&maxima)),
        ("_NULL_COUNTS", Avro::Array(null_counts)),
    ])
}
