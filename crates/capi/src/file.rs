//! Single Parquet files.

use std::mem::MaybeUninit;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use pagehop::ParquetFile;

use crate::arguments::{PagehopText, required, slice};
use crate::call;
use crate::error::PagehopError;
use crate::options::PagehopOptions;
use crate::scan::{self, PagehopScan};
use crate::storage::PagehopStorage;
use crate::storage::source::{EngineSource, PagehopSource};

/// An open Parquet file with its footer decoded. Keep it for further scans.
pub struct PagehopFile(ParquetFile);

/// Opens a path or URL, and reads its footer unless `storage` has it cached.
///
/// Ownership: the caller frees `*out`. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_file_open(
    storage: Option<&PagehopStorage>,
    location: PagehopText,
    out: Option<&mut MaybeUninit<*mut PagehopFile>>,
) -> Option<Box<PagehopError>> {
    call::create(out, || {
        let storage = &required(storage, "`storage`")?.storage;
        ParquetFile::open_in(storage, location.read("`location`")?).wait().map(PagehopFile)
    })
}

/// Opens a file that the engine reads itself. Errors call it `name`. Of `storage`, only the keys are used.
///
/// Ownership: takes the source's context, and the caller frees `*out`. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_file_open_source(
    storage: Option<&PagehopStorage>,
    name: PagehopText,
    source: *const PagehopSource,
    out: Option<&mut MaybeUninit<*mut PagehopFile>>,
) -> Option<Box<PagehopError>> {
    call::create(out, || {
        // SAFETY: the header's rule for structs.
        let source = unsafe { EngineSource::adopt(source) }?;
        let keys = &required(storage, "`storage`")?.keys;
        ParquetFile::from_source_with(name.read("`name`")?, source, keys, None).map(PagehopFile)
    })
}

/// Tells how many rows the file has.
///
/// Ownership: borrows. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_file_row_count(
    file: Option<&PagehopFile>,
    out: Option<&mut MaybeUninit<u64>>,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        let file = required(file, "`file`")?;
        required(out, "`out`")?.write(file.0.row_count());
        Ok(())
    })
}

/// Starts a scan, whose rows come in file order.
///
/// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_file_scan(
    file: Option<&PagehopFile>,
    options: Option<&PagehopOptions>,
    stream: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
    scan: Option<&mut MaybeUninit<*mut PagehopScan>>,
) -> Option<Box<PagehopError>> {
    scan::start(stream, scan, || {
        let options = required(options, "`options`")?.whole();
        required(file, "`file`")?.0.scan(&options)
    })
}

/// Starts a scan of the rows at these positions, in this order and as often as they are named. A position past
/// the end is an error.
///
/// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_file_take(
    file: Option<&PagehopFile>,
    positions: *const u64,
    position_count: usize,
    options: Option<&PagehopOptions>,
    stream: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
    scan: Option<&mut MaybeUninit<*mut PagehopScan>>,
) -> Option<Box<PagehopError>> {
    scan::start(stream, scan, || {
        // SAFETY: the header's rule for arrays.
        let positions = unsafe { slice(positions, position_count, "`positions`") }?;
        let options = required(options, "`options`")?.whole();
        required(file, "`file`")?.0.take(positions.iter().copied(), &options)
    })
}

/// Ownership: frees `file`. Its scans go on. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_file_free(file: Option<Box<PagehopFile>>) {
    call::free(file);
}
