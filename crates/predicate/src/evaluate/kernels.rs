//! The loops that test an array's values against a [`ValueSet`].
//!
//! They ignore nulls: what they say of a null slot is arbitrary, and the caller overwrites it. There
//! is one loop for each native type, not each Arrow type, so dates share theirs with integers.

use std::fmt::Debug;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayAccessor};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, i256};
use arrow_schema::DataType;
use half::f16;

use super::values::strings;
use crate::{Domain, Key, Pattern, ValueSet, float_rank};

/// A value set in the form that suits one Arrow type.
#[derive(Debug)]
pub(super) enum Kernel {
    /// Every value passes, or none does.
    Constant(bool),
    Boolean {
        false_passes: bool,
        true_passes: bool,
    },
    Number(Box<dyn NumberKernel>),
    Bytes(BytesSet),
    Pattern(Arc<Pattern>),
    /// The kernel for a dictionary's values.
    Dictionary(Box<Kernel>),
}

impl Kernel {
    /// `None` if the set's keys are not of the kind that `data_type` holds.
    pub(super) fn new(set: &ValueSet, data_type: &DataType) -> Option<Self> {
        use DataType::*;
        if set.edges().is_empty() {
            return Some(Self::Constant(set.starts_inside()));
        }
        match data_type {
            Null => Some(Self::Constant(false)),
            Boolean => Some(Self::Boolean {
                false_passes: set.contains(&Key::int(0)),
                true_passes: set.contains(&Key::int(1)),
            }),
            Int8 => Self::for_numbers::<i8>(set),
            Int16 => Self::for_numbers::<i16>(set),
            Int32 | Date32 | Time32(_) | Decimal32(..) => Self::for_numbers::<i32>(set),
            Int64 | Date64 | Time64(_) | Timestamp(..) | Duration(_) | Decimal64(..) => {
                Self::for_numbers::<i64>(set)
            }
            UInt8 => Self::for_numbers::<u8>(set),
            UInt16 => Self::for_numbers::<u16>(set),
            UInt32 => Self::for_numbers::<u32>(set),
            UInt64 => Self::for_numbers::<u64>(set),
            Decimal128(..) => Self::for_numbers::<i128>(set),
            Decimal256(..) => Self::for_numbers::<i256>(set),
            Float16 => Self::for_numbers::<f16>(set),
            Float32 => Self::for_numbers::<f32>(set),
            Float64 => Self::for_numbers::<f64>(set),
            Dictionary(_, values) => Some(Self::Dictionary(Box::new(Self::new(set, values)?))),
            _ if Domain::of(data_type) == Domain::Bytes => BytesSet::new(set).map(Self::Bytes),
            _ => None,
        }
    }

    /// `None` unless `data_type` holds strings.
    pub(super) fn for_pattern(pattern: &Arc<Pattern>, data_type: &DataType) -> Option<Self> {
        match data_type {
            DataType::Dictionary(_, values) => {
                Some(Self::Dictionary(Box::new(Self::for_pattern(pattern, values)?)))
            }
            _ if Domain::of(data_type) == Domain::Bytes => Some(Self::Pattern(pattern.clone())),
            _ => None,
        }
    }

    fn for_numbers<T: Ranked>(set: &ValueSet) -> Option<Self> {
        let mut starts_inside = set.starts_inside();
        let mut edges = Vec::with_capacity(set.edges().len());
        for key in set.edges() {
            let Key::Int(edge) = key else { return None };
            match T::narrow(*edge) {
                Some(edge) => edges.push(edge),
                // Every value of the type lies past an edge below its range, and none past one above.
                None if edge.is_negative() => starts_inside = !starts_inside,
                None => break,
            }
        }
        if edges.is_empty() {
            return Some(Self::Constant(starts_inside));
        }
        Some(Self::Number(Box::new(NumberSet::<T> { starts_inside, edges })))
    }

    /// Whether [`test`](Self::test) relies on the array's type.
    pub(super) fn reads_values(&self) -> bool {
        !matches!(self, Self::Constant(_))
    }

    /// Which slots of `array` pass. It must have the type that the kernel was made for.
    pub(super) fn test(&self, array: &dyn Array) -> BooleanBuffer {
        match self {
            Self::Constant(passes) => constant(*passes, array.len()),
            Self::Boolean { false_passes, true_passes } => match (false_passes, true_passes) {
                (false, true) => array.as_boolean().values().clone(),
                (true, false) => !array.as_boolean().values(),
                _ => constant(*true_passes, array.len()),
            },
            Self::Number(set) => set.test(array),
            Self::Bytes(set) => set.test(array),
            Self::Pattern(pattern) => {
                let strings = strings(array).expect("the kernel was made for strings");
                let mut spare = Vec::new();
                BooleanBuffer::collect_bool(strings.len(), |row| pattern.passes(strings[row], &mut spare))
            }
            Self::Dictionary(kernel) => {
                let dictionary = array.as_any_dictionary();
                if dictionary.values().is_empty() {
                    // Every row is null.
                    return constant(false, array.len());
                }
                let passing = kernel.test(dictionary.values());
                let codes = dictionary.normalized_keys();
                BooleanBuffer::collect_bool(codes.len(), |row| passing.value(codes[row]))
            }
        }
    }
}

fn constant(passes: bool, len: usize) -> BooleanBuffer {
    if passes { BooleanBuffer::new_set(len) } else { BooleanBuffer::new_unset(len) }
}

