//! A caller's own test of rows.

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::ArrowError;
use pagehop_base::{Error, Result};

use crate::{Column, Predicate, col};

type Callback = dyn Fn(&RecordBatch) -> Result<BooleanArray, ArrowError> + Send + Sync;

/// A function that a scan calls to test rows, for conditions that a [`Predicate`] cannot express.
///
/// It gets batches of its columns, and answers for each row. Null counts as unknown. It may be called on
/// several threads at once, and before or after the filter's other parts. A scan orders them by their cost.
///
/// ```
/// use arrow_array::{BooleanArray, cast::AsArray, types::Int64Type};
/// use pagehop_predicate::{Predicate, RowFilter};
///
/// let is_even = RowFilter::new(["id"], |batch| {
///     Ok(BooleanArray::from_unary(batch.column(0).as_primitive::<Int64Type>(), |id| id % 2 == 0))
/// });
/// assert_eq!(Predicate::from(is_even).to_string(), r#"row_filter("id")"#);
/// ```
#[derive(Clone)]
pub struct RowFilter {
    columns: Vec<Column>,
    callback: Arc<Callback>,
    runs_on_dictionary: bool,
}

impl RowFilter {
    /// A test of these top-level columns, of which there must be at least one.
    ///
    /// Batches have them in this order, whole, and in the types in which the scan would return them.
    pub fn new(
        columns: impl IntoIterator<Item: Into<String>>,
        callback: impl Fn(&RecordBatch) -> Result<BooleanArray, ArrowError> + Send + Sync + 'static,
    ) -> Self {
        Self::of_paths(columns.into_iter().map(col).collect(), callback)
    }

    /// Lets a test of one column be run once on a chunk's dictionary, and on a null, in place of its rows.
    ///
    /// The answer must then depend on nothing but the value. The dictionary has the values of rows that are
    /// deleted or filtered out as well.
    #[must_use]
    pub fn on_dictionary(self) -> Self {
        Self { runs_on_dictionary: true, ..self }
    }
}

/// For pagehop's own crates. These are no part of the public API.
#[doc(hidden)]
impl RowFilter {
    /// A test for a file's reader, whose batches have the columns as a projection on `columns` gives them.
    pub fn of_paths(
        columns: Vec<Column>,
        callback: impl Fn(&RecordBatch) -> Result<BooleanArray, ArrowError> + Send + Sync + 'static,
    ) -> Self {
        Self { columns, callback: Arc::new(callback), runs_on_dictionary: false }
    }

    /// The columns that it tests.
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Whether it may be shown a dictionary.
    pub fn runs_on_dictionary(&self) -> bool {
        self.runs_on_dictionary
    }

    /// Calls it, and checks that it has answered for each row.
    pub fn call(&self, batch: &RecordBatch) -> Result<BooleanArray> {
        let answers = (self.callback)(batch).map_err(|error| match Error::try_from(error) {
            Ok(own) => own,
            Err(error) => Error::invalid(format!("{self} has failed: {error}")),
        })?;
        if answers.len() != batch.num_rows() {
            let cause = format!("{self} gave {} answers for {} rows", answers.len(), batch.num_rows());
            return Err(Error::invalid(cause));
        }
        Ok(answers)
    }
}

impl From<RowFilter> for Predicate {
    fn from(filter: RowFilter) -> Self {
        Self::RowFilter(filter)
    }
}

/// Only clones of one another are equal.
impl PartialEq for RowFilter {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.callback, &other.callback) && self.runs_on_dictionary == other.runs_on_dictionary
    }
}

impl Eq for RowFilter {}

// Predicates may cross `catch_unwind`. What a panic does to a callback's own state is for its author to mind.
impl UnwindSafe for RowFilter {}
impl RefUnwindSafe for RowFilter {}

impl fmt::Display for RowFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<String> = self.columns.iter().map(Column::to_string).collect();
        write!(f, "row_filter({})", names.join(", "))
    }
}

impl fmt::Debug for RowFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
