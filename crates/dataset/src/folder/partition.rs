//! Hive partitions: folders named `key=value`, and the types of their values.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::types::Date32Type;
use arrow_array::{ArrayRef, StringArray, new_null_array};
use arrow_cast::parse::Parser;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType};
use pagehop_base::{Error, Result};
use pagehop_predicate::{Domain, Literal, Number, Verdict, col};
use pagehop_storage::percent_decoded;

use super::prune::verdict_on_value;

/// What Hive, Spark, pyarrow and DuckDB write for null.
const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
const DATE_LEN: usize = "2024-01-31".len();

/// One `key=value`, without its escapes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Partition {
    pub(super) key: Arc<str>,
    /// `None` for the default partition.
    pub(super) value: Option<Arc<str>>,
}

/// The partitions on a path, outermost first, with each key once. The files of a folder share them.
pub(super) type Partitions = Arc<[Partition]>;

impl Partition {
    /// `None` if the folder is not a partition.
    pub(super) fn parse(folder_name: &str) -> Option<Self> {
        let (key, value) = folder_name.split_once('=')?;
        if key.is_empty() {
            return None;
        }
        let value = (value != DEFAULT_PARTITION).then(|| percent_decoded(value).into());
        Some(Self { key: percent_decoded(key).into(), value })
    }
}

/// The partitions within the folder `name`, given those of its parent.
pub(super) fn descend(parent: &Partitions, name: &str) -> Result<Partitions> {
    let Some(partition) = Partition::parse(name) else {
        return Ok(parent.clone());
    };
    match parent.iter().find(|earlier| earlier.key == partition.key) {
        None => Ok(parent.iter().cloned().chain([partition]).collect()),
        Some(earlier) if *earlier == partition => Ok(parent.clone()),
        Some(_) => {
            Err(Error::invalid(format!("the path gives the partition {:?} two values", partition.key)))
        }
    }
}

/// The narrowest type that holds some values of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Inferred {
    OnlyNulls,
    Integer,
    Date,
    Text,
}

impl Inferred {
    fn of(text: &str) -> Self {
        if is_null_word(text) {
            Self::OnlyNulls
        } else if is_integer(text) {
            Self::Integer
        } else if is_date(text) {
            Self::Date
        } else {
            Self::Text
        }
    }

    fn unite(self, other: Self) -> Self {
        match (self, other) {
            (Self::OnlyNulls, known) | (known, Self::OnlyNulls) => known,
            _ if self == other => self,
            _ => Self::Text,
        }
    }
}

/// What the values of one key have shown so far.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Seen {
    inferred: Inferred,
    digits: Digits,
    /// Whether a value means something else in a column of text: `NULL`, or a date such as `2024-1-5`.
    has_ambiguous_value: bool,
}

/// Whether all values of a key are the same number of digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Digits {
    NoValueYet,
    Each(usize),
    Mixed,
}

impl Seen {
    const NOTHING: Self =
        Self { inferred: Inferred::OnlyNulls, digits: Digits::NoValueYet, has_ambiguous_value: false };

    fn with(self, value: Option<&str>) -> Self {
        let Some(text) = value else { return self };
        let is_digits = !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        let digits = match self.digits {
            Digits::NoValueYet if is_digits => Digits::Each(text.len()),
            Digits::Each(count) if is_digits && count == text.len() => Digits::Each(count),
            _ => Digits::Mixed,
        };
        let is_ambiguous = is_null_word(text) || (is_date(text) && text.len() < DATE_LEN);
        Self {
            inferred: self.inferred.unite(Inferred::of(text)),
            digits,
            has_ambiguous_value: self.has_ambiguous_value || is_ambiguous,
        }
    }

    fn padded_digits(self) -> Option<usize> {
        match (self.inferred, self.digits) {
            (Inferred::Text, Digits::Each(count)) => Some(count),
            _ => None,
        }
    }
}

/// Earlier versions of DuckDB write this for null. In a column of text it is just a word.
fn is_null_word(text: &str) -> bool {
    text.eq_ignore_ascii_case("null")
}

