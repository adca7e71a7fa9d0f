//! From Python's description of a scan to [`ScanOptions`].

use std::thread;

use arrow_schema::TimeUnit;
use pagehop::roaring::RoaringTreemap;
use pagehop::{Blobs, Deletes, Predicate, PredicateError, ScanOptions, Strings, col};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;

/// The fields of `pagehop._arguments.Query`.
#[derive(FromPyObject)]
pub(crate) struct Query {
    pub(crate) columns: Option<Vec<String>>,
    conditions: Vec<String>,
    rows: Option<Vec<(u64, u64)>>,
    deletes: Option<Positions>,
    limit: Option<u64>,
    row_numbers: Option<String>,
    strings: String,
    int96_unit: Option<String>,
    threads: Option<usize>,
    batch_size: Option<usize>,
    split_size: Option<u64>,
    open_files: Option<usize>,
    blobs: String,
    use_indexes: bool,
    ordered: bool,
    exact_names: bool,
    narrowing: Option<Vec<String>>,
}

/// A filter and a limit that must leave a dataset's schema as it is without them.
#[derive(Default)]
pub(crate) struct Narrowing {
    pub(crate) filter: Option<Predicate>,
    pub(crate) limit: Option<u64>,
}

#[derive(FromPyObject)]
enum Positions {
    Bitmap(PyBackedBytes),
    List(Vec<u64>),
}

impl Query {
    pub(crate) fn options(self) -> PyResult<ScanOptions> {
        let (mut options, narrowing) = self.options_and_narrowing()?;
        if let Some(filter) = narrowing.filter {
            options = options.filter(filter);
        }
        if let Some(rows) = narrowing.limit {
            options = options.limit(rows);
        }
        Ok(options)
    }

    pub(crate) fn options_and_narrowing(mut self) -> PyResult<(ScanOptions, Narrowing)> {
        let mut narrowing = Narrowing::default();
        if let Some(conditions) = self.narrowing.take() {
            narrowing.limit = self.limit.take();
            if !conditions.is_empty() {
                narrowing.filter = Some(all_of(&conditions)?);
            }
        }
        Ok((self.plain_options()?, narrowing))
    }

    fn plain_options(self) -> PyResult<ScanOptions> {
        let threads = self.threads.unwrap_or_else(|| thread::available_parallelism().map_or(1, usize::from));
        let mut options = ScanOptions::new().threads(threads).strings(strings(&self.strings)?);
        options = options.blobs(blobs(&self.blobs)?).use_indexes(self.use_indexes);
        if self.ordered {
            options = options.ordered();
        }
        for condition in self.conditions {
            options = options.filter(predicate(&condition)?);
        }
        if let Some(columns) = self.columns {
            options = if self.exact_names {
                options.column_paths(columns.into_iter().map(col))
            } else {
                options.columns(columns)
            };
        }
        if let Some(rows) = self.rows {
            options = options.rows(rows.into_iter().map(|(start, end)| start..end));
        }
        if let Some(positions) = self.deletes {
            options = options.deletes(deletes(positions)?);
        }
        if let Some(rows) = self.limit {
            options = options.limit(rows);
        }
        if let Some(name) = self.row_numbers {
            options = options.row_numbers(name);
        }
        if let Some(name) = self.int96_unit {
            options = options.int96_unit(int96_unit(&name)?);
        }
        if let Some(rows) = self.batch_size {
            options = options.batch_size(rows);
        }
        if let Some(bytes) = self.split_size {
            options = options.split_size(bytes);
        }
        if let Some(files) = self.open_files {
            options = options.open_files(files);
        }
        Ok(options)
    }
}

pub(crate) fn all_of(conditions: &[String]) -> PyResult<Predicate> {
    let parts = conditions.iter().map(|condition| predicate(condition));
    Ok(Predicate::And(parts.collect::<PyResult<_>>()?))
}

fn predicate(condition: &str) -> PyResult<Predicate> {
    condition.parse().map_err(invalid_where)
}

/// A condition cut at its placeholders. Text and placeholders alternate, and text comes first and last.
#[pyfunction]
pub(crate) fn split_at_placeholders(condition: &str) -> PyResult<Vec<&str>> {
    pagehop_predicate::split_at_placeholders(condition).map_err(invalid_where)
}

fn invalid_where(error: PredicateError) -> PyErr {
    PyValueError::new_err(format!("where: {error}"))
}

fn deletes(positions: Positions) -> PyResult<Deletes> {
    match positions {
        Positions::List(positions) => Ok(RoaringTreemap::from_iter(positions).into()),
        Positions::Bitmap(bytes) => Deletes::from_portable(&bytes).map_err(|error| {
            PyValueError::new_err(format!("deletes: not a portable Roaring bitmap: {error}"))
        }),
    }
}

fn strings(name: &str) -> PyResult<Strings> {
    match name {
        "view" => Ok(Strings::View),
        "utf8" => Ok(Strings::Utf8),
        "dictionary" => Ok(Strings::Dictionary),
        _ => Err(PyValueError::new_err(format!("strings: expected view, utf8 or dictionary, not {name:?}"))),
    }
}

fn blobs(name: &str) -> PyResult<Blobs> {
    match name {
        "stored" => Ok(Blobs::Stored),
        "descriptors" => Ok(Blobs::Descriptors),
        "contents" => Ok(Blobs::Contents),
        _ => Err(PyValueError::new_err(format!(
            "blobs: expected stored, descriptors or contents, not {name:?}"
        ))),
    }
}

fn int96_unit(name: &str) -> PyResult<TimeUnit> {
    match name {
        "s" => Ok(TimeUnit::Second),
        "ms" => Ok(TimeUnit::Millisecond),
        "us" => Ok(TimeUnit::Microsecond),
        "ns" => Ok(TimeUnit::Nanosecond),
        _ => Err(PyValueError::new_err(format!("int96_unit: expected s, ms, us or ns, not {name:?}"))),
    }
}
