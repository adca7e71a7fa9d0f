//! Testing rows that are already in Arrow.
//!
//! A file reader tests values while it decodes them. This module is for what it has to leave over:
//! conditions on columns that a cast, a merge or a partition's path must make first.

mod kernels;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Fields, Schema};
use pagehop_base::{Error, Result};

use self::kernels::Kernel;
use crate::{Column, Filter, Test};

/// A [`Filter`] made ready for the record batches of one schema.
///
/// ```
/// # use std::sync::Arc;
/// use arrow_array::{ArrayRef, Int32Array, RecordBatch};
/// use pagehop_base::Error;
/// use pagehop_predicate::{Domain, Evaluator, col};
///
/// let sizes: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None, Some(7)]));
/// let domain = Domain::of(sizes.data_type());
/// let batch = RecordBatch::try_from_iter([("size", sizes)]).unwrap();
///
/// let filter = col("size").gt(2.5).bind::<_, Error>(&mut |column| Ok((column.clone(), domain)))?;
/// let passing = Evaluator::new(&filter, &batch.schema())?.evaluate(&batch)?;
/// assert_eq!(Vec::from_iter(&passing), [false, false, true]);
/// # Ok::<(), Error>(())
/// ```
#[derive(Debug)]
pub struct Evaluator {
    filter: Filter<ColumnTest>,
}

impl Evaluator {
    /// Finds the filter's columns in `schema`, and turns its value sets into their native types.
    ///
    /// Of several fields with one name, the last is tested. The keys of each test must be in
    /// [`Domain::of`](crate::Domain::of) its column's type.
    pub fn new(filter: &Filter<Test<Column>>, schema: &Schema) -> Result<Self> {
        let mut finder = ColumnFinder { schema, names: HashMap::new() };
        let filter = filter.try_map(&mut |test| ColumnTest::new(test, &mut finder))?;
        Ok(Self { filter })
    }

    /// Which rows pass. The tested columns must have the positions and types that they had in the schema.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        passing_rows(&self.filter, batch)
    }
}

fn passing_rows(filter: &Filter<ColumnTest>, batch: &RecordBatch) -> Result<BooleanBuffer> {
    let rows = batch.num_rows();
    match filter {
        Filter::Leaf(test) => test.passing_rows(batch),
        Filter::All(parts) => {
            let mut passing = BooleanBuffer::new_set(rows);
            for part in parts {
                passing &= &passing_rows(part, batch)?;
                if passing.count_set_bits() == 0 {
                    break;
                }
            }
            Ok(passing)
        }
        Filter::Any(parts) => {
            let mut passing = BooleanBuffer::new_unset(rows);
            for part in parts {
                passing |= &passing_rows(part, batch)?;
                if passing.count_set_bits() == rows {
                    break;
                }
            }
            Ok(passing)
        }
    }
}

/// One [`Test`], with its column found and its values in native form.
#[derive(Debug)]
struct ColumnTest {
    column: Column,
    /// The column's position in the batch, then that of the field in each struct on the way down.
    positions: Vec<usize>,
    data_type: DataType,
    kernel: Kernel,
    null_passes: bool,
}

impl ColumnTest {
    fn new(test: &Test<Column>, finder: &mut ColumnFinder<'_>) -> Result<Self> {
        let column = test.column.clone();
        let Some((positions, data_type)) = finder.find(&column) else {
            return Err(Error::invalid(format!("there is no column {column} to test")));
        };
        let Some(kernel) = Kernel::new(&test.values, data_type) else {
            let cause = format!("column {column} of type {data_type} cannot hold the values of its test");
            return Err(Error::invalid(cause));
        };
        Ok(Self { column, positions, data_type: data_type.clone(), kernel, null_passes: test.null })
    }

    fn passing_rows(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let Some((array, nulls)) = self.array_in(batch) else {
            let Self { column, data_type, .. } = self;
            return Err(Error::invalid(format!("the batch has no column {column} of type {data_type}")));
        };
        let passing = self.kernel.test(array);
        Ok(match nulls {
            None => passing,
            Some(nulls) if self.null_passes => &passing | &!nulls.inner(),
            Some(nulls) => &passing & nulls.inner(),
        })
    }

    /// The tested array, and the rows in which it or a struct around it is null.
    fn array_in<'a>(&self, batch: &'a RecordBatch) -> Option<(&'a dyn Array, Option<NullBuffer>)> {
        let (top, inner) = self.positions.split_first()?;
        let mut array = batch.columns().get(*top)?;
        let mut nulls = array.logical_nulls();
        for position in inner {
            array = array.as_struct_opt()?.columns().get(*position)?;
            nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
        }
        if self.kernel.reads_values() && *array.data_type() != self.data_type {
            return None;
        }
        Some((array.as_ref(), nulls))
    }
}

/// Finds columns by name, indexing the schema and each struct at most once however many are tested.
struct ColumnFinder<'a> {
    schema: &'a Schema,
    /// For the positions that lead to a struct (none for the schema itself), its fields by name.
    names: HashMap<Vec<usize>, HashMap<&'a str, usize>>,
}

impl<'a> ColumnFinder<'a> {
    /// The positions that lead to `column`, and its type.
    fn find(&mut self, column: &Column) -> Option<(Vec<usize>, &'a DataType)> {
        let mut positions = Vec::new();
        let mut found: Option<&DataType> = None;
        for name in column.path() {
            let fields = match found {
                None => self.schema.fields(),
                Some(DataType::Struct(fields)) => fields,
                Some(_) => return None,
            };
            let names = self.names.entry(positions.clone()).or_insert_with(|| positions_by_name(fields));
            let position = *names.get(name.as_str())?;
            positions.push(position);
            found = Some(fields[position].data_type());
        }
        Some((positions, found?))
    }
}

/// A later field takes the place of an earlier one with its name.
fn positions_by_name(fields: &Fields) -> HashMap<&str, usize> {
    fields.iter().enumerate().map(|(position, field)| (field.name().as_str(), position)).collect()
}
