//! Starting a scan, and the handle that watches it.

use std::mem::MaybeUninit;
use std::ptr;
use std::sync::{Arc, OnceLock};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use pagehop::{Batches, Metrics, Result};

use crate::arguments::required;
use crate::error::PagehopError;
use crate::metrics::PagehopMetrics;
use crate::{call, growable, stream};

/// The metrics and the error of a scan. It is apart from the stream, which an engine moves into its own Arrow
/// library, and either may outlast the other. A function that starts a scan takes NULL if it is not wanted.
pub struct PagehopScan {
    metrics: Box<dyn Fn() -> Metrics + Send + Sync>,
    failure: Arc<OnceLock<PagehopError>>,
}

/// Hands the batches that `begin` gives to C. After an error, the stream is released and the handle is NULL.
pub(crate) fn start(
    stream: Option<&mut MaybeUninit<FFI_ArrowArrayStream>>,
    scan: Option<&mut MaybeUninit<*mut PagehopScan>>,
    begin: impl FnOnce() -> Result<Batches>,
) -> Option<Box<PagehopError>> {
    let stream = stream.map(|stream| stream.write(FFI_ArrowArrayStream::empty()));
    let scan = scan.map(|scan| scan.write(ptr::null_mut()));
    call::run(|| {
        let stream = required(stream, "`stream`")?;
        let batches = begin()?;
        let handle = PagehopScan { metrics: Box::new(batches.watch_metrics()), failure: Arc::default() };
        *stream = stream::export(batches, handle.failure.clone());
        if let Some(scan) = scan {
            *scan = Box::into_raw(Box::new(handle));
        }
        Ok(())
    })
}

/// Fills in the work that the scan has done and avoided so far. Set `metrics->size` first.
///
/// Ownership: borrows. Threads: any, even while the stream is being read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_scan_metrics(
    scan: Option<&PagehopScan>,
    metrics: *mut PagehopMetrics,
) -> Option<Box<PagehopError>> {
    call::run(|| {
        let counts = (required(scan, "`scan`")?.metrics)();
        // SAFETY: the header's rule for structs.
        unsafe { growable::write(metrics, &PagehopMetrics::from(&counts)) }
    })
}

/// The error that has ended the stream, or NULL if none has.
///
/// Ownership: the caller frees the result. Threads: any, even while the stream is being read.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_scan_error(scan: Option<&PagehopScan>) -> Option<Box<PagehopError>> {
    match call::catch(|| required(scan, "`scan`")) {
        Ok(scan) => scan.failure.get().cloned().map(Box::new),
        Err(error) => Some(Box::new(error)),
    }
}

/// Ownership: frees `scan`. Its stream goes on. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_scan_free(scan: Option<Box<PagehopScan>>) {
    call::free(scan);
}
