//! Structs, lists and maps.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, ListArray, RecordBatch, StructArray};
use arrow_cast::display::array_value_to_string;
use arrow_schema::Field;
use bytes::Bytes;
use pagehop::{ErrorKind, ScanOptions};
use parquet::basic::Encoding::{PLAIN, RLE};
use parquet::column::page::Page;
use parquet::file::statistics::Statistics;

use crate::support::craft::{assemble, edit_footer, edited_as, levels, v1_page};
use crate::support::oracle::{assert_same, keep, read_all};
use crate::support::recording::record;
use crate::support::{
    assert_mentions, ids, int32_column, matching, open, pages_of, scan, try_scan, verify_errors, with_ids,
    write,
};

const ROWS: usize = 1000;

fn struct_column<const N: usize>(
    fields: [(&str, ArrayRef); N],
    is_valid: impl Fn(usize) -> bool,
) -> ArrayRef {
    let schema =
        fields.iter().map(|(name, array)| Field::new(*name, array.data_type().clone(), true)).collect();
    let arrays = fields.map(|(_, array)| array).to_vec();
    let nulls = (0..ROWS).map(is_valid).collect();
    Arc::new(StructArray::new(schema, arrays, Some(nulls)))
}

/// Lists of up to three items, of which the second is null. Every tenth list is null.
fn list_column() -> ArrayRef {
    let mut lists = Vec::new();
    for row in 0..ROWS as i32 {
        let mut items = vec![Some(row), None, Some(row + 2)];
        items.truncate(row as usize % 4);
        lists.push(if row % 10 == 0 { None } else { Some(items) });
    }
    Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(lists))
}

/// Maps of up to two entries. Every seventh is null.
fn map_column() -> ArrayRef {
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for row in 0..ROWS as i32 {
        for entry in 0..row % 3 {
            map.keys().append_value(format!("k{entry}"));
            map.values().append_value(row);
        }
        map.append(row % 7 > 0).unwrap();
    }
    Arc::new(map.finish())
}

/// The leaves are `id`, the list's items, the map's keys and values, `point.x` and `point.inner.y`.
fn table() -> Bytes {
    let inner = struct_column([("y", int32_column(ROWS, |row| row * 3))], |row| row % 2 == 0);
    let point = struct_column([("x", int32_column(ROWS, |row| row * 2)), ("inner", inner)], |row| row != 555);
    let batch = with_ids(ROWS, [("list", list_column()), ("map", map_column()), ("point", point)]);
    write(&batch, pages_of(1).set_data_page_row_count_limit(100).set_dictionary_enabled(false))
}

/// The first column's values as text.
fn shown(batch: &RecordBatch) -> Vec<String> {
    (0..batch.num_rows()).map(|row| array_value_to_string(batch.column(0), row).unwrap()).collect()
}

#[test]
fn list_map_and_struct_leaves_skip_their_pages() {
    let file = table();
    let scan = record(&file, &matching("id IN (150, 151, 899)"));
    assert_same(&scan.rows, &keep(&read_all(&file), |row| matches!(row, 150 | 151 | 899)), "");
    assert_eq!([1, 2, 3, 4, 5].map(|leaf| scan.pages(leaf)), [[1, 8]; 5]);
    assert_eq!(scan.metrics.pages_read, 12);
    assert_eq!(scan.metrics.pages_skipped.total(), 48);
}

#[test]
fn a_projected_leaf_is_read_alone() {
    let cases = [
        ("point.inner.y", 5, "{inner: {y: 6}}"),
        ("map.value", 3, "[{value: 2}, {value: 2}]"),
        ("map.entries.key", 2, "[{key: k0}, {key: k1}]"),
        ("list.list.item", 1, "[2, ]"),
    ];
    for (path, leaf, value) in cases {
        let scan = record(&table(), &ScanOptions::new().columns([path]).rows(Some(2..3)));
        assert_eq!(shown(&scan.rows), [value], "{path}");
        assert_eq!(scan.pages(leaf), [0], "{path}");
        assert_eq!(scan.metrics.pages_read, 1, "{path}");
    }
    let (rows, _) = scan(&table(), &ScanOptions::new().columns(["point.inner", "id", "point.x"]).limit(1));
    assert_eq!(shown(&rows), ["{x: 0, inner: {y: 0}}"]);
    assert_eq!(rows.num_columns(), 2);
}

