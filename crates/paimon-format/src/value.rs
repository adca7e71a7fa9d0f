//! Single values, such as those of keys, partitions and statistics.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use pagehop_predicate::{Key, float_from_rank};

use crate::types::{NANOS_PER_MILLI, tick_nanos};
use crate::{Type, TypeKind};

/// A non-null value of an atomic type.
///
/// Values compare as primary keys do: unlike in a [`Key`], -0.0 lies below 0.0.
#[derive(Clone, Debug)]
pub enum Value {
    /// A boolean.
    Boolean(bool),
    /// An integer, an unscaled decimal, or a date, time or timestamp in the unit of its Arrow type.
    Int(i128),
    /// A float of either width.
    Float(f64),
    /// Text or binary.
    Bytes(Vec<u8>),
}

impl Value {
    /// The value as predicates see it.
    pub fn key(&self) -> Key {
        match self {
            Self::Boolean(value) => Key::int(*value),
            Self::Int(value) => Key::int(*value),
            Self::Float(value) => Key::float(*value),
            Self::Bytes(bytes) => Key::Bytes(bytes.clone()),
        }
    }

    /// A value of type `ty` with this key, or `None` if there is none.
    ///
    /// Declared lengths and precisions rule nothing out, because not every writer enforces them.
    pub fn from_key(key: &Key, ty: &Type) -> Option<Self> {
        use TypeKind::*;
        let number = match (key, &ty.kind) {
            (Key::Bytes(bytes), Char(_) | VarChar(_) | Binary(_) | VarBinary(_)) => {
                return Some(Self::Bytes(bytes.clone()));
            }
            (Key::Bytes(_), _) => return None,
            (Key::Int(number), _) => number.to_i128()?,
        };
        let fits = match ty.kind {
            Boolean => return matches!(number, 0 | 1).then_some(Self::Boolean(number == 1)),
            Float | Double => {
                let float = float_from_rank(number.try_into().ok()?);
                let float = if ty.kind == Float { f64::from(float as f32) } else { float };
                return (Key::float(float) == *key).then_some(Self::Float(float));
            }
            TinyInt => i8::try_from(number).is_ok(),
            SmallInt => i16::try_from(number).is_ok(),
            Int | Date | Time(_) => i32::try_from(number).is_ok(),
            BigInt | Decimal { precision: ..=18, .. } => i64::try_from(number).is_ok(),
            Decimal { .. } => true,
            Timestamp { precision, .. } => {
                i64::try_from(number.div_euclid(NANOS_PER_MILLI / tick_nanos(precision))).is_ok()
            }
            _ => false,
        };
        fits.then_some(Self::Int(number))
    }

    /// What values are ordered by: the variant, then a number or bytes.
    fn rank(&self) -> (u8, i128, &[u8]) {
        match self {
            Self::Boolean(value) => (0, i128::from(*value), &[]),
            Self::Int(value) => (1, *value, &[]),
            Self::Float(value) if value.is_nan() => (2, i128::MAX, &[]),
            Self::Float(value) => {
                let magnitude = i128::from(value.abs().to_bits());
                let signed = if value.is_sign_negative() { -1 - magnitude } else { magnitude };
                (2, signed, &[])
            }
            Self::Bytes(bytes) => (3, 0, bytes),
        }
    }
}

impl Ord for Value {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank().cmp(&other.rank())
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.rank() == other.rank()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.rank().hash(state);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{float, int, ty};

    #[test]
    fn floats_are_in_key_order() {
        let rising = [f64::NEG_INFINITY, -1.0, -0.0, 0.0, 1.0, f64::INFINITY, -f64::NAN];
        assert!(rising.map(float).is_sorted_by(|a, b| a < b));
        assert_eq!(float(f64::NAN), float(-f64::NAN));
    }

    #[test]
    fn a_key_becomes_a_value_only_if_the_type_holds_it() {
        assert_eq!(Value::from_key(&Key::int(127), &ty("TINYINT")), int(127));
        assert_eq!(Value::from_key(&Key::int(128), &ty("TINYINT")), None);
        assert_eq!(Value::from_key(&Key::float(0.1), &ty("DOUBLE")), float(0.1));
        assert_eq!(Value::from_key(&Key::float(0.1), &ty("FLOAT")), None);
        assert_eq!(Value::from_key(&Key::int(1), &ty("STRING")), None);
    }
}
