//! Comparing all that a snapshot's metadata claims with the data.
//!
//! Planning has checked the metadata against itself. What is left takes a pass over every data file, one at a time.

mod file;
mod keys;
mod statistics;

use std::sync::Arc;

use ahash::{HashMap, HashMapExt};
use pagehop_base::{Error, Result};
use pagehop_dataset::{ScanContext, ScanOptions};
use pagehop_paimon_format::{BucketFunction, ManifestEntry, ManifestMeta, Snapshot, TableSchema};
use pagehop_scan::ParquetFile;
use pagehop_storage::Files;
use pollster::block_on;

use self::file::{FileCheck, StoredRecords};
use self::statistics::{NullCount, Summary};
use crate::Table;
use crate::data_file::{DataFormat, StoredFile};
use crate::error::{ErrorLocation, or_expired};
use crate::plan::{Candidate, Listing, Manifests, Pruner, is_bucket_hash_stable};
use crate::query::{BoundQuery, schema_of};
use crate::read::{check_format, verify_blob_file};
use crate::state::State;

impl Table {
    /// Reads every live data file, and compares the data with all that the table and the file claim of it.
    /// Returns the errors found: none if every scan of this snapshot can be trusted. It blocks.
    ///
    /// Metadata that would fail every scan fails the call itself.
    pub fn verify(&self) -> Result<Vec<Error>> {
        let (bound, budget) = self.bind(&ScanOptions::new().column_paths([]))?;
        let context = ScanContext::new(self.0.files(Arc::default()), budget, None);
        findings(&self.0, &bound, &context).at(&self.0.root)
    }
}

fn findings(table: &State, bound: &BoundQuery, context: &ScanContext) -> Result<Vec<Error>> {
    let Some(snapshot) = &table.snapshot else { return Ok(Vec::new()) };
    let pruner = Pruner { keeps_invisible: true, ..Pruner::new(bound) };
    let mut listing = block_on(Listing::with_entries(table, &context.files, &pruner))?;

    let mut findings = block_on(check_lists(table, snapshot, &context.files))?;
    for stale in listing.stale_vectors.drain(..) {
        let finding = stale.finding.noting("reads take it for one that a compaction left behind");
        findings.push(finding.in_file(&table.root.to_string()));
    }

    let bucket_function = block_on(bucket_function(table, &context.files))?;
    let mut records_by_schema = HashMap::new();
    for (&id, stored) in &listing.schemas {
        records_by_schema.insert(id, StoredRecords::new(stored, &table.schema, context)?);
    }
    for bucket in &listing.buckets {
        if !table.schema.primary_keys.is_empty() && !table.schema.options().overrides_key_order {
            findings.extend(overlaps_within_levels(bucket));
        }
        for candidate in bucket.iter().filter(|candidate| candidate.file.name.ends_with(".blob")) {
            if let Err(error) = block_on(verify_blob_file(&candidate.file, &context.files)) {
                findings.push(error);
            }
        }
        // A scan refuses any other format.
        let is_readable = |file: &StoredFile| check_format(&file.name).is_ok();
        for candidate in bucket.iter().filter(|candidate| is_readable(&candidate.file)) {
            let entry = candidate.entry.as_deref().expect("the listing keeps its entries");
            let check = FileCheck {
                file: &candidate.file,
                entry,
                stored: schema_of(&listing.schemas, entry.schema_id)?,
                current: &table.schema,
                records: &records_by_schema[&entry.schema_id],
                bucket_function: bucket_function.as_ref(),
            };
            findings.extend(verify_file(&check, &context.files));
        }
    }
    Ok(findings)
}

/// A file that cannot be read is one more finding, so that the others are still verified.
fn verify_file(check: &FileCheck, files: &Files) -> Vec<Error> {
    let location = match block_on(check.file.find(files)) {
        Ok((location, _)) => location,
        Err(error) => return vec![or_expired(error)],
    };
    let mut findings = Vec::new();
    if DataFormat::of(&check.file.name) == Some(DataFormat::Parquet) {
        match ParquetFile::open_in(files.storage(), &location).wait().and_then(|file| file.verify()) {
            Ok(found) => findings = found,
            Err(error) => return vec![error],
        }
    }
    match block_on(check.run()) {
        Ok(more) => findings.extend(more),
        Err(error) if findings.is_empty() => findings.push(error),
        // It would repeat one of the findings.
        Err(_) => {}
    }
    let name = location.to_string();
    findings.into_iter().map(|finding| finding.in_file(&name)).collect()
}

/// The function that scans prune buckets by, if they do.
async fn bucket_function(table: &State, files: &Files) -> Result<Option<BucketFunction>> {
    let Some(function) = BucketFunction::of(&table.schema) else { return Ok(None) };
    Ok(is_bucket_hash_stable(table, files).await?.then_some(function))
}

/// Compares the partition statistics in the manifest lists with the manifests.
async fn check_lists(table: &State, snapshot: &Snapshot, files: &Files) -> Result<Vec<Error>> {
    let mut findings = Vec::new();
    if table.schema.partition_keys.is_empty() {
        return Ok(findings);
    }
    let folder = Manifests::of(table, files);
    for list in folder.lists(snapshot).await? {
        for listed in list.iter() {
            let entries = folder.manifest(listed).await?;
            let location = folder.location.join(&listed.name).to_string();
            for finding in check_partitions(listed, &entries, &table.schema)? {
                findings.push(finding.in_file(&location));
            }
        }
    }
    Ok(findings)
}

fn check_partitions(
    listed: &ManifestMeta,
    entries: &[ManifestEntry],
    schema: &TableSchema,
) -> Result<Vec<Error>> {
    let fields = schema.partition_fields();
    let mut findings = Vec::new();
    // Statistics of another width are never used.
    if listed.partition_stats.arity() != fields.len() {
        return Ok(findings);
    }
    for (position, field) in fields.iter().enumerate() {
        let mut summary = Summary::default();
        for entry in entries {
            summary.add(entry.partition.value(position, &field.ty)?.as_ref());
        }
        for fault in summary.faults(&listed.partition_stats, position, &field.ty, NullCount::ZeroOrNot) {
            let cause = format!("the partition statistics in the manifest list {fault}");
            findings.push(Error::corrupt(cause).in_column(&field.name));
        }
    }
    Ok(findings)
}

/// The files of a level above 0 are one sorted run, so no two may share a key.
fn overlaps_within_levels(bucket: &[Candidate]) -> Vec<Error> {
    let mut files: Vec<&StoredFile> = bucket.iter().map(|candidate| &*candidate.file).collect();
    files.retain(|file| file.level > 0);
    files.sort_by_key(|&file| (file.level, file.keys().start()));
    let mut findings = Vec::new();
    for [before, file] in files.array_windows() {
        if before.level == file.level && before.keys().end() >= file.keys().start() {
            let cause = format!(
                "the keys of level {} are out of order: its key range overlaps that of {}",
                file.level, before.name
            );
            findings.push(Error::corrupt(cause).in_file(&file.location().to_string()));
        }
    }
    findings
}
