//! A system table is a stream of records and, for each column, a function from a record to its cell.
//!
//! A scan works out only the cells of the columns that it returns or tests, a batch at a time.

use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringViewBuilder};
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use arrow_select::filter::filter_record_batch;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Result};
use pagehop_dataset::{BoundFilter, Projection, Rows, ScanContext, ScanOptions, batch_of};
use pagehop_paimon_format::{Value, array_of};
use pagehop_predicate::{Domain, Evaluator, Key, Verdict};
use pagehop_storage::Files;

use crate::history::History;
use crate::query::string_types;
use crate::state::State;

pub(super) type Records<R> = BoxStream<'static, Result<R>>;

pub(super) struct Definition<R: 'static> {
    pub(super) name: &'static str,
    pub(super) columns: &'static [Column<R>],
    pub(super) records: fn(Arc<Source>) -> Records<R>,
}

pub(super) struct Column<R> {
    name: &'static str,
    ty: ColumnType,
    is_nullable: bool,
    cell: fn(&R) -> Result<Cell>,
}

impl<R> Column<R> {
    pub(super) const fn required(name: &'static str, ty: ColumnType, cell: fn(&R) -> Result<Cell>) -> Self {
        Self { name, ty, is_nullable: false, cell }
    }

    pub(super) const fn nullable(name: &'static str, ty: ColumnType, cell: fn(&R) -> Result<Cell>) -> Self {
        Self { name, ty, is_nullable: true, cell }
    }
}

#[derive(Clone, Copy)]
pub(super) enum ColumnType {
    Boolean,
    Int,
    BigInt,
    /// Milliseconds since 1970, without a zone.
    Timestamp,
    Text,
    Texts,
}

impl ColumnType {
    fn to_arrow(self, text: &DataType) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Millisecond, None),
            Self::Text => text.clone(),
            Self::Texts => DataType::List(Arc::new(Field::new("element", text.clone(), true))),
        }
    }
}

pub(super) enum Cell {
    Null,
    Value(Value),
    Texts(Arc<[String]>),
}

impl Cell {
    /// About what it takes in a batch.
    fn bytes(&self) -> usize {
        let beyond = match self {
            Self::Value(Value::Bytes(bytes)) => bytes.len(),
            Self::Texts(texts) => texts.iter().map(String::len).sum(),
            _ => 0,
        };
        size_of::<Self>() + beyond
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl From<bool> for Cell {
    fn from(value: bool) -> Self {
        Self::Value(Value::Boolean(value))
    }
}

macro_rules! cell_from_integers {
    ($($integer:ty),*) => {$(
        impl From<$integer> for Cell {
            fn from(number: $integer) -> Self {
                Self::Value(Value::Int(number.into()))
            }
        }
    )*};
}

cell_from_integers!(i32, i64, u64, i128);

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Value(Value::Bytes(text.into_bytes()))
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

/// What records are read from.
pub(super) struct Source {
    pub(super) table: Arc<State>,
    pub(super) files: Files,
    pub(super) filter: BoundFilter,
}

impl Source {
    pub(super) fn history(&self) -> History<'_> {
        History { files: &self.files, folder: &self.table.branch }
    }

    /// Whether a row may pass the filter if `column` holds `value`. It saves reading or spelling the rest of the row.
    pub(super) fn may_want(&self, column: &str, value: &Key) -> bool {
        let verdict = self.filter.verdict(&|test| {
            if test.column.path() == [column] { test.passes(Some(value)).into() } else { Verdict::Maybe }
        });
        verdict != Verdict::Never
    }
}

/// The records that `reading` goes on to give.
pub(super) fn once_read<R: Send + 'static>(
    reading: impl Future<Output = Result<impl IntoIterator<Item = R, IntoIter: Send + 'static>>> + Send + 'static,
) -> Records<R> {
    stream::once(reading).map_ok(|records| stream::iter(records).map(Ok)).try_flatten().boxed()
}

/// A scan's options, bound to the columns of a system table.
pub(super) struct Request {
    /// The positions of the returned columns, and then of those that are only tested.
    needed: Vec<usize>,
    needed_schema: SchemaRef,
    returned_schema: SchemaRef,
    filter: BoundFilter,
    evaluator: Evaluator,
}

