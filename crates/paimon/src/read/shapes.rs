//! What a scan reads of a data file, for each purpose that it opens one for.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, Once, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field as ArrowField, Schema, SchemaRef, TimeUnit};
use pagehop_base::{ArrowTypes, Error, Result, Strings};
use pagehop_dataset::{BoundFilter, Condition, Shape, Shaper, batch_of};
use pagehop_merge::RowKind;
use pagehop_paimon_format::{Field, TableSchema};
use pagehop_predicate::{Domain, Evaluator, col};

use crate::query::{
    BoundQuery, FileSchemas, VALUE_KIND, arrow_field, convert, sequence_number_field, value_kind_field,
};

/// Why a file is opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    /// It needs no merge, so its rows are the scan's.
    Rows,
    /// Likewise, but it may hold retractions, which are left out.
    RowsWithoutRetractions,
    /// For its records as they are stored: the kind, perhaps the sequence number, and the scan's columns.
    Records { has_sequence_numbers: bool },
    /// For the rows that have won a merge, whose keys have passed the filter already.
    Winners,
    /// For what a merge orders records by: the key, the sequence fields, perhaps the sequence number, the kind,
    /// and last the row number.
    Keys { strings: Strings, has_sequence_numbers: bool },
    /// For the values that a merge folds.
    Values { strings: Strings },
    /// To try whether it decodes: all that the other purposes read of it, with or without what a merge needs.
    Trial { has_records: bool },
}

/// The shapes of one scan, each made when it is first needed.
pub(crate) struct Shapes {
    bound: Arc<BoundQuery>,
    schemas: Arc<FileSchemas>,
    made: Mutex<HashMap<Purpose, Arc<FileShape>>>,
    /// Few, since most groups of a table are laid out alike.
    for_groups: Mutex<Vec<(GroupPass, Arc<FileShape>)>>,
    warns_of_zone: Arc<Once>,
}

/// What is read of one file of a group.
#[derive(Clone, PartialEq)]
pub(super) struct GroupPass {
    pub(super) columns: Vec<Field>,
    /// Positions among the conditions of the scan's filter. If there are any, row numbers follow the columns.
    pub(super) conditions: Vec<usize>,
    pub(super) evolves_nested_fields: bool,
}

/// How files are read for one purpose.
pub(crate) struct FileShape {
    pub(super) shaper: Shaper,
    /// The columns of the shaper's schema, without file names and row numbers.
    pub(super) columns: Arc<[Field]>,
    /// The shaper's filter without its test for retractions.
    pub(super) filter: BoundFilter,
    pub(super) drops_retractions: bool,
    /// Whether a row whose stored fields have all been dropped is still read for where it is null.
    pub(super) keeps_emptied_rows: bool,
    /// For values that are folded: the filter that the results must pass, if there is one.
    pub(super) after_folding: Option<Evaluator>,
    pub(super) schema: Arc<TableSchema>,
    pub(super) file_schemas: Arc<FileSchemas>,
    /// Shared by all shapes of a scan.
    #[cfg_attr(not(feature = "orc"), expect(dead_code))]
    pub(super) warns_of_zone: Arc<Once>,
}

impl FileShape {
    /// The schema of its batches.
    pub(super) fn arrow(&self) -> &SchemaRef {
        &self.shaper.target().schema
    }

    /// A batch of the same columns, in this shape's types for text and bytes.
    pub(super) fn conform(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let mut columns = Vec::with_capacity(self.columns.len());
        for ((array, column), target) in batch.columns().iter().zip(&*self.columns).zip(self.arrow().fields())
        {
            columns.push(convert(array, &column.ty, column, target.data_type())?);
        }
        batch_of(self.arrow(), columns, batch.num_rows())
    }
}

impl Shapes {
    pub(crate) fn new(bound: Arc<BoundQuery>, schemas: Arc<FileSchemas>) -> Self {
        Self {
            bound,
            schemas,
            made: Mutex::default(),
            for_groups: Mutex::default(),
            warns_of_zone: Arc::new(Once::new()),
        }
    }

