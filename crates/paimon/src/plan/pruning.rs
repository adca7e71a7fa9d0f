//! What the metadata proves about manifests, partitions, buckets and files.

use std::collections::HashSet;

use pagehop_base::Result;
use pagehop_dataset::BoundFilter;
use pagehop_paimon_format::{
    BucketFunction, BucketHash, Field, FileIndex, ManifestEntry, ManifestMeta, TableSchema, Value,
};
use pagehop_predicate::{Bounds, Column, Filter, Test, Verdict};

use crate::data_file::{DataFile, POSTPONED, Tuple};
use crate::query::{Bound, StoredColumn, bind_condition, stored_column};
use crate::read::indexed_rows;

/// With more combinations of bucket-key values than this, every bucket is likely to have some.
const MAX_BUCKET_KEYS: usize = 10_000;

pub(crate) struct Pruner<'a> {
    pub(crate) bound: &'a Bound,
    /// The hashes of all bucket keys that can match, if they can be listed.
    pub(crate) hashes: Option<HashSet<BucketHash>>,
    /// Whether to keep files that no read sees yet.
    pub(crate) keeps_invisible: bool,
}

impl<'a> Pruner<'a> {
    pub(crate) fn new(bound: &'a Bound) -> Self {
        Self { bound, hashes: bucket_hashes(bound), keeps_invisible: false }
    }

    pub(super) fn has_vectors(&self) -> bool {
        self.bound.schema.options().deletion_vectors
    }

    /// The lowest level that reads see.
    pub(super) fn first_visible_level(&self) -> i32 {
        let Some(rules) = &self.bound.rules else { return 0 };
        let waits_for_vectors =
            self.has_vectors() && !self.bound.schema.options().deletion_vectors_merge_on_read;
        let hides_level_0 = waits_for_vectors || rules.is_first_row();
        if hides_level_0 && !self.keeps_invisible { 1 } else { 0 }
    }

    pub(super) fn sees_bucket(&self, bucket: i32) -> bool {
        self.keeps_invisible || bucket != POSTPONED
    }

    pub(super) fn wants_manifest(&self, manifest: &ManifestMeta) -> bool {
        if !self.bound.query.use_indexes {
            return true;
        }
        let fields = self.bound.schema.partition_fields();
        let of_test = |test: &Test<Column>| match fields
            .iter()
            .position(|field| is_whole(&test.column, field))
        {
            Some(number) => test.verdict(&manifest.partition_stats.bounds(number, &fields[number].ty, None)),
            None => Verdict::Maybe,
        };
        self.bound.filter.all.verdict(&of_test) != Verdict::Never
    }

    pub(super) fn wants_partition(&self, partition: &Tuple) -> bool {
        let schema = &self.bound.schema;
        let of_test =
            |test: &Test<Column>| stored_column(&test.column, schema, schema).verdict(test, partition);
        self.bound.filter.all.verdict(&of_test) != Verdict::Never
    }

    pub(super) fn wants_bucket(&self, bucket: i32, of: i32) -> bool {
        let hashes = self.hashes.as_ref().filter(|_| bucket >= 0 && of > 0);
        hashes.is_none_or(|hashes| hashes.iter().any(|hash| hash.bucket(of) == bucket))
    }

    /// What a file's partition, schema and statistics say of `filter`.
    pub(super) fn judge(
        &self,
        entry: &ManifestEntry,
        file: &DataFile,
        stored: &TableSchema,
        filter: &BoundFilter,
    ) -> Verdict {
        let by_statistics = |test: &Test<Column>, field: &Field| {
            if !self.bound.query.use_indexes {
                return Verdict::Maybe;
            }
            let mut verdicts = bounds_of(field, entry, file, stored).map(|bounds| test.verdict(&bounds));
            verdicts.find(|verdict| *verdict != Verdict::Maybe).unwrap_or(Verdict::Maybe)
        };
        filter.verdict(&|test| {
            // Most files have the table's own schema, where there is nothing to translate.
            if stored.id == self.bound.schema.id
                && let [name] = test.column.path()
                && !stored.partition_keys.contains(name)
                && let Some(field) = stored.field(name)
            {
                return by_statistics(test, field);
            }
            match stored_column(&test.column, &self.bound.schema, stored) {
                StoredColumn::Comparable(fields) if fields.len() == 1 => by_statistics(test, fields[0]),
                other => other.verdict(test, &file.stored.bucket.partition),
            }
        })
    }

