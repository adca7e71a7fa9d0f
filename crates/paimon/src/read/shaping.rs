//! Schema evolution: which of a file's columns to read, and how they become the table's.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Schema, SchemaRef};
use pagehop_base::Result;
use pagehop_paimon_format::{Field, TableSchema, Type, Value, repeat};
use pagehop_predicate::{Predicate, col};
use pagehop_reader::Query;

use super::Ask;
use crate::error::{Place, corrupt, unsupported};
use crate::query::{
    self, Condition, VALUE_KIND, batch_of, convert, pruned_like, sieve, stored_paths, system_fields,
};

/// How a file's batches become the table's.
pub(super) struct Shaping {
    /// The columns asked for, then those that only `late_conditions` need.
    fields: Vec<Field>,
    /// For each of them, then for any added column.
    sources: Vec<Source>,
    all: SchemaRef,
    /// Which of `all` to return.
    returned: Vec<usize>,
    schema: SchemaRef,
    late_conditions: Vec<Arc<Condition>>,
    /// Whether retractions are filtered out, so that the kinds left over have to be checked.
    has_kinds: bool,
}

enum Source {
    Constant(Option<Value>),
    Stored { name: String, ty: Type },
    RowNumbers,
}

impl Shaping {
    pub(super) fn new(
        ask: &Ask,
        late_conditions: Vec<Arc<Condition>>,
        current: &TableSchema,
        stored: &TableSchema,
    ) -> Result<Self> {
        let is_tested =
            |field: &&Field| late_conditions.iter().any(|condition| condition.columns.contains(&field.id));
        let tested = current.fields.iter().filter(is_tested).filter(|field| {
            !ask.columns.iter().rfind(|column| column.id == field.id).is_some_and(|column| column == *field)
        });
        let fields: Vec<_> = ask.columns.iter().chain(tested).cloned().collect();
        let system = system_fields();
        let source = |field: &Field| {
            let partition = current.partition_fields().iter().position(|key| key.id == field.id);
            match (partition, stored.fields.iter().chain(&system).find(|old| old.id == field.id)) {
                (Some(place), _) => Source::Constant(ask.file.bucket.partition.get(place).cloned().flatten()),
                (None, Some(old)) => {
                    Source::Stored { name: old.name.clone(), ty: pruned_like(&old.ty, &field.ty) }
                }
                (None, None) => Source::Constant(None),
            }
        };
        let name = ask
            .query
            .file_names
            .as_ref()
            .map(|_| Source::Constant(Some(Value::Bytes(ask.file.name.clone().into()))));
        let numbers = ask.query.row_numbers.as_ref().map(|_| Source::RowNumbers);
        let sources: Vec<_> = fields.iter().map(source).chain(name).chain(numbers).collect();

        let (asked, added) = ask.schema.fields().split_at(ask.columns.len());
        let tested = fields[asked.len()..]
            .iter()
            .map(|field| Ok(Arc::new(query::arrow_field(field, ask.query.strings)?.with_nullable(true))));
        let all = Arc::new(Schema::new([asked, &tested.collect::<Result<Vec<_>>>()?, added].concat()));
        let returned = (0..asked.len()).chain(fields.len()..sources.len()).collect();
        Ok(Self {
            fields,
            sources,
            all,
            returned,
            schema: ask.schema.clone(),
            late_conditions,
            has_kinds: ask.drops_retractions,
        })
    }

    /// Completes the query on the Parquet file.
    pub(super) fn query(&self, base: Query, mut filter: Vec<Predicate>, stored: &TableSchema) -> Query {
        // No column of a table can have this name.
        const ROW_NUMBERS: &str = "\0row";
        let has_dots = stored.fields.iter().any(|field| field.name.contains('.'));
        let paths = self.sources.iter().flat_map(|source| match source {
            Source::Stored { name, ty } => {
                let whole = stored.field(name).filter(|_| !has_dots).map_or(ty, |field| &field.ty);
                stored_paths(name.clone(), whole, ty)
            }
            _ => Vec::new(),
        });
        filter.extend(self.has_kinds.then(|| !col(VALUE_KIND).is_in([1, 3])));
        Query {
            columns: Some(paths.chain(self.has_kinds.then(|| VALUE_KIND.to_owned())).collect()),
            filter: (!filter.is_empty()).then_some(Predicate::And(filter)),
            limit: base.limit.filter(|_| self.late_conditions.is_empty()),
            row_numbers: base.row_numbers.as_ref().map(|_| ROW_NUMBERS.to_owned()),
            file_names: None,
            ..base
        }
    }

    pub(super) fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let kinds = batch
            .column_by_name(VALUE_KIND)
            .filter(|_| self.has_kinds)
            .and_then(|kinds| kinds.as_primitive_opt::<Int8Type>());
        if let Some(kind) = kinds.and_then(|kinds| kinds.values().iter().find(|kind| !matches!(kind, 0 | 2)))
        {
            return Err(unsupported(format!("the {VALUE_KIND} {kind}")));
        }
        let column = |(place, source): (usize, &Source)| -> Result<ArrayRef> {
            let target = self.all.field(place).data_type();
            match source {
                Source::Constant(value) => repeat(value.as_ref(), target, batch.num_rows()).lift(),
                Source::RowNumbers => Ok(batch.column(batch.num_columns() - 1).clone()),
                Source::Stored { name, ty } => {
                    let array = batch
                        .column_by_name(name)
                        .ok_or_else(|| corrupt("the file lacks it").in_column(name))?;
                    convert(array, ty, &self.fields[place], target)
                }
            }
        };
        let columns = self.sources.iter().enumerate().map(column).collect::<Result<_>>()?;
        if self.late_conditions.is_empty() {
            return batch_of(&self.schema, columns, batch.num_rows());
        }
        let passed =
            sieve(batch_of(&self.all, columns, batch.num_rows())?, &self.fields, &self.late_conditions)?;
        batch_of(
            &self.schema,
            self.returned.iter().map(|&place| passed.column(place).clone()).collect(),
            passed.num_rows(),
        )
    }
}
