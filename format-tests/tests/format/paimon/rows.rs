//! Rows as text, which is equal across Arrow's layouts.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_cast::cast;
use arrow_cast::display::array_value_to_string;
use arrow_schema::DataType;
use pagehop::roaring::RoaringBitmap;

/// One line for each row, in their order. The elements of `unordered` columns are sorted.
pub(super) fn lines(batch: &RecordBatch, unordered: &[&str]) -> Vec<String> {
    let columns = batch.columns().iter().zip(batch.schema_ref().fields());
    let cells: Vec<_> =
        columns.map(|(array, field)| texts(array, unordered.contains(&field.name().as_str()))).collect();
    (0..batch.num_rows())
        .map(|row| cells.iter().map(|column| &*column[row]).collect::<Vec<_>>().join(" | "))
        .collect()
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

fn texts(array: &dyn Array, is_unordered: bool) -> Vec<String> {
    let joined = |mut items: Vec<String>, sorts: bool| {
        if sorts {
            items.sort_unstable();
        }
        format!("[{}]", items.join(", "))
    };
    let within = |items: Vec<String>, ends: &[i32], sorts: bool| {
        ends.windows(2)
            .map(|ends| joined(items[ends[0] as usize..ends[1] as usize].to_vec(), sorts))
            .collect()
    };
    let texts: Vec<String> = match array.data_type() {
        DataType::Dictionary(_, values) => texts(&cast(array, values).unwrap(), is_unordered),
        DataType::List(_) => within(
            texts(array.as_list::<i32>().values(), false),
            array.as_list::<i32>().offsets(),
            is_unordered,
        ),
        DataType::Map(..) => within(texts(array.as_map().entries(), false), array.as_map().offsets(), true),
        DataType::Struct(_) => {
            let fields: Vec<_> =
                array.as_struct().columns().iter().map(|field| texts(field, false)).collect();
            (0..array.len())
                .map(|row| joined(fields.iter().map(|field| field[row].clone()).collect(), false))
                .collect()
        }
        // As ticks, since a file's INT96 does not say whether it has a zone.
        DataType::Timestamp(unit, _) => texts(&cast(array, &DataType::Int64).unwrap(), false)
            .iter()
            .map(|ticks| format!("{ticks} {unit:?}"))
            .collect(),
        DataType::Binary | DataType::BinaryView => {
            // A bitmap has several spellings.
            let text = |bytes: &[u8]| {
                RoaringBitmap::deserialize_from(bytes)
                    .map_or_else(|_| format!("{bytes:x?}"), |set| format!("{:?}", Vec::from_iter(set)))
            };
            cast(array, &DataType::Binary)
                .unwrap()
                .as_binary::<i32>()
                .iter()
                .map(|bytes| text(bytes.unwrap_or_default()))
                .collect()
        }
        _ => {
            (0..array.len()).map(|row| format!("{:?}", array_value_to_string(array, row).unwrap())).collect()
        }
    };
    texts
        .into_iter()
        .enumerate()
        .map(|(row, text)| if array.is_null(row) { "null".to_owned() } else { text })
        .collect()
}