    /// Whether an index within the manifest shows that no row matches.
    pub(super) fn index_rules_out(
        &self,
        entry: &ManifestEntry,
        file: &DataFile,
        stored: &TableSchema,
    ) -> Result<bool> {
        let Some(bytes) = &entry.embedded_index else { return Ok(false) };
        if !self.bound.query.use_indexes {
            return Ok(false);
        }
        let index = FileIndex::parse(bytes.clone())?;
        let rows = indexed_rows(&index, &self.bound.filter.all, &file.stored, &self.bound.schema, stored)?;
        Ok(rows.is_some_and(|rows| rows.is_empty()))
    }
}

/// Whether `column` is this top-level column, and no field within it.
fn is_whole(column: &Column, field: &Field) -> bool {
    matches!(column.path(), [name] if *name == field.name)
}

/// Each thing that a manifest entry says of a column: its key range, its key statistics, its value statistics.
fn bounds_of(
    field: &Field,
    entry: &ManifestEntry,
    file: &DataFile,
    stored: &TableSchema,
) -> impl Iterator<Item = Bounds> {
    let (rows, keys) = (Some(entry.row_count), stored.key_fields());
    let in_key = keys.iter().position(|key| key.id == field.id);
    let key_range = match (in_key, file.keys.start().first(), file.keys.end().first()) {
        // Files of old releases have no dependable order of floats.
        (_, Some(Some(Value::Float(_))), _) => None,
        (Some(0), Some(Some(first)), Some(Some(last))) if file.bucket() != POSTPONED => Some(Bounds {
            min: Some(first.key()),
            max: Some(last.key()),
            may_hold_null: false,
            ..Bounds::UNKNOWN
        }),
        _ => None,
    };
    let in_values = match &entry.value_stats_columns {
        Some(names) => names.iter().position(|name| *name == field.name).zip(Some(names.len())),
        None if entry.has_write_columns => None,
        None => stored.position_by_id(field.id).zip(Some(stored.fields.len())),
    };
    let stats = [(&entry.key_stats, in_key.zip(Some(keys.len()))), (&entry.value_stats, in_values)];
    // Statistics of another width describe other columns.
    let usable = stats
        .into_iter()
        .filter_map(|(stats, place)| Some((stats, place.filter(|(_, all)| *all == stats.arity())?.0)));
    key_range.into_iter().chain(usable.map(move |(stats, place)| stats.bounds(place, &field.ty, rows)))
}

fn bucket_hashes(bound: &Bound) -> Option<HashSet<BucketHash>> {
    let function = BucketFunction::of(&bound.schema).filter(|_| bound.query.use_indexes)?;
    let whole = bind_condition(bound.query.filter.as_ref()?, &bound.schema).ok()?.filter;
    let keys = listed_keys(&whole, &bound.schema.bucket_key_fields())?;
    keys.iter().map(|key| function.hash(key)).collect()
}

/// Every combination of values that `fields` can have in a row that passes, if there are few.
fn listed_keys(filter: &Filter<Test<Column>>, fields: &[&Field]) -> Option<Vec<Tuple>> {
    let parts = match filter {
        Filter::Any(parts) => {
            return parts
                .iter()
                .map(|part| listed_keys(part, fields))
                .collect::<Option<Vec<_>>>()
                .map(|all| all.concat());
        }
        Filter::All(parts) => &parts[..],
        leaf => std::slice::from_ref(leaf),
    };
    let product = fields.iter().try_fold(vec![Vec::new()], |keys: Vec<Tuple>, field| {
        let values = parts.iter().find_map(|part| match part {
            Filter::Leaf(test)
                if is_whole(&test.column, field) && !test.null && !test.values.starts_inside() =>
            {
                test.values.exceptions()
            }
            _ => None,
        })?;
        let values: Vec<_> =
            values.iter().filter_map(|key| Value::from_key(key, &field.ty)).map(Some).collect();
        let longer = keys
            .iter()
            .flat_map(|key| values.iter().map(move |value| [key, std::slice::from_ref(value)].concat()));
        (keys.len() * values.len() <= MAX_BUCKET_KEYS).then(|| longer.collect())
    });
    product.or_else(|| {
        parts.iter().filter(|part| matches!(part, Filter::Any(_))).find_map(|part| listed_keys(part, fields))
    })
}
