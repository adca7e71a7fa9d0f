//! What the metadata proves about manifests, partitions, buckets and files.

use std::collections::HashSet;

use pagehop_base::Result;
use pagehop_dataset::BoundFilter;
use pagehop_paimon_format::{
    BucketHash, Field, FileIndex, ManifestEntry, ManifestMeta, Stats, TableSchema, Value,
};
use pagehop_predicate::{Bounds, Column, Domain, Key, Test, Verdict};

use super::bucket_keys::bucket_hashes;
use super::false_bounds::{dependable, has_dependable_key_range};
use crate::data_file::{POSTPONED, StoredFile, Tuple};
use crate::query::{BoundQuery, StoredColumn, Tracked, stored_column, tested_column};
use crate::read::indexed_rows;
use crate::state::State;

/// Answers, for one query, whether a piece of a table may hold a row that is wanted.
pub(crate) struct Pruner<'a> {
    pub(crate) bound: &'a BoundQuery,
    /// The hashes of all bucket keys that can match, if they can be listed.
    pub(crate) hashes: Option<HashSet<BucketHash>>,
    /// Whether to keep files that no read sees yet.
    pub(crate) keeps_invisible: bool,
    /// Whether to keep postponed files, if not the others of those.
    pub(crate) keeps_postponed: bool,
    /// The lowest level to read, if not that of a scan.
    pub(crate) first_level: Option<i32>,
    /// The one level to read, for `$ro`.
    pub(crate) only_level: Option<i32>,
    /// Whether to find out which of the wanted partitions have files, whatever the rest of the filter says.
    pub(crate) lists_partitions: bool,
    /// The partitions that another branch supplies.
    pub(crate) taken_partitions: HashSet<Tuple>,
}

impl<'a> Pruner<'a> {
    pub(crate) fn new(bound: &'a BoundQuery) -> Self {
        Self {
            bound,
            hashes: bucket_hashes(bound),
            keeps_invisible: false,
            keeps_postponed: false,
            first_level: None,
            only_level: None,
            lists_partitions: false,
            taken_partitions: HashSet::new(),
        }
    }

    /// For the rows that a scan of `table` gives.
    pub(crate) fn of(table: &State, bound: &'a BoundQuery) -> Self {
        Self { only_level: table.only_level, ..Self::new(bound) }
    }

    pub(super) fn has_vectors(&self) -> bool {
        self.bound.schema.options().deletion_vectors
    }

    /// The lowest level that reads see.
    pub(crate) fn first_visible_level(&self) -> i32 {
        let Some(rules) = &self.bound.rules else { return 0 };
        if let Some(level) = self.first_level {
            return level;
        }
        let waits_for_vectors =
            self.has_vectors() && !self.bound.schema.options().deletion_vectors_merge_on_read;
        let hides_level_0 = waits_for_vectors || rules.is_first_row();
        if hides_level_0 && !self.keeps_invisible { 1 } else { 0 }
    }

    pub(crate) fn sees_bucket(&self, bucket: i32) -> bool {
        let is_hidden = bucket == POSTPONED && self.bound.schema.options().postpones_buckets();
        !is_hidden || self.keeps_invisible || self.keeps_postponed
    }

    pub(super) fn wants_manifest(&self, manifest: &ManifestMeta) -> bool {
        if !self.bound.query.use_indexes {
            return true;
        }
        let fields = self.bound.schema.partition_fields();
        let of_test = |test: &Test<Column>| {
            let Some(position) = fields.iter().position(|field| is_whole(&test.column, field)) else {
                return Verdict::Maybe;
            };
            test.verdict(&manifest.partition_stats.bounds(position, &fields[position].ty, None))
        };
        self.bound.filter.all.verdict(&of_test) != Verdict::Never
    }

    /// Whether the manifest has files of other buckets alone. A rescaled table has files of several numbers of
    /// buckets, so the range tells nothing without the number, which Java states from 2.1 on.
    pub(super) fn has_no_wanted_bucket(&self, manifest: &ManifestMeta) -> bool {
        let (Some(hashes), Some(buckets), Some(total @ 1..)) =
            (&self.hashes, &manifest.buckets, manifest.total_buckets)
        else {
            return false;
        };
        let is_placed_by_hash = *buckets.start() >= 0;
        is_placed_by_hash
            && !self.lists_partitions
            && !hashes.iter().any(|hash| buckets.contains(&hash.bucket(total)))
    }

    pub(super) fn wants_partition(&self, partition: &Tuple) -> bool {
        if self.taken_partitions.contains(partition) {
            return false;
        }
        let schema = &self.bound.schema;
        let of_test =
            |test: &Test<Column>| stored_column(&test.column, schema, schema).verdict(test, partition);
        self.bound.filter.all.verdict(&of_test) != Verdict::Never
    }

    /// `total_buckets` is the number of buckets when a file was written.
    pub(super) fn wants_bucket(&self, bucket: i32, total_buckets: i32) -> bool {
        let Some(hashes) = &self.hashes else { return true };
        let is_placed_by_hash = bucket >= 0 && total_buckets > 0;
        !is_placed_by_hash || hashes.iter().any(|hash| hash.bucket(total_buckets) == bucket)
    }

    /// What a file's partition, schema and statistics say of `filter`.
    pub(super) fn judge(
        &self,
        entry: &ManifestEntry,
        file: &StoredFile,
        stored: &TableSchema,
        filter: &BoundFilter,
    ) -> Verdict {
        filter.verdict(&|test| self.judge_test(entry, file, stored, test))
    }

