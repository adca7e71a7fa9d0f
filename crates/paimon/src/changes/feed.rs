//! The columns of a feed of changes, and a query that is bound to them.
//!
//! Parts are read as *raw* batches: each row's kind as its code, perhaps its sequence number, and the columns of a scan.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{ArrayRef, BooleanArray, Int8Array, RecordBatch, StringArray, new_null_array};
use arrow_schema::{DataType, Field as ArrowField, Schema, SchemaRef};
use arrow_select::filter::filter_record_batch;
use arrow_select::take::take;
use pagehop_base::{Error, Result};
use pagehop_dataset::{BoundFilter, Projection, Query, batch_of};
use pagehop_merge::RowKind;
use pagehop_paimon_format::TableSchema;
use pagehop_predicate::{Column, Domain, Predicate, col};

use crate::query::{BoundQuery, VALUE_KIND, bind_among, resolve_paths, sequence_number_field, string_types};

/// The columns in which changes are given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChangeLayout {
    /// `_row_kind`, and then the table's columns.
    #[default]
    RowKind,
    /// As Paimon's `$audit_log`: `rowkind`, perhaps `_SEQUENCE_NUMBER`, and then the table's columns.
    AuditLog,
    /// As Paimon's `$binlog`: the same with each value in a list. An update is one `+U`, whose lists have the old
    /// value and the new one.
    Binlog,
}

/// What decides the columns of a feed, apart from the table and the query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Feed {
    pub(crate) layout: ChangeLayout,
    /// Whether it compares the rows of two snapshots. Otherwise it gives stored records, of which a retraction may
    /// lack any value but the key.
    pub(crate) is_exact: bool,
    pub(crate) has_sequence_numbers: bool,
}

#[derive(Clone)]
pub(crate) struct BoundFeed {
    pub(crate) feed: Feed,
    /// The query for the table's own columns, without a limit. For a binlog, the primary key follows those asked for.
    pub(crate) bound: Arc<BoundQuery>,
    /// The schema of the changes.
    pub(crate) arrow: SchemaRef,
    raw: SchemaRef,
    /// By their codes: the text of each kind, and whether the filter lets it pass.
    symbols: ArrayRef,
    wanted_kinds: Vec<bool>,
}

impl Feed {
    pub(crate) fn bind(self, schema: &Arc<TableSchema>, query: &Query) -> Result<BoundFeed> {
        if query.file_names.is_some() || query.row_numbers.is_some() {
            return Err(Error::unsupported("a file name or row number for a change"));
        }
        // A commit may have written only some columns.
        let schema = if !self.is_exact && schema.options().data_evolution && schema.constrains_values() {
            &Arc::new(TableSchema::clone(schema).allowing_all_nulls()?)
        } else {
            schema
        };
        let (text, _) = string_types(query.types.strings);
        let symbols = StringArray::from_iter_values(RowKind::ALL.map(RowKind::symbol));
        let kind_field = ArrowField::new(self.kind_name(), text.clone(), false);
        let mut fields = vec![kind_field];
        if self.has_sequence_numbers {
            fields.push(ArrowField::new(sequence_number_field().name, DataType::Int64, true));
        }
        // A name means the table's own column, if there is one.
        let is_added =
            |name: &str| fields.iter().any(|field| field.name() == name) && schema.field(name).is_none();

        let mut inner = Query {
            filter: None,
            limit: None,
            columns: without(query.columns.clone(), is_added),
            ..query.clone()
        };
        let wanted_kinds = self.divide_filter(schema, query, &symbols, &mut inner)?;
        let shown_count = BoundQuery::new(schema, &Query { filter: None, ..inner.clone() })?.columns.len();
        if self.layout == ChangeLayout::Binlog {
            let mut paths = resolve_paths(schema, inner.columns.as_ref())?;
            paths.extend(schema.primary_keys.iter().map(col));
            inner.columns = Some(Projection::Paths(paths));
        }
        let bound = BoundQuery::new(schema, &inner)?;
        if self.layout == ChangeLayout::Binlog
            && !self.is_exact
            && bound.rules.is_some()
            && !bound.filter.on_values.is_empty()
        {
            return Err(Error::unsupported("a filter on a binlog's columns outside the primary key"));
        }

        let mut raw = vec![ArrowField::new(VALUE_KIND, DataType::Int8, true)];
        raw.extend(fields[1..].iter().cloned());
        raw.extend(bound.arrow.fields().iter().map(|field| ArrowField::clone(field).with_nullable(true)));
        let added_count = fields.len();
        for field in &bound.arrow.fields()[..shown_count] {
            if fields[..added_count].iter().any(|added| added.name() == field.name()) {
                let cause = format!(
                    "the table's column {:?} has the name of one that changes add; leave it out",
                    field.name()
                );
                return Err(Error::invalid(cause));
            }
            fields.push(self.shown_field(field, schema));
        }
        Ok(BoundFeed {
            feed: self,
            bound: Arc::new(bound),
            arrow: Arc::new(Schema::new(fields)),
            raw: Arc::new(Schema::new(raw)),
            symbols: arrow_cast::cast(&symbols, &text).map_err(Error::from_arrow)?,
            wanted_kinds,
        })
    }

