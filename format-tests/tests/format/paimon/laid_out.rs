//! Tables whose files lie wherever a test says, and a store that serves a folder and notes what it is asked.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use apache_avro::types::Value as Avro;
use arrow_array::{ArrayRef, Int8Array, Int64Array, RecordBatch, StringArray};
use bytes::Bytes;
use pagehop::store::{Entry, Reply, Stat, Store};
use pagehop::{Batches, Result, Revision, ScanOptions, Split, Storage, StorageOptions, Table};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::drain;
use super::writer::{record, schema_of};
use crate::support::{ids, pages_of, write};

pub(super) const GROUP_ROWS: usize = 100;

/// A data file of the columns `id BIGINT` and `s STRING`.
#[derive(Clone)]
pub(super) struct Placed {
    /// From the table's folder.
    pub(super) path: String,
    /// Each value as its word in a BinaryRow.
    pub(super) partition: Vec<i64>,
    pub(super) bucket: i32,
    pub(super) total_buckets: i32,
    pub(super) ids: Range<i64>,
    /// The value of `s`, in turn. The manifest claims that every row has the first.
    pub(super) texts: Vec<Option<&'static str>>,
    /// What to write in place of Parquet.
    pub(super) content: Option<Vec<u8>>,
}

impl Placed {
    /// In bucket 0 within `folder`, under a name such as Paimon gives.
    pub(super) fn new(folder: &str, partition: &[i64], ids: Range<i64>) -> Self {
        let name = format!("data-9cd88263-fadd-4886-bdac-4db49a10a08b-{}.parquet", ids.start);
        Self {
            path: Path::new(folder).join("bucket-0").join(name).to_str().unwrap().to_owned(),
            partition: partition.to_vec(),
            bucket: 0,
            total_buckets: -1,
            ids,
            texts: vec![Some("a")],
            content: None,
        }
    }

    fn parquet(&self) -> Vec<u8> {
        let len = self.ids.clone().count();
        let texts: StringArray = self.texts.iter().copied().cycle().take(len).collect();
        let columns: [(&str, ArrayRef); 4] = [
            ("_SEQUENCE_NUMBER", Arc::new(Int64Array::from_value(0, len))),
            ("_VALUE_KIND", Arc::new(Int8Array::from_value(0, len))),
            ("id", Arc::new(Int64Array::from_iter_values(self.ids.clone()))),
            ("s", Arc::new(texts)),
        ];
        let properties = pages_of(GROUP_ROWS).set_max_row_group_row_count(Some(GROUP_ROWS));
        write(&RecordBatch::try_from_iter(columns).unwrap(), properties).into()
    }

    fn entry(&self, size: usize) -> Avro {
        let claimed_text = word_of(self.texts[0].unwrap());
        let file = record([
            ("_FILE_NAME", self.path.rsplit('/').next().unwrap().into()),
            ("_FILE_SIZE", (size as i64).into()),
            ("_ROW_COUNT", (self.ids.end - self.ids.start).into()),
            ("_MIN_KEY", binary_row(&[self.ids.start])),
            ("_MAX_KEY", binary_row(&[self.ids.end - 1])),
            ("_VALUE_STATS", stats(&[self.ids.start, claimed_text], &[self.ids.end - 1, claimed_text])),
            ("_VALUE_STATS_COLS", Avro::Array(vec!["id".into(), "s".into()])),
            ("_MIN_SEQUENCE_NUMBER", 0_i64.into()),
            ("_MAX_SEQUENCE_NUMBER", 0_i64.into()),
            ("_SCHEMA_ID", 0_i64.into()),
            ("_LEVEL", 0.into()),
            ("_DELETE_ROW_COUNT", 0_i64.into()),
        ]);
        record([
            ("_VERSION", 2.into()),
            ("_KIND", 0.into()),
            ("_PARTITION", binary_row(&self.partition)),
            ("_BUCKET", self.bucket.into()),
            ("_TOTAL_BUCKETS", self.total_buckets.into()),
            ("_FILE", file),
        ])
    }
}

/// Text of at most seven bytes, as a BinaryRow holds it.
pub(super) fn word_of(text: &str) -> i64 {
    let mut word = [0; 8];
    word[..text.len()].copy_from_slice(text.as_bytes());
    word[7] = 0x80 | text.len() as u8;
    i64::from_le_bytes(word)
}

fn binary_row(words: &[i64]) -> Avro {
    let mut bytes = (words.len() as u32).to_be_bytes().to_vec();
    bytes.extend([0; 8]);
    bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    Avro::Bytes(bytes)
}

