//! One data file against its manifest entry.

use std::sync::Arc;

use ahash::HashMap;
use arrow_array::RecordBatch;
use futures::TryStreamExt;
use pagehop_base::{Error, Result, Strings};
use pagehop_dataset::{ScanContext, ScanOptions};
use pagehop_merge::RowKind;
use pagehop_paimon_format::{
    BucketFunction, Field, IndexCheck, ManifestEntry, Stats, TableSchema, Value, flat_schema, values_of,
};
use pagehop_predicate::Domain;

use super::keys::{KeyOrder, Placement};
use super::statistics::{NullCount, Summary, shown};
use crate::data_file::{POSTPONED, StoredFile, Tuple};
use crate::plan::{FalseBounds, Part, described_fields};
use crate::query::{BoundQuery, FileSchemas, sequence_number_field, value_kind_field};
use crate::read::{Reading, load_index, read_vector};

/// Reads every record of the files of one schema, in the types that their metadata is in.
///
/// It treats them as files of an append table, so nothing is merged, cast, dropped or taken from the partition.
pub(super) struct StoredRecords {
    /// The columns that the metadata describes and the table still has, then any system columns.
    schema: Arc<TableSchema>,
    reading: Reading,
}

impl StoredRecords {
    pub(super) fn new(stored: &TableSchema, current: &TableSchema, context: &ScanContext) -> Result<Self> {
        // Scans use no metadata of a column whose values are cast.
        let is_described = |field: &&Field| {
            let is_comparable =
                |now: &Field| now.ty.compares_like(&field.ty) || now.ty.cut_length(&field.ty).is_some();
            field.ty.domain() != Domain::Unordered && current.field_by_id(field.id).is_some_and(is_comparable)
        };
        let mut fields: Vec<Field> = stored.fields.iter().filter(is_described).cloned().collect();
        if !stored.primary_keys.is_empty() {
            fields.extend([sequence_number_field(), value_kind_field()]);
        }
        let schema = Arc::new(flat_schema(&fields, stored, current)?);
        // Each value is copied, so a batch must be measured with each value in it, and not once for a dictionary.
        let options = ScanOptions::new().strings(Strings::Utf8).use_indexes(false);
        let bound = Arc::new(BoundQuery::new(&schema, options.query())?);
        let schemas = FileSchemas::from([(stored.id, schema.clone())]);
        Ok(Self { reading: Reading::new(bound, Arc::new(schemas), context.clone()), schema })
    }

    /// Where these columns are in a batch. `None` if one is not read.
    fn positions(&self, fields: &[&Field]) -> Option<Vec<usize>> {
        fields.iter().map(|field| self.schema.position_by_id(field.id)).collect()
    }
}

pub(super) struct FileCheck<'a> {
    pub(super) file: &'a Arc<StoredFile>,
    pub(super) entry: &'a ManifestEntry,
    /// The schema that the file was written in.
    pub(super) stored: &'a TableSchema,
    pub(super) current: &'a TableSchema,
    pub(super) records: &'a StoredRecords,
    pub(super) bucket_function: Option<&'a BucketFunction>,
}

/// What a pass over a file has seen so far.
struct Pass<'a> {
    next_row: u64,
    /// For each column that is read.
    summaries: Vec<Summary>,
    /// For each column that is read, those of its indexes that have been right so far.
    indexes: Vec<Vec<IndexCheck<'a>>>,
    retractions: u64,
    /// Each with the positions of its columns.
    key_order: Option<(Vec<usize>, KeyOrder)>,
    placement: Option<(Vec<usize>, Placement<'a>)>,
    findings: Vec<Error>,
}

