//! Paths into variants, against following them in Java's unshredded values.

use std::collections::BTreeSet;
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field};
use fastrand::Rng;
use pagehop::{Column, Predicate, Revision, ScanOptions, SkipReason, Storage, Strings, Table, col};
use parquet_variant::Variant;
use parquet_variant_json::VariantToJson;

use super::{folder, open, scan};
use crate::paimon::answers::{all_rows, interop_folder, read_file, tables_in};
use crate::paimon::rows::{assert_same_rows, is_variant, lines, variants};
use crate::support::assert_mentions;
use crate::support::oracle::keep;

#[test]
fn paths_give_and_filter_what_javas_values_have() {
    assert!(check_paths(&folder(), 40) > 0);
}

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn paths_into_freshly_written_variants_do_too() {
    assert!(check_paths(&interop_folder(), 25) > 0);
}

/// Its column `doc` is shredded. In the first file every field fits its type, and in the second many do not.
const SHREDDED: &str = "variant_shredded";

/// The leaves that a scan reads.
fn leaves(options: &ScanOptions) -> BTreeSet<String> {
    let files = open(SHREDDED).explain(options).wait().unwrap().files;
    let chunks = files.iter().flat_map(|file| &file.row_groups).flat_map(|group| &group.chunks);
    chunks.map(|chunk| chunk.column.clone()).collect()
}

#[test]
fn a_shredded_path_reads_only_its_own_leaves() {
    let own =
        ["doc.metadata", "doc.typed_value.id.typed_value", "doc.typed_value.id.value"].map(String::from);
    assert_eq!(leaves(&ScanOptions::new().columns(["doc.id"])), own.clone().into());
    assert_eq!(leaves(&ScanOptions::new().column_paths([]).filter(col("doc").field("id").gt(5))), own.into());
    assert_eq!(
        leaves(&ScanOptions::new().columns(["doc.absent"])),
        ["doc.metadata".into(), "doc.value".into()].into()
    );

    let pages = |column| scan(SHREDDED, &ScanOptions::new().columns([column])).1.pages_read;
    assert!(4 * pages("doc.id") < pages("doc"));
}

#[test]
fn the_statistics_of_shredded_leaves_skip_pages() {
    let options = ScanOptions::new().columns(["text"]).filter("doc.id < -1000000".parse().unwrap());
    let (rows, metrics) = scan(SHREDDED, &options);
    let (unskipped, without) = scan(SHREDDED, &options.use_indexes(false));
    assert_eq!(lines(&rows, &[]), lines(&unskipped, &[]));
    assert!(metrics.pages_read < without.pages_read, "{metrics:?} {without:?}");
    assert!(metrics.rows_skipped.by(SkipReason::Statistics) > 0);
}

