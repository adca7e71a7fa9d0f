//! Splits as bytes: planning our own, and reading those and Java's.

use std::mem::MaybeUninit;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use pagehop::Split;

use crate::arguments::{PagehopBytes, PagehopText, required};
use crate::call;
use crate::error::PagehopError;
use crate::options::PagehopOptions;
use crate::scan::{self, PagehopScan};
use crate::storage::PagehopStorage;
use crate::table::PagehopTable;

/// The serialised splits of one scan of a table.
pub struct PagehopPlan {
    /// What `views` point into.
    _splits: Vec<Vec<u8>>,
    views: Vec<PagehopBytes>,
}

/// Plans a scan as splits, which carry the columns, types, filters and limit of `options`. Callbacks and bloom
/// filters cannot be serialised, so give those to `pagehop_split_scan`.
///
/// Ownership: the caller frees `*out`. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_table_plan(
    table: Option<&PagehopTable>,
    options: Option<&PagehopOptions>,
    out: Option<&mut MaybeUninit<*mut PagehopPlan>>,
) -> Option<Box<PagehopError>> {
    call::create(out, || {
        let options = required(options, "`options`")?.whole();
        let mut splits = Vec::new();
        for split in required(table, "`table`")?.0.plan(&options).wait()? {
            splits.push(split.to_bytes()?);
        }
        let views = splits.iter().map(|split| PagehopBytes::lend(split)).collect();
        Ok(PagehopPlan { _splits: splits, views })
    })
}

/// Gives the array of a plan's splits. Every later release reads their bytes.
///
/// Ownership: the array and its bytes last until the plan is freed. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_plan_splits(
    plan: Option<&PagehopPlan>,
    splits: Option<&mut MaybeUninit<*const PagehopBytes>>,
    split_count: Option<&mut MaybeUninit<usize>>,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        let views = &required(plan, "`plan`")?.views;
        required(splits, "`splits`")?.write(views.as_ptr());
        required(split_count, "`split_count`")?.write(views.len());
        Ok(())
    })
}

/// Ownership: frees `plan`. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_plan_free(plan: Option<Box<PagehopPlan>>) {
    call::free(plan);
}

/// Starts a scan of a table's split that pagehop planned. The filters and limit of `options` hold as well as the
/// plan's, and any columns replace the plan's. The types and the row numbers stay as they were planned.
///
/// A split names the files to read, so take one only from a planner that you trust.
///
/// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_split_scan(
    storage: Option<&PagehopStorage>,
    split: PagehopBytes,
    options: Option<&PagehopOptions>,
    stream: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
    scan: Option<&mut MaybeUninit<*mut PagehopScan>>,
) -> Option<Box<PagehopError>> {
    scan::start(stream, scan, || {
        let storage = &required(storage, "`storage`")?.storage;
        let options = required(options, "`options`")?;
        // `read` would pass over these in silence.
        options.reading().refuse_positions("split")?;
        let mut split = Split::from_bytes(split.read("`split`")?)?;
        if let Some(columns) = options.columns() {
            split = split.with_column_paths(columns.iter().cloned());
        }
        split.read(storage, &options.whole())
    })
}

/// Starts a scan of a split that Java Paimon planned: the bytes of `DataSplit.serialize` or
/// `SplitSerializer.serialize`, with the JSON of the `TableSchema`. Java's bytes hold no columns and no filter, so
/// those come from `options`.
///
/// A split names the files to read, so take one only from a planner that you trust.
///
/// Ownership: the caller releases `*stream` and frees `*scan`. Threads: any; it blocks.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_java_split_scan(
    storage: Option<&PagehopStorage>,
    split: PagehopBytes,
    schema_json: PagehopText,
    options: Option<&PagehopOptions>,
    stream: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
    scan: Option<&mut MaybeUninit<*mut PagehopScan>>,
) -> Option<Box<PagehopError>> {
    scan::start(stream, scan, || {
        let storage = &required(storage, "`storage`")?.storage;
        let options = required(options, "`options`")?;
        let bytes = split.read("`split`")?;
        let schema = schema_json.read("`schema_json`")?;
        let split = Split::from_java(storage, bytes, schema, &options.whole()).wait()?;
        // The split has the filters now, and a callback must not see each row twice.
        split.read(storage, options.reading())
    })
}