impl FileCheck<'_> {
    pub(super) async fn run(&self) -> Result<Vec<Error>> {
        let file = self.file;
        let reading = &self.records.reading;
        let fields = &self.records.schema.fields;
        let mut pass = Pass {
            next_row: 0,
            summaries: vec![Summary::default(); fields.len()],
            indexes: Vec::with_capacity(fields.len()),
            retractions: 0,
            key_order: self.key_order(),
            placement: self.placement(),
            findings: Vec::new(),
        };
        if let Some(vector) = &file.vector
            && let Err(error) = read_vector(vector, file, &reading.context.files).await
        {
            pass.findings.push(error);
        }

        let mut index = None;
        if self.current.options().reads_file_indexes {
            match load_index(file, &reading.context.files).await {
                Ok(loaded) => index = loaded,
                Err(error) => pass.findings.push(error),
            }
        }
        for field in fields {
            let checks = match &index {
                Some(index) => index.checks(&field.name, &field.ty, file.rows),
                None => Ok(Vec::new()),
            };
            match checks {
                Ok(checks) => pass.indexes.push(checks),
                Err(error) => {
                    pass.findings.push(error.in_column(&field.name));
                    pass.indexes.push(Vec::new());
                }
            }
        }

        let part = Part::of_file(file.bare());
        let mut batches = reading.clone().rows(vec![part]);
        while let Some(batch) = batches.try_next().await? {
            pass.add(&batch, fields)?;
        }
        Ok(self.conclude(pass))
    }

    /// Postponed files are not sorted, and have no sequence numbers yet.
    fn is_sorted_run(&self) -> bool {
        !self.stored.primary_keys.is_empty() && self.entry.bucket != POSTPONED
    }

    fn key_order(&self) -> Option<(Vec<usize>, KeyOrder)> {
        if !self.is_sorted_run() || self.current.options().overrides_key_order {
            return None;
        }
        Some((self.records.positions(&self.stored.key_fields())?, KeyOrder::default()))
    }

    fn placement(&self) -> Option<(Vec<usize>, Placement<'_>)> {
        let ManifestEntry { bucket, total_buckets, .. } = *self.entry;
        let is_only_bucket = bucket == 0 && total_buckets == 1;
        if total_buckets < 1 || is_only_bucket {
            return None;
        }
        let placement = Placement::new(self.bucket_function?, bucket, total_buckets);
        Some((self.records.positions(&self.current.bucket_key_fields())?, placement))
    }

    fn conclude(&self, pass: Pass) -> Vec<Error> {
        let Pass { summaries, retractions, key_order, placement, mut findings, .. } = pass;
        let key_fields: Vec<_> = self.stored.key_fields().into_iter().map(Some).collect();
        findings.extend(self.check_statistics("key", &self.entry.key_stats, &key_fields, &summaries));
        let value_fields = described_fields(self.entry, self.stored);
        findings.extend(self.check_statistics("value", &self.entry.value_stats, &value_fields, &summaries));
        findings.extend(self.check_partition(&summaries));
        if let Some((positions, order)) = key_order
            && let Some(finding) = order.finding(self.file.keys())
        {
            findings.push(finding.in_column(&self.names(&positions)));
        }
        if let Some((positions, placement)) = placement
            && let Some(finding) = placement.finding()
        {
            findings.push(finding.in_column(&self.names(&positions)));
        }
        if self.is_sorted_run() {
            if let Some(finding) = self.check_sequence_numbers(&summaries) {
                findings.push(finding);
            }
            if let Some(finding) = self.check_retractions(retractions) {
                findings.push(finding);
            }
        }
        findings
    }

    fn names(&self, positions: &[usize]) -> String {
        let fields = &self.records.schema.fields;
        let names: Vec<&str> = positions.iter().map(|&position| fields[position].name.as_str()).collect();
        names.join(", ")
    }

    /// `None` if the column has not been read.
    fn summary_of<'s>(&self, field: &Field, summaries: &'s [Summary]) -> Option<&'s Summary> {
        let summary = &summaries[self.records.schema.position_by_id(field.id)?];
        // Migrated files lack the partition columns, whose values a scan takes from the manifest.
        if summary.min.is_none() && self.stored.partition_keys.contains(&field.name) {
            return None;
        }
        Some(summary)
    }

    /// Checks the manifest's statistics of the `kind` "key" or "value", which describe `fields`.
    fn check_statistics(
        &self,
        kind: &str,
        stats: &Stats,
        fields: &[Option<&Field>],
        summaries: &[Summary],
    ) -> Vec<Error> {
        let mut findings = Vec::new();
        // Statistics of another width are never used.
        if stats.arity() != fields.len() {
            return findings;
        }
        for (position, field) in fields.iter().enumerate() {
            let Some(field) = field else { continue };
            let Some(summary) = self.summary_of(field, summaries) else { continue };
            let finding = |fault| {
                Error::corrupt(format!("the manifest's {kind} statistics {fault}")).in_column(&field.name)
            };
            if let Some(fault) = summary.false_null_count(stats, position, NullCount::Exact) {
                findings.push(finding(fault));
            }
            let known_cause =
                FalseBounds::of(&stats.bounds(position, &field.ty, None), &field.ty, self.entry);
            for fault in summary.false_bounds(stats, position, &field.ty) {
                match known_cause {
                    None => findings.push(finding(fault)),
                    Some(FalseBounds::Migrated) => {
                        findings
                            .push(finding(fault).noting("pagehop ignores them, but other readers may not"));
                    }
                    Some(FalseBounds::Orc) => {}
                }
            }
        }
        findings
    }

    fn check_partition(&self, summaries: &[Summary]) -> Vec<Error> {
        let mut findings = Vec::new();
        for (field, value) in self.stored.partition_fields().into_iter().zip(&self.file.bucket.partition) {
            if let Some(summary) = self.summary_of(field, summaries)
                && (summary.min != *value || summary.max != *value || summary.null_count > 0)
            {
                let cause = "it holds values of another partition than its manifest gives";
                findings.push(Error::corrupt(cause).in_column(&field.name));
            }
        }
        findings
    }

    /// A span that is wider than the numbers in its file misleads no merge.
    fn check_sequence_numbers(&self, summaries: &[Summary]) -> Option<Error> {
        let field = sequence_number_field();
        let Summary { min, max, .. } = &summaries[self.records.schema.position_by_id(field.id)?];
        let (min, max) = min.as_ref().zip(max.as_ref())?;
        let ManifestEntry { min_sequence, max_sequence, .. } = *self.entry;
        if Value::Int(min_sequence.into()) <= *min && *max <= Value::Int(max_sequence.into()) {
            return None;
        }
        let cause = format!(
            "the manifest's statistics give the sequence numbers {min_sequence} to {max_sequence}, \
             but they are {} to {}",
            shown(min),
            shown(max)
        );
        Some(Error::corrupt(cause).in_column(&field.name))
    }

    fn check_retractions(&self, found: u64) -> Option<Error> {
        let stated = self.entry.retract_count.filter(|&stated| stated != found)?;
        let cause = format!("the manifest's statistics count {stated} retractions, but there are {found}");
        Some(Error::corrupt(cause).in_column(&value_kind_field().name))
    }
}

