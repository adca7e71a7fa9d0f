//! A scan's options, bound to a table's schema.

mod condition;
mod projection;
mod sieve;

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field as ArrowField, Schema, SchemaRef};
use pagehop_base::{Result, Strings};
use pagehop_merge::Rules;
use pagehop_paimon_format::{Field, TableSchema, Type, TypeKind, evolve};
use pagehop_reader::Query;

pub(crate) use self::condition::{Condition, FieldPath, Known, Translated, older_field};
pub(crate) use self::projection::{pruned_like, stored_paths};
pub(crate) use self::sieve::sieve;
use crate::error::{Place, corrupt, invalid};

const SEQUENCE_NUMBER_ID: i32 = i32::MAX - 1;
const VALUE_KIND_ID: i32 = i32::MAX - 2;
pub(crate) const VALUE_KIND: &str = "_VALUE_KIND";

/// The two columns that a primary-key table's files have besides the table's own.
pub(crate) fn system_fields() -> [Field; 2] {
    let field =
        |id, name: &str, kind| Field { id, name: name.to_owned(), ty: Type { kind, nullable: false } };
    [
        field(SEQUENCE_NUMBER_ID, "_SEQUENCE_NUMBER", TypeKind::BigInt),
        field(VALUE_KIND_ID, VALUE_KIND, TypeKind::TinyInt),
    ]
}

/// The schemas that files were written in, by id.
pub(crate) type FileSchemas = BTreeMap<i64, Arc<TableSchema>>;

pub(crate) fn schema_of(schemas: &FileSchemas, id: i64) -> Result<&Arc<TableSchema>> {
    schemas.get(&id).ok_or_else(|| corrupt(format!("schema {id} is missing")))
}

pub(crate) struct Bound {
    pub(crate) query: Query,
    pub(crate) schema: Arc<TableSchema>,
    /// `None` for an append table.
    pub(crate) rules: Option<Rules>,
    /// The columns to return, with only the wanted fields within them.
    pub(crate) columns: Vec<Field>,
    /// A row passes the filter if it passes them all.
    pub(crate) conditions: Vec<Arc<Condition>>,
    /// The columns, then any file names and row numbers.
    pub(crate) arrow: SchemaRef,
}

impl Bound {
    pub(crate) fn new(schema: &Arc<TableSchema>, query: &Query) -> Result<Self> {
        if query.rows.is_some() || query.deletes.is_some() {
            return Err(invalid("rows and deletes by position are for a single file, not for a table"));
        }
        let rules = (!schema.primary_keys.is_empty()).then(|| rules_of(schema)).transpose()?;
        let columns = projection::project(schema, query.columns.as_deref())?;
        let conditions =
            query.filter.as_ref().map_or(Ok(Vec::new()), |filter| Condition::all(filter, schema))?;

        let folds = rules.as_ref().is_some_and(|rules| !rules.picks_whole_records());
        let returned = columns.iter().map(|column| {
            // Folding leaves nulls where no record had a value, whatever the column declares.
            let may_lack = folds && !schema.primary_keys.contains(&column.name);
            Ok(arrow_field(column, query.strings)?.with_nullable(column.ty.nullable || may_lack))
        });
        let mut fields = returned.collect::<Result<Vec<_>>>()?;
        for (name, data_type) in
            [(&query.file_names, string_types(query.strings).0), (&query.row_numbers, DataType::Int64)]
        {
            if let Some(name) = name {
                if fields.iter().any(|field| field.name() == name) {
                    return Err(invalid(format!(
                        "an added column cannot be named {name:?}, as a returned column is"
                    )));
                }
                fields.push(ArrowField::new(name, data_type, false));
            }
        }
        let arrow = Arc::new(Schema::new(fields));
        Ok(Self { query: query.clone(), schema: schema.clone(), rules, columns, conditions, arrow })
    }

    /// The conditions that keep or drop all versions of a key together, and the others.
    pub(crate) fn conditions_by_key(&self) -> (Vec<Arc<Condition>>, Vec<Arc<Condition>>) {
        self.conditions.iter().cloned().partition(|condition| condition.is_on_key)
    }
}

fn rules_of(schema: &TableSchema) -> Result<Rules> {
    // A column of an unsupported type is refused when it is read, and not before.
    let field = |field: &Field| {
        arrow_field(field, Strings::View)
            .unwrap_or_else(|_| ArrowField::new(&field.name, DataType::Null, true))
    };
    let columns = Schema::new(schema.fields.iter().map(field).collect::<Vec<_>>());
    Rules::new(&schema.options, &columns, &schema.primary_keys).lift()
}

/// The Arrow types of text and of bytes.
pub(crate) fn string_types(strings: Strings) -> (DataType, DataType) {
    let coded = |values: DataType| DataType::Dictionary(DataType::Int32.into(), values.into());
    match strings {
        Strings::Utf8 => (DataType::Utf8, DataType::Binary),
        Strings::Dictionary => (coded(DataType::Utf8), coded(DataType::Binary)),
        _ => (DataType::Utf8View, DataType::BinaryView),
    }
}

pub(crate) fn arrow_field(field: &Field, strings: Strings) -> Result<ArrowField> {
    let (text, binary) = string_types(strings);
    field.to_arrow(&text, &binary).lift().map_err(|error| error.in_column(&field.name))
}

/// `array`, of the type `from`, as the column `to` with the Arrow type `target`.
pub(crate) fn convert(array: &ArrayRef, from: &Type, to: &Field, target: &DataType) -> Result<ArrayRef> {
    evolve(array, from, &to.ty, target).lift().map_err(|error| error.in_column(&to.name))
}

pub(crate) fn batch_of(schema: &SchemaRef, columns: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    RecordBatch::try_new_with_options(
        schema.clone(),
        columns,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )
    .lift()
}
