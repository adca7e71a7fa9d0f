//! The files that a split from Java lists, in place of those that manifests would give.

use std::collections::BTreeMap;
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon_format::{JavaFile, JavaSplit, JavaVector, ManifestEntry, TableSchema};
use pagehop_storage::Location;

use super::{ListedFile, Listing, first_repeated_name};
use crate::data_file::{Bucket, DeletionVector};
use crate::error::ErrorLocation;
use crate::plan::Pruner;
use crate::query::FileSchemas;

/// The size of each file of deletion vectors, by its path.
pub(crate) type VectorFileSizes = BTreeMap<String, u64>;

impl Listing {
    /// The one bucket of `split`. Java has decided which files are visible, so no level is left out.
    pub(in crate::plan) fn of_java_split(
        split: &JavaSplit,
        bucket: &Arc<Bucket>,
        schemas: FileSchemas,
        vector_file_sizes: &VectorFileSizes,
        pruner: &Pruner,
    ) -> Result<Self> {
        let entries: Vec<_> = split.files.iter().map(|file| &file.entry).collect();
        if let Some(name) = first_repeated_name(&entries) {
            return Err(Error::corrupt(format!("the split lists the data file {name} twice")));
        }

        let mut listing = Self { schemas, ..Self::default() };
        let mut files = Vec::with_capacity(split.files.len());
        for JavaFile { entry, vector } in &split.files {
            let in_file = |error: Error| {
                let location = Location::from(&bucket.folder).join(&entry.name);
                error.in_file(&location.to_string())
            };
            check_key_width(entry, &pruner.bound.schema).map_err(in_file)?;
            let vector = match vector {
                Some(vector) => Some(describe_vector(vector, vector_file_sizes[&vector.path])?),
                None => None,
            };
            files.push(ListedFile { entry, vector });
        }
        let candidates = listing.candidates(files, bucket, pruner)?;
        listing.buckets.push(candidates);
        Ok(listing)
    }
}

/// The schema comes apart from the split. Under that of an append table, outdated records would pass for rows.
fn check_key_width(entry: &ManifestEntry, schema: &TableSchema) -> Result<()> {
    let found = entry.min_key.arity();
    let expected = schema.key_fields().len();
    let may_be_clustered = found > 0 && schema.options().overrides_key_order;
    if found != expected && !may_be_clustered {
        return Err(Error::invalid(format!(
            "the schema does not fit the split: its key has {expected} columns, and the file's has {found}"
        )));
    }
    Ok(())
}

fn describe_vector(vector: &JavaVector, file_size: u64) -> Result<Box<DeletionVector>> {
    let bytes = vector.byte_range(file_size).at(&Location::from(&vector.path))?;
    Ok(Box::new(DeletionVector {
        file: vector.path.clone(),
        file_size,
        bytes,
        length: vector.length,
        cardinality: vector.cardinality,
    }))
}
