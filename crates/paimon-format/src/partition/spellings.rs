//! Telling which folders may be a partition's, however their writer spelled its values.
//!
//! | Writer | Spelling |
//! |---|---|
//! | pypaimon up to 2.0 | Python's `str`, with nothing escaped: `2025-03-01`, `True`, `1e+20`, `a/b` |
//! | Java in another time zone | A zoned timestamp in local time |
//! | Java before JDK 19 | More digits than a float needs |
//! | Java given a finer timestamp than its column holds | All nine digits |

use std::collections::HashMap;

use percent_encoding::percent_decode_str;

use super::{is_java_whitespace, push_escaped};
use crate::evolve::parse::{self, Digits};
use crate::types::{NANOS_PER_SECOND, tick_nanos};
use crate::{Field, TableOptions, TypeKind, Value};

/// What writers put for a null or blank value, besides the table's own default name.
const NULL_NAMES: [&str; 5] = ["", "None", "null", "__DEFAULT_PARTITION__", "__HIVE_DEFAULT_PARTITION__"];

/// Time zones are whole quarters of an hour from UTC, and at most 18 hours.
const QUARTER_HOUR_NANOS: i128 = 15 * 60 * NANOS_PER_SECOND;
const MAX_ZONE_QUARTERS: i128 = 18 * 4;

/// The folders of one partition column that lie side by side, by the values that their names may stand for.
///
/// Each name is parsed once, so that finding many partitions among many folders takes linear time.
#[derive(Debug)]
pub struct PartitionFolders {
    kind: TypeKind,
    names: Vec<String>,
    by_value: HashMap<Option<Value>, Vec<String>>,
}

impl PartitionFolders {
    /// Those of `listed` that are named after the column `field`.
    pub fn new(field: &Field, options: &TableOptions, listed: Vec<String>) -> Self {
        let plain_prefix = format!("{}=", field.name);
        let mut escaped_prefix = String::new();
        push_escaped(&mut escaped_prefix, &field.name);
        escaped_prefix.push('=');

        let mut folders = Self { kind: field.ty.kind.clone(), names: Vec::new(), by_value: HashMap::new() };
        for name in listed {
            let Some(text) = name.strip_prefix(&escaped_prefix).or(name.strip_prefix(&plain_prefix)) else {
                continue;
            };
            for value in readings(text, &folders.kind, &options.default_partition_name) {
                folders.by_value.entry(value).or_default().push(name.clone());
            }
            folders.names.push(name);
        }
        folders
    }

    /// The names of them all.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// The paths that spell `value`. A slash that was not escaped gives a path of several names.
    pub fn spelling(&self, value: Option<&Value>) -> Vec<String> {
        let mut paths = self.reading_as(value.cloned()).to_vec();
        let Some(Value::Bytes(bytes)) = value else { return paths };
        let Ok(text) = str::from_utf8(bytes) else { return paths };
        if text.chars().all(is_java_whitespace) {
            paths.extend_from_slice(self.reading_as(None));
        }
        if let Some((first, rest)) = text.split_once('/') {
            let inner_names: Vec<_> = rest.split('/').filter(|name| !matches!(*name, "" | ".")).collect();
            // A value must not lead out of the table.
            if inner_names.contains(&"..") {
                return paths;
            }
            for name in self.reading_as(Some(Value::Bytes(first.into()))) {
                paths.push([&[name.as_str()], &inner_names[..]].concat().join("/"));
            }
        }
        paths
    }

    /// The names that spell a timestamp in some other time zone than UTC, the nearest first.
    pub fn spelling_in_other_zones(&self, value: Option<&Value>) -> Vec<String> {
        let (Some(Value::Int(ticks)), TypeKind::Timestamp { precision, .. }) = (value, &self.kind) else {
            return Vec::new();
        };
        let mut names = Vec::new();
        for quarters in 1..=MAX_ZONE_QUARTERS {
            let offset = quarters * QUARTER_HOUR_NANOS / tick_nanos(*precision);
            for local in [ticks.saturating_add(offset), ticks.saturating_sub(offset)] {
                names.extend_from_slice(self.reading_as(Some(Value::Int(local))));
            }
        }
        names
    }

    fn reading_as(&self, value: Option<Value>) -> &[String] {
        self.by_value.get(&value).map_or(&[], Vec::as_slice)
    }
}

/// The values that a folder's text may stand for, with or without escapes.
fn readings(text: &str, kind: &TypeKind, default_name: &str) -> Vec<Option<Value>> {
    let unescaped = percent_decode_str(text).decode_utf8_lossy();
    let mut values = Vec::new();
    for text in [text, &unescaped] {
        if text == default_name || NULL_NAMES.contains(&text) {
            values.push(None);
        }
        if let Some(value) = parse_value(text, kind) {
            values.push(Some(value));
        }
    }
    values.sort();
    values.dedup();
    values
}