fn stats(minima: &[i64], maxima: &[i64]) -> Avro {
    let null_counts = Avro::Array(vec![Avro::Long(0); minima.len()]);
    record([
        ("_MIN_VALUES", binary_row(minima)),
        ("_MAX_VALUES", binary_row(maxima)),
        ("_NULL_COUNTS", null_counts),
    ])
}

/// A table with one snapshot, in a temporary folder.
pub(super) struct LaidOut(TempDir);

impl LaidOut {
    /// An append table, partitioned by columns `p0`, `p1` and so on of these types.
    pub(super) fn new(partition_types: &[&str], files: &[Placed]) -> Self {
        let table = Self(tempfile::tempdir().unwrap());
        let mut fields = vec![
            json!({ "id": 0, "name": "id", "type": "BIGINT NOT NULL" }),
            json!({ "id": 1, "name": "s", "type": "STRING" }),
        ];
        let keys: Vec<_> = (0..partition_types.len()).map(|number| format!("p{number}")).collect();
        for (name, ty) in keys.iter().zip(partition_types) {
            fields.push(json!({ "id": fields.len(), "name": name, "type": ty }));
        }
        let schema = json!({
            "version": 3, "id": 0, "fields": fields, "partitionKeys": keys, "primaryKeys": [], "options": {},
        });
        table.put("schema/schema-0", schema.to_string().as_bytes());

        let mut entries = Vec::new();
        for file in files {
            let content = file.content.clone().unwrap_or_else(|| file.parquet());
            table.put(&file.path, &content);
            entries.push(file.entry(content.len()));
        }
        let size = table.put_avro("manifest", &entries[0], &entries);
        let manifest = record([
            ("_VERSION", 2.into()),
            ("_FILE_NAME", "manifest".into()),
            ("_FILE_SIZE", size.into()),
            ("_NUM_ADDED_FILES", (files.len() as i64).into()),
            ("_NUM_DELETED_FILES", 0_i64.into()),
            ("_PARTITION_STATS", stats(&[], &[])),
            ("_SCHEMA_ID", 0_i64.into()),
        ]);
        table.put_avro("base", &manifest, &[]);
        table.put_avro("delta", &manifest, std::slice::from_ref(&manifest));
        let snapshot = json!({
            "version": 3, "id": 1, "schemaId": 0, "baseManifestList": "base", "deltaManifestList": "delta",
            "commitKind": "APPEND", "timeMillis": 1,
        });
        table.put("snapshot/snapshot-1", snapshot.to_string().as_bytes());
        table
    }

    /// A copy of a table.
    pub(super) fn copy_of(folder: &Path) -> Self {
        let table = Self(tempfile::tempdir().unwrap());
        table.copy(folder, "");
        table
    }

