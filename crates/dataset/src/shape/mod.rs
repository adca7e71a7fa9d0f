//! Giving the files of a scan one schema, and dividing its filter between their format and the evaluator.
//!
//! ```text
//!  Shape        once a scan     the columns and the filter, in the scan's own terms
//!  SchemaPlan   once a schema   what to ask of such a file, and what is left to do on its batches
//!  FileBinding  once a schema   and once for each way in which partition values settle the filter
//!  ShapedFile   once a file     a binding, some rows and the file's constant columns
//! ```

mod file;
mod live;
mod mapping;
mod plan;
mod pushdown;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use arrow_schema::SchemaRef;
use pagehop_base::{ArrowTypes, Result};
use pagehop_predicate::Column;
use pagehop_row_ranges::RowSelection;

pub use self::file::{ShapedBatches, ShapedFile, ShapedRows};
pub use self::live::tightened_rows;
pub use self::mapping::{ColumnSource, Conversion, SchemaMapping, TestedColumn};
use self::plan::SchemaPlan;
use crate::{BoundFilter, FormatFile, SchemaKey};

/// What a scan wants of each of its files.
#[derive(Clone, Debug)]
pub struct Shape {
    /// The batches: the returned columns, then any file names, then any row numbers.
    pub schema: SchemaRef,
    /// Whether the schema has a column for the name of each row's file.
    pub has_file_names: bool,
    /// Whether it has one for each row's position in that file.
    pub has_row_numbers: bool,
    /// What rows must pass.
    pub filter: BoundFilter,
    /// The columns and fields that hold UUIDs, which their Arrow type does not tell a live filter.
    pub uuids: Vec<Column>,
    /// The types to ask a format for, before any conversion.
    pub types: ArrowTypes,
    /// Whether to believe statistics and indexes.
    pub use_indexes: bool,
}

impl Shape {
    /// How many of the schema's columns a [`SchemaMapping`] supplies.
    fn mapped_columns(&self) -> usize {
        self.schema.fields().len() - usize::from(self.has_file_names) - usize::from(self.has_row_numbers)
    }
}

/// Brings files to one [`Shape`], and remembers how for each of their schemas. All threads of a scan share it.
pub struct Shaper {
    shape: Shape,
    /// By the id of the mapping and the file's own schema.
    plans: Mutex<HashMap<(i64, SchemaKey), Arc<SchemaPlan>>>,
}

impl Shaper {
    /// A shaper that has seen no file yet.
    pub fn new(shape: Shape) -> Self {
        Self { shape, plans: Mutex::default() }
    }

    /// What it makes of files.
    pub fn target(&self) -> &Shape {
        &self.shape
    }

    /// Works out the scan of some rows of a file. Nothing is read.
    pub fn shape(
        &self,
        file: Arc<dyn FormatFile>,
        mapping: Arc<dyn SchemaMapping>,
        rows: RowSelection,
    ) -> Result<ShapedFile> {
        let plan = self.plan_for(&*file, &*mapping).map_err(|error| error.in_file(file.name()))?;
        ShapedFile::new(file, mapping, plan, rows)
    }

    fn plan_for(&self, file: &dyn FormatFile, mapping: &dyn SchemaMapping) -> Result<Arc<SchemaPlan>> {
        let key = (mapping.id(), file.schema_key());
        // The lock is held while a plan is made, since the other threads most likely need the same one.
        let mut plans = self.plans.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = plans.get(&key) {
            return Ok(plan.clone());
        }
        let plan = Arc::new(SchemaPlan::new(&self.shape, file, mapping)?);
        plans.insert(key, plan.clone());
        Ok(plan)
    }
}
