//! What `explain` plans for a merge, against what the scan then reads.

use pagehop::{ScanOptions, Table};

use super::drain;
use super::writer::{File, Written};
use crate::support::matching;

#[derive(Default)]
struct Work {
    pages: u64,
    bytes: u64,
}

fn planned(table: &Table, options: &ScanOptions) -> Work {
    let mut work = Work::default();
    let plan = table.explain(options).wait().unwrap();
    for chunk in plan.files.iter().flat_map(|file| &file.row_groups).flat_map(|group| &group.chunks) {
        work.pages += chunk.pages.iter().filter(|page| page.skipped.is_none()).count() as u64;
        work.bytes += chunk.planned_bytes;
    }
    work
}

/// Checks that the scan reads the planned pages, and no other bytes than those and the metadata.
#[track_caller]
fn assert_reads_as_planned(written: &Written, options: &ScanOptions) {
    let plan = planned(&written.open(), options);
    let (_, explaining) = written.open().explain(options).wait_with_metrics().unwrap();
    let (_, scan) = drain(written.open().scan(options)).unwrap();
    assert_eq!(plan.pages, scan.pages_read);
    // A column that is both a key and a value is planned twice, and may come from the cache the second time.
    let least = if scan.cache_hits == 0 { plan.bytes } else { plan.bytes / 2 };
    let expected = least..=plan.bytes + explaining.bytes_read;
    assert!(expected.contains(&scan.bytes_read), "{} bytes, and not {expected:?}", scan.bytes_read);
}

fn queries() -> [ScanOptions; 5] {
    [
        ScanOptions::new(),
        ScanOptions::new().columns(["a"]),
        ScanOptions::new().column_paths([]),
        matching("a = 1").columns(["b"]),
        matching("k BETWEEN 1010 AND 1990").columns(["a"]),
    ]
}

#[test]
fn a_merge_with_a_winner_in_every_page_reads_what_is_planned() {
    let even = File::of_keys((0..5000).step_by(2), 1, 5);
    let odd = File::of_keys((1..5000).step_by(2), 2, 0);
    let written = Written::new(&[], &[even, odd]);
    for options in queries() {
        assert_reads_as_planned(&written, &options);
    }
}

#[test]
fn a_folding_merge_reads_what_is_planned() {
    let files = [File::of_keys(0..5000, 1, 5), File::of_keys(0..2500, 2, 0)];
    for table_options in [
        &[("merge-engine", "partial-update")][..],
        &[("merge-engine", "partial-update"), ("sequence.field", "b")],
        &[("merge-engine", "partial-update"), ("fields.b.sequence-group", "a")],
    ] {
        let written = Written::new(table_options, &files);
        for options in queries() {
            assert_reads_as_planned(&written, &options);
        }
    }
}

#[test]
fn only_the_values_of_replaced_records_are_planned_and_not_read() {
    let written = Written::new(&[], &[File::of_keys(0..5000, 1, 5), File::of_keys(0..2500, 2, 0)]);
    let options = ScanOptions::new().columns(["a"]);
    let (_, scan) = drain(written.open().scan(&options)).unwrap();
    // Pages have 50 rows.
    assert_eq!(planned(&written.open(), &options).pages, scan.pages_read + 2500 / 50);
}
