//! How the columns of a scan are found in a file. A table goes by field ids, and a folder by names.

use std::collections::HashMap;

use arrow_array::{ArrayRef, Int64Array};
use arrow_schema::{DataType, FieldRef, TimeUnit};
use pagehop_base::Result;
use pagehop_predicate::{Column, Key, Predicate};

use crate::BoundFilter;

/// Turns a column as a file gives it into the scan's type for it.
///
/// The array may have more fields than were asked for, if the scan reads the column for another purpose too.
pub type Conversion = Box<dyn Fn(&ArrayRef) -> Result<ArrayRef> + Send + Sync>;

/// Where the values of one of the scan's top-level columns come from.
pub enum ColumnSource {
    /// The file has them.
    Stored {
        /// What to read: at least one path, and all into the same top-level column.
        paths: Vec<Column>,
        /// `None` if the file gives the scan's type as it is.
        conversion: Option<Conversion>,
    },
    /// Every row has the value of the file's partition column with this number.
    Partition(usize),
    /// Every row is null.
    Missing,
    /// The mapping [works them out](SchemaMapping::derived_array) from the rows' positions in the file.
    Derived {
        /// Which of its derived columns this is.
        number: usize,
        /// A top-level column of the file that it needs as well.
        stored: Option<Column>,
    },
}

/// How a column or field that the filter names can be tested.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TestedColumn {
    /// The file has the same values under this path, though perhaps in a narrower type or another unit.
    /// Times in a finer unit count as rounded down.
    Stored(Column),
    /// Every row has the value of the file's partition column with this number.
    Partition(usize),
    /// Every row is null.
    Missing,
    /// The stored values have to be converted first.
    Converted,
}

/// One file's part in a scan: where it keeps the scan's columns, and the values that all its rows share.
pub trait SchemaMapping: Send + Sync {
    /// Two files with the same id and the same schema must answer alike, apart from their names and partition
    /// values. Only the first of them is asked.
    fn id(&self) -> i64;

    /// The source of the returned column at this position of the [`Shape`](crate::Shape)'s schema.
    fn returned(&self, position: usize) -> Result<ColumnSource>;

    /// The field and source of the scan's whole top-level column of this name, for the evaluator to test.
    fn whole_column(&self, name: &str) -> Result<(FieldRef, ColumnSource)>;

    /// How to test a column for the sake of `filter`.
    fn tested(&self, column: &Column, filter: &BoundFilter) -> TestedColumn;

    /// Stored columns that are read and converted only so that their conversion can refuse bad values.
    fn checked(&self) -> Vec<ColumnSource> {
        Vec::new()
    }

    /// A predicate on the file's own paths that follows from the shape's filter, where the format cannot test that itself.
    fn implied_filter(&self) -> Option<Predicate> {
        None
    }

    /// The values of a [`ColumnSource::Derived`] for the rows at these `positions`.
    fn derived_array(
        &self,
        _number: usize,
        _stored: Option<&ArrayRef>,
        _positions: &Int64Array,
    ) -> Result<ArrayRef> {
        unreachable!("this mapping derives no column")
    }

    /// The units to read INT96 values in, by the file's own paths, where the shape's one unit will not do.
    fn int96_units(&self) -> Result<HashMap<Column, TimeUnit>> {
        Ok(HashMap::new())
    }

    /// What the column of file names holds for this file.
    fn file_name(&self) -> &str;

    /// A partition column's value, in the scan's domain for it. `None` for null.
    fn partition_key(&self, number: usize) -> Option<Key>;

    /// A partition column's value, `rows` times over.
    fn partition_array(&self, number: usize, data_type: &DataType, rows: usize) -> Result<ArrayRef>;
}
