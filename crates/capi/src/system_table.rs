//! Paimon's system tables.

use std::mem::MaybeUninit;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use pagehop::Readable;

use crate::arguments::{PagehopText, required};
use crate::call;
use crate::error::PagehopError;
use crate::options::PagehopOptions;
use crate::scan::{self, PagehopScan};
use crate::storage::PagehopStorage;
use crate::table::{PagehopRevision, read_revision};

/// One of the system tables of a Paimon table.
pub struct PagehopSystemTable(Readable);

/// Opens a system table of the table in a folder. `name` is what follows the `$` in Paimon's SQL, such as "files"
/// or "audit_log". `revision` may be NULL for the latest snapshot.
///
/// Ownership: the caller frees `*out`. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_system_table_open(
    storage: Option<&PagehopStorage>,
    location: PagehopText,
    name: PagehopText,
    revision: *const PagehopRevision,
    out: Option<&mut MaybeUninit<*mut PagehopSystemTable>>,
) -> Option<Box<PagehopError>> {
    call::create(out, || {
        let storage = &required(storage, "`storage`")?.storage;
        let location = location.read("`location`")?;
        // SAFETY: the header's rule for structs.
        let revision = unsafe { read_revision(revision) }?;
        Readable::open_system_table(storage, location, &revision, name.read("`name`")?)
            .wait()
            .map(PagehopSystemTable)
    })
}

/// Starts a scan. Reading begins when the first batch is asked for.
///
/// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_system_table_scan(
    table: Option<&PagehopSystemTable>,
    options: Option<&PagehopOptions>,
    stream: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
    scan: Option<&mut MaybeUninit<*mut PagehopScan>>,
) -> Option<Box<PagehopError>> {
    scan::start(stream, scan, || {
        let options = required(options, "`options`")?.whole();
        required(table, "`table`")?.0.scan(&options)
    })
}

/// Ownership: frees `table`. Its scans go on. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_system_table_free(table: Option<Box<PagehopSystemTable>>) {
    call::free(table);
}
