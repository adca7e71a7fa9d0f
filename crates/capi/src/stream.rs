//! A scan's batches as an `ArrowArrayStream`. Arrow's own export would let a panic reach C.

use std::ffi::{c_char, c_int};
use std::ptr;
use std::sync::{Arc, OnceLock};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, RecordBatchReader, StructArray};
use pagehop::{Batches, Error, Result};

use crate::arguments::required;
use crate::call;
use crate::error::{
    PAGEHOP_ERROR_CANCELLED, PAGEHOP_ERROR_INVALID_ARGUMENT, PAGEHOP_ERROR_LIMIT, PAGEHOP_ERROR_NOT_FOUND,
    PAGEHOP_ERROR_UNSUPPORTED, PagehopError,
};

struct Reader {
    batches: Batches,
    /// The first error is repeated, so that asking again does not look like the end of the rows.
    failure: Arc<OnceLock<PagehopError>>,
}

pub(crate) fn export(batches: Batches, failure: Arc<OnceLock<PagehopError>>) -> FFI_ArrowArrayStream {
    let reader = Box::into_raw(Box::new(Reader { batches, failure }));
    // SAFETY: the four callbacks below take the private data for a `Reader`, which `release` frees once.
    unsafe {
        FFI_ArrowArrayStream::new_unchecked(
            Some(get_schema),
            Some(get_next),
            Some(get_last_error),
            Some(release),
            reader.cast(),
        )
    }
}

/// `None` if the stream is null or released.
///
/// # Safety
///
/// Otherwise it must come from [`export`], and be in use by no other thread.
unsafe fn reader_of<'a>(stream: *mut FFI_ArrowArrayStream) -> Option<&'a mut Reader> {
    // SAFETY: the private data is a `Reader` until `release` makes it null.
    unsafe { stream.as_ref()?.private_data().cast::<Reader>().as_mut() }
}

/// Writes what `produce` gives to `out`, and returns 0 or an `errno`.
///
/// # Safety
///
/// As for [`reader_of`], and `out` must be null or writable.
unsafe fn answer<T>(
    stream: *mut FFI_ArrowArrayStream,
    out: *mut T,
    produce: impl FnOnce(&mut Batches) -> Result<T>,
) -> c_int {
    // SAFETY: the caller's promise is passed on.
    let Some(reader) = (unsafe { reader_of(stream) }) else {
        return libc::EINVAL;
    };
    if let Some(error) = reader.failure.get() {
        return errno(error);
    }
    let outcome = call::catch(|| {
        let out = required(ptr::NonNull::new(out), "`out`")?;
        let value = produce(&mut reader.batches)?;
        // SAFETY: it is writable, and holds nothing that needs a release.
        unsafe { out.write(value) };
        Ok(())
    });
    match outcome {
        Ok(()) => 0,
        Err(error) => errno(reader.failure.get_or_init(|| error)),
    }
}

fn errno(error: &PagehopError) -> c_int {
    match error.kind {
        PAGEHOP_ERROR_INVALID_ARGUMENT => libc::EINVAL,
        PAGEHOP_ERROR_NOT_FOUND => libc::ENOENT,
        PAGEHOP_ERROR_UNSUPPORTED => libc::ENOSYS,
        PAGEHOP_ERROR_LIMIT => libc::ENOMEM,
        PAGEHOP_ERROR_CANCELLED => libc::ECANCELED,
        _ => libc::EIO,
    }
}

fn schema_of(batches: &mut Batches) -> Result<FFI_ArrowSchema> {
    FFI_ArrowSchema::try_from(batches.schema().as_ref()).map_err(Error::from_arrow)
}

fn next_of(batches: &mut Batches) -> Result<FFI_ArrowArray> {
    match batches.next_batch()? {
        Some(batch) => Ok(FFI_ArrowArray::new(&StructArray::from(batch).into_data())),
        // A released array marks the end.
        None => Ok(FFI_ArrowArray::empty()),
    }
}

unsafe extern "C" fn get_schema(stream: *mut FFI_ArrowArrayStream, out: *mut FFI_ArrowSchema) -> c_int {
    // SAFETY: the interface has a consumer pass the stream itself and a place to write, one call at a time.
    unsafe { answer(stream, out, schema_of) }
}

unsafe extern "C" fn get_next(stream: *mut FFI_ArrowArrayStream, out: *mut FFI_ArrowArray) -> c_int {
    // SAFETY: as for `get_schema`.
    unsafe { answer(stream, out, next_of) }
}

unsafe extern "C" fn get_last_error(stream: *mut FFI_ArrowArrayStream) -> *const c_char {
    // SAFETY: as for `get_schema`.
    let reader = unsafe { reader_of(stream) };
    match reader.and_then(|reader| reader.failure.get()) {
        Some(error) => error.message.as_ptr(),
        None => ptr::null(),
    }
}

unsafe extern "C" fn release(stream: *mut FFI_ArrowArrayStream) {
    // SAFETY: as for `get_schema`. The box is `export`'s, and the stream forgets it before it is freed.
    unsafe {
        let Some(stream) = stream.as_mut() else { return };
        stream.set_release(None);
        let reader = stream.set_private_data(ptr::null_mut()).cast::<Reader>();
        if !reader.is_null() {
            call::free(Some(Box::from_raw(reader)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use pagehop::{ParquetFile, RowFilter, ScanOptions};

    use super::*;
    use crate::error::PAGEHOP_ERROR_INTERNAL;

    #[test]
    fn a_panic_in_a_scan_is_the_streams_error_from_then_on() {
        let file = ParquetFile::open("../../format-tests/tables/orders/expected/latest.parquet").unwrap();
        for threads in [1, 3] {
            let filter = RowFilter::new(["order_id"], |_| panic!("a bug"));
            let batches = file.scan(&ScanOptions::new().row_filter(filter).threads(threads)).unwrap();
            let failure = Arc::new(OnceLock::new());
            let mut stream = export(batches, failure.clone());
            let mut array = FFI_ArrowArray::empty();
            // SAFETY: the stream is `export`'s, and its message lasts as long as it does.
            unsafe {
                assert_eq!(get_next(&mut stream, &mut array), libc::EIO);
                assert_eq!(get_next(&mut stream, &mut array), libc::EIO);
                assert_eq!(CStr::from_ptr(get_last_error(&mut stream)), c"pagehop has panicked: a bug");
            }
            assert_eq!(failure.get().unwrap().kind, PAGEHOP_ERROR_INTERNAL);
        }
    }
}