    fn copy(&self, from: &Path, to: &str) {
        for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
            let name = format!("{to}{}", entry.file_name().to_str().unwrap());
            if entry.path().is_dir() {
                self.copy(&entry.path(), &format!("{name}/"));
            } else {
                self.put(&name, &fs::read(entry.path()).unwrap());
            }
        }
    }

    pub(super) fn root(&self) -> &Path {
        self.0.path()
    }

    pub(super) fn open(&self) -> Table {
        Table::open(self.root()).unwrap()
    }

    /// Changes the first schema in place, as if the table had been created so.
    pub(super) fn with_schema(self, change: impl FnOnce(&mut Value)) -> Self {
        let mut schema = read_json(&self.root().join("schema/schema-0"));
        change(&mut schema);
        self.put("schema/schema-0", schema.to_string().as_bytes());
        self
    }

    pub(super) fn keyed_by_id(self, buckets: &str) -> Self {
        self.with_schema(|schema| {
            schema["primaryKeys"] = json!(["id"]);
            schema["options"]["bucket"] = buckets.into();
        })
    }

    pub(super) fn put(&self, path: &str, bytes: &[u8]) {
        let path = self.root().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    /// Returns the file's size.
    fn put_avro(&self, name: &str, example: &Avro, records: &[Avro]) -> i64 {
        let schema = apache_avro::Schema::parse(schema_of("entry", example)).unwrap();
        let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
        for record in records {
            writer.append_value(record.clone()).unwrap();
        }
        let bytes = writer.into_inner().unwrap();
        self.put(&format!("manifest/{name}"), &bytes);
        bytes.len() as i64
    }
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Sets an option as `ALTER TABLE` does: in a new schema, without a new snapshot.
pub(super) fn alter(table: &Path, option: &str, value: &str) {
    let next_id = fs::read_dir(table.join("schema")).unwrap().count();
    let mut schema = read_json(&table.join(format!("schema/schema-{}", next_id - 1)));
    schema["id"] = next_id.into();
    schema["options"][option] = value.into();
    fs::write(table.join(format!("schema/schema-{next_id}")), schema.to_string()).unwrap();
}

#[track_caller]
pub(super) fn sorted_ids(scan: Result<Batches>) -> Vec<i64> {
    let mut ids = ids(&drain(scan).unwrap().0);
    ids.sort_unstable();
    ids
}

/// The smallest splits of a scan, as another process gets them.
pub(super) fn sent_splits(table: &Table, options: &ScanOptions) -> Vec<Split> {
    let splits = table.plan(&options.clone().split_size(1)).wait().unwrap();
    splits.iter().map(|split| Split::from_bytes(&split.to_bytes().unwrap()).unwrap()).collect()
}

/// An object store over a folder, whose content it has under `table/`.
#[derive(Clone)]
pub(super) struct Served {
    root: PathBuf,
    log: Arc<Mutex<Log>>,
}

#[derive(Default)]
pub(super) struct Log {
    pub(super) listed: Vec<String>,
    pub(super) requests: usize,
    /// Every file and folder that was asked for.
    pub(super) paths: BTreeSet<String>,
    pub(super) not_found: usize,
    pub(super) warnings: Vec<String>,
    /// Requests whose path ends so fail with this.
    pub(super) failing: Option<(&'static str, ErrorKind)>,
}

impl Served {
    pub(super) fn new(root: &Path) -> Self {
        Self { root: root.to_owned(), log: Arc::default() }
    }

    pub(super) fn log(&self) -> MutexGuard<'_, Log> {
        self.log.lock().unwrap()
    }

    /// A storage with an empty cache.
    pub(super) fn storage(&self) -> Storage {
        let served = self.clone();
        let note = move |warning: &str| served.log().warnings.push(warning.to_owned());
        Storage::new(StorageOptions::new().store(self.clone()).retries(0).on_warning(note))
    }

    /// Opens the table, and empties the log.
    pub(super) fn open(&self) -> Table {
        let table = Table::open_in(&self.storage(), "table", &Revision::latest()).wait().unwrap();
        *self.log() = Log::default();
        table
    }

    fn request(&self, path: &str) -> io::Result<PathBuf> {
        let path = path.trim_end_matches('/');
        let mut log = self.log();
        log.requests += 1;
        log.paths.insert(path.to_owned());
        match log.failing {
            Some((ending, kind)) if path.ends_with(ending) => Err(kind.into()),
            _ => Ok(self.root.join(Path::new(path).strip_prefix("table").unwrap())),
        }
    }

    fn get(&self, path: &str) -> io::Result<(Bytes, Stat)> {
        let file = fs::read(self.request(path)?).inspect_err(|_| self.log().not_found += 1)?;
        let stat = Stat { size: file.len() as u64, version: Some(crc32fast::hash(&file).to_string()) };
        Ok((file.into(), stat))
    }
}

impl Store for Served {
    async fn stat(&self, path: &str) -> io::Result<Stat> {
        Ok(self.get(path)?.1)
    }

    async fn read(&self, path: &str, range: Range<u64>, _: Option<&str>) -> io::Result<Reply> {
        let (file, stat) = self.get(path)?;
        Ok(Reply::new(file.slice(range.start as usize..range.end as usize)).of(stat))
    }

    async fn read_tail(&self, path: &str, len: u64) -> io::Result<Option<Reply>> {
        let (file, stat) = self.get(path)?;
        Ok(Some(Reply::new(file.slice(file.len().saturating_sub(len as usize)..)).of(stat)))
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let Ok(listing) = fs::read_dir(self.request(folder)?) else {
            self.log().listed.push(folder.to_owned());
            return Ok(Vec::new());
        };
        self.log().listed.push(folder.to_owned());
        let mut entries = Vec::new();
        for entry in listing.map(Result::unwrap) {
            let name = entry.file_name().into_string().unwrap();
            let metadata = entry.metadata()?;
            entries.push(if metadata.is_dir() {
                Entry::folder(name)
            } else {
                Entry::file(name, metadata.len())
            });
        }
        Ok(entries)
    }
}
