//! Small ids for the partitions that manifests mention.

use ahash::{HashMap, HashMapExt};
use pagehop_base::Result;
use pagehop_paimon_format::{BinaryRow, TableSchema, Type};

use crate::data_file::Tuple;

/// Stands for a partition within one [`Partitions`]. Ids are given out as partitions are first seen.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct PartitionId(usize);

/// Tells partitions apart by their values, since writers need not agree on their bytes.
#[derive(Clone)]
pub(super) struct Partitions<'a> {
    types: Vec<&'a Type>,
    /// Saves decoding the same bytes for each file.
    by_bytes: HashMap<BinaryRow, PartitionId>,
    by_values: HashMap<Tuple, PartitionId>,
    /// By id.
    values: Vec<Tuple>,
}

impl<'a> Partitions<'a> {
    pub(super) fn new(schema: &'a TableSchema) -> Self {
        Self {
            types: schema.partition_fields().into_iter().map(|field| &field.ty).collect(),
            by_bytes: HashMap::new(),
            by_values: HashMap::new(),
            values: Vec::new(),
        }
    }

    pub(super) fn id_of(&mut self, row: &BinaryRow) -> Result<PartitionId> {
        if let Some(&id) = self.by_bytes.get(row) {
            return Ok(id);
        }
        let values = row.values(&self.types)?;
        let unused_id = PartitionId(self.values.len());
        let id = *self.by_values.entry(values.clone()).or_insert(unused_id);
        if id == unused_id {
            self.values.push(values);
        }
        self.by_bytes.insert(row.clone(), id);
        Ok(id)
    }

    pub(super) fn values(&self, id: PartitionId) -> &Tuple {
        &self.values[id.0]
    }
}
