//! The objects that hand rows to Python. Their doc comments are their docstrings.

use std::sync::{Arc, Mutex, PoisonError};
use std::task::Poll;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::{Array, RecordBatch, RecordBatchReader, StructArray};
use arrow_schema::{Schema, SchemaRef};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop::{Batches, Result};
use pyo3::exceptions::{PyNotImplementedError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::background::Background;
use crate::c_stream;
use crate::error::OrRaise;
use crate::ipc::{read_schema, write_schema};
use crate::metrics::{LatestPass, ShownCounts};
use crate::reshape::{cast_batch, joined, schema_without_views};
use crate::storage::Storage;
use crate::warnings::Warnings;

pub(crate) type Rows = BoxStream<'static, Result<RecordBatch>>;

type StartScan = Arc<dyn Fn() -> Result<Batches> + Send + Sync>;

/// The rows of a scan. Pass it to anything that takes an Arrow stream, or iterate over its batches.
///
/// Each pass reads the data anew, from the same snapshot or list of files.
#[pyclass(frozen, module = "pagehop")]
#[derive(Clone)]
pub(crate) struct Scan {
    pub(crate) schema: SchemaRef,
    /// A pass reads these one after another. Only a shard has more than one.
    parts: Vec<StartScan>,
    /// Whether small batches are joined, and cast to `schema`.
    is_reshaped: bool,
    /// How many stored rows a pass goes through, if that is known.
    stored_rows: Option<u64>,
    latest_pass: LatestPass,
    warnings: Warnings,
}

impl Scan {
    pub(crate) fn new(
        py: Python<'_>,
        schema: SchemaRef,
        warnings: &Warnings,
        start: impl Fn() -> Result<Batches> + Send + Sync + 'static,
    ) -> PyResult<Self> {
        c_stream::note_caller(py);
        // Within the C stream, a schema that cannot be exported may abort the process.
        export_schema(py, &schema)?;
        Ok(Self {
            schema,
            parts: vec![Arc::new(start)],
            is_reshaped: false,
            stored_rows: None,
            latest_pass: LatestPass::default(),
            warnings: warnings.clone(),
        })
    }

    /// The same for a scan that only starting checks. It starts now, which reads nothing, and that is the first pass.
    pub(crate) fn started(
        py: Python<'_>,
        warnings: &Warnings,
        start: impl Fn() -> Result<Batches> + Send + Sync + 'static,
    ) -> PyResult<Self> {
        let first = py.detach(&start).or_raise()?;
        let schema = first.schema();
        let first = Mutex::new(Some(first));
        Self::new(py, schema, warnings, move || {
            let first = first.lock().unwrap_or_else(PoisonError::into_inner).take();
            first.map_or_else(&start, Ok)
        })
    }

    pub(crate) fn covering(self, stored_rows: Option<u64>) -> Self {
        Self { stored_rows, ..self }
    }

    /// Even the scans are started on the background thread, since that may take a while.
    pub(crate) fn start_pass(&self) -> Result<Background<RecordBatch>> {
        let pass = self.latest_pass.begin();
        let watched = pass.clone();
        let scans = stream::iter(self.parts.clone()).map(move |start| {
            let batches = start()?;
            watched.watch(&batches);
            Result::<_>::Ok(batches.into_stream())
        });
        let end = stream::poll_fn(move |_| {
            pass.end();
            Poll::Ready(None)
        });
        let mut rows = scans.try_flatten().chain(end).boxed();
        if self.is_reshaped {
            let schema = self.schema.clone();
            rows = rows.map(move |batch| cast_batch(&batch?, &schema)).boxed();
            rows = joined(rows, self.schema.clone());
        }
        Background::start(rows, &self.warnings)
    }
}

/// The rows of each scan in turn. `schema` is what [`Scan::_encoded_schema`] gave for them all.
#[pyfunction]
pub(crate) fn chain(schema: &[u8], scans: Vec<PyRef<'_, Scan>>, storage: &Storage) -> PyResult<Scan> {
    let schema = read_schema("shard", schema)?;
    if scans.iter().any(|scan| scan.schema.fields() != schema.fields()) {
        return Err(PyValueError::new_err("shard: its splits have different columns"));
    }
    Ok(Scan {
        schema,
        parts: scans.iter().flat_map(|scan| scan.parts.clone()).collect(),
        is_reshaped: false,
        stored_rows: scans.iter().map(|scan| scan.stored_rows).sum(),
        latest_pass: LatestPass::default(),
        warnings: storage.warnings.clone(),
    })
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
        c_stream::warn_of_single_use(py)?;
        PyCapsule::new_with_value(py, c_stream::export(self.clone()), c"arrow_array_stream")
    }

    fn __iter__(&self) -> PyResult<BatchIterator> {
        Ok(BatchIterator(Mutex::new(self.start_pass().or_raise()?)))
    }

    fn __repr__(&self) -> String {
        let names: Vec<_> = self.schema.fields().iter().map(|field| field.name().as_str()).collect();
        format!("<pagehop.Scan of {}>", names.join(", "))
    }

    /// The work done and avoided so far by the latest pass.
    #[getter]
    fn metrics(&self) -> ShownCounts {
        self.latest_pass.counts().shown
    }

    /// All the rows as a `pyarrow.Table`, with plain strings in place of views. `progress` shows a bar.
    #[pyo3(signature = (*, progress=false))]
    fn to_arrow<'py>(this: &Bound<'py, Self>, progress: bool) -> PyResult<Bound<'py, PyAny>> {
        to_frame("to_arrow", this, progress)
    }

    /// All the rows as a `polars.DataFrame`. `progress` shows a bar.
    #[pyo3(signature = (*, progress=false))]
    fn to_polars<'py>(this: &Bound<'py, Self>, progress: bool) -> PyResult<Bound<'py, PyAny>> {
        to_frame("to_polars", this, progress)
    }

    /// All the rows as a `pandas.DataFrame`. `progress` shows a bar.
    #[pyo3(signature = (*, progress=false))]
    fn to_pandas<'py>(this: &Bound<'py, Self>, progress: bool) -> PyResult<Bound<'py, PyAny>> {
        to_frame("to_pandas", this, progress)
    }

    /// The same scan, with the same metrics, whose small batches are joined.
    fn _reshaped(&self, keep_views: bool) -> Self {
        let schema = if keep_views { self.schema.clone() } else { schema_without_views(&self.schema) };
        Self { schema, is_reshaped: true, ..self.clone() }
    }

    /// The stored rows that the latest pass has gone through, and all of them if that is known.
    fn _progress(&self) -> (u64, Option<u64>) {
        (self.latest_pass.counts().rows_done, self.stored_rows)
    }

    /// Whether the latest pass has read all that it will.
    fn _has_ended(&self) -> bool {
        self.latest_pass.has_ended()
    }

    fn _encoded_schema(&self) -> PyResult<Vec<u8>> {
        write_schema(&self.schema)
    }

    /// Each column's name, and its type in words.
    fn _columns(&self) -> Vec<(String, String)> {
        let fields = self.schema.fields().iter();
        fields.map(|field| (field.name().clone(), field.data_type().to_string())).collect()
    }
}

fn to_frame<'py>(function: &str, scan: &Bound<'py, Scan>, progress: bool) -> PyResult<Bound<'py, PyAny>> {
    scan.py().import("pagehop._frames")?.call_method1(function, (scan, progress))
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
