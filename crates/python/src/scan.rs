//! The objects that hand rows to Python. Their doc comments are their docstrings.

use std::process;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, RecordBatch, StructArray};
use arrow_schema::{Schema, SchemaRef};
use futures::{TryStreamExt, stream};
use pagehop::{Batches, Metrics, Result};
use pyo3::exceptions::PyNotImplementedError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::background::Background;
use crate::c_stream;
use crate::error::OrRaise;
use crate::warnings::Warnings;

/// Starts one more pass over a scan's rows.
pub(crate) type StartPass = Arc<dyn Fn() -> Result<Background<RecordBatch>> + Send + Sync>;

type ReadMetrics = Box<dyn Fn() -> Metrics + Send>;

/// The live metrics of whichever pass started last, and the process that started it.
#[derive(Clone, Default)]
struct LatestPass(Arc<Mutex<Option<(u32, ReadMetrics)>>>);

impl LatestPass {
    fn set(&self, batches: &Batches) {
        let read_metrics = Box::new(batches.watch_metrics());
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Some((process::id(), read_metrics));
    }

    fn metrics(&self) -> Metrics {
        match &*self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            // After a fork, the lock on the metrics of the parent's pass may be held for good.
            Some((process, read_metrics)) if *process == process::id() => read_metrics(),
            _ => Metrics::default(),
        }
    }
}

/// The rows of a scan. Pass it to anything that takes an Arrow stream, or iterate over its batches.
///
/// Each pass reads the data anew, from the same snapshot or list of files.
#[pyclass(frozen, module = "pagehop")]
pub(crate) struct Scan {
    schema: SchemaRef,
    start: StartPass,
    latest_pass: LatestPass,
}

impl Scan {
    pub(crate) fn new(
        py: Python<'_>,
        schema: SchemaRef,
        warnings: Warnings,
        scan: impl Fn() -> Result<Batches> + Send + Sync + 'static,
    ) -> PyResult<Self> {
        c_stream::note_caller(py);
        // Within the C stream, a schema that cannot be exported may abort the process.
        export_schema(py, &schema)?;
        let scan = Arc::new(scan);
        let latest_pass = LatestPass::default();
        let start: StartPass = {
            let latest_pass = latest_pass.clone();
            Arc::new(move || start_pass(scan.clone(), latest_pass.clone(), &warnings))
        };
        Ok(Self { schema, start, latest_pass })
    }
}

/// Even `scan` is called on the background thread, since starting may take a while.
fn start_pass(
    scan: Arc<impl Fn() -> Result<Batches> + Send + Sync + 'static>,
    latest_pass: LatestPass,
    warnings: &Warnings,
) -> Result<Background<RecordBatch>> {
    let pass = stream::once(async move {
        let batches = scan()?;
        latest_pass.set(&batches);
        Result::<_>::Ok(batches.into_stream())
    });
    Background::start(pass.try_flatten(), warnings)
}

#[pymethods]
impl Scan {
    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyCapsule>> {
        export_schema(py, &self.schema)
    }

    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables, reason = "the protocol leaves casting to the consumer")]
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        c_stream::note_caller(py);
        let stream = c_stream::export(self.schema.clone(), self.start.clone());
        PyCapsule::new_with_value(py, stream, c"arrow_array_stream")
    }

    fn __iter__(&self) -> PyResult<BatchIterator> {
        Ok(BatchIterator(Mutex::new((self.start)().or_raise()?)))
    }

    fn __repr__(&self) -> String {
        let names: Vec<_> = self.schema.fields().iter().map(|field| field.name().as_str()).collect();
        format!("<pagehop.Scan of {}>", names.join(", "))
    }

    /// The work done and avoided so far by the latest pass.
    #[getter]
    fn metrics(&self) -> Counts {
        let metrics = self.latest_pass.metrics();
        Counts {
            rows: metrics.rows,
            bytes_read: metrics.bytes_read,
            requests: metrics.requests,
            retries: metrics.retries,
            files_read: metrics.files_read,
            files_ignored: metrics.files_ignored,
            row_groups_read: metrics.row_groups_read,
            row_groups_skipped: metrics.row_groups_skipped.total(),
            pages_read: metrics.pages_read,
            pages_skipped: metrics.pages_skipped.total(),
            cache_hits: metrics.cache_hits,
            cache_misses: metrics.cache_misses,
        }
    }
}

/// Becomes a `dict`.
#[derive(IntoPyObject)]
struct Counts {
    rows: u64,
    bytes_read: u64,
    requests: u64,
    retries: u64,
    files_read: u64,
    files_ignored: u64,
    row_groups_read: u64,
    row_groups_skipped: u64,
    pages_read: u64,
    pages_skipped: u64,
    cache_hits: u64,
    cache_misses: u64,
}

/// One pass over a scan.
#[pyclass(module = "pagehop._native")]
struct BatchIterator(Mutex<Background<RecordBatch>>);

#[pymethods]
impl BatchIterator {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<Batch>> {
        let batches = self.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        Ok(batches.next(py)?.or_raise()?.map(Batch))
    }
}

/// Some rows. Pass it to anything that takes an Arrow array, such as `pyarrow.record_batch`.
#[pyclass(frozen, module = "pagehop")]
pub(crate) struct Batch(RecordBatch);

#[pymethods]
impl Batch {
    #[pyo3(signature = (requested_schema=None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        #[allow(unused_variables, reason = "the protocol leaves casting to the consumer")]
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
        let array = FFI_ArrowArray::new(&StructArray::from(self.0.clone()).into_data());
        let schema = export_schema(py, self.0.schema_ref())?;
        Ok((schema, PyCapsule::new_with_value(py, array, c"arrow_array")?))
    }

    fn __len__(&self) -> usize {
        self.0.num_rows()
    }
}

pub(crate) fn export_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Bound<'py, PyCapsule>> {
    let refuse =
        |error| PyNotImplementedError::new_err(format!("Arrow's C interface cannot carry it: {error}"));
    PyCapsule::new_with_value(py, FFI_ArrowSchema::try_from(schema).map_err(refuse)?, c"arrow_schema")
}
