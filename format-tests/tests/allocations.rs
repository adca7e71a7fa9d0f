//! Scratch memory is reused. A binary of its own, because the buffer pool is shared by a process.

#[path = "format/support/mod.rs"]
mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Arc;

use arrow_array::{FixedSizeBinaryArray, Float64Array, Int32Array, StringArray};
use parquet::basic::{Compression, Encoding};

use crate::support::{matching, open, pages_of, with_ids, write};

thread_local! {
    /// How many allocations this thread has made, and of how many bytes.
    static ALLOCATED: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call is passed on to the system's allocator unchanged.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.set((ALLOCATED.get().0 + 1, ALLOCATED.get().1 + layout.size()));
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

const ROWS: usize = 80_000;

/// What the later batches of a scan allocate, once its plan is made and the pool is warm.
fn steady_allocations(page_rows: usize, codec: Compression) -> (usize, usize) {
    let present = |row: usize| (row % 7 != 3).then_some(row);
    let fixed = (0..ROWS).map(|row| present(row).map(|row| [row as u8; 7]));
    let batch = with_ids(
        ROWS,
        [
            (
                "split",
                Arc::new(Float64Array::from_iter((0..ROWS).map(|row| present(row).map(|row| row as f64)))),
            ),
            ("fixed", Arc::new(FixedSizeBinaryArray::try_from_sparse_iter_with_size(fixed, 7).unwrap())),
            (
                "coded",
                Arc::new(StringArray::from_iter(
                    (0..ROWS).map(|row| present(row).map(|row| (row % 9).to_string())),
                )),
            ),
            ("delta", Arc::new(Int32Array::from_iter_values((0..ROWS as i32).map(|row| row % 100)))),
        ],
    );
    let properties = pages_of(page_rows)
        .set_compression(codec)
        .set_dictionary_enabled(false)
        .set_column_dictionary_enabled("coded".into(), true)
        .set_column_encoding("split".into(), Encoding::BYTE_STREAM_SPLIT)
        .set_column_encoding("fixed".into(), Encoding::BYTE_STREAM_SPLIT)
        .set_column_encoding("delta".into(), Encoding::DELTA_BINARY_PACKED);
    let file = open(&write(&batch, properties));
    let measure = |_| {
        let mut batches = file.scan(&matching("delta < 80").batch_size(4000)).unwrap();
        batches.by_ref().take(3).for_each(drop);
        let before = ALLOCATED.get();
        assert_eq!(batches.by_ref().take(10).map(|batch| batch.unwrap().num_rows()).sum::<usize>(), 40_000);
        (ALLOCATED.get().0 - before.0, ALLOCATED.get().1 - before.1)
    };
    [(); 2].map(measure)[1]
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
        let (few, many) = (steady_allocations(5000, codec), steady_allocations(100, codec));
        assert!(many.0 <= few.0 + 20, "{codec}: {few:?} for few pages, {many:?} for many");
        // Their values take 1.7 MB, all of it pooled.
        assert!(few.1 < 100_000, "{codec}: {few:?}");
    }
}