fn parse_value(text: &str, kind: &TypeKind) -> Option<Value> {
    use TypeKind::*;
    match *kind {
        Char(_) | VarChar(_) | Binary(_) | VarBinary(_) => Some(Value::Bytes(text.into())),
        Decimal { precision, scale } => Digits::of(text)?.round(precision, scale).map(Value::Int),
        // Rust takes both Java's and Python's names for infinity and NaN.
        Float => text.parse::<f32>().ok().map(|number| Value::Float(number.into())),
        Double => text.parse().ok().map(Value::Float),
        Timestamp { precision, .. } => {
            let exact = Timestamp { precision: 9, is_zoned: false };
            let Value::Int(nanos) = parse::value(&plain_timestamp(text)?, &exact)? else { return None };
            Some(Value::Int(nanos.div_euclid(tick_nanos(precision))))
        }
        _ => parse::value(text, kind),
    }
}

/// The same date and time with its seconds, which Java may leave out, and without the zone that Python may add.
fn plain_timestamp(text: &str) -> Option<String> {
    let (date, time) = text.split_once([' ', 'T'])?;
    let clock = time.split(['+', '-', 'Z']).next()?;
    let seconds = if clock.matches(':').count() == 1 { ":00" } else { "" };
    Some(format!("{date} {clock}{seconds}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{float, int, schema, text};

    fn folders(ty: &str, names: &[&str]) -> PartitionFolders {
        let schema = schema(&[ty], &["a"], &[]);
        let listed = names.iter().map(|name| name.to_string()).collect();
        PartitionFolders::new(&schema.fields[0], schema.options(), listed)
    }

    #[test]
    fn each_writers_spelling_is_told_from_its_neighbours() {
        for (ty, value, name, neighbour) in [
            ("DATE", int(19724), "a=2024-01-02", "a=2024-01-03"),
            ("DATE", int(19724), "a=19724", "a=19725"),
            ("BOOLEAN", Some(Value::Boolean(true)), "a=True", "a=False"),
            ("INT", None, "a=None", "a=0"),
            ("DECIMAL(20, 10)", int(1), "a=1E-10", "a=0E-10"),
            ("FLOAT", float(123_456_792.0), "a=1.23456792E8", "a=1.2345678E8"),
            ("FLOAT", float(0.1_f32.into()), "a=0.10000000149011612", "a=0.2"),
            ("DOUBLE", float(f64::INFINITY), "a=inf", "a=-inf"),
            ("TIME(3)", int(11_045_120), "a=03:04:05.120000", "a=03:04:05"),
            ("TIMESTAMP(0)", int(60_000), "a=1970-01-01T00%3A01", "a=1970-01-01T00%3A02"),
            ("TIMESTAMP(6)", int(123_456), "a=1970-01-01T00%3A00%3A00.123456789", "a=1970-01-01T00%3A00"),
            ("TIMESTAMP_LTZ(3)", int(0), "a=1970-01-01 00:00:00+00:00", "a=1970-01-02 00:00:00+00:00"),
            ("STRING", text("50%"), "a=50%", "a=50"),
            ("STRING", text("%41"), "a=%41", "a=A"),
            ("STRING", text("x=y:z"), "a=x=y:z", "b=x=y:z"),
            ("STRING", text(" "), "a=__DEFAULT_PARTITION__", "a=x"),
        ] {
            assert_eq!(folders(ty, &[neighbour, name, "schema"]).spelling(value.as_ref()), [name]);
        }
    }

    #[test]
    fn a_slash_leads_to_inner_folders_and_never_out() {
        let folders = folders("STRING", &["a=x", "a=", "a=x%2Fy"]);
        assert_eq!(folders.spelling(text("x/y").as_ref()), ["a=x%2Fy", "a=x/y"]);
        assert_eq!(folders.spelling(text("/y//z/").as_ref()), ["a=/y/z"]);
        assert!(folders.spelling(text("x/../../y").as_ref()).is_empty());
    }

    #[test]
    fn a_timestamp_is_sought_in_every_time_zone() {
        let names = [
            "a=1970-01-01 08:00:00",
            "a=1969-12-31 20:30:00",
            "a=1970-01-01 00:01:00",
            "a=1970-01-02 00:00:00",
        ];
        let found = folders("TIMESTAMP_LTZ(3)", &names).spelling_in_other_zones(int(0).as_ref());
        assert_eq!(found, [names[1], names[0]]);
    }
}
