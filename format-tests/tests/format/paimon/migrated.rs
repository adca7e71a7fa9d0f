//! Tables with a past: files that Paimon did not write, and schemas that the stored values do not fit.
//!
//! Java wrote the tables of `format-tests/past-tables`, and its reading of them is beside each.

use std::path::{Path, PathBuf};

use arrow_array::Array;
use arrow_schema::DataType;
use pagehop::{Location, Metrics, Retractions, Revision, ScanOptions, Storage, Table};

use super::answers::{check_table_with, tables_in};
use super::drain;
use super::rows::lines;
use crate::support::{assert_mentions, matching};

/// Enough for each column to be tested several times.
const QUERIES_PER_READ: usize = 80;

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("past-tables")
}

fn location(name: &str) -> Location {
    Location::from(folder().join(name).join("table").as_path())
}

fn open(name: &str, revision: &Revision) -> Table {
    Table::open_in(&Storage::default(), location(name), revision).wait().unwrap()
}

fn check(name: &str) {
    let tables = tables_in(&folder());
    let entry = tables.iter().find(|entry| entry["name"] == name).unwrap();
    check_table_with(&folder(), entry, &location(name), QUERIES_PER_READ);
}

/// The ids of the rows that pass.
fn passing(table: &Table, filter: &str) -> (Vec<i32>, Metrics) {
    let (rows, metrics) = drain(table.scan(&matching(filter).columns(["id"]).threads(1))).unwrap();
    (lines(&rows, &[]).iter().map(|id| id.trim_matches('"').parse().unwrap()).collect(), metrics)
}

#[test]
fn verify_reports_the_false_bounds_that_scans_ignore() {
    let findings = open("migrated_bounds", &Revision::latest()).verify().unwrap();
    assert!(!findings.is_empty());
    for finding in findings {
        assert_mentions(&finding, "the manifest's value statistics give");
        assert_mentions(&finding, "pagehop ignores them");
    }
}

#[test]
fn columns_and_fields_that_a_file_lacks_are_null() {
    check("migrated_names");
}

#[test]
fn names_match_in_any_letter_case_if_the_table_says_so() {
    check("migrated_names_any_case");
}

#[test]
fn other_stored_types_are_read_as_the_type_of_their_column() {
    check("migrated_types");
}

#[test]
fn timestamps_in_any_form_are_read_in_the_precision_of_their_column() {
    check("migrated_timestamps");
}

#[test]
fn bounds_that_a_migration_got_wrong_rule_nothing_out() {
    check("migrated_bounds");
    let table = open("migrated_bounds", &Revision::latest());
    assert_eq!(passing(&table, "tiny < 0").0.len(), 43);
    assert_eq!(table.count(&matching("tiny >= 0")).wait().unwrap(), 57);
}

#[test]
fn casts_cut_long_values_and_spell_nested_ones() {
    check("altered_types");
}

#[test]
fn a_row_whose_fields_were_all_replaced_is_null() {
    check("altered_rows");
    check("altered_rows_merged");
}

#[test]
fn nulls_stay_in_a_column_that_was_made_not_null() {
    check("altered_not_null");
    check("altered_not_null_merged");
}

#[test]
fn elements_of_lists_are_equal_where_java_takes_them_for_equal() {
    check("aggregation_equality");
}

#[test]
fn decimal_sums_and_products_overflow_as_in_java() {
    check("aggregation_overflow");
}

#[test]
fn only_what_older_files_may_leave_null_becomes_nullable() {
    let nullable = |revision| {
        let schema = open("altered_not_null_merged", &revision).schema(&ScanOptions::new()).unwrap();
        let DataType::Struct(pair) = schema.field_with_name("pair").unwrap().data_type() else { panic!() };
        let fields = schema.fields().iter().chain(pair).filter(|field| field.is_nullable());
        fields.map(|field| field.name().as_str()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(nullable(Revision::snapshot(1)), "text pair list x");
    assert_eq!(nullable(Revision::latest()), "text pair list price added x");
}

#[test]
fn a_compaction_keeps_nulls_in_a_column_that_was_made_not_null() {
    for name in ["altered_not_null", "altered_not_null_merged"] {
        let table = open(name, &Revision::latest());
        let files = table.files().wait().unwrap();
        let (records, _) = drain(table.compact(&files, Retractions::Drop, &ScanOptions::new())).unwrap();
        let (null_ids, _) = passing(&table, "text IS NULL");
        assert!(!null_ids.is_empty());
        assert_eq!(records["text"].null_count(), null_ids.len());
    }
}

#[test]
fn a_projection_changes_no_timestamp_that_a_filter_tests() {
    let table = open("migrated_timestamps", &Revision::snapshot(1));
    let options = matching("span.far > TIMESTAMP '9999-01-01 00:00:00'").columns(["span.near"]);
    let (rows, _) = drain(table.scan(&options)).unwrap();
    assert_eq!(lines(&rows, &[]), [r#"["-11111111019" Nanosecond]"#]);
}

#[test]
fn a_field_that_a_file_lacks_is_null_only_within_its_row() {
    let table = open("migrated_names", &Revision::latest());
    let (rows, _) = drain(table.scan(&ScanOptions::new().columns(["place.added"]))).unwrap();
    let (null_ids, _) = passing(&table, "place IS NULL");
    assert!(null_ids.len() < rows.num_rows());
    assert_eq!(rows["place"].null_count(), null_ids.len());
}

#[test]
fn pages_are_skipped_where_the_stored_values_decide() {
    let first = Revision::snapshot(1);
    for (name, revision, filter, id) in [
        ("migrated_timestamps", &first, "micros_3 = TIMESTAMP '1969-12-31 23:59:47.654'", 0),
        ("migrated_timestamps", &first, "nanos_6 = TIMESTAMP '1969-12-31 23:59:48.888888'", 1),
        ("migrated_timestamps", &first, "millis_6 > TIMESTAMP '9999-01-01 00:00:00'", 1),
        ("migrated_timestamps", &first, "text = 'at 1'", 1),
        ("migrated_types", &first, "widened = -4.5", 5),
        ("migrated_names_any_case", &first, "place.city = 'city 0' AND username = 'user 3'", 3),
        ("altered_types", &Revision::latest(), "sorted LIKE '123%'", 123 - 500),
    ] {
        let (ids, metrics) = passing(&open(name, revision), filter);
        assert_eq!(ids, [id], "{filter}");
        assert!(metrics.pages_skipped.by(pagehop::SkipReason::PageIndex) > 0, "{filter}: {metrics:?}");
    }
}
