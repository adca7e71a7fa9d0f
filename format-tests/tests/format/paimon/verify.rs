//! `Table::verify` finds each false claim about the data, and nothing in the tables that Java writes.

use std::fs;

use apache_avro::types::Value as Avro;
use pagehop::{ErrorKind, Table};

use super::answers::{interop_folder, tables_in};
use super::forgery::{Forgery, field, number, replace_bytes, set};
use super::writer::{File, Written, binary_row};
use super::{sample, samples};
use crate::support::assert_mentions;

/// There must be findings, and each must be about this column of a file, for this cause.
#[track_caller]
fn assert_finds(table: &Table, column: &str, cause: &str) {
    let findings = table.verify().unwrap();
    assert!(!findings.is_empty(), "{cause}");
    for finding in findings {
        assert_eq!(finding.kind(), ErrorKind::Corrupt, "{finding}");
        assert!(finding.file().unwrap().ends_with(".parquet"), "{finding}");
        assert_eq!(finding.column().unwrap_or_default(), column, "{finding}");
        assert_mentions(finding, cause);
    }
}

#[test]
fn the_sample_tables_have_no_findings() {
    for table in tables_in(&samples()) {
        let findings = Table::open(&*sample(table["name"].as_str().unwrap())).unwrap().verify().unwrap();
        assert!(findings.is_empty(), "{findings:?}");
    }
}

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn freshly_written_tables_have_no_findings() {
    let folder = interop_folder();
    let mut findings = Vec::new();
    for table in tables_in(&folder) {
        let name = table["name"].as_str().unwrap();
        let found = Table::open(&*folder.join(name).join("table")).unwrap().verify().unwrap();
        if ["options_lost", "options_cut", "options_zeroed"].iter().any(|damaged| name.starts_with(damaged)) {
            assert_eq!(found.len(), 1, "{name}");
        } else if name.starts_with("migrated") {
            findings
                .extend(found.into_iter().filter(|finding| !finding.to_string().contains("pagehop ignores")));
        } else {
            findings.extend(found);
        }
    }
    let findings: Vec<String> = findings.iter().map(ToString::to_string).collect();
    assert!(findings.is_empty(), "{findings:#?}");
}

#[test]
fn each_false_statistic_is_found() {
    let mut file = File::of_keys(10..20, 7, 5);
    file.records[2].values[2] = None;
    file.records[3].kind = 3;
    let written = Written::new(&[], &[file]);
    assert!(written.open().verify().unwrap().is_empty());

    let row = |values: &[i64]| binary_row(&values.iter().copied().map(Some).collect::<Vec<_>>());
    for (path, value, column, cause) in [
        (
            "_VALUE_STATS._MIN_VALUES",
            row(&[10, 8, 7]),
            "a",
            "value statistics give the minimum 8, but there is 7",
        ),
        (
            "_VALUE_STATS._MAX_VALUES",
            row(&[19, 7, 6]),
            "b",
            "value statistics give the maximum 6, but there is 7",
        ),
        ("_VALUE_STATS._NULL_COUNTS.2", Avro::Long(0), "b", "statistics count 0 nulls, but there are 1"),
        ("_VALUE_STATS._NULL_COUNTS.1", Avro::Long(10), "a", "statistics count 10 nulls, but there are 0"),
        ("_KEY_STATS._MAX_VALUES", row(&[18]), "k", "key statistics give the maximum 18"),
        ("_MIN_KEY", row(&[11]), "k", "statistics give the key range (11) to (19), but it is (10) to (19)"),
        ("_MAX_KEY", row(&[18]), "k", "statistics give the key range (10) to (18)"),
        ("_MIN_SEQUENCE_NUMBER", Avro::Long(8), "_SEQUENCE_NUMBER", "statistics give the sequence numbers 8"),
        (
            "_MAX_SEQUENCE_NUMBER",
            Avro::Long(6),
            "_SEQUENCE_NUMBER",
            "statistics give the sequence numbers 7 to 6",
        ),
        (
            "_DELETE_ROW_COUNT",
            Avro::Long(0),
            "_VALUE_KIND",
            "statistics count 0 retractions, but there are 1",
        ),
        ("_ROW_COUNT", Avro::Long(11), "", "it has 10 rows where its manifest says 11"),
    ] {
        let forgery = Forgery::of(&written.path(""));
        assert_finds(&forgery.set_in_entries(&format!("_FILE.{path}"), value).open(), column, cause);
    }

    // Bounds may be wider than the values, and may be unknown.
    let forgery = Forgery::of(&written.path(""));
    forgery.set_in_entries("_FILE._VALUE_STATS._MIN_VALUES", binary_row(&[Some(-5), None, Some(0)]));
    forgery.set_in_entries("_FILE._VALUE_STATS._NULL_COUNTS.2", Avro::Long(-1));
    assert!(forgery.open().verify().unwrap().is_empty());
}

