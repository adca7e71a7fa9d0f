//! The pages of an encrypted file are jumped over like any others.

use pagehop::{RequiredSchema, ScanOptions, SkipReason};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterVersion;

use super::*;
use crate::support::oracle::{assert_same, keep};
use crate::support::recording::{Recorded, record_with};
use crate::support::store::{Simulated, scan_in};
use crate::support::{collect_batches, ids, matching};

/// The data pages of a leaf that were read whole. No byte of the others may have been read beyond `allowance`.
fn pages_read(scan: &Recorded, file: &Encrypted, leaf: usize, allowance: u64) -> Vec<usize> {
    let mut whole = Vec::new();
    for (ordinal, page) in file.pages(0, leaf).into_iter().enumerate() {
        let read = scan.bytes_in(page.clone());
        if read >= page.end - page.start {
            whole.push(ordinal);
        } else {
            assert!(read <= allowance, "{read} bytes of page {ordinal}");
        }
    }
    whole
}

#[test]
fn an_index_leads_straight_to_the_wanted_pages() {
    let rows = staff(30_000);
    let is_wanted = |row| matches!(row, 150 | 17_001 | 29_999);
    for mode in FOOTER_MODES {
        let file = Encrypted::new(&rows, indexed(100), by_column(mode));
        assert_eq!(file.pages(0, SALARY).len(), 300);
        for threads in [1, 3] {
            let options = matching("salary IN (1500, 170010, 299990)").threads(threads);
            let scan = record_with(&file.bytes, &all_keys(), None, &options);
            assert_same(&scan.rows, &keep(&rows, is_wanted), "");
            assert_eq!(pages_read(&scan, &file, SALARY, 0), [1, 170, 299]);
            assert_eq!(pages_read(&scan, &file, NAME, 0), [1, 170, 299]);
            assert_eq!(scan.metrics.pages_read, 9);
            assert_eq!(scan.metrics.pages_skipped.by(SkipReason::PageIndex), 891);
            assert_eq!(scan.metrics.indexes_rejected, 0);
            assert!(scan.metrics.bytes_read < file.bytes.len() as u64 / 10, "{}", scan.metrics.bytes_read);
        }
    }
}

#[test]
fn without_an_index_skipped_pages_are_counted_by_their_headers() {
    /// What a reader fetches to see a header.
    const HEADER_PEEK: u64 = 256;
    let rows = staff(40_000);
    for mode in FOOTER_MODES {
        let file = Encrypted::new(&rows, unindexed(1000), by_column(mode));
        for threads in [1, 3] {
            let options = ScanOptions::new().rows([7500..7502, 39_999..40_000]).threads(threads);
            let scan = record_with(&file.bytes, &all_keys(), None, &options);
            assert_same(&scan.rows, &keep(&rows, |row| matches!(row, 7500 | 7501 | 39_999)), "");
            assert_eq!(pages_read(&scan, &file, SALARY, threads as u64 * HEADER_PEEK), [7, 39]);
            assert_eq!(scan.metrics.pages_read, 6);
            assert_eq!(scan.metrics.pages_skipped.by(SkipReason::Ranges), 114);
        }
    }
}

#[test]
fn later_row_groups_and_columns_keep_their_ordinals() {
    let rows = staff(4000);
    for mode in FOOTER_MODES {
        for keys in [by_column(mode), uniform(mode)] {
            let file = Encrypted::new(&rows, indexed(100).set_max_row_group_row_count(Some(1000)), keys);
            let scan =
                record_with(&file.bytes, &all_keys(), None, &matching("salary = 32100").columns(["name"]));
            assert_same(&scan.rows, &rows.project(&[NAME]).unwrap().slice(3210, 1), "");
            assert_eq!(scan.metrics.row_groups_skipped.by(SkipReason::Statistics), 3);
            assert_eq!(scan.metrics.pages_read, 2);
        }
    }
}

#[test]
fn threads_share_the_pages_of_a_chunk_of_several_windows() {
    let rows = staff(250_000).project(&[NAME]).unwrap();
    for layout in [indexed(7000), unindexed(7000)] {
        let layout = layout.set_writer_version(WriterVersion::PARQUET_2_0);
        let layout = layout.set_compression(Compression::ZSTD(ZstdLevel::default()));
        let file = Encrypted::new(&rows, layout, uniform(FooterMode::Encrypted));
        assert_same(&read(&file.bytes, &footer_key(), &ScanOptions::new().threads(3)).unwrap(), &rows, "");
    }
}

#[tokio::test(start_paused = true)]
async fn a_store_is_asked_for_little_more_than_the_wanted_pages() {
    let rows = staff(30_000);
    let file = Encrypted::new(&rows, indexed(500), by_column(FooterMode::Encrypted));
    let store = Simulated::new(&file.bytes);
    let storage = Storage::new(store.options().keys(all_keys()).tail_size(16 << 10).max_gap(0));
    let (found, metrics) = scan_in(&storage, "staff", &matching("salary = 170010")).await.unwrap();
    assert_same(&found, &rows.slice(17_001, 1), "");
    assert_eq!(metrics.pages_read, 3);
    assert!(metrics.bytes_read < file.bytes.len() as u64 / 10, "{}", metrics.bytes_read);
}

#[test]
fn takes_reversed_scans_and_required_schemas_decrypt_too() {
    let written = Encrypted::new(&staff(1000), indexed(100), by_column(FooterMode::Encrypted));
    let file = open(&written.bytes, &all_keys()).unwrap();
    let taken = collect_batches(&mut file.take([900, 5], &ScanOptions::new()).unwrap()).unwrap();
    assert_eq!(taken.iter().flat_map(ids).collect::<Vec<_>>(), [900, 5]);

    let (last, _) = try_scan(&file, &ScanOptions::new().reverse().limit(1)).unwrap();
    assert_same(&last, &staff(1000).slice(999, 1), "");

    let schema = RequiredSchema::new(staff(1).schema());
    let (found, _) = try_scan(&file, &matching("salary = 4200").required_schema(schema)).unwrap();
    assert_eq!(ids(&found), [420]);
}

#[test]
fn explain_inspect_and_verify_see_the_pages() {
    for mode in FOOTER_MODES {
        let written = Encrypted::new(&staff(1000), indexed(100), by_column(mode));
        let file = open(&written.bytes, &all_keys()).unwrap();
        assert!(file.verify().unwrap().is_empty());

        let salary = &file.inspect().unwrap()[SALARY];
        assert_eq!([salary.offset_indexes, salary.column_indexes, salary.damaged_indexes], [1, 1, 0]);
        assert_eq!(salary.pages, 10);
        assert_eq!(salary.lookup_share, 0.1);

        let plan = file.explain(&matching("salary = 4200").columns(["salary"])).unwrap();
        let mut planned = plan[0].chunks[0].pages.clone();
        planned.retain(|page| page.skipped.is_none());
        assert_eq!(planned.len(), 1);
        assert_eq!(planned[0].bytes, written.pages(0, SALARY)[4]);
    }
    // Without an index, the size of pages is taken from the first one's header.
    let written = Encrypted::new(&staff(20_000), unindexed(1000), by_column(FooterMode::Encrypted));
    assert_eq!(open(&written.bytes, &all_keys()).unwrap().inspect().unwrap()[SALARY].max_page_rows, 1000);
}
