//! Writes small Paimon tables of `BIGINT` columns, with the key `k` first, in one bucket.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use apache_avro::types::Value as Avro;
use arrow_array::{ArrayRef, Int8Array, Int64Array, RecordBatch};
use pagehop::Table;
use pagehop::roaring::RoaringBitmap;
use serde_json::json;
use tempfile::TempDir;

use crate::support::{pages_of, write};

pub(super) const COLUMNS: [&str; 3] = ["k", "a", "b"];
const PAGE_ROWS: usize = 50;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Record {
    pub(super) values: [Option<i64>; 3],
    pub(super) sequence_number: i64,
    pub(super) kind: i8,
}

#[derive(Clone, Default)]
pub(super) struct File {
    pub(super) level: i32,
    pub(super) records: Vec<Record>,
    pub(super) deleted: RoaringBitmap,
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
}

pub(super) struct Written(TempDir);

impl Written {
    pub(super) fn new(options: &[(&str, &str)], files: &[File]) -> Self {
        let table = Self(tempfile::tempdir().unwrap());
        let field = |(id, name)| json!({ "id": id, "name": name, "type": if id == 0 { "BIGINT NOT NULL" } else { "BIGINT" } });
        let options: serde_json::Map<_, _> = [("bucket", "1")]
            .iter()
            .chain(options)
            .map(|&(name, value)| (name.into(), value.into()))
            .collect();
        let fields: Vec<_> = COLUMNS.into_iter().enumerate().map(field).collect();
        let schema = json!({ "version": 3, "id": 0, "fields": fields, "highestFieldId": 2, "partitionKeys": [], "primaryKeys": ["k"], "options": options });
        table.put("schema/schema-0", schema.to_string().as_bytes());

        let entries = files
            .iter()
            .enumerate()
            .map(|(number, file)| table.put_data(&format!("data-{number}.parquet"), file));
        let size = table.put_avro("manifest", entries.collect());
        let listed = [
            ("_FILE_NAME", "manifest".into()),
            ("_FILE_SIZE", size.into()),
            ("_NUM_ADDED_FILES", (files.len() as i64).into()),
        ];
        let more = [
            ("_VERSION", 2.into()),
            ("_NUM_DELETED_FILES", 0_i64.into()),
            ("_PARTITION_STATS", stats(&[])),
            ("_SCHEMA_ID", 0_i64.into()),
        ];
        table.put_avro("delta", vec![record([&listed[..], &more].concat())]);
        table.put_avro("base", Vec::new());
        let snapshot = json!({
            "version": 3, "id": 1, "schemaId": 0, "baseManifestList": "base", "deltaManifestList": "delta",
            "indexManifest": table.put_vectors(files), "commitKind": "APPEND", "timeMillis": 1,
        });
        table.put("snapshot/snapshot-1", snapshot.to_string().as_bytes());
        table
    }

    pub(super) fn path(&self, within: &str) -> PathBuf {
        self.0.path().join(within)
    }

    pub(super) fn open(&self) -> Table {
        Table::open(self.0.path()).unwrap()
    }