#[test]
fn predicates_on_struct_fields_prune() {
    let field = record(&table(), &matching("point.inner.y BETWEEN 1200 AND 1206").columns(["id"]));
    assert_eq!(ids(&field.rows), [400, 402]);
    assert_eq!(field.pages(5), [4]);
    assert_eq!(field.metrics.pages_read, 2);

    let whole = record(&table(), &matching("point IS NULL").columns(["id"]));
    assert_eq!(ids(&whole.rows), [555]);
    assert_eq!(whole.pages(4), [5]);

    let error = open(&table()).scan(&matching("list.item = 1")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
    assert_mentions(error, "inside a list");
}

fn page(repetition: &[u8], definition: &[u8], values: &[i32]) -> Page {
    let values: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes()).collect();
    v1_page(definition.len() as u32, PLAIN, RLE, &[&levels(repetition), &levels(definition), &values])
}

/// The rows `[1, 2, 3, 4]`, `[]`, `[5, 6]` and `[7]`. The second page starts no row at all.
fn crossing_pages(page_rows: Option<&[i64]>) -> Bytes {
    let pages = vec![
        page(&[0, 1], &[1, 1], &[1, 2]),
        page(&[1], &[1], &[3]),
        page(&[1, 0, 0], &[1, 0, 1], &[4, 5]),
        page(&[1, 0], &[1, 1], &[6, 7]),
    ];
    assemble("repeated int32 v;", 4, vec![pages], page_rows)
}

#[test]
fn a_row_may_cross_v1_pages() {
    let rows = ["[1, 2, 3, 4]", "[]", "[5, 6]", "[7]"];
    let file = crossing_pages(None);
    // Each bit of `subset` stands for a row.
    for subset in 0..16 {
        let wanted: Vec<u64> = (0..4).filter(|row| (subset >> row) & 1 == 1).collect();
        let expected: Vec<&str> = wanted.iter().map(|&row| rows[row as usize]).collect();
        for batch_size in [1, 4] {
            let options =
                ScanOptions::new().rows(wanted.iter().map(|&row| row..row + 1)).batch_size(batch_size);
            assert_eq!(shown(&scan(&file, &options).0), expected);
        }
    }
}

#[test]
fn an_offset_index_over_pages_that_begin_within_a_row_is_given_up() {
    let file = crossing_pages(Some(&[1, 1, 1, 1]));
    let (last, metrics) = scan(&file, &ScanOptions::new().rows(Some(3..4)));
    assert_eq!(shown(&last), ["[7]"]);
    assert_eq!(metrics.indexes_rejected, 1);
    let (first_two, _) = scan(&file, &ScanOptions::new().rows(Some(0..2)));
    assert_eq!(shown(&first_two), ["[1, 2, 3, 4]", "[]"]);
    assert_mentions(verify_errors(&file), "the offset index is wrong");
}

#[test]
fn collections_whose_repeated_group_is_itself_annotated_are_read() {
    const PAIRS: &str = "repeated group map (MAP_KEY_VALUE) { required int32 key; required int32 value; }";
    // Two maps in the first row, of which the second is empty. The second row has none.
    let maps = |top: u8| {
        let leaf = |values: &[i32]| vec![page(&[0, 2, 1, 0], &[top + 2, top + 2, top + 1, 0], values)];
        vec![leaf(&[1, 2]), leaf(&[3, 4])]
    };
    let pairs = |defined| {
        let leaf = |values: &[i32]| vec![page(&[0, 1, 0], &[defined, defined, 0], values)];
        vec![leaf(&[1, 2]), leaf(&[3, 4])]
    };
    let lists = |top: u8| vec![vec![page(&[0, 2, 1, 0], &[top + 2, top + 2, top + 1, 0], &[1, 2])]];
    let spellings = [
        (format!("optional group v (LIST) {{ repeated group array (MAP) {{ {PAIRS} }} }}"), maps(1), "[{1: 3, 2: 4}, {}]"),
        (format!("repeated group v (MAP) {{ {PAIRS} }}"), maps(0), "[{1: 3, 2: 4}, {}]"),
        (format!("optional group v (MAP_KEY_VALUE) {{ {PAIRS} }}"), pairs(2), "{1: 3, 2: 4}"),
        (format!("optional group v (LIST) {{ {PAIRS} }}"), pairs(2), "[{key: 1, value: 3}, {key: 2, value: 4}]"),
        (
            "repeated group v (MAP_KEY_VALUE) { required int32 key; required int32 value; }".into(),
            pairs(1),
            "[{key: 1, value: 3}, {key: 2, value: 4}]",
        ),
        (
            "optional group v (LIST) { repeated group array (LIST) { repeated int32 array; } }".into(),
            lists(1),
            "[[1, 2], []]",
        ),
        (
            "optional group v (LIST) { repeated group array (LIST) { repeated group list { required int32 n; } } }".into(),
            lists(1),
            "[[1, 2], []]",
        ),
        ("repeated group v (LIST) { repeated int32 n; }".into(), lists(0), "[[1, 2], []]"),
        (
            "optional group v (MAP) { repeated group map { required int32 key; repeated int32 value; } }".into(),
            vec![vec![page(&[0, 1, 0], &[2, 2, 0], &[7, 8])], lists(1).remove(0)],
            "{7: [1, 2], 8: []}",
        ),
        ("optional group v (MAP) { repeated int32 n; }".into(), vec![pairs(2).remove(0)], "[1, 2]"),
        (
            "optional group v (LIST) { repeated int32 a; repeated int32 b; }".into(),
            pairs(2),
            "{a: [1, 2], b: [3, 4]}",
        ),
    ];
    for (schema, leaves, first_row) in spellings {
        let file = assemble(&schema, 2, leaves, None);
        let rows = shown(&scan(&file, &ScanOptions::new()).0);
        let is_optional = schema.starts_with("optional");
        assert_eq!(rows, [first_row, if is_optional { "" } else { "[]" }], "{schema}");
        assert_eq!(shown(&scan(&file, &ScanOptions::new().rows(Some(1..2))).0), rows[1..], "{schema}");
        assert_eq!(scan(&file, &matching("v IS NULL")).0.num_rows(), usize::from(is_optional), "{schema}");
    }
}