/// A native type whose values map, in SQL's order, to the integers that its [`Key`]s hold.
trait Ranked: ArrowNativeType {
    type Rank: Copy + Ord + Debug + Send + Sync;

    fn rank(self) -> Self::Rank;

    /// `None` if `key` lies outside the range of `Rank`.
    fn narrow(key: i256) -> Option<Self::Rank>;
}

macro_rules! rank_integers {
    ($($integer:ty),+) => {$(
        impl Ranked for $integer {
            type Rank = Self;

            fn rank(self) -> Self {
                self
            }

            fn narrow(key: i256) -> Option<Self> {
                Self::try_from(key.to_i128()?).ok()
            }
        }
    )+};
}

macro_rules! rank_floats {
    ($($float:ty),+) => {$(
        impl Ranked for $float {
            type Rank = i64;

            fn rank(self) -> i64 {
                float_rank(f64::from(self))
            }

            fn narrow(key: i256) -> Option<i64> {
                i64::narrow(key)
            }
        }
    )+};
}

rank_integers!(i8, i16, i32, i64, i128, u8, u16, u32, u64);
rank_floats!(f16, f32, f64);

impl Ranked for i256 {
    type Rank = Self;

    fn rank(self) -> Self {
        self
    }

    fn narrow(key: i256) -> Option<Self> {
        Some(key)
    }
}

/// A [`NumberSet`] of any native type.
pub(super) trait NumberKernel: Debug + Send + Sync {
    fn test(&self, array: &dyn Array) -> BooleanBuffer;
}

/// A [`ValueSet`] whose edges are native numbers.
#[derive(Debug)]
struct NumberSet<T: Ranked> {
    starts_inside: bool,
    edges: Vec<T::Rank>,
}

impl<T: Ranked> NumberKernel for NumberSet<T> {
    fn test(&self, array: &dyn Array) -> BooleanBuffer {
        let data = array.to_data();
        let values = &data.buffer::<T>(0)[..array.len()];
        // Comparisons and ranges have one or two edges, and their loops compile to vector code.
        let flipped = match self.edges[..] {
            [start] => test_each(values, |rank| start <= rank),
            [start, end] => test_each(values, |rank| (start <= rank) & (rank < end)),
            _ => test_each(values, |rank| self.edges.partition_point(|edge| *edge <= rank) % 2 == 1),
        };
        if self.starts_inside { !&flipped } else { flipped }
    }
}

/// Packs a word from each 64 values, so that the inner loop has no bounds to check.
fn test_each<T: Ranked>(values: &[T], passes: impl Fn(T::Rank) -> bool) -> BooleanBuffer {
    let mut words = Vec::with_capacity(values.len().div_ceil(64));
    for block in values.chunks(64) {
        let mut word = 0;
        for (bit, value) in block.iter().enumerate() {
            word |= u64::from(passes(value.rank())) << bit;
        }
        words.push(word.to_le());
    }
    BooleanBuffer::new(words.into(), 0, values.len())
}

/// A [`ValueSet`] of strings.
#[derive(Debug)]
pub(super) struct BytesSet {
    starts_inside: bool,
    /// Whether `keys` are the set's [exceptions](ValueSet::exceptions) in [`length_first`] order, as
    /// for `=` and `IN`. If not, they are its edges.
    is_list: bool,
    keys: Vec<Vec<u8>>,
}

impl BytesSet {
    fn new(set: &ValueSet) -> Option<Self> {
        let exceptions = set.exceptions();
        let is_list = exceptions.is_some();
        let mut keys = Vec::new();
        for key in exceptions.unwrap_or_else(|| set.edges().to_vec()) {
            let Key::Bytes(bytes) = key else { return None };
            keys.push(bytes);
        }
        if is_list {
            keys.sort_unstable_by(|a, b| length_first(a).cmp(&length_first(b)));
        }
        Some(Self { starts_inside: set.starts_inside(), is_list, keys })
    }

    fn contains(&self, value: &[u8]) -> bool {
        let is_flipped = if self.is_list {
            self.keys.binary_search_by(|key| length_first(key).cmp(&length_first(value))).is_ok()
        } else {
            self.keys.partition_point(|edge| edge.as_slice() <= value) % 2 == 1
        };
        self.starts_inside != is_flipped
    }

    fn test(&self, array: &dyn Array) -> BooleanBuffer {
        match array.data_type() {
            DataType::Utf8 => self.test_each(array.as_string::<i32>()),
            DataType::LargeUtf8 => self.test_each(array.as_string::<i64>()),
            DataType::Utf8View => self.test_each(array.as_string_view()),
            DataType::Binary => self.test_each(array.as_binary::<i32>()),
            DataType::LargeBinary => self.test_each(array.as_binary::<i64>()),
            DataType::BinaryView => self.test_each(array.as_binary_view()),
            DataType::FixedSizeBinary(_) => self.test_each(array.as_fixed_size_binary()),
            other => unreachable!("{other} is not in the domain of bytes"),
        }
    }

    fn test_each(&self, array: impl ArrayAccessor<Item: AsRef<[u8]>>) -> BooleanBuffer {
        BooleanBuffer::collect_bool(array.len(), |row| self.contains(array.value(row).as_ref()))
    }
}

/// An order in which most strings differ without a look at their bytes.
fn length_first(bytes: &[u8]) -> (usize, &[u8]) {
    (bytes.len(), bytes)
}