    /// The same for a single test.
    pub(super) fn judge_test(
        &self,
        entry: &ManifestEntry,
        file: &StoredFile,
        stored: &TableSchema,
        test: &Test<Column>,
    ) -> Verdict {
        let by_statistics = |field: &Field| {
            if !self.bound.query.use_indexes {
                return Verdict::Maybe;
            }
            statistics_verdict(test, field, entry, file, stored)
        };
        // Most files have the table's own schema, where there is nothing to translate.
        if stored.id == self.bound.schema.id
            && let [name] = test.column.path()
            && !stored.partition_keys.contains(name)
            && let Some(field) = stored.field(name)
        {
            return by_statistics(field);
        }
        if Tracked::named(&test.column.path()[0], &self.bound.schema) == Some(Tracked::RowId) {
            return row_id_bounds(file).map_or(Verdict::Maybe, |bounds| test.verdict(&bounds));
        }
        match tested_column(test, &self.bound.schema, stored) {
            StoredColumn::Comparable(fields) if fields.len() == 1 => by_statistics(fields[0]),
            other => other.verdict(test, &file.bucket.partition),
        }
    }

    /// Whether an index within the manifest shows that no row matches.
    pub(super) fn index_rules_out(
        &self,
        entry: &ManifestEntry,
        file: &StoredFile,
        stored: &TableSchema,
    ) -> Result<bool> {
        let Some(bytes) = &entry.embedded_index else { return Ok(false) };
        if !self.bound.query.use_indexes || !self.bound.schema.options().reads_file_indexes {
            return Ok(false);
        }
        let index = FileIndex::parse(bytes.clone())?;
        let rows = indexed_rows(&index, &self.bound.filter.all, file, &self.bound.schema, stored)?;
        Ok(rows.is_some_and(|rows| rows.is_empty()))
    }
}

/// Whether `column` is this top-level column, and no field within it.
pub(super) fn is_whole(column: &Column, field: &Field) -> bool {
    matches!(column.path(), [name] if *name == field.name)
}

/// What a manifest entry says of a test on `field`: by its key range, else by its key or value statistics.
fn statistics_verdict(
    test: &Test<Column>,
    field: &Field,
    entry: &ManifestEntry,
    file: &StoredFile,
    stored: &TableSchema,
) -> Verdict {
    let by_stats = |stats: &Stats, position: usize, column_count: usize| {
        // Statistics of another width describe other columns.
        if stats.arity() != column_count {
            return Verdict::Maybe;
        }
        let bounds = stats.bounds(position, &field.ty, Some(entry.row_count));
        let verdict = test.verdict(&dependable(bounds, &field.ty, entry));
        // Parquet keeps no statistics for a row group with a value over 4 KB, and Java states the bounds and nulls of
        // the other row groups as the file's. Nothing tells when that has happened.
        if field.ty.domain() == Domain::Bytes { verdict.min(Verdict::Maybe) } else { verdict }
    };

    let keys = stored.key_fields();
    if let Some(position) = keys.iter().position(|key| key.id == field.id) {
        if position == 0
            && has_dependable_key_range(&field.ty, entry)
            && let Some(bounds) = first_key_column_bounds(file)
        {
            let verdict = test.verdict(&bounds);
            if verdict != Verdict::Maybe {
                return verdict;
            }
        }
        let verdict = by_stats(&entry.key_stats, position, keys.len());
        if verdict != Verdict::Maybe {
            return verdict;
        }
    }

    let (position, column_count) = match described_columns(entry, stored) {
        Some(names) => (names.iter().position(|name| *name == field.name), names.len()),
        None => (stored.position_by_id(field.id), stored.fields.len()),
    };
    match position {
        Some(position) => by_stats(&entry.value_stats, position, column_count),
        None => Verdict::Maybe,
    }
}

/// A file is sorted by its key, so its first and last key bound the key's first column.
fn first_key_column_bounds(file: &StoredFile) -> Option<Bounds> {
    let first = file.keys().start().first()?.as_ref()?;
    let last = file.keys().end().first()?.as_ref()?;
    // Postponed files are not sorted, and those of old releases have no dependable order of floats.
    if file.bucket.number == POSTPONED || matches!(first, Value::Float(_)) {
        return None;
    }
    Some(Bounds { min: Some(first.key()), max: Some(last.key()), may_hold_null: false, ..Bounds::UNKNOWN })
}

/// The names of the columns that an entry's value statistics are of. `None` stands for all of the schema's.
fn described_columns<'a>(entry: &'a ManifestEntry, stored: &TableSchema) -> Option<&'a [String]> {
    match (&entry.value_stats_columns, &entry.write_columns) {
        (Some(names), _) => Some(names),
        // With single fields among the written names, these are no longer one for each column.
        (None, Some(names))
            if stored.evolves_nested_fields() && names.iter().any(|name| name.contains('.')) =>
        {
            Some(&[])
        }
        (None, names) => names.as_deref(),
    }
}

/// The column of `stored` that each of an entry's value statistics is of. `None` for a name that is no column.
pub(crate) fn described_fields<'a>(entry: &ManifestEntry, stored: &'a TableSchema) -> Vec<Option<&'a Field>> {
    match described_columns(entry, stored) {
        Some(names) => names.iter().map(|name| stored.field(name)).collect(),
        None => stored.fields.iter().map(Some).collect(),
    }
}

/// `None` if the file may store ids of its own.
fn row_id_bounds(file: &StoredFile) -> Option<Bounds> {
    if file.write_columns.as_ref().is_some_and(|names| names.iter().any(|name| name == Tracked::RowId.name()))
    {
        return None;
    }
    let ids = file.row_ids().filter(|ids| !ids.is_empty())?;
    Some(Bounds {
        min: Some(Key::int(ids.start)),
        max: Some(Key::int(ids.end - 1)),
        may_hold_null: false,
        ..Bounds::UNKNOWN
    })
}
