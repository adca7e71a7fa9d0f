//! Types and layouts that `parquet`'s writer does not produce.

use arrow_array::cast::AsArray;
use arrow_array::types::{Int32Type, IntervalMonthDayNanoType, TimestampMicrosecondType};
use arrow_buffer::IntervalMonthDayNano;
use arrow_schema::{DataType, TimeUnit};
use pagehop::{ErrorKind, ScanOptions};
use parquet::basic::Encoding;

use crate::support::craft::{assemble, edited_as, levels, plain, replace, v1_page, with_footer_bytes};
use crate::support::{assert_mentions, matching, open, scan, shown, try_scan};

#[test]
fn logical_types_are_read_and_compared() {
    use DataType::*;
    let uuid = "v = '01010101-0101-0101-0101-010101010101'";
    // The column, two stored values, a filter that one of them passes, the Arrow type, and that value as text.
    let cases: [(_, [&[u8]; 2], _, _, _); 9] = [
        (
            "binary v (DECIMAL(5,2))",
            [b"\x01\0\0\0\x7F", b"\x02\0\0\0\xFF\x01"],
            "v < 0",
            Decimal128(5, 2),
            "-2.55",
        ),
        (
            "binary v (DECIMAL(50,0))",
            [b"\x01\0\0\0\x7F", b"\x01\0\0\0\x80"],
            "v = -128",
            Decimal256(50, 0),
            "-128",
        ),
        ("binary v (JSON)", [b"\x01\0\0\x001", b"\x02\0\0\0{}"], "v LIKE '{%'", Utf8View, "{}"),
        ("binary v (ENUM)", [b"\x01\0\0\0A", b"\x01\0\0\0B"], "v = 'B'", BinaryView, "42"),
        ("binary v (GEOMETRY)", [b"\x01\0\0\0A", b"\x01\0\0\0B"], "v = X'41'", BinaryView, "41"),
        (
            "fixed_len_byte_array(16) v (UUID)",
            [&[2; 16], &[1; 16]],
            uuid,
            FixedSizeBinary(16),
            "01010101010101010101010101010101",
        ),
        (
            "int32 v (TIME(MILLIS,false))",
            [&[1, 0, 0, 0], &[2, 0, 0, 0]],
            "v > TIME '00:00:00.0015'",
            Time32(TimeUnit::Millisecond),
            "00:00:00.002",
        ),
        (
            "int64 v (TIME(NANOS,false))",
            [&[0; 8], &[9, 0, 0, 0, 0, 0, 0, 0]],
            "v != '00:00'",
            Time64(TimeUnit::Nanosecond),
            "00:00:00.000000009",
        ),
        ("int32 v (UINT_8)", [&[0xFF; 4], &[1, 0, 0, 0]], "v > 200", UInt8, "255"),
    ];
    for (declaration, values, filter, data_type, expected) in cases {
        let (actual_type, actual) = shown(&plain(declaration, &values), &matching(filter));
        assert_eq!(actual_type, data_type, "{declaration}");
        assert_eq!(actual, [expected], "{declaration}");
    }
}

#[test]
fn int96_takes_the_unit_chosen_and_never_overflows_silently() {
    // 9999-12-31 03:00:00
    let nanos_of_day = 10_800_000_000_000_i64.to_le_bytes();
    let julian_day = 5_373_484_i32.to_le_bytes();
    let file = plain("int96 v", &[&[&nanos_of_day[..], &julian_day].concat()]);
    let (rows, _) = scan(&file, &matching("v > DATE '9999-01-01'").int96_unit(TimeUnit::Microsecond));
    assert_eq!(rows["v"].as_primitive::<TimestampMicrosecondType>().values(), &[253_402_225_200_000_000]);
    let error = try_scan(&open(&file), &ScanOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
    assert_mentions(error, "choose a coarser INT96 unit with ScanOptions::int96_unit");
}

#[test]
fn an_interval_keeps_its_months() {
    let file = plain(
        "fixed_len_byte_array(12) v (INTERVAL)",
        &[&[14_u32, 3, u32::MAX].map(u32::to_le_bytes).concat()],
    );
    for (writer, millis) in
        [("DuckDB version v1.1.0", i64::from(u32::MAX)), ("parquet-rs version 60.0.0", -1)]
    {
        let (rows, _) = scan(&edited_as(&file, writer, 0, |_| ()), &ScanOptions::new());
        assert_eq!(
            rows["v"].as_primitive::<IntervalMonthDayNanoType>().value(0),
            IntervalMonthDayNano::new(14, 3, millis * 1_000_000)
        );
    }
}

#[test]
fn a_column_of_the_null_type_is_all_nulls() {
    let page = v1_page(3, Encoding::PLAIN, Encoding::RLE, &[&levels(&[0; 3])]);
    let file = assemble("optional int32 v (UNKNOWN);", 3, vec![vec![page]], None);
    assert_eq!(shown(&file, &matching("v IS NULL")), (DataType::Null, vec![String::new(); 3]));
    assert_eq!(scan(&file, &matching("v != 1")).0.num_rows(), 0);
}

#[test]
fn an_unknown_logical_type_is_read_as_its_physical_type() {
    // The member of the LogicalType union goes from 11, the null type, to 99.
    let file = with_footer_bytes(&plain("int32 v (UNKNOWN)", &[&[7, 0, 0, 0]]), |footer| {
        replace(footer, b"\xBC\0\0", b"\x0C\xC6\x01\0\0")
    });
    assert_eq!(shown(&file, &matching("v = 7")), (DataType::Int32, vec!["7".to_owned()]));
}

#[test]
fn a_variant_is_read_as_its_storage() {
    let leaf = |value: &[u8]| vec![v1_page(1, Encoding::PLAIN, Encoding::RLE, &[b"\x01\0\0\0", value])];
    let schema = "required group v (VARIANT) { required binary metadata; required binary value; }";
    let file = assemble(schema, 1, vec![leaf(b"\x01"), leaf(b"\x04")], None);
    assert_eq!(shown(&file, &ScanOptions::new()).1, ["{metadata: 01, value: 04}"]);
}

#[test]
#[expect(deprecated, reason = "old files have this encoding")]
fn bit_packed_levels_start_at_the_most_significant_bit() {
    let levels = [0b1100_0000, 0b1000_0000];
    let values = [1, 2, 3].map(i32::to_le_bytes).concat();
    let page = v1_page(9, Encoding::PLAIN, Encoding::BIT_PACKED, &[&levels, &values]);
    let file = assemble("optional int32 v;", 9, vec![vec![page]], None);
    let (rows, _) = scan(&file, &ScanOptions::new().rows([1..3, 7..9]));
    let values: Vec<Option<i32>> = rows["v"].as_primitive::<Int32Type>().iter().collect();
    assert_eq!(values, [Some(2), None, None, Some(3)]);
}
