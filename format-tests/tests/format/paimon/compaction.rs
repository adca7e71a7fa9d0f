//! What a compaction refuses, reuses and looks up. `histories` has the random cases.

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use pagehop::compaction::{Compaction, CompactionOptions, Reusable};
use pagehop::roaring::{RoaringBitmap, RoaringTreemap};
use pagehop::{DataFile, ErrorKind, Result, Retractions, Revision, ScanOptions, Storage, Table};

use super::histories::outputs;
use super::rows::lines;
use super::writer::{File, Record, Written, data_file_name};
use super::{drain, sample};
use crate::support::assert_mentions;

const PARTIAL_UPDATE: (&str, &str) = ("merge-engine", "partial-update");
const VECTORS: (&str, &str) = ("deletion-vectors.enabled", "true");
const THIN: (&str, &str) = ("data-file.thin-mode", "true");
const INSERT: i8 = 0;
const DELETE: i8 = 3;

/// One record of the key 1.
fn commit(sequence_number: i64, kind: i8, a: Option<i64>, b: Option<i64>) -> File {
    File { records: vec![Record { values: [Some(1), a, b], sequence_number, kind }], ..File::default() }
}

fn files_at(table: &Table, positions: &[usize]) -> Vec<DataFile> {
    let mut files = table.files().wait().unwrap();
    files.retain(|file| positions.iter().any(|&position| file.name() == data_file_name(position)));
    files
}

/// How many records the plain merge of these files has.
fn merge(table: &Table, files: &[DataFile], retractions: Retractions) -> Result<usize> {
    Ok(drain(table.compact(files, retractions, &ScanOptions::new()))?.0.num_rows())
}

fn plan(table: &Table, positions: &[usize], options: &CompactionOptions) -> Result<Compaction> {
    table.plan_compaction(&files_at(table, positions), options, &ScanOptions::new()).wait()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T>, words: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    for word in words {
        assert_mentions(&error, word);
    }
}

#[test]
fn runs_that_are_not_adjacent_are_refused_if_a_row_would_change() {
    let commits = [
        commit(1, INSERT, Some(10), None),
        commit(2, INSERT, Some(20), None),
        commit(3, INSERT, None, Some(5)),
    ];
    let written = Written::new(&[PARTIAL_UPDATE], &commits);
    let table = written.open();
    assert_refused(
        merge(&table, &files_at(&table, &[0, 2]), Retractions::Keep),
        &["k = 1", "data-1.parquet", "not adjacent"],
    );
    assert_refused(plan(&table, &[0, 2], &CompactionOptions::to_level(0)), &["k = 1"]);
    assert_eq!(merge(&table, &files_at(&table, &[1, 2]), Retractions::Keep).unwrap(), 1);

    // Neither the newest record nor a sum depends on the order.
    let sum = [("merge-engine", "aggregation"), ("fields.default-aggregate-function", "sum")];
    for options in [&[][..], &sum] {
        let written = Written::new(options, &commits);
        let table = written.open();
        assert_eq!(merge(&table, &files_at(&table, &[0, 2]), Retractions::Keep).unwrap(), 1);
    }
}

#[test]
fn a_retraction_is_dropped_only_if_it_hides_nothing() {
    let deleted = [commit(1, INSERT, Some(1), Some(1)), commit(2, DELETE, None, Some(9))];
    let written = Written::new(&[], &deleted);
    let table = written.open();
    assert_refused(
        merge(&table, &files_at(&table, &[1]), Retractions::Drop),
        &["k = 1", "data-0.parquet", "retraction"],
    );
    assert_eq!(merge(&table, &files_at(&table, &[1]), Retractions::Keep).unwrap(), 1);
    assert_eq!(merge(&table, &files_at(&table, &[0, 1]), Retractions::Drop).unwrap(), 0);

    // A later commit shows through only if its sequence field is behind.
    let late = [&deleted[..], &[commit(3, INSERT, Some(2), Some(2))]].concat();
    let written = Written::new(&[], &late);
    assert_eq!(merge(&written.open(), &files_at(&written.open(), &[0, 1]), Retractions::Drop).unwrap(), 0);
    let written = Written::new(&[("sequence.field", "b")], &late);
    assert_refused(
        merge(&written.open(), &files_at(&written.open(), &[0, 1]), Retractions::Drop),
        &["data-2.parquet"],
    );
}

