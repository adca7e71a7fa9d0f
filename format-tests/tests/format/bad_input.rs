//! Whatever the bytes, the outcome is rows or an error that names its cause.

use std::sync::Arc;

use arrow_array::StringArray;
use bytes::Bytes;
use fastrand::Rng;
use pagehop::{Error, ErrorKind, ParquetFile, ScanOptions, col};
use parquet::basic::Encoding;

use crate::support::craft::{assemble, footer, levels, replace, v1_page, with_footer_bytes};
use crate::support::{assert_mentions, open, pages_of, random, seeds, try_scan, with_ids, write};

fn read(file: impl Into<Bytes>) -> Result<(), Error> {
    let file = ParquetFile::from_source("bad.parquet", file.into())?;
    try_scan(&file, &ScanOptions::new())?;
    Ok(())
}

#[track_caller]
fn expect_error(file: impl Into<Bytes>, kind: ErrorKind, text: &str) {
    let error = read(file).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().starts_with("bad.parquet"), "{error}");
    assert_mentions(error, text);
}

fn sound() -> Bytes {
    write(&with_ids(3, [("v", Arc::new(StringArray::from(vec!["one", "two", "three"])))]), pages_of(3))
}

fn one_page(declaration: &str, entries: u32, encoding: Encoding, parts: &[&[u8]]) -> Bytes {
    assemble(declaration, entries.into(), vec![vec![v1_page(entries, encoding, Encoding::RLE, parts)]], None)
}

#[test]
fn what_is_not_parquet_is_called_so() {
    expect_error("", ErrorKind::Corrupt, "not a Parquet file: it is empty");
    expect_error("PAR1PAR1", ErrorKind::Corrupt, "too short");
    expect_error("id,name\n1,one\n2,two\n", ErrorKind::Corrupt, "does not end in PAR1");
    expect_error(sound().slice(..200), ErrorKind::Corrupt, "cut short");
    expect_error(&b"PAR1\xFF\xFF\xFF\x7FPAR1"[..], ErrorKind::Corrupt, "more than the file has");
}

