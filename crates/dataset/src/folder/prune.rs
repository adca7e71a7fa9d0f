//! What a filter makes of a folder, from the partitions on its path alone.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal256Type, Float64Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::DataType;
use pagehop_base::{Error, Result};
use pagehop_predicate::{
    Column, Domain, Filter, Key, MAX_DEPTH, Predicate, PredicateError, Test, Verdict, col,
};

use super::padding::with_padded_numbers;
use super::partition::{Partition, PartitionTypes, typed_value};

/// A filter, bound to the partition keys that are known so far.
pub(super) struct Pruner {
    filter: Filter<Test<Option<TypedKey>>>,
}

/// A partition key and its type. A test of any other column has none.
type TypedKey = Arc<(String, DataType)>;

impl Pruner {
    /// Fails if the predicate compares a key with a literal of another kind.
    pub(super) fn new(predicate: Option<&Predicate>, types: &PartitionTypes) -> Result<Self> {
        let Some(predicate) = predicate else {
            return Ok(Self { filter: Filter::All(Vec::new()) });
        };
        let of_keys = with_padded_numbers(&tests_of_keys(predicate, types, 0)?, types);
        let filter = of_keys.bind::<_, Error>(&mut |column| {
            let Some(data_type) = key_type(column, types) else {
                return Ok((None, Domain::Boolean));
            };
            let domain = Domain::of(&data_type);
            Ok((Some(Arc::new((column.path()[0].clone(), data_type))), domain))
        })?;
        Ok(Self { filter })
    }

    /// Whether none, some or all of the rows below a folder pass. A key that its path lacks may yet come.
    pub(super) fn verdict(&self, partitions: &[Partition]) -> Verdict {
        self.filter.verdict(&|test| {
            let Some((key, data_type)) = test.column.as_deref() else {
                return Verdict::Maybe;
            };
            let Some(partition) = partitions.iter().find(|partition| *partition.key == **key) else {
                return Verdict::Maybe;
            };
            match typed_value(partition, data_type) {
                Ok(value) => verdict_on_value(test, &value),
                Err(_) => Verdict::Maybe,
            }
        })
    }
}

/// The columns that a predicate tests, each as often as it does.
pub(super) fn tested_columns(predicate: Option<&Predicate>) -> Vec<&Column> {
    predicate.map(Predicate::columns).unwrap_or_default()
}

fn key_type(column: &Column, types: &PartitionTypes) -> Option<DataType> {
    match column.path() {
        [name] => types.get(name),
        _ => None,
    }
}

/// Replaces each test of another column, whose type is still unknown, by one that binds to any type.
fn tests_of_keys(predicate: &Predicate, types: &PartitionTypes, depth: usize) -> Result<Predicate> {
    use Predicate::{And, Not, Or};
    if depth > MAX_DEPTH {
        return Err(PredicateError::TooDeep.into());
    }
    let of_part = |part: &Predicate| tests_of_keys(part, types, depth + 1);
    Ok(match predicate {
        And(parts) => And(parts.iter().map(of_part).collect::<Result<_>>()?),
        Or(parts) => Or(parts.iter().map(of_part).collect::<Result<_>>()?),
        Not(inner) => !of_part(inner)?,
        test if test.columns().iter().all(|column| key_type(column, types).is_some()) => test.clone(),
        // No key has an empty name, so this binds as a test of some other column, whose verdict is always open.
        _ => col("").is_null(),
    })
}

/// Whether the one row of `value` passes.
pub(super) fn verdict_on_value<C>(test: &Test<C>, value: &ArrayRef) -> Verdict {
    if value.logical_null_count() > 0 {
        return test.null.into();
    }
    match key_of(value) {
        Some(key) => test.passes(Some(&key)).into(),
        None => Verdict::Maybe,
    }
}

/// The one row of `value` in its domain. `None` for null.
pub(super) fn key_of(value: &ArrayRef) -> Option<Key> {
    if value.logical_null_count() > 0 {
        return None;
    }
    if let DataType::Dictionary(_, values) = value.data_type() {
        return key_of(&cast(value, values).ok()?);
    }
    let cast_to = |data_type| cast(value, &data_type).ok().filter(|array| array.is_valid(0));
    Some(match Domain::of(value.data_type()) {
        Domain::Boolean => Key::int(value.as_boolean().value(0)),
        Domain::Float => Key::float(cast_to(DataType::Float64)?.as_primitive::<Float64Type>().value(0)),
        Domain::Bytes => Key::Bytes(cast_to(DataType::Binary)?.as_binary::<i32>().value(0).to_vec()),
        Domain::Exact { scale }
            if value.data_type().is_numeric() && *value.data_type() != DataType::Int64 =>
        {
            Key::Int(cast_to(DataType::Decimal256(76, scale))?.as_primitive::<Decimal256Type>().value(0))
        }
        _ => Key::int(cast_to(DataType::Int64)?.as_primitive::<Int64Type>().value(0)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(predicate: Predicate, path: &str) -> Verdict {
        let partitions: Vec<_> = path.split('/').filter_map(Partition::parse).collect();
        let mut types = PartitionTypes::new(Arc::default(), DataType::Utf8View);
        for partition in &partitions {
            types.observe(partition).unwrap();
        }
        Pruner::new(Some(&predicate), &types).unwrap().verdict(&partitions)
    }

    #[test]
    fn other_columns_leave_the_verdict_open_under_or_and_not() {
        let stored = || col("stored").eq("x");
        assert_eq!(verdict(col("a").eq(1).and(stored()), "a=2"), Verdict::Never);
        assert_eq!(verdict(col("a").eq(1).or(stored()), "a=2"), Verdict::Maybe);
        assert_eq!(verdict(col("a").eq(1).or(stored()), "a=1"), Verdict::Always);
        assert_eq!(verdict(!col("a").eq(1).or(stored()), "a=1"), Verdict::Never);
        assert_eq!(verdict(stored().and(!stored()), "a=1"), Verdict::Maybe);
    }

    #[test]
    fn a_value_of_any_ordered_type_has_its_key() {
        use arrow_schema::TimeUnit::{Millisecond, Second};
        let cases = [
            (DataType::UInt64, "18446744073709551615", Key::int(u64::MAX)),
            (DataType::Decimal32(5, 2), "1.5", Key::int(150)),
            (DataType::Float32, "0.5", Key::float(0.5)),
            (DataType::Date64, "1970-01-02", Key::int(86_400_000)),
            (DataType::Time32(Second), "00:01:00", Key::int(60)),
            (
                DataType::Timestamp(Millisecond, Some("Asia/Tokyo".into())),
                "1970-01-01 00:00:01",
                Key::int(1000),
            ),
            (DataType::BinaryView, "ab", Key::Bytes(b"ab".to_vec())),
        ];
        for (data_type, text, key) in cases {
            let partition = Partition::parse(&format!("k={text}")).unwrap();
            assert_eq!(key_of(&typed_value(&partition, &data_type).unwrap()), Some(key), "{data_type}");
        }
    }

    #[test]
    fn values_compare_in_their_type() {
        assert_eq!(verdict(col("a").gt(9), "a=10"), Verdict::Always);
        assert_eq!(verdict(col("a").gt("9"), "a=10x"), Verdict::Never);
        assert_eq!(verdict(col("a").gt("2024-09-30"), "a=2024-10-1"), Verdict::Always);
        assert_eq!(verdict(!col("a").eq("x"), "a=__HIVE_DEFAULT_PARTITION__"), Verdict::Never);
    }
}
