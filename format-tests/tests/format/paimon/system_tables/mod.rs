//! Paimon's system tables.

mod java;

use std::fs;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fastrand::Rng;
use pagehop::{
    CancelToken, DatasetOptions, ErrorKind, Readable, Result, Revision, ScanOptions, Storage, Strings,
    SystemTable, SystemTableKind, Table,
};

use super::answers::all_rows;
use super::forgery::Forgery;
use super::{drain, sample};
use crate::support::{assert_mentions, matching};

const SAMPLES: [&str; 4] = ["accounts", "events", "orders", "totals"];

fn open(table: &Path, name: &str, revision: &Revision) -> Result<Readable> {
    let location = format!("{}${name}", table.display());
    Readable::open_in(&Storage::default(), [location], revision, &DatasetOptions::new()).wait()
}

fn read(table: &Path, name: &str, revision: &Revision) -> RecordBatch {
    all_rows(open(table, name, revision).unwrap().scan(&ScanOptions::new().strings(Strings::Utf8)), name)
}

fn numbers(batch: &RecordBatch, column: &str) -> Vec<i64> {
    batch[column].as_primitive::<Int64Type>().values().to_vec()
}

fn with_option(table: &str, name: &str, value: &str) -> Forgery {
    let forgery = Forgery::of(&sample(table));
    for entry in fs::read_dir(forgery.root().join("schema")).unwrap() {
        let path = entry.unwrap().path();
        let mut schema: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        schema["options"][name] = value.into();
        fs::write(path, schema.to_string()).unwrap();
    }
    forgery
}

#[test]
fn the_metadata_of_each_snapshot_adds_up() {
    for name in SAMPLES {
        let root = sample(name);
        let snapshots = read(&root, "snapshots", &Revision::latest());
        let totals = numbers(&snapshots, "total_record_count");
        assert!(totals.len() > 1);
        for (id, total) in numbers(&snapshots, "snapshot_id").into_iter().zip(totals) {
            let at = |system_table| read(&root, system_table, &Revision::snapshot(id));
            let sum = |batch: &RecordBatch, column| numbers(batch, column).iter().sum::<i64>();
            let files = at("files");
            for rows in [&files, &at("buckets"), &at("partitions")] {
                assert_eq!(sum(rows, "record_count"), total, "{name} {id}");
                assert_eq!(sum(rows, "file_size_in_bytes"), sum(&files, "file_size_in_bytes"), "{name} {id}");
            }
            for (path, size) in
                files["file_path"].as_string::<i32>().iter().zip(numbers(&files, "file_size_in_bytes"))
            {
                assert_eq!(fs::metadata(path.unwrap()).unwrap().len(), size as u64);
            }
        }
    }
}

#[test]
fn columns_filters_limits_and_counts_apply() {
    let random = &mut Rng::with_seed(1);
    for name in SAMPLES {
        let table = Table::open(&*sample(name)).unwrap();
        for kind in SystemTableKind::ALL {
            let whole = read(&sample(name), kind.name(), &Revision::latest());
            let readable = Readable::system_table(&table, kind.name()).unwrap();
            for _ in 0..whole.num_rows().min(8) {
                java::check_query(random, &readable, &whole, &format!("{name}${}", kind.name()));
            }
        }
    }
}

#[test]
fn snapshots_that_are_not_wanted_are_not_read() {
    let snapshots =
        Table::open(&*sample("orders")).unwrap().system_table(SystemTableKind::Snapshots).unwrap();
    // The first scan takes over the cost of opening.
    drain(snapshots.scan(&ScanOptions::new())).unwrap();
    let (rows, metrics) = drain(snapshots.scan(&matching("snapshot_id = 2 AND schema_id >= 0"))).unwrap();
    assert_eq!(numbers(&rows, "snapshot_id"), [2]);
    assert_eq!(metrics.rows, 1);
    assert_eq!(metrics.bytes_read, fs::metadata(sample("orders").join("snapshot/snapshot-2")).unwrap().len());
}

#[test]
fn a_table_that_cannot_be_scanned_still_shows_its_metadata() {
    for (option, value) in [("chain-table.enabled", "true"), ("merge-engine", "newest")] {
        let forgery = with_option("accounts", option, value);
        assert_eq!(Table::open(forgery.root()).unwrap_err().kind(), ErrorKind::Unsupported);
        for name in ["snapshots", "partitions", "buckets", "files", "manifests"] {
            let count = |root: &Path| read(root, name, &Revision::latest()).num_rows();
            assert_eq!(count(forgery.root()), count(&sample("accounts")), "{name}");
        }
        assert_mentions(open(forgery.root(), "ro", &Revision::latest()).unwrap_err(), option);
    }
}

#[test]
fn query_authorization_hides_the_metadata() {
    let forgery = with_option("accounts", "query-auth.enabled", "true");
    for &kind in SystemTableKind::ALL {
        for revision in [Revision::latest(), Revision::snapshot(1)] {
            let opening = SystemTable::open_in(&Storage::default(), forgery.root(), &revision, kind);
            assert_mentions(opening.wait().unwrap_err(), "query-auth.enabled");
        }
    }
}

#[test]
fn a_file_or_folder_keeps_its_own_name() {
    let folder = tempfile::tempdir().unwrap();
    let forgery = Forgery::of(&sample("orders"));
    let table = folder.path().join("t");
    fs::rename(forgery.root(), &table).unwrap();
    let latest = Revision::latest();
    assert!(matches!(open(&table, "FILES", &latest), Ok(Readable::System(_))));

    fs::copy(sample("orders").with_file_name("expected/latest.parquet"), folder.path().join("t$files"))
        .unwrap();
    assert!(matches!(open(&table, "files", &latest), Ok(Readable::File(_))));

    let unknown = open(&table, "file", &latest).unwrap_err();
    assert_eq!(unknown.kind(), ErrorKind::InvalidArgument);
    assert_mentions(&unknown, "there is no system table $file; there are $snapshots, $schemas");
    for name in ["files", "ro", "nonsense"] {
        let missing = open(&folder.path().join("u"), name, &latest).unwrap_err();
        assert_eq!(missing.io_kind(), Some(std::io::ErrorKind::NotFound));
        assert_mentions(missing, &format!("u${name}"));
    }
    assert_mentions(open(&table, "buckets", &Revision::tag("nil")).unwrap_err(), "no tag \"nil\"");
}

#[test]
fn wrong_options_and_damage_are_named() {
    let forgery = Forgery::of(&sample("orders"));
    let snapshots = forgery.open().system_table(SystemTableKind::Snapshots).unwrap();
    let failure = |options: ScanOptions| drain(snapshots.scan(&options)).unwrap_err();
    assert_mentions(failure(ScanOptions::new().columns(["snapshot"])), "did you mean \"snapshot_id\"");
    assert_mentions(failure(matching("nope = 1")), "$snapshots: no column \"nope\"");
    assert_mentions(failure(ScanOptions::new().rows([0..1, 2..3])), "single file");
    assert_mentions(failure(ScanOptions::new().row_numbers("n")), "no row numbers");

    let token = CancelToken::new();
    token.cancel();
    assert_eq!(failure(ScanOptions::new().cancel_token(&token)).kind(), ErrorKind::Cancelled);

    fs::write(forgery.root().join("snapshot/snapshot-1"), "{").unwrap();
    assert_mentions(failure(ScanOptions::new()), "snapshot-1: bad snapshot");
}