    fn put(&self, path: &str, bytes: &[u8]) -> i64 {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), bytes).unwrap();
        bytes.len() as i64
    }

    fn put_avro(&self, name: &str, records: Vec<Avro>) -> i64 {
        let like = records.first().cloned().unwrap_or_else(|| record([("_VERSION", 2.into())]));
        let schema = apache_avro::Schema::parse(schema_of("entry", &like)).unwrap();
        let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
        records.into_iter().for_each(|record| _ = writer.append_value(record).unwrap());
        self.put(&format!("manifest/{name}"), &writer.into_inner().unwrap())
    }

    fn put_data(&self, name: &str, File { level, records, .. }: &File) -> Avro {
        let columns =
            [0, 1, 2].map(|column| records.iter().map(|record| record.values[column]).collect::<Vec<_>>());
        let numbers = records.iter().map(|record| record.sequence_number);
        let system: [(_, ArrayRef); 2] = [
            ("_SEQUENCE_NUMBER", Arc::new(Int64Array::from_iter_values(numbers.clone()))),
            ("_VALUE_KIND", Arc::new(Int8Array::from_iter_values(records.iter().map(|record| record.kind)))),
        ];
        let values = COLUMNS
            .into_iter()
            .zip(&columns)
            .map(|(name, values)| (name, Arc::new(Int64Array::from(values.clone())) as _));
        let batch = RecordBatch::try_from_iter(system.into_iter().chain(values)).unwrap();
        let size = self.put(&format!("bucket-0/{name}"), &write(&batch, pages_of(PAGE_ROWS)));
        let file = record([
            ("_FILE_NAME", name.into()),
            ("_FILE_SIZE", size.into()),
            ("_ROW_COUNT", (records.len() as i64).into()),
            ("_MIN_KEY", binary_row(&[columns[0].iter().copied().min().flatten()])),
            ("_MAX_KEY", binary_row(&[columns[0].iter().copied().max().flatten()])),
            ("_KEY_STATS", stats(&columns[..1])),
            ("_VALUE_STATS", stats(&columns)),
            ("_MIN_SEQUENCE_NUMBER", numbers.clone().min().unwrap().into()),
            ("_MAX_SEQUENCE_NUMBER", numbers.max().unwrap().into()),
            ("_SCHEMA_ID", 0_i64.into()),
            ("_LEVEL", (*level).into()),
            (
                "_DELETE_ROW_COUNT",
                (records.iter().filter(|record| record.kind % 2 == 1).count() as i64).into(),
            ),
        ]);
        record([
            ("_VERSION", 2.into()),
            ("_KIND", 0.into()),
            ("_PARTITION", binary_row(&[])),
            ("_BUCKET", 0.into()),
            ("_TOTAL_BUCKETS", 1.into()),
            ("_FILE", file),
        ])
    }

    /// The name of the index manifest, if any file has a deletion vector.
    fn put_vectors(&self, files: &[File]) -> Option<&str> {
        let (mut bytes, mut ranges) = (vec![1], Vec::new());
        for (number, file) in files.iter().enumerate().filter(|(_, file)| !file.deleted.is_empty()) {
            let mut payload = 1_581_511_376_u32.to_be_bytes().to_vec();
            file.deleted.serialize_into(&mut payload).unwrap();
            let place = [("f1", (bytes.len() as i32).into()), ("f2", (payload.len() as i32).into())];
            ranges.push(record(
                [
                    &[("f0", format!("data-{number}.parquet").into())],
                    &place[..],
                    &[("_CARDINALITY", (file.deleted.len() as i64).into())],
                ]
                .concat(),
            ));
            bytes.extend(
                [
                    &(payload.len() as u32).to_be_bytes()[..],
                    &payload,
                    &crc32fast::hash(&payload).to_be_bytes(),
                ]
                .concat(),
            );
        }
        ranges.first()?;
        let entry = record([
            ("_VERSION", 1.into()),
            ("_KIND", 0.into()),
            ("_PARTITION", binary_row(&[])),
            ("_BUCKET", 0.into()),
            ("_INDEX_TYPE", "DELETION_VECTORS".into()),
            ("_FILE_NAME", "vectors".into()),
            ("_FILE_SIZE", self.put("index/vectors", &bytes).into()),
            ("_ROW_COUNT", (ranges.len() as i64).into()),
            ("_DELETIONS_VECTORS_RANGES", Avro::Array(ranges)),
        ]);
        self.put_avro("indexes", vec![entry]);
        Some("indexes")
    }
}

fn record<'a>(fields: impl IntoIterator<Item = (&'a str, Avro)>) -> Avro {
    Avro::Record(fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect())
}

fn schema_of(name: &str, value: &Avro) -> serde_json::Value {
    match value {
        Avro::Int(_) => "int".into(),
        Avro::Long(_) => "long".into(),
        Avro::String(_) => "string".into(),
        Avro::Array(items) => {
            json!({ "type": "array", "items": items.first().map_or("long".into(), |item| schema_of(name, item)) })
        }
        Avro::Record(fields) => {
            let fields: Vec<_> = fields
                .iter()
                .map(|(name, value)| json!({ "name": name, "type": schema_of(name, value) }))
                .collect();
            json!({ "type": "record", "name": name, "fields": fields })
        }
        _ => "bytes".into(),
    }
}

fn binary_row(values: &[Option<i64>]) -> Avro {
    let nulls: u64 =
        values.iter().enumerate().map(|(place, value)| u64::from(value.is_none()) << (8 + place)).sum();
    let slots = values.iter().flat_map(|value| value.unwrap_or(0).to_le_bytes());
    Avro::Bytes(
        (values.len() as u32).to_be_bytes().into_iter().chain(nulls.to_le_bytes()).chain(slots).collect(),
    )
}

fn stats(columns: &[Vec<Option<i64>>]) -> Avro {
    let each = |pick: fn(i64, i64) -> i64| {
        binary_row(
            &columns.iter().map(|values| values.iter().flatten().copied().reduce(pick)).collect::<Vec<_>>(),
        )
    };
    let nulls =
        columns.iter().map(|values| (values.iter().filter(|value| value.is_none()).count() as i64).into());
    record([
        ("_MIN_VALUES", each(i64::min)),
        ("_MAX_VALUES", each(i64::max)),
        ("_NULL_COUNTS", Avro::Array(nulls.collect())),
    ])
}
