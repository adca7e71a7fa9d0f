//! Paimon tables.

use std::mem::MaybeUninit;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use pagehop::{Error, Result, Revision, Table};

use crate::arguments::{PagehopText, required};
use crate::call;
use crate::error::PagehopError;
use crate::growable::{self, Growable};
use crate::options::PagehopOptions;
use crate::scan::{self, PagehopScan};
use crate::storage::PagehopStorage;

/// A Paimon table at one snapshot. Later commits do not change it.
pub struct PagehopTable(pub(crate) Table);

/// Which snapshot of a table to read. Set at most one of `snapshot_id`, `tag` and `as_of_millis`.
///
/// A number that is 0 is not set, so with no tag it reads the latest snapshot.
#[repr(C)]
pub struct PagehopRevision {
    size: usize,
    /// NULL for the main branch.
    branch: PagehopText,
    snapshot_id: i64,
    tag: PagehopText,
    /// The newest snapshot that was committed by this time, in milliseconds since 1970.
    as_of_millis: i64,
}

// SAFETY: it begins with its size, and the other fields are words that may be zero.
unsafe impl Growable for PagehopRevision {
    const NAME: &str = "PagehopRevision";
}

impl PagehopRevision {
    fn read(&self) -> Result<Revision> {
        let revision = match (self.snapshot_id, self.tag.read_optional("the tag")?, self.as_of_millis) {
            (0, None, 0) => Revision::latest(),
            (id, None, 0) => Revision::snapshot(id),
            (0, Some(tag), 0) => Revision::tag(tag),
            (0, None, millis) => Revision::as_of(millis),
            _ => return Err(Error::invalid("a revision has at most one of a snapshot, a tag and a time")),
        };
        match self.branch.read_optional("the branch")? {
            Some(branch) => Ok(revision.on_branch(branch)),
            None => Ok(revision),
        }
    }
}

/// NULL is the latest snapshot.
///
/// # Safety
///
/// Any other `revision` keeps the header's rule for structs.
pub(crate) unsafe fn read_revision(revision: *const PagehopRevision) -> Result<Revision> {
    if revision.is_null() {
        return Ok(Revision::latest());
    }
    // SAFETY: the caller's promise.
    unsafe { growable::read(revision) }?.read()
}

/// Opens the table in a folder, given as a path or URL. `revision` may be NULL for the latest snapshot.
///
/// Ownership: the caller frees `*out`. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_table_open(
    storage: Option<&PagehopStorage>,
    location: PagehopText,
    revision: *const PagehopRevision,
    out: Option<&mut MaybeUninit<*mut PagehopTable>>,
) -> Option<Box<PagehopError>> {
    call::create(out, || {
        let storage = &required(storage, "`storage`")?.storage;
        // SAFETY: the header's rule for structs.
        let revision = unsafe { read_revision(revision) }?;
        Table::open_in(storage, location.read("`location`")?, &revision).wait().map(PagehopTable)
    })
}

/// Starts a scan, whose rows come in no promised order. It is planned when the first batch is asked for.
///
/// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_table_scan(
    table: Option<&PagehopTable>,
    options: Option<&PagehopOptions>,
    stream: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
    scan: Option<&mut MaybeUninit<*mut PagehopScan>>,
) -> Option<Box<PagehopError>> {
    scan::start(stream, scan, || {
        let options = required(options, "`options`")?.whole();
        required(table, "`table`")?.0.scan(&options)
    })
}

/// Ownership: frees `table`. Its scans and plans go on. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_table_free(table: Option<Box<PagehopTable>>) {
    call::free(table);
}
