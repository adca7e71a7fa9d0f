//! Metadata that contradicts other metadata fails a read.

use std::fs;
use std::path::Path;
use std::sync::mpsc;

use apache_avro::types::Value as Avro;
use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use pagehop::{ErrorKind, Result, Revision, ScanOptions, Storage, StorageOptions, Table, col};

use super::forgery::{Forgery, field, number, replace_bytes, set, text};
use super::writer::{File, Written};
use super::{drain, sample};
use crate::support::assert_mentions;

const VECTOR_FILE: &str = "_DELETIONS_VECTORS_RANGES.0.f0";
const UUID: &str = "9cd88263-fadd-4886-bdac-4db49a10a08b";

/// Both a scan and a count must fail.
#[track_caller]
fn assert_refused(forgery: &Forgery, options: &ScanOptions, cause: &str) {
    let table = forgery.open();
    for error in [drain(table.scan(options)).unwrap_err(), table.count(options).wait().unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
        assert_mentions(error, cause);
    }
}

fn all() -> ScanOptions {
    ScanOptions::new()
}

fn count(forgery: &Forgery, options: &ScanOptions) -> u64 {
    forgery.open().count(options).wait().unwrap()
}

/// `data-0.parquet` has ten rows, of which a vector hides three, and `data-1.parquet` has `other_rows`.
fn two_files(other_rows: i64) -> Forgery {
    let files = [
        File { deleted: [1, 2, 3].into(), ..File::of_keys(0..10, 1, 5) },
        File::of_keys(10..10 + other_rows, 1, 5),
    ];
    Forgery::of(&Written::new(&[("deletion-vectors.enabled", "true")], &files).path(""))
}

fn deletion_of(entry: &Avro) -> Avro {
    let mut deletion = entry.clone();
    set(&mut deletion, "_KIND", 1);
    deletion
}

#[test]
fn a_deletion_vector_for_no_live_file_is_an_error() {
    for (path, value) in
        [(VECTOR_FILE, Avro::from("data-2.parquet")), (VECTOR_FILE, "x".into()), ("_BUCKET", 1.into())]
    {
        let forgery = two_files(5);
        forgery.index_manifest(|entries| set(&mut entries[0], path, value.clone()));
        assert_refused(&forgery, &all(), "no live file");
    }
    let forgery = two_files(5);
    forgery.index_manifest(|entries| entries.push(entries[0].clone()));
    assert_refused(&forgery, &all(), "two deletion vectors");
}

/// Puts each partition of `orders` in a manifest of its own, so that a filter on one skips the other.
fn orders_in_two_manifests() -> Forgery {
    let forgery = Forgery::of(&sample("orders"));
    let mut all_entries = Vec::new();
    forgery.manifests(|entries| all_entries.append(entries));
    let (east, west): (Vec<_>, Vec<_>) = all_entries.into_iter().partition(|entry| {
        matches!(field(&mut entry.clone(), "_PARTITION"), Avro::Bytes(row) if row[12..].starts_with(b"east"))
    });
    let mut groups = [east, west].into_iter();
    forgery.manifests(|entries| entries.extend(groups.next().unwrap_or_default()));
    let mut regions = [b"east", b"west"].into_iter();
    forgery.lists(|list| {
        for (listed, region) in list.iter_mut().zip(&mut regions) {
            replace_bytes(listed, "_PARTITION_STATS._MIN_VALUES", b"east", region);
            replace_bytes(listed, "_PARTITION_STATS._MAX_VALUES", b"west", region);
            set(listed, "_MIN_LEVEL", 0);
            set(listed, "_MAX_LEVEL", 5);
        }
    });
    forgery
}

#[test]
fn a_skipped_manifest_neither_causes_an_error_nor_hides_one() {
    let east = all().filter(col("region").eq("east"));
    let forgery = orders_in_two_manifests();
    assert_eq!(forgery.open().explain(&east).wait().unwrap().pruned.manifests_skipped, 1);
    assert_eq!(count(&forgery, &east), 700);

    forgery.index_manifest(|entries| {
        for entry in entries {
            replace_bytes(entry, "_PARTITION", b"east", b"eass");
        }
    });
    assert_refused(&forgery, &east, "no live file");
}