    pub(crate) fn file_schemas(&self) -> &Arc<FileSchemas> {
        &self.schemas
    }

    /// After how many returned rows a file may stop.
    pub(super) fn limit(&self) -> Option<u64> {
        self.bound.query.limit
    }

    pub(crate) fn get(&self, purpose: Purpose) -> Result<Arc<FileShape>> {
        let mut made = self.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(shape) = made.get(&purpose) {
            return Ok(shape.clone());
        }
        let shape = Arc::new(self.make(purpose)?);
        made.insert(purpose, shape.clone());
        Ok(shape)
    }

    pub(super) fn for_group(&self, pass: GroupPass) -> Result<Arc<FileShape>> {
        let mut made = self.for_groups.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, shape)) = made.iter().find(|(known, _)| *known == pass) {
            return Ok(shape.clone());
        }
        let conditions = self.bound.filter.all.conditions();
        let filter: BoundFilter =
            pass.conditions.iter().map(|&position| conditions[position].clone()).collect();
        let records = self.records(&pass.columns, self.bound.query.types.strings, !filter.is_empty())?;
        let shape = Arc::new(FileShape {
            shaper: Shaper::new(Shape { filter: filter.clone(), ..records }),
            columns: pass.columns.as_slice().into(),
            filter,
            drops_retractions: false,
            keeps_emptied_rows: pass.evolves_nested_fields,
            after_folding: None,
            schema: self.bound.schema.clone(),
            file_schemas: self.schemas.clone(),
            warns_of_zone: self.warns_of_zone.clone(),
        });
        made.push((pass, shape.clone()));
        Ok(shape)
    }

    fn make(&self, purpose: Purpose) -> Result<FileShape> {
        let bound = &self.bound;
        let (columns, mut shape) = match purpose {
            Purpose::Rows | Purpose::RowsWithoutRetractions => {
                (bound.columns.clone(), self.returned(&bound.filter.all))
            }
            Purpose::Records { has_sequence_numbers } => {
                let mut columns = vec![value_kind_field()];
                if has_sequence_numbers {
                    columns.push(sequence_number_field());
                }
                columns.extend(bound.columns.iter().cloned());
                let records = self.records(&columns, bound.query.types.strings, false)?;
                (columns.into(), Shape { filter: bound.filter.all.clone(), ..records })
            }
            Purpose::Winners => (bound.columns.clone(), self.returned(&bound.filter.on_values)),
            Purpose::Keys { strings, has_sequence_numbers } => {
                let columns = self.key_columns(has_sequence_numbers)?;
                let shape =
                    Shape { filter: bound.filter.on_key.clone(), ..self.records(&columns, strings, true)? };
                (columns.into(), shape)
            }
            Purpose::Values { strings } => {
                let columns = self.folded_columns()?;
                let shape = self.records(&columns, strings, false)?;
                (columns.into(), shape)
            }
            Purpose::Trial { has_records } => {
                let columns = self.tried_columns(has_records)?;
                let filter = if has_records { &bound.filter.on_key } else { &bound.filter.all };
                let shape = Shape { filter: filter.clone(), ..self.records(&columns, Strings::View, false)? };
                (columns.into(), shape)
            }
        };
        let filter = shape.filter.clone();
        let drops_retractions = purpose == Purpose::RowsWithoutRetractions;
        if drops_retractions {
            shape.filter = filter.conditions().iter().cloned().chain([is_no_retraction()?]).collect();
        }
        let mut after_folding = None;
        if matches!(purpose, Purpose::Values { .. }) && !bound.filter.on_values.is_empty() {
            after_folding = Some(bound.filter.on_values.evaluator(&shape.schema)?);
        }
        Ok(FileShape {
            shaper: Shaper::new(shape),
            columns,
            filter,
            drops_retractions,
            keeps_emptied_rows: false,
            after_folding,
            schema: bound.schema.clone(),
            file_schemas: self.schemas.clone(),
            warns_of_zone: self.warns_of_zone.clone(),
        })
    }

    /// Batches as the scan returns them.
    pub(super) fn returned(&self, filter: &BoundFilter) -> Shape {
        let query = &self.bound.query;
        Shape {
            schema: self.bound.arrow.clone(),
            has_file_names: query.file_names.is_some(),
            has_row_numbers: query.row_numbers.is_some(),
            filter: filter.clone(),
            uuids: Vec::new(),
            types: stored_types(query.types.strings),
            use_indexes: query.use_indexes,
        }
    }

    /// These columns of every record. A retraction or a partial update need not have a value in any of them.
    fn records(&self, columns: &[Field], strings: Strings, has_row_numbers: bool) -> Result<Shape> {
        let mut fields = Vec::with_capacity(columns.len() + 1);
        for column in columns {
            fields.push(arrow_field(column, strings)?.with_nullable(true));
        }
        if has_row_numbers {
            fields.push(ArrowField::new("row", DataType::Int64, false));
        }
        Ok(Shape {
            schema: Arc::new(Schema::new(fields)),
            has_file_names: false,
            has_row_numbers,
            filter: BoundFilter::default(),
            uuids: Vec::new(),
            types: stored_types(strings),
            use_indexes: self.bound.query.use_indexes,
        })
    }

    fn key_columns(&self, has_sequence_numbers: bool) -> Result<Vec<Field>> {
        let schema = &self.bound.schema;
        let mut columns: Vec<Field> = schema.key_fields().into_iter().cloned().collect();
        for name in self.bound.merge_rules()?.sequence_fields() {
            let missing = || Error::corrupt(format!("\"sequence.field\" names {name:?}, which is no column"));
            columns.push(schema.field(name).ok_or_else(missing)?.clone());
        }
        if has_sequence_numbers {
            columns.push(sequence_number_field());
        }
        columns.push(value_kind_field());
        Ok(columns)
    }

    fn tried_columns(&self, has_records: bool) -> Result<Vec<Field>> {
        let mut columns = self.bound.columns.to_vec();
        for condition in self.bound.filter.all.conditions() {
            let tested =
                condition.domains.keys().filter_map(|column| self.bound.schema.field(&column.path()[0]));
            columns.extend(tested.cloned());
        }
        if has_records {
            columns.extend(self.key_columns(true)?);
            columns.extend(self.folded_columns()?);
        }
        Ok(columns)
    }

    /// The whole columns that are returned or tested, and those that folding them takes, in the table's order.
    fn folded_columns(&self) -> Result<Vec<Field>> {
        let bound = &self.bound;
        let mut names: HashSet<String> = bound.columns.iter().map(|column| column.name.clone()).collect();
        for condition in bound.filter.on_values.conditions() {
            names.extend(condition.domains.keys().map(|column| column.path()[0].clone()));
        }
        let wanted: Vec<String> = names.iter().cloned().collect();
        names.extend(bound.merge_rules()?.also_needs(&wanted));
        Ok(bound.schema.fields.iter().filter(|field| names.contains(&field.name)).cloned().collect())
    }
}

/// The types to ask a data file for.
fn stored_types(strings: Strings) -> ArrowTypes {
    // Each timestamp of the table has its own unit. This is for other fields, which must not overflow.
    ArrowTypes { strings, int96_unit: Some(TimeUnit::Millisecond), keeps_stored_calendar: true }
}

fn is_no_retraction() -> Result<Arc<Condition>> {
    let predicate = !col(VALUE_KIND).is_in([RowKind::UpdateBefore as i8, RowKind::Delete as i8]);
    Condition::new(&predicate, &|_| Ok(Domain::Exact { scale: 0 })).map(Arc::new)
}
