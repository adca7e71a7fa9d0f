//! The engine's own test of rows, as a predicate.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, BooleanArray, RecordBatch, StructArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::ArrowError;
use pagehop::{Error, RowFilter};

use super::{PagehopPredicate, create};
use crate::arguments::{PagehopText, check_flags, required, slice};
use crate::context::{Callbacks, Context, PagehopRelease};
use crate::error::PagehopError;
use crate::growable::Growable;

/// A test of one column may be run once on a dictionary, and on a null, in place of the rows. The answer must then
/// depend on nothing but the value.
pub const PAGEHOP_FILTER_ON_DICTIONARY: u64 = 1;

/// A function that tests rows inside a scan. It sees only the rows that are still wanted, and the other columns
/// are read only for those that it passes.
#[repr(C)]
pub struct PagehopRowFilter {
    size: usize,
    context: *mut c_void,
    release: PagehopRelease,
    /// Answers for each row of `batch`, a struct array of the filter's columns in the scan's types.
    ///
    /// `values` and `validity` are the bitmaps of a boolean array: row `i` has bit `i % 8` of byte `i / 8`. Set a
    /// bit of `values`, which start clear, for true. Clear a bit of `validity`, which start set, for unknown.
    /// pagehop releases `schema` and `batch` afterwards, unless the callback has moved or released them.
    test: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            schema: *mut FFI_ArrowSchema,
            batch: *mut FFI_ArrowArray,
            values: *mut u8,
            validity: *mut u8,
        ) -> Option<Box<PagehopError>>,
    >,
    /// Any of `PAGEHOP_FILTER_*`.
    flags: u64,
}

// SAFETY: it begins with its size, and the other fields are words that may be zero.
unsafe impl Growable for PagehopRowFilter {
    const NAME: &str = "PagehopRowFilter";
}

impl Callbacks for PagehopRowFilter {
    fn context(&self) -> (*mut c_void, PagehopRelease) {
        (self.context, self.release)
    }
}

/// True where `filter` says so of these top-level columns, of which there must be at least one.
///
/// Ownership: takes the filter's context, and the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_predicate_callback(
    columns: *const PagehopText,
    column_count: usize,
    filter: *const PagehopRowFilter,
    out: Option<&mut MaybeUninit<*mut PagehopPredicate>>,
) -> Option<Box<PagehopError>> {
    create(out, || {
        // SAFETY: the header's rule for structs.
        let (given, context) = unsafe { Context::adopt(filter) }?;
        check_flags(given.flags, PAGEHOP_FILTER_ON_DICTIONARY)?;
        let engine = EngineFilter { context, test: required(given.test, "the filter's `test`")? };
        // SAFETY: the header's rule for arrays.
        let columns = unsafe { slice(columns, column_count, "`columns`") }?;
        let mut names = Vec::new();
        for column in columns {
            names.push(column.read("a column's name")?);
        }
        if names.is_empty() {
            return Err(Error::invalid("a filter needs at least one column"));
        }
        let mut filter = RowFilter::new(names, move |batch| engine.answer(batch));
        if given.flags & PAGEHOP_FILTER_ON_DICTIONARY != 0 {
            filter = filter.on_dictionary();
        }
        Ok(filter.into())
    })
}

struct EngineFilter {
    context: Context,
    test: unsafe extern "C" fn(
        *mut c_void,
        *mut FFI_ArrowSchema,
        *mut FFI_ArrowArray,
        *mut u8,
        *mut u8,
    ) -> Option<Box<PagehopError>>,
}

impl EngineFilter {
    fn answer(&self, batch: &RecordBatch) -> Result<BooleanArray, ArrowError> {
        let rows = batch.num_rows();
        let mut schema = FFI_ArrowSchema::try_from(batch.schema_ref().as_ref())?;
        let mut array = FFI_ArrowArray::new(&StructArray::from(batch.clone()).into_data());
        let mut values = vec![0_u8; rows.div_ceil(8)];
        let mut validity = vec![0xFF_u8; rows.div_ceil(8)];
        let context = self.context.pointer();
        // SAFETY: the engine gave this function for this context, and both bitmaps have a bit for each row.
        let returned = unsafe {
            (self.test)(context, &mut schema, &mut array, values.as_mut_ptr(), validity.as_mut_ptr())
        };
        if let Some(error) = returned {
            return Err(error.to_error().into());
        }
        let values = BooleanBuffer::new(values.into(), 0, rows);
        let validity = NullBuffer::new(BooleanBuffer::new(validity.into(), 0, rows));
        Ok(BooleanArray::new(values, Some(validity)))
    }
}
