//! What data evolution and row tracking let a scan skip, and what they refuse.

use std::collections::HashSet;

use apache_avro::types::Value as Avro;
use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_select::filter::filter_record_batch;
use pagehop::{ChangeMode, Revision, ScanOptions, SkipReason, Split, Storage, Table, col};

use super::{location, open, scan};
use crate::paimon::drain;
use crate::paimon::forgery::{Forgery, field, number, set};
use crate::paimon::rows::{assert_same_rows, lines};
use crate::support::assert_mentions;

/// Two ranges of rows. Only the oldest file of each has `id`, and newer ones have won other columns.
const UPDATED: &str = "evolution_updated";

/// The last snapshot in which columns have been written anew over deleted rows.
fn with_vectors() -> Table {
    let at = |id| {
        Table::open_in(&Storage::default(), &*location("evolution_vectors"), &Revision::snapshot(id))
            .wait()
            .unwrap()
    };
    let has_both = |table: &Table| {
        let files = table.files().wait().unwrap();
        files.len() > 3 && files.iter().any(|file| file.deleted_rows() > Some(0))
    };
    (1..=open("evolution_vectors").snapshot_id().unwrap()).rev().map(at).find(has_both).unwrap()
}

#[test]
fn a_filter_on_one_file_skips_the_pages_of_the_others() {
    let columns = ScanOptions::new().columns(["a", "b", "c"]);
    let (all, whole) = scan(UPDATED, &columns);
    let (ids, _) = scan(UPDATED, &ScanOptions::new().columns(["id"]));
    let id = lines(&ids, &[])[150].trim_matches('"').parse::<i32>().unwrap();

    let (rows, metrics) = scan(UPDATED, &columns.clone().filter(col("id").eq(id)));
    assert_eq!(lines(&rows, &[]), lines(&all.slice(150, 1), &[]));
    assert!(metrics.files_read > 2, "{metrics:?}");
    // One page of each of the four columns.
    assert_eq!(metrics.pages_read, 4);
    assert!(whole.pages_read >= 36, "{whole:?}");
    assert!(metrics.pages_skipped.by(SkipReason::Filter) > 0);
}

#[test]
fn a_file_that_wins_no_wanted_column_is_not_opened() {
    let (_, metrics) = scan(UPDATED, &ScanOptions::new().columns(["id"]));
    assert_eq!(metrics.files_read, 2);
    assert!(open(UPDATED).files().wait().unwrap().len() > 4);
}

#[test]
fn a_filter_on_row_ids_reads_only_their_pages() {
    let options = ScanOptions::new().columns(["_ROW_ID", "id"]).filter(col("_ROW_ID").is_in([3, 5, 1199]));
    let (rows, metrics) = scan(UPDATED, &options);
    assert_eq!(rows.column(0).as_primitive::<Int64Type>().values(), &[3, 5, 1199]);
    assert_eq!(metrics.pages_read, 2);

    let (_, metrics) = scan(UPDATED, &options.filter(col("_ROW_ID").gt(5000)));
    assert_eq!(metrics.files_read, 0);
}

#[test]
fn a_limit_stops_the_filter_and_the_other_files() {
    let options = ScanOptions::new().columns(["a", "b", "c"]).filter(!col("id").is_in([-7777, 7777]));
    let (rows, limited) = scan(UPDATED, &options.clone().limit(5).batch_size(10));
    assert_eq!(rows.num_rows(), 5);
    assert!(limited.pages_read <= 4, "{limited:?}");
}

#[test]
fn rows_are_named_by_the_file_that_has_their_deletion_vector() {
    let table = with_vectors();
    let files = table.files().wait().unwrap();
    for columns in [&["a"][..], &["id"], &["id", "a", "b"]] {
        let options = ScanOptions::new().columns(columns.to_vec()).file_names("file").row_numbers("row");
        let (rows, _) = drain(table.scan(&options)).unwrap();
        let names = rows.column_by_name("file").unwrap().as_string_view();
        let positions = rows.column_by_name("row").unwrap().as_primitive::<Int64Type>();
        for file in files.iter().filter(|file| file.deleted_rows() > Some(0)) {
            let deleted = table.deletion_vector(file).wait().unwrap();
            let found = names.iter().zip(positions.values()).filter(|(name, _)| *name == Some(file.name()));
            let live = (0..file.rows()).filter(|row| !deleted.contains(*row));
            assert!(found.map(|(_, &row)| row as u64).eq(live), "{columns:?}");
        }
    }
}

#[test]
fn shares_of_a_group_are_the_same_whichever_files_are_read() {
    let table = with_vectors();
    let splits = table.plan(&ScanOptions::new().split_size(1000)).wait().unwrap();
    let mut found = Vec::new();
    for (number, split) in splits.iter().enumerate() {
        let split = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
        let split =
            if number % 2 == 0 { split.with_columns(["id"]) } else { split.with_columns(["id", "a"]) };
        let (rows, _) = drain(split.read(&Storage::default(), &ScanOptions::new())).unwrap();
        found.extend(lines(&rows.project(&[0]).unwrap(), &[]));
    }
    let (all, _) = drain(table.scan(&ScanOptions::new().columns(["id"]))).unwrap();
    assert_same_rows(found, lines(&all, &[]), "shares");
}