/// Only as an integer prints: `007` and `+7` would lose their spelling.
fn is_integer(text: &str) -> bool {
    text.parse::<i64>().is_ok_and(|number| number.to_string() == text)
}

/// `2024-01-31`, or `2024-1-31`.
fn is_date(text: &str) -> bool {
    let has_year = text.split_once('-').is_some_and(|(year, _)| year.len() == 4);
    let is_plain = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    has_year && is_plain && text.len() <= DATE_LEN && Date32Type::parse(text).is_some()
}

/// The keys that a walk has met, and their types. A type only ever widens.
#[derive(Clone, Debug)]
pub(super) struct PartitionTypes {
    /// The types that the user has set.
    given: Arc<BTreeMap<String, DataType>>,
    /// The type for text.
    text_type: DataType,
    seen: BTreeMap<Arc<str>, Seen>,
}

impl PartitionTypes {
    pub(super) fn new(given: Arc<BTreeMap<String, DataType>>, text_type: DataType) -> Self {
        Self { given, text_type, seen: BTreeMap::new() }
    }

    /// Exactly these keys and types.
    pub(super) fn fixed(keys: &[String], types: &[DataType]) -> Self {
        Self {
            given: Arc::new(keys.iter().cloned().zip(types.iter().cloned()).collect()),
            text_type: DataType::Utf8,
            seen: keys.iter().map(|key| (key.as_str().into(), Seen::NOTHING)).collect(),
        }
    }

    /// The keys in the order of their columns, which is by name.
    pub(super) fn keys(&self) -> impl Iterator<Item = &str> {
        self.seen.keys().map(|key| &**key)
    }

    /// `None` if no folder has had this key.
    pub(super) fn get(&self, key: &str) -> Option<DataType> {
        let inferred = self.seen.get(key)?.inferred;
        if let Some(given) = self.given.get(key) {
            return Some(given.clone());
        }
        Some(match inferred {
            Inferred::Integer => DataType::Int64,
            Inferred::Date => DataType::Date32,
            Inferred::Text | Inferred::OnlyNulls => self.text_type.clone(),
        })
    }

    /// How many digits each value has, if the key is text only because some have leading zeros.
    pub(super) fn padded_digits(&self, key: &str) -> Option<usize> {
        self.seen.get(key)?.padded_digits()
    }

    /// Whether the meaning of a value depends on a type that folders not yet listed could still turn into text.
    pub(super) fn is_ambiguous(&self) -> bool {
        self.seen.values().any(|seen| seen.has_ambiguous_value && seen.inferred != Inferred::Text)
    }

    /// Whether a filter on this key binds under `other` as it does here.
    pub(super) fn binds_alike(&self, other: &Self, key: &str) -> bool {
        self.get(key) == other.get(key) && self.padded_digits(key) == other.padded_digits(key)
    }

    /// Takes a value into account, and tells whether its key is new or a filter would bind to it differently now.
    pub(super) fn observe(&mut self, partition: &Partition) -> Result<bool> {
        let before = self.seen.get(&partition.key).copied();
        let after = match self.given.get(&*partition.key) {
            Some(given) => {
                typed_value(partition, given)?;
                Seen::NOTHING
            }
            None => before.unwrap_or(Seen::NOTHING).with(partition.value.as_deref()),
        };
        self.seen.insert(partition.key.clone(), after);
        Ok(before.is_none_or(|before| {
            before.inferred != after.inferred || before.padded_digits() != after.padded_digits()
        }))
    }
}

/// A partition's value as an array of one row. A value that the type cannot hold exactly is an error.
pub(super) fn typed_value(partition: &Partition, data_type: &DataType) -> Result<ArrayRef> {
    let domain = Domain::of(data_type);
    let text = match partition.value.as_deref() {
        Some(text) if domain == Domain::Bytes || !is_null_word(text) => text,
        _ => return Ok(new_null_array(data_type, 1)),
    };
    let misfit = || {
        let key = &partition.key;
        Error::invalid(format!(
            "the value {text:?} of the partition {key:?} does not fit the type {data_type}"
        ))
    };
    let value = parse(text, data_type).map_err(|_| misfit())?;
    if domain == Domain::Unordered || is_rounded(text, &value, domain) {
        return Err(misfit());
    }
    Ok(value)
}