#[test]
fn false_bounds_of_text_are_found_in_files_of_every_schema() {
    let forgery = Forgery::of(&sample("events"));
    forgery.manifests(|entries| {
        for entry in entries {
            replace_bytes(entry, "_FILE._VALUE_STATS._MAX_VALUES", b"view", b"vier");
        }
    });
    assert_finds(&forgery.open(), "kind", r#"the maximum "vier", but there is "view""#);
    assert_eq!(forgery.open().verify().unwrap().len(), 2);
}

#[test]
fn false_partition_statistics_are_found() {
    let forgery = Forgery::of(&sample("orders"));
    forgery.lists(|list| replace_bytes(&mut list[0], "_PARTITION_STATS._MAX_VALUES", b"west", b"east"));
    let finding = forgery.open().verify().unwrap().remove(0);
    assert_mentions(finding.file().unwrap(), "manifest-");
    assert_eq!(finding.column(), Some("region"));
    assert_mentions(finding, r#"partition statistics in the manifest list give the maximum "east""#);
}

#[test]
fn rows_of_another_partition_are_found() {
    let forgery = Forgery::of(&sample("orders"));
    let rename = |entries: &mut Vec<Avro>| {
        for entry in entries {
            replace_bytes(entry, "_PARTITION", b"west", b"nest");
        }
    };
    forgery.manifests(rename).index_manifest(rename);
    fs::rename(forgery.root().join("region=west"), forgery.root().join("region=nest")).unwrap();
    assert_finds(&forgery.open(), "region", "another partition");
}

#[test]
fn rows_in_another_bucket_than_their_hash_gives_are_found() {
    let forgery = Forgery::of(&sample("accounts"));
    forgery.lists(|list| {
        for listed in list {
            set(listed, "_TOTAL_BUCKETS", 3);
        }
    });
    assert_finds(&forgery.set_in_entries("_TOTAL_BUCKETS", 3).open(), "account_id", "rows belong elsewhere");

    // A new number of buckets applies only to new files.
    let rescaled = Forgery::of(&sample("accounts"));
    rescaled.first_schema(|schema| schema["options"]["bucket"] = "3".into());
    assert!(rescaled.open().verify().unwrap().is_empty());
}

#[test]
fn keys_out_of_order_are_found_in_a_file_that_needs_no_merge() {
    for keys in [vec![1, 5, 3, 9], vec![1, 5, 5, 9]] {
        assert_finds(&Written::new(&[], &[File::of_keys(keys, 1, 5)]).open(), "k", "out of order at row 2");
    }
    // The fault is between two batches.
    let keys = (0..8192).chain(8191..9000);
    assert_finds(&Written::new(&[], &[File::of_keys(keys, 1, 5)]).open(), "k", "out of order at row 8192");
}

#[test]
fn files_of_one_level_must_not_overlap() {
    let at_levels =
        |first, second| Written::new(&[], &[File::of_keys(0..10, 1, first), File::of_keys(9..20, 2, second)]);
    assert_finds(&at_levels(3, 3).open(), "", "overlaps that of data-0.parquet");
    assert!(at_levels(3, 2).open().verify().unwrap().is_empty());
    assert!(at_levels(0, 0).open().verify().unwrap().is_empty());
}

#[test]
fn a_false_file_index_is_found_unless_indexes_are_switched_off() {
    let forgery = Forgery::of(&sample("events"));
    forgery.manifests(|entries| {
        for entry in entries {
            if number(entry, "_FILE._ROW_COUNT") == 100 {
                assert!(matches!(field(entry, "_FILE._EMBEDDED_FILE_INDEX"), Avro::Bytes(_)));
                replace_bytes(entry, "_FILE._EMBEDDED_FILE_INDEX", b"view", b"vier");
            }
        }
    });
    assert_finds(&forgery.open(), "kind", "the bitmap file index lacks the value of row 0");

    let switch_off = r#""options" : { "file-index.read.enabled": "false","#;
    for schema in fs::read_dir(forgery.root().join("schema")).unwrap() {
        let path = schema.unwrap().path();
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(r#""options" : {"#, switch_off)).unwrap();
    }
    assert!(forgery.open().verify().unwrap().is_empty());
}

#[test]
fn every_file_and_vector_is_checked_even_after_a_fault() {
    let files = [File::of_keys(0..10, 1, 5), File { deleted: [3].into(), ..File::of_keys(10..20, 2, 0) }];
    let options = [("deletion-vectors.enabled", "true"), ("scan.ignore-lost-files", "true")];
    let forgery = Forgery::of(&Written::new(&options, &files).path(""));
    fs::remove_file(forgery.root().join("bucket-0/data-0.parquet")).unwrap();
    // No scan reads this vector, since its file is at level 0.
    forgery.index_manifest(|entries| set(&mut entries[0], "_DELETIONS_VECTORS_RANGES.0._CARDINALITY", 2_i64));
    let findings = forgery.open().verify().unwrap();
    assert_eq!(findings.len(), 2, "{findings:?}");
    assert_mentions(&findings[0], "data-0.parquet");
    assert_mentions(&findings[1], "deletion vector does not fit");
}
