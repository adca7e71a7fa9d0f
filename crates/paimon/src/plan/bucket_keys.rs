//! Listing the bucket keys that a filter lets pass, so that only their buckets are read.

use std::collections::HashSet;

use pagehop_paimon_format::{BucketFunction, BucketHash, Field, Value};
use pagehop_predicate::{Column, Filter, Test};

use super::pruning::is_whole;
use crate::data_file::Tuple;
use crate::query::{BoundQuery, bind_condition};

/// With more combinations of bucket-key values than this, every bucket is likely to have some.
const MAX_BUCKET_KEYS: usize = 10_000;

/// The hashes of all bucket keys that can match, if they can be listed.
pub(super) fn bucket_hashes(bound: &BoundQuery) -> Option<HashSet<BucketHash>> {
    if !bound.query.use_indexes {
        return None;
    }
    let function = BucketFunction::of(&bound.schema)?;
    let keys = keys_passing(bound, &bound.schema.bucket_key_fields())?;
    keys.iter().map(|key| function.hash(key)).collect()
}

/// Every combination of values that `fields` can have in a row of the query, if there are few.
pub(super) fn keys_passing(bound: &BoundQuery, fields: &[&Field]) -> Option<Vec<Tuple>> {
    // Bound as a whole, a filter has one test for each column, however its conditions are spelled.
    let whole = bind_condition(bound.query.filter.as_ref()?, &bound.schema).ok()?.filter;
    listed_keys(&whole, fields)
}

/// The same for a row that passes `filter`.
fn listed_keys(filter: &Filter<Test<Column>>, fields: &[&Field]) -> Option<Vec<Tuple>> {
    match filter {
        Filter::Any(alternatives) => {
            let mut keys = Vec::new();
            for alternative in alternatives {
                keys.extend(listed_keys(alternative, fields)?);
            }
            Some(keys)
        }
        Filter::All(conditions) => {
            if let Some(keys) = combinations(conditions, fields) {
                return Some(keys);
            }
            // A row passes every condition, so the keys that any one `OR` lists will do.
            let mut alternatives = conditions.iter().filter(|condition| matches!(condition, Filter::Any(_)));
            alternatives.find_map(|condition| listed_keys(condition, fields))
        }
        single => combinations(std::slice::from_ref(single), fields),
    }
}

/// All combinations of the values that `conditions` list for each of `fields`.
fn combinations(conditions: &[Filter<Test<Column>>], fields: &[&Field]) -> Option<Vec<Tuple>> {
    let mut keys = vec![Tuple::new()];
    for field in fields {
        let values = conditions.iter().find_map(|condition| listed_values(condition, field))?;
        if keys.len() * values.len() > MAX_BUCKET_KEYS {
            return None;
        }
        let mut longer_keys = Vec::with_capacity(keys.len() * values.len());
        for key in &keys {
            for value in &values {
                let mut longer = key.clone();
                longer.push(Some(value.clone()));
                longer_keys.push(longer);
            }
        }
        keys = longer_keys;
    }
    Some(keys)
}

/// The values of `field` that pass, if `condition` is an `=` or `IN` on it.
fn listed_values(condition: &Filter<Test<Column>>, field: &Field) -> Option<Vec<Value>> {
    let Filter::Leaf(test) = condition else { return None };
    if !is_whole(&test.column, field) || test.null || test.values.starts_inside() {
        return None;
    }
    let keys = test.values.exceptions()?;
    Some(keys.iter().filter_map(|key| Value::from_key(key, &field.ty)).collect())
}
