//! Patterns, pairs of columns, tuples and constants. `differential.rs` tries them on random files.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Date32Array, Decimal128Array, DurationMillisecondArray, DurationSecondArray, Float32Array,
    Int32Array, StringArray, TimestampSecondArray,
};
use pagehop::{Comparison, Literal, Predicate, ScanOptions, col};

use super::paged_file;
use crate::support::recording::record;
use crate::support::{assert_mentions, ids, matching, open, pages_of, scan, with_ids, write};

fn mixed_file() -> bytes::Bytes {
    let cents =
        Decimal128Array::from(vec![Some(100), Some(150), None, None]).with_precision_and_scale(9, 2).unwrap();
    let columns: [(&str, ArrayRef); 6] = [
        ("n", Arc::new(Int32Array::from(vec![Some(1), Some(2), Some(3), None]))),
        ("price", Arc::new(cents)),
        ("f", Arc::new(Float32Array::from(vec![f32::NAN, 1.5, 3.0, 0.0]))),
        ("day", Arc::new(Date32Array::from(vec![0, 1, 1, 2]))),
        ("at", Arc::new(TimestampSecondArray::from(vec![0, 86_399, 86_401, 0]))),
        ("s", Arc::new(StringArray::from(vec![Some("Éa%"), Some(r"a\b"), Some(""), None]))),
    ];
    write(&with_ids(4, columns), pages_of(2))
}

#[test]
fn what_people_type_means_what_it_does_in_sql() {
    let file = mixed_file();
    let cases: [(&str, &[i64]); 21] = [
        ("n = price", &[0]),
        ("NOT n = price", &[1]),
        ("price = f", &[1]),
        ("n < f", &[0]),
        ("day <= at", &[0, 2]),
        ("n BETWEEN price AND f", &[0]),
        ("2 IN (n, id)", &[1, 2]),
        ("n IS DISTINCT FROM price", &[1, 2]),
        ("n IS NOT DISTINCT FROM price", &[0, 3]),
        ("n IS DISTINCT FROM 2", &[0, 2, 3]),
        ("n IS DISTINCT FROM NULL", &[0, 1, 2]),
        ("(n, s) IN ((3, ''), (1, 'x'))", &[2]),
        ("(n, price) NOT IN ((3, 1), (1, 1))", &[1]),
        ("1=1 AND (n = 2 OR 1 = 0)", &[1]),
        ("NOT (NULL AND n = 1)", &[1, 2]),
        ("s LIKE '_a%'", &[0]),
        ("s ILIKE 'éA_'", &[0]),
        ("s NOT LIKE '%a%'", &[2]),
        (r"s LIKE '%\_'", &[1]),
        (r"s LIKE '%\%' ESCAPE '\'", &[0]),
        ("s LIKE '%'", &[0, 1, 2]),
    ];
    for (sql, expected) in cases {
        assert_eq!(ids(&scan(&file, &matching(sql)).0), expected, "{sql}");
        let printed = sql.parse::<Predicate>().unwrap().to_string();
        assert_eq!(ids(&scan(&file, &matching(&printed)).0), expected, "{printed}");
    }
}

#[test]
fn what_cannot_be_compared_is_refused_by_name() {
    let file = open(&mixed_file());
    let error = |predicate| file.scan(&ScanOptions::new().filter(predicate)).unwrap_err();
    let unlike = col("n").compare(Comparison::Eq, col("s"));
    assert_mentions(error(unlike), r#"column "n" holds numbers and cannot be compared with column "s""#);
    assert_mentions(error(col("n").like("%1")), "holds numbers");
    let uneven = Predicate::in_tuples(vec![col("n"), col("s")], vec![vec![1.into()]]);
    assert_mentions(error(uneven), "IN has 2 columns, and a tuple of 1 values");
}

#[test]
fn a_pattern_that_no_entry_of_the_dictionary_matches_reads_no_page() {
    let file = paged_file(6000, 6000);
    assert_eq!(record(&file, &matching("colour ILIKE '%GREEN'")).rows.num_rows(), 2000);
    let missing = record(&file, &matching("colour LIKE '%ee_y%'"));
    assert_eq!(missing.metrics.dictionaries_read, 1);
    assert_eq!(missing.metrics.pages_read, 0);
}

#[test]
fn two_columns_compared_leave_the_others_unread_where_no_row_passes() {
    let found = record(&paged_file(6000, 6000), &matching("id = code"));
    assert_eq!(found.rows.num_rows(), 1000);
    assert_eq!(found.pages(2), [0]);
}

#[test]
fn a_long_list_of_tuples_skips_pages() {
    let tuples = (2000..3000_i64).map(|id| vec![Literal::from(id), Literal::from(id % 500)]).collect();
    let options = ScanOptions::new().filter(Predicate::in_tuples(vec![col("id"), col("code")], tuples));
    let found = record(&paged_file(6000, 6000), &options);
    assert_eq!(ids(&found.rows), Vec::from_iter(2000..2500));
    assert_eq!(found.metrics.pages_read, 3);
}

#[test]
fn durations_in_different_units_compare_as_lengths_of_time() {
    let seconds: ArrayRef = Arc::new(DurationSecondArray::from(vec![2, 1]));
    let millis: ArrayRef = Arc::new(DurationMillisecondArray::from(vec![1000, 1000]));
    let file = write(&with_ids(2, [("s", seconds), ("ms", millis)]), pages_of(2));
    assert_eq!(ids(&scan(&file, &matching("s > ms")).0), [0]);
}

#[test]
fn not_in_is_right_for_every_pattern_of_nulls_in_many_columns() {
    let names = ["a", "b", "c", "d", "e", "f"];
    // A row's bits say which columns are null. The others hold 1, but for `f` in the second half.
    let column = |bit: usize| {
        let value = |row: usize| (row >> bit & 1 == 0).then_some(if bit == 5 && row >= 64 { 0 } else { 1 });
        (names[bit], Arc::new(Int32Array::from_iter((0..128).map(value))) as ArrayRef)
    };
    let file = write(&with_ids(128, std::array::from_fn::<_, 6, _>(column)), pages_of(128));
    let listed = Predicate::InTuples(names.map(col).to_vec(), vec![vec![1.into(); 6]]);
    assert_eq!(ids(&scan(&file, &ScanOptions::new().filter(!listed)).0), Vec::from_iter(64..96));
}