#[test]
fn a_vector_that_a_compaction_left_behind_is_passed_over() {
    // The second file has the seven rows that were left of the first.
    let rewritten = two_files(7);
    rewritten.manifests(|entries| entries.push(deletion_of(&entries[0])));
    assert_eq!(count(&rewritten, &all()), 7);

    // Here the vector may just as well be the second file's.
    let doubtful = two_files(5);
    doubtful.manifests(|entries| entries.push(deletion_of(&entries[0])));
    assert_eq!(count_and_warnings(&doubtful), (5, 1));
    assert_mentions(&doubtful.open().verify().unwrap()[0], "it may be that of data-1.parquet");

    // Once manifests are merged, nothing is left of the file but its name in the index manifest.
    let merged = two_files(5);
    merged.manifests(|entries| drop(entries.remove(0)));
    merged.index_manifest(|entries| set(&mut entries[0], VECTOR_FILE, format!("data-{UUID}-0.parquet")));
    assert_eq!(count(&merged, &all()), 5);
    assert_mentions(&merged.open().verify().unwrap()[0], "no live file");
}

fn count_and_warnings(forgery: &Forgery) -> (u64, usize) {
    let (sender, warnings) = mpsc::channel();
    let storage = Storage::new(StorageOptions::new().on_warning(move |_| sender.send(()).unwrap()));
    let table = Table::open_in(&storage, forgery.root(), &Revision::latest()).wait().unwrap();
    (table.count(&all()).wait().unwrap(), warnings.try_iter().count())
}

#[test]
fn a_vector_for_a_sibling_that_no_manifest_knows_is_an_error_unless_manifests_may_be_merged() {
    let forgery = two_files(5);
    forgery.manifests(|entries| {
        entries.remove(0);
        set(&mut entries[0], "_FILE._FILE_NAME", format!("data-{UUID}-1.parquet"));
    });
    forgery.index_manifest(|entries| set(&mut entries[0], VECTOR_FILE, format!("data-{UUID}-0.parquet")));
    assert_refused(&forgery, &all(), "it may be that of");
    forgery.first_schema(|schema| schema["options"]["manifest.merge-min-count"] = "2".into());
    assert_eq!(count_and_warnings(&forgery), (5, 1));
}

#[test]
fn each_deletion_must_undo_one_addition() {
    type Edit = fn(&mut Vec<Avro>);
    let edits: [(Edit, &str); 4] = [
        (|entries| entries[1] = deletion_of(&entries[1]), "data-1.parquet, which they never add"),
        (|entries| entries.push(entries[1].clone()), "data-1.parquet twice"),
        (
            |entries| entries.extend([entries[1].clone(), deletion_of(&entries[1])]),
            "add the data file data-1",
        ),
        (|entries| entries.extend(vec![deletion_of(&entries[1]); 2]), "delete the data file data-1"),
    ];
    for (edit, cause) in edits {
        assert_refused(two_files(5).manifests(edit), &all(), cause);
    }
}

#[test]
fn the_row_total_must_be_that_of_the_live_files() {
    let forgery = two_files(5);
    forgery.snapshot(|snapshot| snapshot["totalRecordCount"] = 15.into());
    assert_eq!(count(&forgery, &all()), 12);
    forgery.manifests(|entries| drop(entries.remove(1)));
    assert_refused(&forgery, &all(), "a total of 15 rows, but its manifests list 10");
    assert_eq!(count(&forgery, &all().use_indexes(false)), 7);

    // The totals of a table that an old release began are wrong for good.
    forgery.first_schema(|schema| schema["version"] = 1.into());
    assert_eq!(count(&forgery, &all()), 7);

    assert_refused(two_files(5).set_in_entries("_FILE._ROW_COUNT", i64::MAX), &all(), "claim a total of");
}

