//! Testing rows that are already in Arrow.
//!
//! A file reader tests values while it decodes them. This module is for what it has to leave over:
//! conditions on columns that a cast, a merge or a partition's path must make first.

mod kernels;
mod rows;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Fields, Schema};
use pagehop_base::{Error, Result};

use self::kernels::Kernel;
use self::rows::{TupleIndex, compare_columns};
pub(crate) use self::values::literals_of;
use crate::{Column, Filter, RowTest, Test};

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
    root: Node,
}

#[derive(Debug)]
enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Column(ColumnTest),
    Rows(RowsTest),
}

impl Evaluator {
    /// Finds the filter's columns in `schema`, and turns its value sets into their native types.
    ///
    /// Of several fields with one name, the last is tested. The keys of each test must be in
    /// [`Domain::of`](crate::Domain::of) its column's type.
    pub fn new(filter: &Filter<Test<Column>>, schema: &Schema) -> Result<Self> {
        let mut finder = ColumnFinder { schema, names: HashMap::new() };
        Ok(Self { root: Node::new(filter, &mut finder)? })
    }

    /// Which rows pass. The tested columns must have the positions and types that they had in the schema.
    pub fn evaluate(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        self.root.passing_rows(batch)
    }
}

impl Node {
    fn new(filter: &Filter<Test<Column>>, finder: &mut ColumnFinder<'_>) -> Result<Self> {
        let mut nodes = |parts: &[Filter<Test<Column>>]| -> Result<Vec<Self>> {
            parts.iter().map(|part| Self::new(part, finder)).collect()
        };
        Ok(match filter {
            Filter::All(parts) => Self::All(nodes(parts)?),
            Filter::Any(parts) => Self::Any(nodes(parts)?),
            Filter::Leaf(test) => Self::Column(ColumnTest::new(test, finder)?),
            Filter::Rows(test) => Self::Rows(RowsTest::new(test, finder)?),
        })
    }

    fn passing_rows(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let rows = batch.num_rows();
        match self {
            Self::Column(test) => test.passing_rows(batch),
            Self::Rows(test) => test.passing_rows(batch),
            Self::All(parts) => {
                let mut passing = BooleanBuffer::new_set(rows);
                for part in parts {
                    passing &= &part.passing_rows(batch)?;
                    if passing.count_set_bits() == 0 {
                        break;
                    }
                }
                Ok(passing)
            }
            Self::Any(parts) => {
                let mut passing = BooleanBuffer::new_unset(rows);
                for part in parts {
                    passing |= &part.passing_rows(batch)?;
                    if passing.count_set_bits() == rows {
                        break;
                    }
                }
                Ok(passing)
            }
        }
    }
}

/// One [`Test`], with its column found and its values in native form.
#[derive(Debug)]
struct ColumnTest {
    column: FoundColumn,
    kernel: Kernel,
    null_passes: bool,
}

impl ColumnTest {
    fn new(test: &Test<Column>, finder: &mut ColumnFinder<'_>) -> Result<Self> {
        let column = FoundColumn::new(&test.column, finder)?;
        let kernel = match &test.pattern {
            Some(pattern) => Kernel::for_pattern(pattern, &column.data_type),
            None => Kernel::new(&test.values, &column.data_type),
        };
        let Some(kernel) = kernel else {
            let FoundColumn { name, data_type, .. } = column;
            let cause = format!("column {name} of type {data_type} cannot hold the values of its test");
            return Err(Error::invalid(cause));
        };
        Ok(Self { column, kernel, null_passes: test.null })
    }

    fn passing_rows(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let TestedArray { array, nulls } = self.column.array_in(batch, self.kernel.reads_values())?;
        let passing = self.kernel.test(array);
        Ok(match nulls {
            None => passing,
            Some(nulls) if self.null_passes => &passing | &!nulls.inner(),
            Some(nulls) => &passing & nulls.inner(),
        })
    }
}

/// One [`RowTest`], with its columns found.
#[derive(Debug)]
struct RowsTest {
    test: Arc<RowTest>,
    columns: Vec<FoundColumn>,
    tuple_index: TupleIndex,
}

impl RowsTest {
    fn new(test: &Arc<RowTest>, finder: &mut ColumnFinder<'_>) -> Result<Self> {
        let columns = test.columns().into_iter().map(|column| FoundColumn::new(column, finder));
        Ok(Self {
            test: test.clone(),
            columns: columns.collect::<Result<_>>()?,
            tuple_index: TupleIndex::default(),
        })
    }

    fn passing_rows(&self, batch: &RecordBatch) -> Result<BooleanBuffer> {
        let arrays =
            || self.columns.iter().map(|column| column.array_in(batch, true)).collect::<Result<Vec<_>>>();
        match &*self.test {
            RowTest::Compare(_, comparison, _) => {
                let arrays = arrays()?;
                compare_columns(&arrays[0], *comparison, &arrays[1])
            }
            RowTest::InTuples { tuples, outcome, .. } => self.tuple_index.test(&arrays()?, tuples, *outcome),
            RowTest::Callback { filter, outcome } => {
                let positions: Vec<usize> = self.columns.iter().map(|column| column.positions[0]).collect();
                let answers = filter.call(&batch.project(&positions).map_err(Error::invalid)?)?;
                let passing = if *outcome { answers.values().clone() } else { !answers.values() };
                Ok(match answers.nulls() {
                    Some(nulls) => &passing & nulls.inner(),
                    None => passing,
                })
            }
        }
    }
}

/// A column or field, and where batches have it.
#[derive(Debug)]
struct FoundColumn {
    name: Column,
    /// The column's position in the batch, then that of the field in each struct on the way down.
    positions: Vec<usize>,
    data_type: DataType,
}

/// An array, and the rows in which it or a struct around it is null.
struct TestedArray<'a> {
    array: &'a dyn Array,
    nulls: Option<NullBuffer>,
}

impl FoundColumn {
    fn new(name: &Column, finder: &mut ColumnFinder<'_>) -> Result<Self> {
        let Some((positions, data_type)) = finder.find(name) else {
            return Err(Error::invalid(format!("there is no column {name} to test")));
        };
        Ok(Self { name: name.clone(), positions, data_type: data_type.clone() })
    }

    /// With `checks_type`, the array must have the type that it had in the schema.
    fn array_in<'a>(&self, batch: &'a RecordBatch, checks_type: bool) -> Result<TestedArray<'a>> {
        let Self { name, data_type, .. } = self;
        match self.follow(batch) {
            Some(found) if !checks_type || found.array.data_type() == data_type => Ok(found),
            _ => Err(Error::invalid(format!("the batch has no column {name} of type {data_type}"))),
        }
    }

    fn follow<'a>(&self, batch: &'a RecordBatch) -> Option<TestedArray<'a>> {
        let (top, inner) = self.positions.split_first()?;
        let mut array = batch.columns().get(*top)?;
        let mut nulls = array.logical_nulls();
        for position in inner {
            array = array.as_struct_opt()?.columns().get(*position)?;
            nulls = NullBuffer::union(nulls.as_ref(), array.logical_nulls().as_ref());
        }
        Some(TestedArray { array: array.as_ref(), nulls })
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