impl Pass<'_> {
    fn add(&mut self, batch: &RecordBatch, fields: &[Field]) -> Result<()> {
        let value_kind_id = value_kind_field().id;
        let mut key_columns: HashMap<usize, Vec<Option<Value>>> = HashMap::default();
        for (position, field) in fields.iter().enumerate() {
            let values = values_of(batch.column(position))?;
            for value in &values {
                self.summaries[position].add(value.as_ref());
            }
            self.check_indexes(position, &values, field);
            if field.id == value_kind_id {
                self.retractions += values.iter().filter(|kind| is_retraction(kind.as_ref())).count() as u64;
            }
            if self.is_in_a_key(position) {
                key_columns.insert(position, values);
            }
        }

        let tuple = |positions: &[usize], row: usize| -> Tuple {
            positions.iter().map(|position| key_columns[position][row].clone()).collect()
        };
        for row in 0..batch.num_rows() {
            if let Some((positions, order)) = &mut self.key_order {
                order.add(self.next_row + row as u64, tuple(positions, row));
            }
            if let Some((positions, placement)) = &mut self.placement {
                placement.add(tuple(positions, row));
            }
        }
        self.next_row += batch.num_rows() as u64;
        Ok(())
    }

    fn is_in_a_key(&self, position: usize) -> bool {
        self.key_order.as_ref().is_some_and(|(positions, _)| positions.contains(&position))
            || self.placement.as_ref().is_some_and(|(positions, _)| positions.contains(&position))
    }

    /// An index gets one finding, for its first wrong row.
    fn check_indexes(&mut self, position: usize, values: &[Option<Value>], field: &Field) {
        self.indexes[position].retain(|index| {
            let mut rows = (self.next_row..).zip(values);
            let outcome = rows.try_for_each(|(row, value)| index.check(row, value.as_ref()));
            let Err(finding) = outcome else { return true };
            self.findings.push(finding.in_column(&field.name));
            false
        });
    }
}

fn is_retraction(kind: Option<&Value>) -> bool {
    const UPDATE_BEFORE: i128 = RowKind::UpdateBefore as i128;
    const DELETE: i128 = RowKind::Delete as i128;
    matches!(kind, Some(Value::Int(UPDATE_BEFORE | DELETE)))
}
