//! Which bytes of blobs are fetched, and what happens to damaged ones.

use std::fs;
use std::path::{Path, PathBuf};

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use pagehop::{Blobs, ErrorKind, ScanOptions, Table, col};

use super::{expected, location, open, scan};
use crate::paimon::answers::{interop_folder, read_file};
use crate::paimon::drain;
use crate::paimon::forgery::Forgery;
use crate::paimon::rows::{assert_same_rows, lines};
use crate::support::assert_mentions;

/// Its column `picture` is in many rolled files, some of which replace parts of older ones.
const UPDATED: &str = "blob_updated";

fn files_ending(table: &Path, end: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(table.join("bucket-0")).unwrap().map(|entry| entry.unwrap().path());
    files.filter(|path| path.to_str().unwrap().ends_with(end)).collect()
}

#[test]
fn only_the_blobs_of_wanted_rows_are_fetched() {
    let (all, _) = scan(UPDATED, &ScanOptions::new().columns(["picture"]));
    let (row, blob) = all
        .column(0)
        .as_binary_view()
        .iter()
        .enumerate()
        .max_by_key(|(_, blob)| blob.map(<[u8]>::len))
        .unwrap();
    let one_row = ScanOptions::new().columns(["picture"]).filter(col("_ROW_ID").eq(row as i64));

    let (rows, with_bytes) = scan(UPDATED, &one_row);
    assert_eq!(rows.column(0).as_binary_view().value(0), blob.unwrap());
    // The frame of its entry is all that comes with it.
    let (_, without) = scan(UPDATED, &one_row.blobs(Blobs::Descriptors));
    assert_eq!(with_bytes.bytes_read - without.bytes_read, blob.unwrap().len() as u64 + 16);
}

#[test]
fn a_test_for_null_reads_no_blob() {
    let nulls = expected(UPDATED).column_by_name("picture").unwrap().null_count();
    let (_, descriptors) = scan(UPDATED, &ScanOptions::new().columns(["picture"]).blobs(Blobs::Descriptors));
    let (rows, metrics) =
        scan(UPDATED, &ScanOptions::new().column_paths([]).filter(col("picture").is_null()));
    assert!(nulls > 0);
    assert_eq!(rows.num_rows(), nulls);
    assert_eq!(metrics.bytes_read, descriptors.bytes_read);
}

#[test]
fn a_descriptor_says_where_the_bytes_are() {
    let options = ScanOptions::new().columns(["picture"]);
    let (blobs, _) = scan(UPDATED, &options);
    let (descriptors, _) = scan(UPDATED, &options.blobs(Blobs::Descriptors));
    for (blob, descriptor) in
        blobs.column(0).as_binary_view().iter().zip(descriptors.column(0).as_binary_view())
    {
        let found = descriptor.map(|descriptor| {
            let (uri, place) = descriptor[13..].split_at(descriptor.len() - 13 - 16);
            let [offset, length] =
                [0, 8].map(|at| u64::from_le_bytes(place[at..at + 8].try_into().unwrap()) as usize);
            fs::read(str::from_utf8(uri).unwrap()).unwrap()[offset..offset + length].to_vec()
        });
        assert_eq!(found.as_deref(), blob);
    }
}

#[test]
fn batches_of_blobs_keep_to_the_memory() {
    let batch_count =
        |memory| open(UPDATED).scan(&ScanOptions::new().columns(["picture"]).memory(memory)).unwrap().count();
    assert!(batch_count(1 << 12) > 4 * batch_count(1 << 28));
}

#[test]
fn a_damaged_blob_file_stops_only_the_scans_that_read_it() {
    for name in [UPDATED, "blob_collections"] {
        let copy = Forgery::of(&location(name));
        let table = copy.open();
        let sound = lines(&expected(name), &[]);
        let mut errors = 0;
        let random = &mut fastrand::Rng::with_seed(1);
        let files = files_ending(copy.root(), ".blob");
        for _ in 0..30 {
            let path = random.choice(&files).unwrap();
            let bytes = fs::read(path).unwrap();
            let mut damaged = bytes.clone();
            // The index and the trailer are a small part of the file. A null there cannot be told from a placeholder.
            let position =
                if random.bool() { random.usize(..bytes.len()) } else { bytes.len() - 1 - random.usize(..5) };
            damaged[position] ^= 0x40;
            fs::write(path, damaged).unwrap();
            match drain(table.scan(&ScanOptions::new())) {
                Ok((rows, _)) => assert_same_rows(lines(&rows, &[]), sound.clone(), name),
                Err(error) => {
                    assert_mentions(error, path.file_name().unwrap().to_str().unwrap());
                    assert!(!table.verify().unwrap().is_empty());
                    drain(table.scan(&ScanOptions::new().columns(["id"]))).unwrap();
                    errors += 1;
                }
            }
            fs::write(path, bytes).unwrap();
        }
        assert!(errors >= 5, "{errors}");
    }
}

#[test]
fn a_column_that_cannot_be_read_stops_only_its_own_scans() {
    for (option, value) in [("blob-view-field", "picture"), ("video-frame-field", "sound, picture")] {
        let copy = Forgery::of(&location(UPDATED));
        let table = copy.first_schema(|schema| schema["options"][option] = value.into()).open();
        let (rows, _) = drain(table.scan(&ScanOptions::new().columns(["id", "text"]))).unwrap();
        assert_eq!(rows.num_rows(), expected(UPDATED).num_rows());
        for options in
            [ScanOptions::new(), ScanOptions::new().columns(["id"]).filter(col("picture").is_null())]
        {
            let error = table.schema(&options).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert_mentions(error, option);
        }
    }
}

#[test]
fn a_vector_is_a_list_of_fixed_size() {
    let schema = open("vector_files_updated").schema(&ScanOptions::new()).unwrap();
    assert!(schema.fields().iter().any(|field| matches!(field.data_type(), DataType::FixedSizeList(..))));
}

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn a_descriptor_leads_out_of_the_table_only_on_request() {
    let original = interop_folder().join("blob_external_managed");
    let copy = Forgery::of(&original.join("table"));
    let (rows, _) = drain(copy.open().scan(&ScanOptions::new())).unwrap();
    assert_same_rows(
        lines(&rows, &[]),
        lines(&read_file(original.join("expected/latest.parquet")), &[]),
        "moved",
    );

    // The descriptors name the original's files, which are still there.
    for path in files_ending(copy.root(), ".managed.blob") {
        fs::remove_file(path).unwrap();
    }
    let error = drain(copy.open().scan(&ScanOptions::new())).unwrap_err();
    assert_mentions(error, copy.root().to_str().unwrap());

    let table = Table::open(&*interop_folder().join("blob_external_descriptors/table")).unwrap();
    let requests = |blobs| drain(table.scan(&ScanOptions::new().blobs(blobs))).unwrap().1.requests;
    requests(Blobs::Stored);
    assert!(requests(Blobs::Stored) < requests(Blobs::Contents));
}