fn parse(text: &str, data_type: &DataType) -> Result<ArrayRef, ArrowError> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    if let DataType::Timestamp(unit, Some(_)) = data_type {
        // Without an offset a time is in UTC, as in a predicate. Arrow would read it in the column's zone.
        let in_utc = parse(text, &DataType::Timestamp(*unit, None))?;
        let ticks = cast_with_options(&in_utc, &DataType::Int64, &options)?;
        return cast_with_options(&ticks, data_type, &options);
    }
    cast_with_options(&StringArray::from(vec![text]), data_type, &options)
}

/// Arrow rounds decimals and cuts off times as it parses them. A predicate compares exactly, so it can tell.
fn is_rounded(text: &str, value: &ArrayRef, domain: Domain) -> bool {
    let literal: Literal = match domain {
        Domain::Exact { .. } if !value.data_type().is_integer() => match text.parse::<Number>() {
            Ok(number) => Literal::Number(number),
            Err(_) => return false,
        },
        Domain::Instant { .. } | Domain::TimeOfDay { .. } => text.into(),
        _ => return false,
    };
    let is_equal = col("").eq(literal).bind::<(), Error>(&mut |_| Ok(((), domain)));
    is_equal.is_ok_and(|filter| filter.verdict(&|test| verdict_on_value(test, value)) == Verdict::Never)
}

#[cfg(test)]
mod tests {
    use arrow_schema::TimeUnit;

    use super::*;

    fn partition(value: &str) -> Partition {
        Partition::parse(&format!("k={value}")).unwrap()
    }

    fn inferred(values: &[&str]) -> DataType {
        let mut types = PartitionTypes::new(Arc::default(), DataType::Utf8);
        for value in values {
            types.observe(&partition(value)).unwrap();
        }
        types.get("k").unwrap()
    }

    #[test]
    fn names_are_split_before_they_are_unescaped() {
        let parsed = Partition::parse("a%3Db=c%2Fd=e+").unwrap();
        assert_eq!(&*parsed.key, "a=b");
        assert_eq!(parsed.value.as_deref(), Some("c/d=e+"));
        assert_eq!(partition(DEFAULT_PARTITION).value, None);
        assert_eq!(Partition::parse("=1"), None);
    }

    #[test]
    fn a_key_is_an_integer_or_a_date_only_if_all_its_values_are() {
        assert_eq!(inferred(&["-1", "0", "NULL", DEFAULT_PARTITION]), DataType::Int64);
        assert_eq!(inferred(&["2024-01-31", "2024-2-1"]), DataType::Date32);
        let texts = ["01", "+1", "1.5", "true", "", "99999999999999999999", "2024-02-30", "2024-01-31"];
        for text in texts {
            assert_eq!(inferred(&["1", text]), DataType::Utf8, "{text}");
        }
        assert_eq!(inferred(&["2024-01-31", "2024-01-31 10%3A00%3A00"]), DataType::Utf8);
        assert_eq!(inferred(&[DEFAULT_PARTITION]), DataType::Utf8);
    }

    #[test]
    fn a_value_must_fit_a_given_type_exactly() {
        let seconds = DataType::Timestamp(TimeUnit::Second, Some("Europe/Paris".into()));
        let cases = [
            (DataType::Int8, "007", "128"),
            (DataType::Decimal128(5, 1), "1.50", "1.55"),
            (DataType::Date32, "2024-01-31", "2024-01-31 10:00:00"),
            (seconds, "2024-01-31 10:00:00", "2024-01-31 10:00:00.5"),
            (DataType::Boolean, "true", "perhaps"),
        ];
        for (data_type, fitting, misfit) in cases {
            assert_eq!(typed_value(&partition(fitting), &data_type).unwrap().null_count(), 0);
            assert!(typed_value(&partition(misfit), &data_type).is_err(), "{misfit}");
        }
    }
}