#[test]
fn an_unknown_encryption_algorithm_and_lzo_are_refused_by_name() {
    expect_error(&b"PARE\0\0\0\0\x04\0\0\0PARE"[..], ErrorKind::Unsupported, "encryption algorithm");
    // The byte that ends the footer gives way to field 8, which names the third algorithm of two.
    let plaintext_footer = with_footer_bytes(&sound(), |footer| {
        footer.pop();
        footer.extend(b"\x0C\x10\x3C\0\0\0");
    });
    expect_error(plaintext_footer, ErrorKind::Unsupported, "encryption algorithm");
    let lzo = with_footer_bytes(&sound(), |footer| replace(footer, b"\x01v\x15\0", b"\x01v\x15\x06"));
    expect_error(lzo.clone(), ErrorKind::Unsupported, r#"column "v": the LZO codec is not supported"#);
    let (other_column, _) = try_scan(&open(&lzo), &ScanOptions::new().columns(["id"])).unwrap();
    assert_eq!(other_column.num_rows(), 3);
}

#[test]
fn a_schema_past_the_depth_limit_is_refused_and_one_at_it_is_read() {
    // In Thrift: a footer whose schema is 100,000 groups, each the only child of the one before.
    let group = b"\x35\0\x18\x01g\x15\x02\0";
    let deep = [&b"\x15\x02\x19\xFC\xA0\x8D\x06"[..], &group.repeat(100_000), b"\x16\0\x19\x0C\0"].concat();
    expect_error(
        with_footer_bytes(&sound(), |footer| *footer = deep),
        ErrorKind::Limit,
        "limit of 128 levels",
    );
    let schema = format!("{} optional int32 v; {}", "optional group g {".repeat(127), "}".repeat(127));
    read(one_page(&schema, 1, Encoding::PLAIN, &[&levels(&[128]), &[1; 4]])).unwrap();
}

#[test]
fn a_page_that_fails_its_checksum_is_an_error() {
    let file = one_page("required int32 v;", 1, Encoding::PLAIN, &[b"1234"]);
    let with_checksum = |checksum: &[u8], body: &[u8]| {
        let mut bytes = file.to_vec();
        let size = footer(&file).row_group(0).column(0).compressed_size() as u8;
        // The checksum goes into the page's header, and the footer's size of the chunk grows by as much.
        replace(&mut bytes, b"\x15\x08\x2C", &[b"\x15\x08\x15", checksum, b"\x1C"].concat());
        replace(&mut bytes, b"1234", body);
        replace(&mut bytes, &[0x16, 2 * size, 0x26], &[0x16, 2 * (size + 1 + checksum.len() as u8), 0x26]);
        bytes
    };
    // The CRC-32 of "1234", 0x9BE3E0A3, as a zigzag varint.
    const CHECKSUM: &[u8] = &[0xB9, 0xFD, 0xE0, 0xC1, 0x0C];
    read(with_checksum(CHECKSUM, b"1234")).unwrap();
    expect_error(
        with_checksum(CHECKSUM, b"1235"),
        ErrorKind::Corrupt,
        r#"row group 0, column "v", page 0: checksum mismatch"#,
    );
}

#[test]
fn damaged_pages_name_their_cause() {
    use Encoding::*;
    let cases: [(_, _, &[&[u8]], _); 7] = [
        ("required int64 v;", PLAIN, &[&[0; 15]], "ends before all of its values"),
        ("required binary v (STRING);", PLAIN, &[b"\0\0\0\0\x01\0\0\0\xFF"], "not valid UTF-8"),
        ("required binary v;", PLAIN, &[b"\xFF\xFF\xFF\xFF"], "ends before"),
        ("required int32 v (INT_8);", PLAIN, &[&[1; 8]], "does not fit the column's 8 bits"),
        ("required int32 v;", RLE_DICTIONARY, &[b"\x01\x04\x00"], "has no dictionary"),
        ("required int32 v;", DELTA_BINARY_PACKED, &[b"\x80\x01\x00\x02\x00"], "cannot have 0 miniblocks"),
        ("optional group g { optional int32 v; }", PLAIN, &[&levels(&[3, 3])], "level 3 exceeds"),
    ];
    for (declaration, encoding, parts, cause) in cases {
        expect_error(one_page(declaration, 2, encoding, parts), ErrorKind::Corrupt, cause);
    }
    expect_error(
        one_page("required int32 v;", 2, ALP, &[&[0; 20]]),
        ErrorKind::Unsupported,
        "encoding ALP for Int32",
    );
}

#[test]
fn a_few_bytes_cannot_demand_gigabytes() {
    let one_null =
        one_page("optional fixed_len_byte_array(2147483647) v;", 1, Encoding::PLAIN, &[&levels(&[0])]);
    expect_error(one_null, ErrorKind::Limit, "limit");
    // One row with 2^31 - 1 null elements, in two runs of repetition levels and one of definition levels.
    let repetition = b"\x08\0\0\0\x02\0\xFC\xFF\xFF\xFF\x0F\x01";
    let definition = b"\x06\0\0\0\xFE\xFF\xFF\xFF\x0F\x01";
    let page = v1_page(i32::MAX as u32, Encoding::PLAIN, Encoding::RLE, &[repetition, definition]);
    expect_error(
        assemble("repeated group g { optional int64 v; }", 1, vec![vec![page]], None),
        ErrorKind::Limit,
        "limit",
    );
}

/// The file with up to three bytes changed, anywhere before the footer's length.
fn mutated(random: &mut Rng, file: &Bytes) -> Bytes {
    let mut bytes = file.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..bytes.len() - 8);
        let bit_flipped = bytes[at] ^ (1 << random.u8(..8));
        let any_byte = random.u8(..);
        bytes[at] = random.choice([0, 0xFF, 0x7F, bit_flipped, bytes[at].wrapping_add(2), any_byte]).unwrap();
    }
    bytes.into()
}

#[test]
fn mutated_files_never_panic() {
    let some_rows = ScanOptions::new().rows([1..9, 30..70]).batch_size(7).limit(1000);
    let scans = [
        some_rows.clone().use_indexes(false),
        some_rows.clone().filter(col("c0").is_null()),
        some_rows.filter(col("c0").is_in([0, 3])),
    ];
    let mut refused = 0;
    let mut accepted = 0;
    for seed in seeds(0..60) {
        let random = &mut Rng::with_seed(seed);
        let sound = random::file(random, 80);
        for _ in 0..60 {
            let Ok(file) = ParquetFile::from_source("mutated", mutated(random, &sound)) else {
                continue;
            };
            // Any of these calls may succeed or fail, so long as it returns.
            let _ = file.inspect();
            let _ = file.verify();
            for options in &scans {
                let _ = file.explain(options);
                match try_scan(&file, options) {
                    Ok(_) => accepted += 1,
                    Err(_) => refused += 1,
                }
            }
        }
    }
    assert!(refused > 100, "{refused}");
    assert!(accepted > 100, "{accepted}");
}
