//! The options of a scan: the handle, and what it asks for.

mod resources;
mod schema;
mod selection;
mod steering;

use std::mem::MaybeUninit;

use pagehop::{Column, Predicate, Result, ScanOptions};

use crate::arguments::{PagehopColumn, PagehopText, required, slice};
use crate::call;
use crate::error::PagehopError;
use crate::predicate::PagehopPredicate;

/// What to read, and how. By default: everything, on the calling thread. A scan copies them as it starts. A
/// function that fails leaves them as they were.
#[derive(Default)]
pub struct PagehopOptions {
    /// These two are apart from the rest, since a split takes them in its own ways.
    columns: Option<Vec<Column>>,
    filters: Vec<Predicate>,
    reading: ScanOptions,
}

impl PagehopOptions {
    pub(crate) fn columns(&self) -> Option<&[Column]> {
        self.columns.as_deref()
    }

    /// All but the columns and the filters.
    pub(crate) fn reading(&self) -> &ScanOptions {
        &self.reading
    }

    pub(crate) fn whole(&self) -> ScanOptions {
        let mut whole = self.reading.clone();
        if let Some(columns) = &self.columns {
            whole = whole.column_paths(columns.iter().cloned());
        }
        for filter in &self.filters {
            whole = whole.filter(filter.clone());
        }
        whole
    }
}

fn change(
    options: Option<&mut PagehopOptions>,
    edit: impl FnOnce(ScanOptions) -> Result<ScanOptions>,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        // The edit is made even if `options` is missing, since it may have a context or an array to take over.
        let current = options.as_ref().map(|options| options.reading.clone());
        let edited = edit(current.unwrap_or_default())?;
        required(options, "`options`")?.reading = edited;
        Ok(())
    })
}

/// Makes the default options.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_new(
    out: Option<&mut MaybeUninit<*mut PagehopOptions>>,
) -> Option<Box<PagehopError>> {
    call::create(out, || Ok(PagehopOptions::default()))
}

/// Ownership: frees `options`. Their scans go on. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_free(options: Option<Box<PagehopOptions>>) {
    call::free(options);
}

/// Returns these columns, in this order. A field returns its column with only that part inside. With no
/// columns, batches carry only their length.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_options_set_columns(
    options: Option<&mut PagehopOptions>,
    columns: *const PagehopColumn,
    column_count: usize,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        // SAFETY: the header's rule for arrays.
        let columns = unsafe { slice(columns, column_count, "`columns`") }?;
        let columns = columns.iter().map(PagehopColumn::read).collect::<Result<_>>()?;
        required(options, "`options`")?.columns = Some(columns);
        Ok(())
    })
}

/// Returns only the rows for which `predicate` is true, along with any given before.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_add_filter(
    options: Option<&mut PagehopOptions>,
    predicate: Option<&PagehopPredicate>,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        let predicate = required(predicate, "`predicate`")?.0.clone();
        required(options, "`options`")?.filters.push(predicate);
        Ok(())
    })
}

/// Stops after this many rows. Each split applies it to its own.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_limit(
    options: Option<&mut PagehopOptions>,
    rows: u64,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.limit(rows)))
}

/// Returns a file's rows last to first. A table's newer rows tend to come first.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_reverse(
    options: Option<&mut PagehopOptions>,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.reverse()))
}

/// Adds a last column of this name with each row's position in its file.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_row_numbers(
    options: Option<&mut PagehopOptions>,
    name: PagehopText,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.row_numbers(name.read("`name`")?)))
}

/// For a plan: about how many stored bytes make a split; 128 MiB by default.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_split_size(
    options: Option<&mut PagehopOptions>,
    bytes: u64,
) -> Option<Box<PagehopError>> {
    change(options, |scan| Ok(scan.split_size(bytes)))
}
