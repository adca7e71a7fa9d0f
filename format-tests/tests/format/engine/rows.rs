//! Rows by byte range, by position in any order, and under several sets of deletes.

use pagehop::roaring::{RoaringBitmap, RoaringTreemap};
use pagehop::{Dataset, ScanOptions};

use super::paged_file;
use crate::support::{assert_mentions, collect_batches, ids, matching, on_disk, open, scan};

#[test]
fn byte_ranges_that_cover_a_file_give_each_row_group_once() {
    let file = paged_file(10_000, 1000);
    for parts in [1, 3, 7, 50] {
        let size = file.len().div_ceil(parts) as u64;
        let mut all = Vec::new();
        for part in 0..parts as u64 {
            let (rows, metrics) = scan(&file, &ScanOptions::new().byte_range(part * size..(part + 1) * size));
            assert_eq!(rows.num_rows() as u64, metrics.row_groups_read * 1000);
            assert!(metrics.row_groups_read <= 10_u64.div_ceil(parts as u64) + 1);
            all.extend(ids(&rows));
        }
        assert_eq!(all, Vec::from_iter(0..10_000), "{parts} parts");
    }
    let local = on_disk(&file);
    let refusal =
        Dataset::open(local.path()).unwrap().scan(&ScanOptions::new().byte_range(0..9)).unwrap_err();
    assert_mentions(refusal, "a byte range is for a single file");
}

#[test]
fn take_keeps_the_order_and_the_repeats_and_reads_each_page_once() {
    let file = open(&paged_file(10_000, 4000));
    let positions = [9999, 3, 5000, 3, 4, 9999, 0];
    let mut batches = file.take(positions, &ScanOptions::new().batch_size(2)).unwrap();
    let taken = collect_batches(&mut batches).unwrap();
    assert_eq!(taken.iter().flat_map(ids).collect::<Vec<_>>(), positions.map(|position| position as i64));
    assert!(taken.iter().all(|batch| batch.num_rows() <= 2 && batch.num_columns() == 3));
    assert_eq!(batches.metrics().pages_read, 3 * 3);

    let narrowed = matching("id != 5000").deletes(RoaringBitmap::from_iter([4])).row_numbers("row").limit(4);
    let taken = collect_batches(&mut file.take(positions, &narrowed).unwrap()).unwrap();
    assert_eq!(ids(&taken[0]), [9999, 3, 3, 9999]);
    assert_eq!(&taken[0]["row"], &taken[0]["id"]);

    assert_eq!(file.take([], &ScanOptions::new()).unwrap().count(), 0);
    let error = file.take([1, 10_000], &ScanOptions::new()).unwrap_err();
    assert_mentions(error, "there is no row 10000 to take: the file has 10000 rows");
}

#[test]
fn added_deletes_hold_together_and_a_second_deletes_replaces_the_first() {
    let file = paged_file(3000, 3000);
    let first = ScanOptions::new().deletes(RoaringBitmap::from_iter(0..1500));
    let (rows, metrics) = scan(&file, &first.clone().add_deletes(RoaringTreemap::from_iter(1400..2999)));
    assert_eq!(ids(&rows), [2999]);
    assert_eq!(metrics.pages_read, 3);
    assert_eq!(ids(&scan(&file, &first.deletes(RoaringBitmap::from_iter(1..3000))).0), [0]);
}
