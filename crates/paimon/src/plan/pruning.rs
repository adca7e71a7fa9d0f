//! What the metadata proves about manifests, partitions, buckets and files.

use std::collections::HashSet;

use pagehop_base::Result;
use pagehop_paimon_format::{
    BucketFunction, BucketHash, Field, FileIndex, ManifestEntry, ManifestMeta, TableSchema, Value,
};
use pagehop_predicate::{Bounds, Filter, Test, Verdict};

use crate::data_file::{DataFile, POSTPONED, Tuple};
use crate::error::Place;
use crate::query::{Bound, Condition, FieldPath, Known, older_field};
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
        self.bound.schema.flag("deletion-vectors.enabled")
    }

    /// The lowest level that reads see.
    pub(super) fn first_visible_level(&self) -> i32 {
        let waits_for_vectors =
            self.has_vectors() && !self.bound.schema.flag("deletion-vectors.merge-on-read");
        let hides = |rules: &pagehop_merge::Rules| waits_for_vectors || rules.is_first_row();
        (!self.keeps_invisible && self.bound.rules.as_ref().is_some_and(hides)).into()
    }

    pub(super) fn sees_bucket(&self, bucket: i32) -> bool {
        self.keeps_invisible || bucket != POSTPONED
    }

    pub(super) fn wants_manifest(&self, manifest: &ManifestMeta) -> bool {
        let fields = self.bound.schema.partition_fields();
        let verdict = self.verdict(|_| true, &|test| match fields
            .iter()
            .position(|field| [field.id] == test.column[..])
        {
            Some(place) => test.verdict(&manifest.partition_stats.bounds(place, &fields[place].ty, None)),
            None => Verdict::Maybe,
        });
        verdict != Verdict::Never || !self.bound.query.use_indexes
    }

    pub(super) fn wants_partition(&self, partition: &Tuple) -> bool {
        let schema = &self.bound.schema;
        self.verdict(|_| true, &|test| older_field(&test.column, schema, schema, partition).verdict(test))
            != Verdict::Never
    }

    pub(super) fn wants_bucket(&self, bucket: i32, of: i32) -> bool {
        let hashes = self.hashes.as_ref().filter(|_| bucket >= 0 && of > 0);
        hashes.is_none_or(|hashes| hashes.iter().any(|hash| hash.bucket(of) == bucket))
    }

    /// What a file's statistics say of the conditions that are `chosen`.
    pub(super) fn judge(
        &self,
        entry: &ManifestEntry,
        file: &DataFile,
        stored: &TableSchema,
        chosen: impl Fn(&Condition) -> bool,
    ) -> Verdict {
        let by_statistics = |test: &Test<FieldPath>, field: &Field| {
            if !self.bound.query.use_indexes {
                return Verdict::Maybe;
            }
            let mut verdicts = bounds_of(field, entry, file, stored).map(|bounds| test.verdict(&bounds));
            verdicts.find(|verdict| *verdict != Verdict::Maybe).unwrap_or(Verdict::Maybe)
        };
        self.verdict(chosen, &|test| {
            // Most files have the table's own schema, where there is nothing to translate.
            if let [id] = test.column[..]
                && let Some(field) = stored.field_by_id(id).filter(|_| stored.id == self.bound.schema.id)
                && !stored.partition_keys.contains(&field.name)
            {
                return by_statistics(test, field);
            }
            match older_field(&test.column, &self.bound.schema, stored, &file.stored.bucket.partition) {
                Known::Stored(fields) if fields.len() == 1 => by_statistics(test, fields[0]),
                known => known.verdict(test),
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
        let Some(bytes) = entry.embedded_index.as_ref().filter(|_| self.bound.query.use_indexes) else {
            return Ok(false);
        };
        let rows = indexed_rows(
            &FileIndex::parse(bytes.clone()).lift()?,
            &self.bound.conditions,
            &file.stored,
            &self.bound.schema,
            stored,
        );
        Ok(rows?.is_some_and(|rows| rows.is_empty()))
    }

    fn verdict(
        &self,
        chosen: impl Fn(&Condition) -> bool,
        of_test: &impl Fn(&Test<FieldPath>) -> Verdict,
    ) -> Verdict {
        let conditions = self.bound.conditions.iter().filter(|condition| chosen(condition));
        let mut verdicts = conditions.map(|condition| condition.filter.verdict(of_test));
        let unless_never = |least: Verdict, next: Verdict| (next != Verdict::Never).then(|| least.min(next));
        verdicts.try_fold(Verdict::Always, unless_never).unwrap_or(Verdict::Never)
    }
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
        None => stored.fields.iter().position(|other| other.id == field.id).zip(Some(stored.fields.len())),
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
    // Bound as a whole, a filter has one test for each column, however its conditions are spelled.
    let whole = Condition::new(bound.query.filter.as_ref()?, &bound.schema).ok()?.filter;
    let keys = listed_keys(&whole, &bound.schema.bucket_key_fields())?;
    keys.iter().map(|key| function.hash(key)).collect()
}

/// Every combination of values that `fields` can have in a row that passes, if there are few.
fn listed_keys(filter: &Filter<Test<FieldPath>>, fields: &[&Field]) -> Option<Vec<Tuple>> {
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
            Filter::Leaf(test) if test.column == [field.id] && !test.null && !test.values.starts_inside() => {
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