#[test]
fn a_manifest_must_be_as_its_list_says() {
    let with_listed = |edit: fn(&mut Avro)| {
        let forgery = Forgery::of(&sample("accounts"));
        forgery.lists(|list| {
            for listed in list {
                edit(listed);
            }
        });
        forgery
    };
    let moved_count = with_listed(|listed| {
        for (name, change) in [("_NUM_ADDED_FILES", -1), ("_NUM_DELETED_FILES", 1)] {
            let count = number(listed, name);
            set(listed, name, count + change);
        }
    });
    assert_refused(&moved_count, &all(), "files where its list says");
    assert_refused(&with_listed(|listed| set(listed, "_MAX_BUCKET", 0)), &all(), "is in bucket 1");
    assert_refused(&with_listed(|listed| set(listed, "_MAX_LEVEL", 0)), &all(), "is at level 5");
    assert_refused(two_files(5).set_in_entries("_FILE._LEVEL", -6), &all(), "negative level");

    let mut name = String::new();
    let repeated = Forgery::of(&sample("accounts"));
    repeated.lists(|list| {
        if name.is_empty() {
            name = text(&mut list[0], "_FILE_NAME");
            list.push(list[0].clone());
        }
    });
    assert_refused(&repeated, &all(), &format!("{name} twice"));
}

/// The values of a table's first column, sorted.
fn keys(root: &Path, column: &str) -> Result<Vec<i32>> {
    let (rows, _) = drain(Table::open(root)?.scan(&all().columns([column]).threads(1)))?;
    let mut keys = rows.column(0).as_primitive::<Int32Type>().values().to_vec();
    keys.sort_unstable();
    Ok(keys)
}

/// Calls `check` with one bit of an Avro file flipped, for every `step`th bit after its header.
fn for_each_flip(path: &Path, step: usize, mut check: impl FnMut(String)) {
    let intact = fs::read(path).unwrap();
    let sync_marker = &intact[intact.len() - 16..];
    let header_len = intact.windows(16).position(|window| window == sync_marker).unwrap() + 16;
    for bit in (header_len * 8..intact.len() * 8).step_by(step) {
        let mut damaged = intact.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        fs::write(path, damaged).unwrap();
        check(format!("bit {} of byte {} of {}", bit % 8, bit / 8, path.display()));
    }
    fs::write(path, intact).unwrap();
}

#[test]
fn no_flipped_bit_in_an_index_manifest_brings_deleted_rows_back() {
    let forgery = Forgery::of(&sample("orders"));
    forgery.index_manifest(|_| {});
    let index_manifest = forgery.uncompress().pop().unwrap();
    let right = keys(forgery.root(), "order_id").unwrap();
    assert_eq!(right.len(), 1500);
    for_each_flip(&index_manifest, 3, |place| {
        assert!(keys(forgery.root(), "order_id").map_or(true, |keys| keys == right), "{place}");
    });
}

fn files_at_level_0(root: &Path) -> Result<usize> {
    Ok(Table::open(root)?.files().wait()?.iter().filter(|file| file.level() == 0).count())
}

#[test]
fn a_flipped_bit_in_a_manifest_changes_no_rows_unnoticed() {
    for (name, column) in [("orders", "order_id"), ("accounts", "account_id")] {
        let forgery = Forgery::of(&sample(name));
        let right = keys(forgery.root(), column).unwrap();
        let right_at_level_0 = files_at_level_0(forgery.root()).unwrap();
        for path in forgery.uncompress() {
            for_each_flip(&path, 29, |place| {
                let Ok(keys) = keys(forgery.root(), column) else { return };
                // Nothing contradicts a level of 0, at which deletion vectors hide a file.
                let is_hidden = keys.iter().all(|key| right.binary_search(key).is_ok())
                    && files_at_level_0(forgery.root()).unwrap() > right_at_level_0;
                if keys != right && !is_hidden {
                    // Only the data contradicts a false key range or count of retractions.
                    let findings = forgery.open().verify().unwrap();
                    assert!(
                        findings.iter().any(|finding| finding.to_string().contains("statistics")),
                        "{place}"
                    );
                }
            });
        }
    }
}