#[test]
fn legacy_spellings_of_lists_and_maps_are_read() {
    let two_values = |defined| page(&[0, 1, 0], &[defined, defined, 0], &[1, 2]);
    let spellings = [
        ("optional group v (LIST) { repeated int32 element; }", vec![two_values(2)], "[1, 2]"),
        (
            "optional group v (LIST) { repeated group array { required int32 n; } }",
            vec![two_values(2)],
            "[{n: 1}, {n: 2}]",
        ),
        (
            "optional group v (LIST) { repeated group v_tuple { required int32 n; } }",
            vec![two_values(2)],
            "[{n: 1}, {n: 2}]",
        ),
        (
            "optional group v (LIST) { repeated group bag { optional int32 array_element; } }",
            vec![two_values(3)],
            "[1, 2]",
        ),
        (
            "optional group v { repeated group g { optional int32 n; } }",
            vec![two_values(3)],
            "{g: [{n: 1}, {n: 2}]}",
        ),
        (
            "optional group v (MAP) { repeated group key_value { required int32 key; } }",
            vec![two_values(2)],
            "[1, 2]",
        ),
        (
            "optional group v (MAP_KEY_VALUE) { repeated group map { required int32 k; optional int32 v; } }",
            vec![two_values(2), two_values(3)],
            "{1: 1, 2: 2}",
        ),
        (
            "optional group v (MAP) { repeated group key_value { optional int32 key; required int32 value; } }",
            vec![two_values(3), two_values(2)],
            "{1: 1, 2: 2}",
        ),
    ];
    for (schema, leaves, first) in spellings {
        let file = assemble(schema, 2, leaves.into_iter().map(|page| vec![page]).collect(), None);
        assert_eq!(shown(&scan(&file, &ScanOptions::new()).0), [first, ""], "{schema}");
        assert_eq!(shown(&scan(&file, &matching("v IS NOT NULL")).0), [first], "{schema}");
    }
}

#[test]
fn leaves_that_disagree_on_their_list_are_an_error() {
    let schema = "repeated group v { required int32 a; required int32 b; }";
    let leaves =
        vec![vec![page(&[0, 1, 0], &[1; 3], &[1, 2, 3])], vec![page(&[0, 0, 1], &[1; 3], &[1, 2, 3])]];
    let error = try_scan(&open(&assemble(schema, 2, leaves, None)), &ScanOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Corrupt, "{error}");
    assert_mentions(error, "disagree");
}

#[test]
fn a_struct_fields_null_count_is_believed_only_from_writers_known_to_count_the_struct() {
    let file = edited_as(&table(), "another writer", 4, |chunk| {
        chunk.column_index = None;
        edit_footer(chunk, |footer| {
            footer.set_statistics(Statistics::int32(Some(0), Some(1998), None, Some(0), false))
        });
    });
    assert_eq!(ids(&scan(&file, &matching("point.x IS NULL")).0), [555]);
}
