//! Scratch memory is reused. A binary of its own, because the buffer pool is shared by a process.

#[path = "format/support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use arrow_array::{FixedSizeBinaryArray, Float64Array, StringArray};
use pagehop::ParquetFile;
use parquet::basic::{Compression, Encoding};

use crate::support::{int32_column, matching, open, pages_of, with_ids, write};

#[derive(Clone, Copy, Debug)]
struct Allocations {
    count: usize,
    bytes: usize,
}

thread_local! {
    static ALLOCATED: Cell<Allocations> = const { Cell::new(Allocations { count: 0, bytes: 0 }) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let before = ALLOCATED.get();
        ALLOCATED.set(Allocations { count: before.count + 1, bytes: before.bytes + layout.size() });
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

const ROWS: usize = 80_000;

/// A file with nulls, and a column for each decoder that needs scratch memory.
fn file(page_rows: usize, codec: Compression) -> ParquetFile {
    let rows_or_nulls = || (0..ROWS).map(|row| if row % 7 == 3 { None } else { Some(row) });
    let split = Float64Array::from_iter(rows_or_nulls().map(|row| Some(row? as f64)));
    let fixed = rows_or_nulls().map(|row| Some([row? as u8; 7]));
    let fixed = FixedSizeBinaryArray::try_from_sparse_iter_with_size(fixed, 7).unwrap();
    let coded = StringArray::from_iter(rows_or_nulls().map(|row| Some((row? % 9).to_string())));
    let batch = with_ids(
        ROWS,
        [
            ("split", Arc::new(split)),
            ("fixed", Arc::new(fixed)),
            ("coded", Arc::new(coded)),
            ("delta", int32_column(ROWS, |row| row % 100)),
        ],
    );
    let properties = pages_of(page_rows)
        .set_compression(codec)
        .set_dictionary_enabled(false)
        .set_column_dictionary_enabled("coded".into(), true)
        .set_column_encoding("split".into(), Encoding::BYTE_STREAM_SPLIT)
        .set_column_encoding("fixed".into(), Encoding::BYTE_STREAM_SPLIT)
        .set_column_encoding("delta".into(), Encoding::DELTA_BINARY_PACKED);
    open(&write(&batch, properties))
}

/// What ten batches of a scan allocate, after three that make its plan.
fn later_allocations(file: &ParquetFile) -> Allocations {
    let mut batches = file.scan(&matching("delta < 80").batch_size(4000)).unwrap();
    for _ in 0..3 {
        batches.next_batch().unwrap();
    }
    let before = ALLOCATED.get();
    for _ in 0..10 {
        assert_eq!(batches.next_batch().unwrap().unwrap().num_rows(), 4000);
    }
    let after = ALLOCATED.get();
    Allocations { count: after.count - before.count, bytes: after.bytes - before.bytes }
}

fn steady_allocations(page_rows: usize, codec: Compression) -> Allocations {
    let file = file(page_rows, codec);
    // The first scan fills the pool.
    later_allocations(&file);
    later_allocations(&file)
}

#[test]
fn more_pages_take_no_more_allocations() {
    for codec in [
        Compression::UNCOMPRESSED,
        Compression::SNAPPY,
        Compression::ZSTD(Default::default()),
        Compression::LZ4_RAW,
    ] {
        // The ten batches span 50 pages in the one file, and 2,500 in the other.
        let few = steady_allocations(5000, codec);
        let many = steady_allocations(100, codec);
        assert!(many.count <= few.count + 20, "{codec}: {few:?} for few pages, {many:?} for many");
        // Their values take 1.7 MB, all of it pooled.
        assert!(few.bytes < 100_000, "{codec}: {few:?}");
    }
}