    fn kind_name(self) -> &'static str {
        if self.layout == ChangeLayout::RowKind { "_row_kind" } else { "rowkind" }
    }

    fn shown_field(self, field: &ArrowField, schema: &TableSchema) -> ArrowField {
        if self.layout == ChangeLayout::Binlog {
            let element = field.clone().with_name("element").with_nullable(true);
            return ArrowField::new(field.name(), DataType::List(Arc::new(element)), false);
        }
        let may_lack =
            !self.is_exact && !schema.primary_keys.is_empty() && !schema.primary_keys.contains(field.name());
        field.clone().with_nullable(field.is_nullable() || may_lack)
    }

    /// A name means the table's own column, if there is one.
    pub(super) fn is_kind(self, column: &Column, schema: &TableSchema) -> bool {
        column.path() == [self.kind_name()] && schema.field(self.kind_name()).is_none()
    }

    /// `filter`, bound to the table's columns and the kind.
    pub(super) fn conditions(self, schema: &TableSchema, filter: Option<&Predicate>) -> Result<BoundFilter> {
        let of_kind = |column: &Column| self.is_kind(column, schema).then_some(Domain::Bytes);
        BoundFilter::bound_by(filter, &|part| bind_among(part, schema, &of_kind))
    }

    /// Adds the conditions on the table's columns to `inner`, and says which kinds pass the others.
    fn divide_filter(
        self,
        schema: &TableSchema,
        query: &Query,
        symbols: &StringArray,
        inner: &mut Query,
    ) -> Result<Vec<bool>> {
        let name = self.kind_name();
        let is_kind = |column: &Column| self.is_kind(column, schema);
        let mut on_kind = Vec::new();
        for condition in self.conditions(schema, query.filter.as_ref())?.conditions() {
            if !condition.domains.keys().any(is_kind) {
                inner.add_filter(condition.predicate.clone());
            } else if condition.domains.len() == 1 {
                on_kind.push(condition.clone());
            } else {
                return Err(Error::unsupported(format!("a condition on both {name} and another column")));
            }
        }
        let kinds = RecordBatch::try_from_iter([(name, Arc::new(symbols.clone()) as ArrayRef)])
            .map_err(Error::from_arrow)?;
        let passes = BoundFilter::from_iter(on_kind).evaluator(kinds.schema_ref())?.evaluate(&kinds)?;
        Ok(passes.iter().collect())
    }
}

/// `columns` without those that have such a name.
fn without(mut columns: Option<Projection>, is_left_out: impl Fn(&str) -> bool) -> Option<Projection> {
    match &mut columns {
        Some(Projection::Names(names)) => names.retain(|name| !is_left_out(name.trim_matches('"'))),
        Some(Projection::Paths(paths)) => {
            paths.retain(|column| !matches!(column.path(), [name] if is_left_out(name)))
        }
        None => {}
    }
    columns
}

impl BoundFeed {
    /// A raw batch of these rows of a scan.
    pub(super) fn raw(
        &self,
        kinds: Int8Array,
        sequence_numbers: Option<ArrayRef>,
        columns: &[ArrayRef],
    ) -> Result<RecordBatch> {
        let rows = kinds.len();
        let mut all: Vec<ArrayRef> = vec![Arc::new(kinds)];
        if self.feed.has_sequence_numbers {
            all.push(sequence_numbers.unwrap_or_else(|| new_null_array(&DataType::Int64, rows)));
        }
        all.extend_from_slice(columns);
        batch_of(&self.raw, all, rows)
    }

    /// The same, with one kind for all.
    pub(super) fn raw_of_kind(&self, kind: RowKind, rows: &RecordBatch) -> Result<RecordBatch> {
        self.raw(Int8Array::from_value(kind as i8, rows.num_rows()), None, rows.columns())
    }

    /// A raw batch of records as a file has them.
    pub(super) fn raw_of_stored(&self, records: &RecordBatch) -> Result<RecordBatch> {
        let is_known = |code: Option<i8>| matches!(code, Some(0..=3));
        if let Some(code) = kinds_of(records).iter().find(|&code| !is_known(code)) {
            return Err(Error::unsupported(format!(
                "the {VALUE_KIND} {}",
                code.map_or("null".to_owned(), |code| code.to_string())
            )));
        }
        batch_of(&self.raw, records.columns().to_vec(), records.num_rows())
    }

    /// The changes in a batch whose columns are final, but for the kinds.
    pub(super) fn shown(&self, mut columns: Vec<ArrayRef>) -> Result<RecordBatch> {
        let kinds = columns[0].as_primitive::<Int8Type>().clone();
        columns[0] = take(&self.symbols, &kinds, None).map_err(Error::from_arrow)?;
        let batch = batch_of(&self.arrow, columns, kinds.len())?;
        if !self.wanted_kinds.contains(&false) {
            return Ok(batch);
        }
        let is_wanted = BooleanArray::from_unary(&kinds, |code| self.wanted_kinds[code as usize]);
        filter_record_batch(&batch, &is_wanted).map_err(Error::from_arrow)
    }
}

pub(super) fn kinds_of(raw: &RecordBatch) -> &Int8Array {
    raw.column(0).as_primitive()
}