#[test]
fn a_delete_that_would_be_folded_away_is_refused_unless_that_is_allowed() {
    let commits = [
        commit(1, INSERT, Some(1), Some(1)),
        commit(2, DELETE, None, None),
        commit(3, INSERT, Some(2), None),
    ];
    let written =
        Written::new(&[PARTIAL_UPDATE, ("partial-update.remove-record-on-delete", "true")], &commits);
    let table = written.open();
    assert_refused(plan(&table, &[1, 2], &CompactionOptions::to_level(0)), &["retraction"]);
    let allowed = plan(&table, &[1, 2], &CompactionOptions::to_level(0).allow_changed_rows(true)).unwrap();
    let (records, _) = outputs(allowed.read(&ScanOptions::new()).unwrap());
    assert_eq!(records, commit(3, INSERT, Some(2), None).records);
}

#[test]
fn a_lookup_must_not_drop_a_retraction_that_hides_a_record_of_level_0() {
    let commits = [
        File { level: 5, ..commit(1, INSERT, Some(1), Some(1)) },
        commit(2, DELETE, None, Some(9)),
        commit(3, INSERT, Some(2), Some(2)),
    ];
    let lookup = ("changelog-producer", "lookup");
    let to_top = CompactionOptions::to_top_level();
    let written = Written::new(&[lookup, ("sequence.field", "b")], &commits);
    assert_refused(plan(&written.open(), &[0, 1], &to_top), &["k = 1", "data-2.parquet"]);
    let written = Written::new(&[lookup], &commits);
    assert!(plan(&written.open(), &[0, 1], &to_top).unwrap().drops_retractions());
}

#[test]
fn no_file_moves_past_one_that_has_both_older_and_newer_records() {
    let mut around = File::of_keys([1, 2], 1, 0);
    around.records[1].sequence_number = 5;
    let written = Written::new(&[("changelog-producer", "lookup")], &[around, File::of_keys([1], 3, 0)]);
    assert_refused(plan(&written.open(), &[1], &CompactionOptions::to_level(4)), &["data-0.parquet"]);
}

#[test]
fn a_file_at_the_top_stays_unchanged_even_above_the_levels_of_the_options() {
    let files = [File::of_keys(0..10, 1, 7), File::of_keys(20..30, 2, 4)];
    let written = Written::new(&[], &files);
    let compaction = plan(&written.open(), &[0, 1], &CompactionOptions::to_top_level()).unwrap();
    assert_eq!(compaction.level(), 7);
    let reusable = Vec::from_iter(compaction.parts().iter().map(|part| part.reusable()));
    assert!(matches!(reusable[..], [Some(Reusable::Unchanged(_)), Some(Reusable::File(_))]), "{reusable:?}");
}

#[test]
fn files_of_another_snapshot_or_table_are_refused_unless_they_are_unchanged() {
    let old = [
        File::of_keys(0..10, 1, 5),
        File::of_keys(10..20, 1, 5),
        File::of_keys(20..30, 1, 4),
        File::of_keys(30..40, 1, 5),
    ];
    let written = Written::new(&[VECTORS], &old);
    let earlier = written.open();
    let with_deletes = File { deleted: RoaringBitmap::from_iter([3]), ..old[1].clone() };
    written.commit(2, &[old[0].clone(), with_deletes, File { level: 5, ..old[2].clone() }]);
    let table = written.open();

    assert_eq!(merge(&table, &files_at(&earlier, &[0]), Retractions::Drop).unwrap(), 10);
    assert_refused(
        merge(&table, &files_at(&earlier, &[1]), Retractions::Drop),
        &["other deleted rows", "snapshot 2"],
    );
    assert_refused(merge(&table, &files_at(&earlier, &[2]), Retractions::Drop), &["another level"]);
    assert_refused(merge(&table, &files_at(&earlier, &[3]), Retractions::Drop), &["no file of snapshot 2"]);
    let mixed = [files_at(&table, &[0]), files_at(&earlier, &[1])].concat();
    assert_refused(merge(&table, &mixed, Retractions::Drop), &["other deleted rows"]);

    let twin = Written::new(&[VECTORS], &old);
    let foreign = files_at(&twin.open(), &[0]);
    assert_refused(merge(&table, &foreign, Retractions::Drop), &["no file of"]);
    let planned = table.plan_compaction(&foreign, &CompactionOptions::to_level(5), &ScanOptions::new());
    assert_refused(planned.wait(), &["no file of"]);
}

