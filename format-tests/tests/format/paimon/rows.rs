//! Rows as text, which is equal across Arrow's layouts.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;
use pagehop::roaring::RoaringBitmap;
use parquet_variant::Variant;
use parquet_variant_json::VariantToJson;

/// One line for each row, in their order. The elements of `unordered` columns are sorted.
pub(super) fn lines(batch: &RecordBatch, unordered: &[&str]) -> Vec<String> {
    let mut columns = Vec::new();
    for (array, field) in batch.columns().iter().zip(batch.schema_ref().fields()) {
        columns.push(texts(array, unordered.contains(&field.name().as_str())));
    }
    (0..batch.num_rows()).map(|row| join_row(&columns, row, " | ")).collect()
}

fn join_row(columns: &[Vec<String>], row: usize, separator: &str) -> String {
    let cells: Vec<&str> = columns.iter().map(|column| column[row].as_str()).collect();
    cells.join(separator)
}

#[track_caller]
pub(super) fn assert_same_rows(mut actual: Vec<String>, mut expected: Vec<String>, context: &str) {
    actual.sort_unstable();
    expected.sort_unstable();
    assert_same_order(&actual, &expected, context);
}

#[track_caller]
pub(super) fn assert_same_order(actual: &[String], expected: &[String], context: &str) {
    let differing = actual.iter().zip(expected).find(|(actual, expected)| actual != expected);
    assert!(
        actual == expected,
        "{context}: {} rows for {}; first difference: {differing:#?}",
        actual.len(),
        expected.len()
    );
}

/// Each value as text. The entries of a map are always sorted, and the items of a list if it `is_unordered`.
fn texts(array: &dyn Array, is_unordered: bool) -> Vec<String> {
    let mut values: Vec<String> = match array.data_type() {
        DataType::Dictionary(_, values) => texts(&cast(array, values).unwrap(), is_unordered),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            list_texts(list.values(), list.offsets(), is_unordered)
        }
        DataType::FixedSizeList(element, _) => {
            texts(&cast(array, &DataType::List(element.clone())).unwrap(), false)
        }
        // One value has several encodings.
        variant if is_variant(variant) => {
            let json = |(metadata, value): (Vec<u8>, Vec<u8>)| {
                Variant::new(&metadata, &value).to_json_string().unwrap()
            };
            variants(array).into_iter().map(|variant| variant.map(json).unwrap_or_default()).collect()
        }
        DataType::Map(..) => {
            let map = array.as_map();
            list_texts(map.entries(), map.offsets(), true)
        }
        DataType::Struct(_) => {
            let fields: Vec<_> =
                array.as_struct().columns().iter().map(|field| texts(field, false)).collect();
            (0..array.len()).map(|row| format!("[{}]", join_row(&fields, row, ", "))).collect()
        }
        // As ticks, since a file's INT96 does not say whether it has a zone.
        DataType::Timestamp(unit, _) => {
            let ticks = texts(&cast(array, &DataType::Int64).unwrap(), false);
            ticks.iter().map(|ticks| format!("{ticks} {unit:?}")).collect()
        }
        DataType::Binary | DataType::BinaryView => {
            let binary = cast(array, &DataType::Binary).unwrap();
            binary.as_binary::<i32>().iter().map(|bytes| binary_text(bytes.unwrap_or_default())).collect()
        }
        _ => {
            (0..array.len()).map(|row| format!("{:?}", array_value_to_string(array, row).unwrap())).collect()
        }
    };
    for (row, value) in values.iter_mut().enumerate() {
        if array.is_null(row) {
            *value = "null".to_owned();
        }
    }
    values
}

/// Java's answers have no extension type.
pub(super) fn is_variant(data_type: &DataType) -> bool {
    let DataType::Struct(fields) = data_type else { return false };
    fields.iter().map(|field| field.name()).eq(["value", "metadata"])
}

/// The metadata and the value of each variant.
pub(super) fn variants(array: &dyn Array) -> Vec<Option<(Vec<u8>, Vec<u8>)>> {
    let [values, metadata] =
        [0, 1].map(|part| cast(array.as_struct().column(part), &DataType::Binary).unwrap());
    let bytes = |part: &dyn Array, row| part.as_binary::<i32>().value(row).to_vec();
    // Under a null struct they may be anything.
    let is_variant = |row| array.is_valid(row) && values.is_valid(row) && !bytes(&values, row).is_empty();
    (0..array.len())
        .map(|row| is_variant(row).then(|| (bytes(&metadata, row), bytes(&values, row))))
        .collect()
}

fn list_texts(items: &dyn Array, offsets: &[i32], is_unordered: bool) -> Vec<String> {
    let items = texts(items, false);
    let mut lists = Vec::new();
    for ends in offsets.windows(2) {
        let mut list = items[ends[0] as usize..ends[1] as usize].to_vec();
        if is_unordered {
            list.sort_unstable();
        }
        lists.push(format!("[{}]", list.join(", ")));
    }
    lists
}

/// A Roaring bitmap is shown as its members, since one set can be stored in several ways.
fn binary_text(bytes: &[u8]) -> String {
    match RoaringBitmap::deserialize_from(bytes) {
        Ok(set) => format!("{:?}", Vec::from_iter(set)),
        Err(_) => format!("{bytes:x?}"),
    }
}