#[test]
fn an_explanation_has_each_file_that_is_read() {
    let options = ScanOptions::new().columns(["a", "b", "c"]).filter(col("id").eq(-350));
    let explanation = open(UPDATED).explain(&options).wait().unwrap();
    let pages = explanation.files.iter().flat_map(|file| &file.row_groups).flat_map(|group| &group.chunks);
    let read = pages.flat_map(|chunk| &chunk.pages).filter(|page| page.skipped.is_none()).count();
    assert!(explanation.files.len() > 1);
    assert_eq!(read, 4);
}

#[test]
fn metadata_that_would_let_a_wrong_file_win_is_an_error() {
    let fails = |edit: &dyn Fn(&mut Avro), cause: &str| {
        let forgery = Forgery::of(&location(UPDATED));
        let is_partial = |entry: &mut Avro| *field(entry, "_FILE._WRITE_COLS") != Avro::Null;
        forgery.manifests(|entries| {
            for entry in entries {
                if is_partial(entry) {
                    edit(entry);
                }
            }
        });
        assert_mentions(drain(forgery.open().scan(&ScanOptions::new())).unwrap_err(), cause);
    };
    fails(&|entry| set(entry, "_FILE._WRITE_COLS.0", "z"), r#"lists "z", which is no column"#);
    let shift = |entry: &mut Avro| {
        let first = number(entry, "_FILE._FIRST_ROW_ID");
        set(entry, "_FILE._FIRST_ROW_ID", first + 1);
    };
    fails(&shift, "share only some of their row ids");
    fails(&|entry| set(entry, "_FILE._FIRST_ROW_ID", i64::MAX), "out of range");
}

#[test]
fn a_table_without_row_tracking_has_no_hidden_columns() {
    let table = open("variant_shredded");
    assert_mentions(table.schema(&ScanOptions::new().columns(["_ROW_ID"])).unwrap_err(), "_ROW_ID");
    assert_mentions(table.row_tracking().unwrap_err(), "row-tracking.enabled");
}

fn delta_of(table: &Table, id: i64, options: &ScanOptions) -> RecordBatch {
    let changes = table.changes(&Revision::snapshot(id - 1), &Revision::snapshot(id), ChangeMode::Delta);
    drain(changes.wait().unwrap().scan(options)).unwrap().0
}

#[test]
fn a_commit_of_only_blobs_or_vectors_has_a_delta() {
    for (name, column) in [("blob_updated", "picture"), ("vector_files_updated", "embedding")] {
        let table = open(name);
        let options = ScanOptions::new().columns(["_ROW_ID", "id", column]);
        let mut updated_values = 0;
        for id in 1..=table.snapshot_id().unwrap() {
            let delta = delta_of(&table, id, &options.clone().filter(col("id").is_null()));
            let is_written = (0..delta.num_rows()).map(|row| Some(delta.column(3).is_valid(row))).collect();
            let written = filter_record_batch(&delta.project(&[1, 3]).unwrap(), &is_written).unwrap();
            let after = Table::open_in(&Storage::default(), &*location(name), &Revision::snapshot(id));
            let (rows, _) = drain(after.wait().unwrap().scan(&options)).unwrap();
            let rows: HashSet<_> = lines(&rows.project(&[0, 2]).unwrap(), &[]).into_iter().collect();
            updated_values += lines(&written, &[]).iter().filter(|line| rows.contains(*line)).count();
        }
        assert!(updated_values > 0, "{name}");
    }
}

#[test]
fn a_delta_has_nulls_in_a_not_null_column_that_its_commit_did_not_write() {
    let forgery = Forgery::of(&location(UPDATED));
    forgery.first_schema(|schema| schema["fields"][0]["type"] = "INT NOT NULL".into());
    let table = forgery.open();
    let options = ScanOptions::new().columns(["id"]);
    let deltas = (1..=table.snapshot_id().unwrap()).map(|id| delta_of(&table, id, &options));
    assert!(deltas.map(|delta| delta.column(1).null_count()).sum::<usize>() > 0);
    assert!(!table.schema(&options).unwrap().field(0).is_nullable());
}

#[test]
fn blobs_make_more_splits_only_where_they_are_fetched() {
    // Groups of few rows are not divided. Planning opens no data file, so it takes these counts on trust.
    let forgery = Forgery::of(&location("blob_updated"));
    forgery.manifests(|entries| {
        for entry in entries {
            for path in ["_FILE._ROW_COUNT", "_FILE._FIRST_ROW_ID"] {
                let value = number(entry, path);
                set(entry, path, value * 100);
            }
        }
    });
    let plan = |column| {
        let options = ScanOptions::new().columns([column]).use_indexes(false).split_size(16 << 10);
        forgery.open().plan(&options).wait().unwrap()
    };
    assert_eq!(plan("id").len(), 1);
    let splits = plan("picture");
    assert!(splits.len() > 5, "{}", splits.len());
    // Each lists only the blob files of its own rows.
    assert!(splits[1].to_bytes().unwrap().len() < plan("id")[0].to_bytes().unwrap().len());
}

#[test]
fn the_shares_of_a_group_have_the_vectors_of_their_rows() {
    let splits = open("vector_files_updated").plan(&ScanOptions::new().split_size(1000)).wait().unwrap();
    let read = |split: &Split| drain(split.read(&Storage::default(), &ScanOptions::new())).unwrap().0;
    let found = splits.iter().flat_map(|split| lines(&read(split), &[])).collect();
    let (all, _) = scan("vector_files_updated", &ScanOptions::new());
    assert_same_rows(found, lines(&all, &[]), "shares");
}