#[test]
fn variants_carry_the_extension_type() {
    let name_of = |field: &Field| field.metadata().get("ARROW:extension:name").cloned();
    let table = open(SHREDDED);
    let whole = table.schema(&ScanOptions::new().columns(["doc"])).unwrap();
    assert_eq!(name_of(whole.field(0)).unwrap(), "arrow.parquet.variant");

    let paths = table.schema(&ScanOptions::new().columns(["doc.b", r#"doc."a.x""#])).unwrap();
    let DataType::Struct(fields) = paths.field(0).data_type() else { panic!("{paths}") };
    assert_eq!(name_of(paths.field(0)), None);
    assert_eq!(fields.iter().map(|field| field.name()).collect::<Vec<_>>(), ["b", "a.x"]);
    assert!(fields.iter().all(|field| name_of(field).is_some()));
}

#[test]
fn a_path_is_compared_only_with_literals() {
    let options = ScanOptions::new().filter("doc.id = id".parse().unwrap());
    assert_mentions(open(SHREDDED).schema(&options).unwrap_err(), "a path into a variant");
}

/// Returns how many columns it has checked.
fn check_paths(folder: &Path, queries: usize) -> usize {
    let mut checked = 0;
    for entry in tables_in(folder) {
        let name = entry["name"].as_str().unwrap();
        if !name.starts_with("variant") {
            continue;
        }
        let table =
            Table::open_in(&Storage::default(), &*folder.join(name).join("table"), &Revision::latest());
        let table = table.wait().unwrap();
        let expected = read_file(folder.join(name).join("expected/latest.parquet"));
        let random = &mut Rng::with_seed(name.bytes().map(u64::from).sum());
        for (field, column) in expected.schema_ref().fields().iter().zip(expected.columns()) {
            for (place, values) in variants_within(col(field.name()), column) {
                let case = Case { table: &table, expected: &expected, place, values };
                for _ in 0..queries {
                    case.check(random, name);
                }
                checked += 1;
            }
        }
    }
    checked
}

type Encoded = Option<(Vec<u8>, Vec<u8>)>;

/// The variants that are `array`, or its fields at any depth.
fn variants_within(place: Column, array: &dyn Array) -> Vec<(Column, Vec<Encoded>)> {
    if is_variant(array.data_type()) {
        return vec![(place, variants(array))];
    }
    let Some(row) = array.as_struct_opt() else { return Vec::new() };
    let (fields, columns) = row.flatten();
    let within = fields
        .iter()
        .zip(columns)
        .map(|(field, column)| variants_within(place.clone().field(field.name()), &column));
    within.flatten().collect()
}

struct Case<'a> {
    table: &'a Table,
    expected: &'a RecordBatch,
    place: Column,
    values: Vec<Encoded>,
}

impl Case<'_> {
    fn at<'a>(&'a self, row: usize, path: &[String]) -> Option<Variant<'a, 'a>> {
        let (metadata, value) = self.values[row].as_ref()?;
        path.iter().try_fold(Variant::new(metadata, value), |value, name| match value {
            Variant::Object(object) => object.get(name),
            Variant::List(list) => list.get(name.parse().ok()?),
            _ => None,
        })
    }

    /// A path that some row has, unless the row is no object or list.
    fn random_path(&self, random: &mut Rng) -> (Vec<String>, usize) {
        let row = random.usize(..self.values.len());
        let mut path = Vec::new();
        while path.is_empty() || random.u8(..8) > 0 {
            match self.at(row, &path) {
                Some(Variant::Object(object)) if !object.is_empty() => {
                    path.push(object.field_name(random.usize(..object.len())).unwrap().to_owned());
                }
                Some(Variant::List(list)) => path.push(random.usize(..=list.len()).to_string()),
                _ if path.is_empty() => path.push("absent".to_owned()),
                _ => break,
            }
        }
        (path, row)
    }

    fn column(&self, path: &[String]) -> Column {
        path.iter().fold(self.place.clone(), Column::field)
    }

    /// A test against some row's own value, and its outcome in each row.
    fn random_test(&self, random: &mut Rng) -> (Predicate, Vec<Option<bool>>) {
        let (path, row) = self.random_path(random);
        let column = self.column(&path);
        let values =
            (0..self.values.len()).map(|row| self.at(row, &path).filter(|value| *value != Variant::Null));
        let chosen = self.at(row, &path).unwrap_or(Variant::Null);
        if let Some(bound) = number(&chosen).filter(|number| number.abs() < 1e6).map(f64::round) {
            let outcomes = values.map(|value| Some(number(&value?)? < bound));
            return (column.lt(bound as i64), outcomes.collect());
        }
        // Text that spells no date, time, UUID or number fits only text and bytes.
        if let Some(text) = chosen.as_string().filter(|text| text.contains(|letter: char| letter > 'f')) {
            let equals = |value: Variant| match value {
                Variant::Binary(bytes) => Some(bytes == text.as_bytes()),
                other => Some(other.as_string()? == text),
            };
            return (column.eq(text), values.map(|value| equals(value?)).collect());
        }
        (column.is_null(), values.map(|value| Some(value.is_none())).collect())
    }

    fn check(&self, random: &mut Rng, name: &str) {
        let (mut predicate, mut outcomes) = self.random_test(random);
        if random.bool() {
            let (other, other_outcomes) = self.random_test(random);
            predicate = predicate.or(other);
            for (outcome, other) in outcomes.iter_mut().zip(other_outcomes) {
                *outcome = if other == Some(true) || *outcome == Some(false) { other } else { *outcome };
            }
        }
        let wanted_outcome = random.bool();
        let predicate = if wanted_outcome { predicate } else { !predicate };
        let passes = |row: usize| outcomes[row] == Some(wanted_outcome);
        let (path, _) = self.random_path(random);
        let context = format!("{name}: {path:?} where {predicate}");

        let options = ScanOptions::new()
            .column_paths([col("id"), self.column(&path)])
            .filter(predicate)
            .strings(random.choice([Strings::View, Strings::Utf8, Strings::Dictionary]).unwrap());
        let rows = all_rows(self.table.scan(&options), &context);
        let mut found = rows.column(1).clone();
        for _ in 1..self.place.path().len() + path.len() {
            found = found.as_struct().flatten().1[0].clone();
        }
        let found = RecordBatch::try_from_iter([("id", rows.column(0).clone()), ("found", found)]).unwrap();

        let ids = lines(&keep(&self.expected.project(&[0]).unwrap(), passes), &[]);
        let json =
            |row| self.at(row, &path).map_or("null".to_owned(), |value| value.to_json_string().unwrap());
        let expected = ids.iter().zip((0..outcomes.len()).filter(|&row| passes(row)));
        assert_same_rows(
            lines(&found, &[]),
            expected.map(|(id, row)| format!("{id} | {}", json(row))).collect(),
            &context,
        );
    }
}

/// Near enough to be compared with a small integer. NaN is greater than all numbers.
fn number(value: &Variant) -> Option<f64> {
    let decimal = |unscaled: i128, scale: u8| unscaled as f64 / 10_f64.powi(scale.into());
    let number = match value {
        Variant::Int8(_) | Variant::Int16(_) | Variant::Int32(_) | Variant::Int64(_) => {
            value.as_int64()? as f64
        }
        Variant::Float(number) => (*number).into(),
        Variant::Double(number) => *number,
        Variant::Decimal4(number) => decimal(number.integer().into(), number.scale()),
        Variant::Decimal8(number) => decimal(number.integer().into(), number.scale()),
        Variant::Decimal16(number) => decimal(number.integer(), number.scale()),
        _ => return None,
    };
    Some(if number.is_nan() { f64::INFINITY } else { number })
}