impl Request {
    pub(super) fn new(definition: &dyn AnyDefinition, options: &ScanOptions) -> Result<Self> {
        options.refuse_positions("system table")?;
        let query = options.query();
        if query.row_numbers.is_some() || query.file_names.is_some() {
            return Err(Error::invalid("a system table has no row numbers or file names"));
        }
        let (text, _) = string_types(query.types.strings);
        let fields = definition.fields(&text);
        let positions = |projection: &Projection| -> Result<Vec<usize>> {
            let paths = projection.resolve(&fields)?;
            Ok(paths.iter().filter_map(|path| Some(fields.find(&path.path()[0])?.0)).collect())
        };
        let position = |column: &pagehop_predicate::Column| -> Result<usize> {
            Ok(positions(&Projection::Paths(vec![column.clone()]))?[0])
        };

        let mut needed = match &query.columns {
            Some(projection) => positions(projection)?,
            None => (0..fields.len()).collect(),
        };
        let schema_of = |needed: &[usize]| {
            Arc::new(Schema::new(needed.iter().map(|&position| fields[position].clone()).collect::<Fields>()))
        };
        let returned_schema = schema_of(&needed);

        let domain_of = |column: &_| Ok(Domain::of(fields[position(column)?].data_type()));
        let filter = BoundFilter::new(query.filter.as_ref(), &domain_of)?;
        for column in filter.conditions().iter().flat_map(|condition| condition.domains.keys()) {
            let position = position(column)?;
            if !needed.contains(&position) {
                needed.push(position);
            }
        }
        let needed_schema = schema_of(&needed);
        let evaluator = filter.evaluator(&needed_schema)?;
        Ok(Self { needed, needed_schema, returned_schema, filter, evaluator })
    }

    pub(super) fn schema(&self) -> SchemaRef {
        self.returned_schema.clone()
    }

    /// The returned columns of the rows that pass, from the cells of each needed column.
    fn batch(&self, cells: Vec<Vec<Cell>>, rows: usize) -> Result<RecordBatch> {
        let mut arrays = Vec::with_capacity(cells.len());
        for (field, cells) in self.needed_schema.fields().iter().zip(cells) {
            arrays.push(
                array_of_cells(cells, field.data_type()).map_err(|error| error.in_column(field.name()))?,
            );
        }
        let passing = self.evaluator.evaluate(&batch_of(&self.needed_schema, arrays.clone(), rows)?)?;
        arrays.truncate(self.returned_schema.fields().len());
        let returned = batch_of(&self.returned_schema, arrays, rows)?;
        filter_record_batch(&returned, &BooleanArray::new(passing, None)).map_err(Error::from_arrow)
    }
}

fn array_of_cells(cells: Vec<Cell>, data_type: &DataType) -> Result<ArrayRef> {
    if let DataType::List(_) = data_type {
        let mut lists = ListBuilder::new(StringViewBuilder::new());
        for cell in cells {
            match cell {
                Cell::Texts(texts) => lists.append_value(texts.iter().map(Some)),
                _ => lists.append_null(),
            }
        }
        return arrow_cast::cast(&lists.finish(), data_type).map_err(Error::from_arrow);
    }
    let value = |cell| if let Cell::Value(value) = cell { Some(value) } else { None };
    array_of(&cells.into_iter().map(value).collect::<Vec<_>>(), data_type)
}

/// A [`Definition`], whatever its records are.
pub(super) trait AnyDefinition: Sync {
    fn name(&self) -> &'static str;
    fn fields(&self, text: &DataType) -> Fields;
    fn rows(&self, table: Arc<State>, request: Request, context: ScanContext) -> Rows;
}

impl<R: Send> AnyDefinition for Definition<R> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn fields(&self, text: &DataType) -> Fields {
        let field =
            |column: &Column<R>| Field::new(column.name, column.ty.to_arrow(text), column.is_nullable);
        self.columns.iter().map(field).collect()
    }

    fn rows(&self, table: Arc<State>, request: Request, context: ScanContext) -> Rows {
        let source = Source { table, files: context.files, filter: request.filter.clone() };
        // Without a filter, the first records are all that a limit takes.
        let limit = match context.limit {
            Some(limit) if request.filter.is_empty() => limit,
            _ => u64::MAX,
        };
        let scan = Scan {
            columns: request.needed.iter().map(|&position| &self.columns[position]).collect(),
            request,
            records: (self.records)(Arc::new(source)).fuse(),
            max_rows: context.budget.batch_rows.min(limit.try_into().unwrap_or(usize::MAX)),
            max_bytes: context.budget.batch_bytes(),
        };
        stream::try_unfold(scan, Scan::next_batch).boxed()
    }
}

struct Scan<R: 'static> {
    /// Those that the request needs.
    columns: Vec<&'static Column<R>>,
    request: Request,
    records: stream::Fuse<Records<R>>,
    max_rows: usize,
    max_bytes: u64,
}

impl<R> Scan<R> {
    async fn next_batch(mut self) -> Result<Option<(RecordBatch, Self)>> {
        let mut cells: Vec<Vec<Cell>> = self.columns.iter().map(|_| Vec::new()).collect();
        let mut rows = 0;
        let mut bytes = 0;
        while let Some(record) = self.records.try_next().await? {
            for (column, cells) in self.columns.iter().zip(&mut cells) {
                let cell = (column.cell)(&record).map_err(|error| error.in_column(column.name))?;
                bytes += cell.bytes() as u64;
                cells.push(cell);
            }
            rows += 1;
            if rows >= self.max_rows || bytes >= self.max_bytes {
                break;
            }
        }
        if rows == 0 {
            return Ok(None);
        }
        Ok(Some((self.request.batch(cells, rows)?, self)))
    }
}
