//! Data files and manifests in ORC and Avro. The interop tables have every type in both, as Java reads it.

mod avro;
mod manifests;
mod orc;

use std::ops::Range;

use fastrand::Rng;
use pagehop::{CancelToken, ErrorKind, Location, Metrics, Revision, ScanOptions, Storage, Table};

use super::drain;
use super::laid_out::{LaidOut, Placed, sent_splits};
use super::rows::{assert_same_order, lines};
use crate::support::{assert_mentions, seeds};

/// A file of these bytes, of which the manifest says that it has these ids.
fn placed(extension: &str, content: &[u8], ids: Range<i64>) -> Placed {
    let path = format!("bucket-0/data-0.{extension}");
    Placed { path, content: Some(content.to_vec()), ..Placed::new("", &[], ids) }
}

#[track_caller]
fn read(table: &Table, options: &ScanOptions) -> (Vec<String>, Metrics) {
    let (rows, metrics) = drain(table.scan(options)).unwrap();
    (lines(&rows, &[]), metrics)
}

/// Shares, limits and small batches must all give the rows of a plain scan.
fn check_ways_to_read(storage: &Storage, location: Location, options: &ScanOptions) {
    let table = &Table::open_in(storage, location, &Revision::latest()).wait().unwrap();
    let (all, _) = read(table, options);
    let splits = sent_splits(table, options);
    assert!(splits.len() > 5, "{}", splits.len());
    let mut shared = Vec::new();
    for split in splits {
        shared.extend(lines(&drain(split.read(storage, options)).unwrap().0, &[]));
    }
    assert_same_order(&shared, &all, "splits");
    assert_same_order(
        &read(table, &options.clone().memory(64 << 10).batch_size(333)).0,
        &all,
        "little memory",
    );
    assert_same_order(&read(table, &options.clone().limit(1234)).0, &all[..1234], "a limit");

    let token = CancelToken::new();
    let mut scan = table.scan(&options.clone().batch_size(100).cancel_token(&token)).unwrap();
    assert_eq!(scan.next_batch().unwrap().unwrap().num_rows(), 100);
    token.cancel();
    assert_eq!(scan.next_batch().unwrap_err().kind(), ErrorKind::Cancelled);
}

/// Changes a few bytes of `intact`, writes it to `path` and scans the table. Returns how many scans failed.
///
/// Neither format has checksums, so a scan may give other values. It must not panic or give other rows.
fn count_errors_under_damage(
    table: &LaidOut,
    path: &str,
    intact: &[u8],
    options: &ScanOptions,
    cases: u64,
) -> usize {
    let row_count = drain(table.open().scan(options)).unwrap().0.num_rows();
    let mut errors = 0;
    for seed in seeds(0..cases) {
        let mut random = Rng::with_seed(seed);
        let mut damaged = intact.to_vec();
        // Metadata is at either end.
        let edge = intact.len().min(800);
        let zone = [0..edge, intact.len() - edge..intact.len(), 0..intact.len()][random.usize(..3)].clone();
        let start = random.usize(zone);
        let is_run = random.bool();
        for byte in damaged[start..].iter_mut().take(random.usize(1..12)) {
            *byte = if is_run { 0xFF } else { random.u8(..) };
        }
        table.put(path, &damaged);
        match drain(table.open().scan(options)) {
            Ok((rows, _)) => assert_eq!(rows.num_rows(), row_count, "seed {seed}"),
            Err(error) => {
                assert_mentions(error, path.rsplit('/').next().unwrap());
                errors += 1;
            }
        }
    }
    errors
}

#[test]
fn other_formats_are_refused_by_name() {
    for (extension, name) in [("lance", "LANCE"), ("vortex", "VORTEX"), ("csv", "CSV")] {
        let table = LaidOut::new(&[], &[placed(extension, b"rows", 0..1)]);
        let error = drain(table.open().scan(&ScanOptions::new())).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported);
        assert_mentions(error, &format!("the format {name}"));
    }
}