#[test]
fn an_output_level_must_leave_the_tree_in_order() {
    let files = [
        File::of_keys(0..10, 1, 5),
        File::of_keys(20..30, 1, 5),
        File::of_keys(40..50, 1, 5),
        File::of_keys(0..10, 2, 3),
        File::of_keys(0..10, 3, 0),
        File::of_keys(0..10, 4, 0),
    ];
    let written = Written::new(&[("changelog-producer", "lookup")], &files);
    let table = written.open();
    let to = |positions: &[usize], level| plan(&table, positions, &CompactionOptions::to_level(level));
    assert_refused(to(&[4, 5], 6), &["levels 0 to 5"]);
    assert_refused(to(&[3], 2), &["cannot move down"]);
    assert_refused(to(&[4, 5], 3), &["data-3.parquet", "adjacent"]);
    assert_refused(to(&[5], 2), &["data-4.parquet", "adjacent"]);
    assert_refused(to(&[0, 2], 5), &["data-1.parquet", "one sorted run"]);
    assert_refused(to(&[], 5), &["at least one"]);
    assert!(!to(&[4], 2).unwrap().drops_retractions());
    assert!(to(&[0, 3], 5).unwrap().drops_retractions());
}

#[test]
fn level_0_is_looked_up_in_the_pages_of_its_keys() {
    let base = File { deleted: RoaringBitmap::from_iter([7, 4000]), ..File::of_keys(0..5000, 1, 5) };
    let written = Written::new(&[VECTORS], &[base, File::of_keys([7, 120, 121, 4999, 6000], 2, 0)]);
    let table = written.open();
    let planning =
        table.plan_compaction(&files_at(&table, &[1]), &CompactionOptions::to_level(4), &ScanOptions::new());
    let (compaction, metrics) = planning.wait_with_metrics().unwrap();

    let [(file, deleted)] = compaction.deletion_vectors() else { panic!("{compaction:?}") };
    assert_eq!(file.name(), data_file_name(0));
    assert_eq!(*deleted, RoaringTreemap::from_iter([7, 120, 121, 4000, 4999]));
    // The sought keys, then their kinds too, and both in three of the base's hundred pages.
    assert!(metrics.pages_read <= 1 + 2 + 2 * 3, "{metrics:?}");
    let [part] = compaction.parts() else { panic!("{compaction:?}") };
    assert!(matches!(part.reusable(), Some(Reusable::File(file)) if file.name() == data_file_name(1)));
}

#[test]
fn row_groups_that_meet_no_other_key_can_be_copied() {
    let in_groups = |file| File { group_rows: Some(100), ..file };
    let base = File { deleted: RoaringBitmap::from_iter([650]), ..File::of_keys(0..1000, 1, 5) };
    let files = [base, File::of_keys([250, 899], 2, 4), File::of_keys(2000..2100, 3, 4)].map(in_groups);
    let written = Written::new(&[THIN, VECTORS], &files);
    let compaction = plan(&written.open(), &[0, 1, 2], &CompactionOptions::to_level(5)).unwrap();

    let mut parts = Vec::new();
    for part in compaction.parts() {
        let (records, _) = outputs(part.read(&ScanOptions::new()).unwrap());
        let reused = match part.reusable() {
            Some(Reusable::RowGroups { row_groups, .. }) => format!("groups {row_groups:?}"),
            Some(Reusable::File(file)) => file.name().to_owned(),
            _ => "nothing".to_owned(),
        };
        parts.push(format!("{} to {}: {reused}", records[0].key(), records[records.len() - 1].key()));
    }
    let expected = [
        "0 to 199: groups 0..2",
        "200 to 299: nothing",
        "300 to 599: groups 3..6",
        "600 to 699: nothing",
        "700 to 799: groups 7..8",
        "800 to 899: nothing",
        "900 to 999: groups 9..10",
        "2000 to 2099: data-2.parquet",
    ];
    assert_eq!(parts, expected);

    // Without thin mode, a new file has a column that these lack.
    let written = Written::new(&[VECTORS], &files);
    let compaction = plan(&written.open(), &[0, 1], &CompactionOptions::to_level(5)).unwrap();
    assert!(compaction.parts().iter().all(|part| part.reusable().is_none()), "{compaction:?}");
}

