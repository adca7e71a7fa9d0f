//! Which bucket a row was written to.

use crate::options::BucketFunctionType;
use crate::{BinaryRow, TableSchema, Type, TypeKind, Value};

/// The `bucket` option of a table whose rows get their bucket at compaction, by the usual hash.
pub(crate) const POSTPONED: i32 = -2;

/// How a table spreads rows over its buckets.
///
/// The hash depends on the columns' types, so it applies to files whose schema has the same ones.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BucketFunction(Function);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Function {
    Murmur(Vec<Type>),
    Modulo,
}

/// The hash of a bucket key, which gives a bucket once the number of buckets is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BucketHash(i64);

impl BucketFunction {
    /// The table's function, or `None` if a row's bucket cannot be told from its values.
    pub fn of(schema: &TableSchema) -> Option<Self> {
        let buckets = schema.options().bucket_count?;
        let types: Vec<_> = schema.bucket_key_fields().into_iter().map(|field| field.ty.clone()).collect();
        let is_placed_by_hash = buckets > 0 || buckets == POSTPONED;
        if types.is_empty() || !is_placed_by_hash {
            return None;
        }
        match (schema.options().bucket_function, types.as_slice()) {
            (BucketFunctionType::Default, _) => Some(Self(Function::Murmur(types))),
            (BucketFunctionType::Mod, [Type { kind: TypeKind::Int | TypeKind::BigInt, .. }]) => {
                Some(Self(Function::Modulo))
            }
            _ => None,
        }
    }

    /// The hash of all rows whose bucket key equals `values`, or `None` if they may not share one.
    pub fn hash(&self, values: &[Option<Value>]) -> Option<BucketHash> {
        match (&self.0, values) {
            (Function::Modulo, [Some(Value::Int(value))]) => (*value).try_into().ok().map(BucketHash),
            (Function::Modulo, _) => None,
            (Function::Murmur(types), _) => {
                if !values.iter().zip(types).all(|(value, ty)| has_one_encoding(value.as_ref(), ty)) {
                    return None;
                }
                let row = BinaryRow::from_values(values, &types.iter().collect::<Vec<_>>())?;
                // Java takes the magnitude of a truncating remainder, which is the same.
                Some(BucketHash(i64::from(murmur3(row.body())).abs()))
            }
        }
    }
}

impl BucketHash {
    /// The bucket among `total_buckets`, which is a manifest entry's count and not the option.
    ///
    /// A count below 1 means that the file was not placed by hash; the answer, 0, then says nothing.
    pub fn bucket(self, total_buckets: i32) -> i32 {
        self.0.rem_euclid(total_buckets.max(1).into()) as i32
    }
}

/// Whether all values that equal `value` are serialised to the same bytes, and so have the same hash.
fn has_one_encoding(value: Option<&Value>, ty: &Type) -> bool {
    match value {
        Some(Value::Float(float)) => *float != 0.0 && !float.is_nan(),
        Some(_) => true,
        // A null of these types may or may not reserve room in the variable area.
        None => !matches!(
            ty.kind,
            TypeKind::Decimal { precision: 19.., .. } | TypeKind::Timestamp { precision: 4.., .. }
        ),
    }
}

/// The 32-bit MurmurHash3 with seed 42. Rows are whole words, so there is no tail.
fn murmur3(row: &[u8]) -> i32 {
    let (words, tail) = row.as_chunks();
    debug_assert!(tail.is_empty());
    let mut hash = 42_u32;
    for &word in words {
        hash ^= u32::from_le_bytes(word).wrapping_mul(0xCC9E_2D51).rotate_left(15).wrapping_mul(0x1B87_3593);
        hash = hash.rotate_left(13).wrapping_mul(5).wrapping_add(0xE654_6B64);
    }
    hash ^= row.len() as u32;
    hash = (hash ^ (hash >> 16)).wrapping_mul(0x85EB_CA6B);
    hash = (hash ^ (hash >> 13)).wrapping_mul(0xC2B2_AE35);
    (hash ^ (hash >> 16)) as i32
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{float, int, schema};

    fn function(ty: &str, buckets: &str, name: &str) -> Option<BucketFunction> {
        BucketFunction::of(&schema(
            &[ty],
            &[],
            &[("bucket", buckets), ("bucket-key", "a"), ("bucket-function.type", name)],
        ))
    }

    #[test]
    fn buckets_are_those_of_java() {
        let default = function("INT", "4", "default").unwrap();
        for (value, hash) in
            [(0, -300_363_099_i32), (1, 1_465_514_398), (1000, 18_631_685), (1002, -1_397_184_814)]
        {
            assert_eq!(default.hash(&[int(value)]).unwrap().bucket(1009), (hash % 1009).abs());
        }
        assert_eq!(function("BIGINT", "4", "MOD").unwrap().hash(&[int(-1)]).unwrap().bucket(4), 3);
    }

    #[test]
    fn doubt_gives_no_bucket() {
        assert_eq!([function("INT", "-1", "default"), function("INT", "4", "hive")], [None, None]);
        let doubles = function("DOUBLE", "4", "default").unwrap();
        assert_eq!([float(0.0), float(f64::NAN), int(1)].map(|value| doubles.hash(&[value])), [None; 3]);
        assert!(doubles.hash(&[float(1.0)]).is_some());
    }
}
