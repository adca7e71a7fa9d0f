//! What to ask of the files of one schema, and what is left to do on their batches.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use arrow_schema::{FieldRef, Schema, SchemaRef, TimeUnit};
use pagehop_base::Result;
use pagehop_predicate::{Column, Evaluator};

use super::live::Tightened;
use super::pushdown::{Pushdown, is_never};
use super::{ColumnSource, Conversion, SchemaMapping, Shape};
use crate::{BoundFilter, FileBinding, FileRequest, FormatFile, Latest};

/// No stored column has this name.
const ROW_NUMBERS: &str = "\0row";

pub(super) struct SchemaPlan {
    pub(super) shape: Shape,
    /// The paths to read. A file's batch has their top-level columns in order of first mention, then any row numbers.
    paths: Vec<Column>,
    reads_row_numbers: bool,
    int96_units: HashMap<Column, TimeUnit>,
    /// One for each column of the shape's schema.
    pub(super) returned: Vec<Input>,
    /// Columns that are only converted.
    pub(super) checked: Vec<Input>,
    pub(super) residual: Option<Residual>,
    pub(super) filter: DividedFilter,
    pub(super) tightened: Latest<Tightened>,
}

/// A filter, and the bindings that a format has made with its part of it.
pub(super) struct DividedFilter {
    pub(super) pushdown: Pushdown,
    /// By the outcomes of the tests of constant columns.
    bindings: Mutex<HashMap<Vec<bool>, Arc<FormatBinding>>>,
}

/// How to get one column from a file's batch.
pub(super) enum Input {
    Stored { position: usize, conversion: Option<Conversion> },
    Partition(usize),
    Missing,
    Derived { number: usize, position: Option<usize> },
    FileName,
    RowNumbers,
}

/// The part of the filter that the format does not apply.
pub(super) struct Residual {
    /// The columns that it tests, and how to get each.
    pub(super) schema: SchemaRef,
    pub(super) inputs: Vec<Input>,
    pub(super) evaluator: Evaluator,
}

/// A request as a format has bound it.
pub(super) struct FormatBinding {
    pub(super) binding: Arc<dyn FileBinding>,
    /// Whether the file's constant columns already fail the filter.
    pub(super) is_ruled_out: bool,
}

impl SchemaPlan {
    pub(super) fn new(shape: &Shape, file: &dyn FormatFile, mapping: &dyn SchemaMapping) -> Result<Self> {
        let mut reads = Reads::default();
        let mut returned = Vec::with_capacity(shape.schema.fields().len());
        for position in 0..shape.mapped_columns() {
            returned.push(reads.add(mapping.returned(position)?));
        }
        if shape.has_file_names {
            returned.push(Input::FileName);
        }
        if shape.has_row_numbers {
            returned.push(Input::RowNumbers);
        }
        let checked = mapping.checked().into_iter().map(|source| reads.add(source)).collect();
        let int96_units = mapping.int96_units()?;
        let mut pushdown = Pushdown::new(&shape.filter, shape.types, file, mapping, &int96_units)?;
        if let Some(implied) = mapping.implied_filter() {
            pushdown.add_stored(&implied, shape.types, file);
        }
        let residual = Residual::new(&pushdown, mapping, &mut reads)?;
        Ok(Self {
            shape: shape.clone(),
            paths: reads.paths,
            reads_row_numbers: shape.has_row_numbers || reads.has_derived,
            int96_units,
            returned,
            checked,
            residual,
            filter: DividedFilter { pushdown, bindings: Mutex::default() },
            tightened: Latest::default(),
        })
    }

    /// Divides another filter for the same files.
    pub(super) fn divide(
        &self,
        filter: &BoundFilter,
        file: &dyn FormatFile,
        mapping: &dyn SchemaMapping,
    ) -> Result<DividedFilter> {
        let pushdown = Pushdown::new(filter, self.shape.types, file, mapping, &self.int96_units)?;
        Ok(DividedFilter { pushdown, bindings: Mutex::default() })
    }

    /// The request for this plan's columns under `divided`.
    pub(super) fn bind(
        &self,
        divided: &DividedFilter,
        file: &dyn FormatFile,
        mapping: &dyn SchemaMapping,
    ) -> Result<Arc<FormatBinding>> {
        let outcomes = divided.pushdown.constant_outcomes(mapping);
        let mut bindings = divided.bindings.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(bound) = bindings.get(&outcomes) {
            return Ok(bound.clone());
        }
        let filter = divided.pushdown.filter_for(mapping);
        let binding = file.bind(FileRequest {
            columns: &self.paths,
            filter: &filter,
            row_numbers: self.reads_row_numbers.then_some(ROW_NUMBERS),
            types: self.shape.types,
            int96_units: &self.int96_units,
            use_indexes: self.shape.use_indexes,
        })?;
        let bound = Arc::new(FormatBinding { binding, is_ruled_out: is_never(&filter) });
        bindings.insert(outcomes, bound.clone());
        Ok(bound)
    }
}

impl Residual {
    fn new(pushdown: &Pushdown, mapping: &dyn SchemaMapping, reads: &mut Reads) -> Result<Option<Self>> {
        let conditions = pushdown.residual.conditions();
        if conditions.is_empty() {
            return Ok(None);
        }
        let tested = conditions.iter().flat_map(|condition| condition.domains.keys());
        let names: BTreeSet<_> = tested.map(|column| &column.path()[0]).collect();
        let mut fields: Vec<FieldRef> = Vec::new();
        let mut inputs = Vec::new();
        for name in names {
            let (field, source) = mapping.whole_column(name)?;
            fields.push(field);
            inputs.push(reads.add(source));
        }
        let schema = Arc::new(Schema::new(fields));
        let evaluator = pushdown.residual.evaluator(&schema)?;
        Ok(Some(Self { schema, inputs, evaluator }))
    }
}

/// Gathers the paths to read, so that a file gives each top-level column once, however often it is used.
#[derive(Default)]
struct Reads {
    paths: Vec<Column>,
    known_paths: HashSet<Column>,
    /// The position of each top-level column in the file's batches.
    positions: HashMap<String, usize>,
    has_derived: bool,
}

impl Reads {
    fn add(&mut self, source: ColumnSource) -> Input {
        match source {
            ColumnSource::Stored { paths, conversion } => {
                Input::Stored { position: self.add_paths(paths), conversion }
            }
            ColumnSource::Partition(number) => Input::Partition(number),
            ColumnSource::Missing => Input::Missing,
            ColumnSource::Derived { number, stored } => {
                self.has_derived = true;
                Input::Derived { number, position: stored.map(|column| self.add_paths(vec![column])) }
            }
        }
    }

    /// Returns the position of their top-level column.
    fn add_paths(&mut self, paths: Vec<Column>) -> usize {
        let next_position = self.positions.len();
        let position = *self.positions.entry(paths[0].path()[0].clone()).or_insert(next_position);
        for path in paths {
            if self.known_paths.insert(path.clone()) {
                self.paths.push(path);
            }
        }
        position
    }
}