#[test]
fn records_expire_before_the_merge_in_seconds_or_milliseconds() {
    const NOW: i64 = 1_700_000_000;
    let times = [
        Some(NOW - 61),
        Some(NOW - 60),
        Some((NOW - 60) * 1000 - 1),
        Some((NOW - 60) * 1000),
        None,
        Some(NOW),
    ];
    let record =
        |(key, time)| Record { values: [Some(key), None, time], sequence_number: key + 1, kind: INSERT };
    let base = File { level: 5, records: (0..).zip(times).map(record).collect(), ..File::default() };
    let expired_update =
        File { records: vec![Record { sequence_number: 9, ..record((5, Some(0))) }], ..File::default() };
    let expiry = [("record-level.expire-time", "1 min"), ("record-level.time-field", "b")];
    let options = CompactionOptions::to_level(5).now(NOW * 1000 + 999);

    let written = Written::new(&expiry, &[base.clone(), expired_update]);
    let (records, _) =
        outputs(plan(&written.open(), &[0, 1], &options).unwrap().read(&ScanOptions::new()).unwrap());
    assert_eq!(records, [1, 3, 4, 5].map(|row| base.records[row].clone()));
    assert!(plan(&written.open(), &[0], &options).unwrap().parts()[0].reusable().is_none());

    // An update of an expired row is logged as an insert, and the old row must not stay beside it.
    let update =
        File { records: vec![Record { sequence_number: 9, ..record((0, Some(NOW))) }], ..File::default() };
    let written = Written::new(
        &[&expiry[..], &[VECTORS, ("changelog-producer", "lookup")]].concat(),
        &[base, update.clone()],
    );
    let compaction = plan(&written.open(), &[1], &CompactionOptions::to_level(4).now(NOW * 1000)).unwrap();
    assert_eq!(compaction.deletion_vectors()[0].1, RoaringTreemap::from_iter([0]));
    assert_eq!(
        outputs(compaction.read(&ScanOptions::new()).unwrap()),
        (update.records.clone(), update.records)
    );
}

#[test]
fn a_file_tells_what_a_picker_and_a_commit_need() {
    let mut file = File { deleted: RoaringBitmap::from_iter([2, 5]), ..File::of_keys(10..20, 7, 3) };
    file.records[4] = Record { values: [Some(14), None, Some(-1)], sequence_number: 9, kind: DELETE };
    let written =
        Written::new(&[VECTORS], &[file, File::of_keys(19..25, 10, 0), File::of_keys(20..25, 11, 0)]);
    let table = written.open();
    let [file, touching, beyond] = [0, 1, 2].map(|position| files_at(&table, &[position]).remove(0));

    assert_eq!(file.key_range().unwrap()["k"].as_primitive::<Int64Type>().values(), &[10, 19]);
    assert!(file.overlaps(&touching) && !file.overlaps(&beyond));
    assert_eq!((file.sequence_numbers(), file.schema_id(), file.retractions()), (7..=9, 0, Some(1)));
    assert_eq!(table.deletion_vector(&file).wait().unwrap(), RoaringTreemap::from_iter([2, 5]));
    let statistics = file.statistics().unwrap();
    assert_eq!((statistics[1].name.as_str(), statistics[1].nulls), ("a", Some(1)));
    assert_eq!(statistics[2].bounds.as_primitive::<Int64Type>().values(), &[-1, 7]);
    let identity = file.identity();
    assert_eq!((identity.name.as_str(), identity.level, identity.total_buckets), ("data-0.parquet", 3, 1));

    let orders = Table::open_in(&Storage::default(), &*sample("orders"), &Revision::latest()).wait().unwrap();
    for file in orders.files().wait().unwrap() {
        let region = lines(&file.partition_values().unwrap(), &[]).remove(0);
        assert_eq!(file.partition(), format!("region={}/", region.trim_matches('"')));
    }
}
