//! The frame, the header and the query, with a query as the whole body. The end-to-end tests of splits pin the
//! formats with stored bytes.

use arrow_schema::TimeUnit;
use pagehop_base::{ArrowTypes, ErrorKind, Result};
use pagehop_predicate::{Literal, MAX_DEPTH, Predicate, col};

use super::{Kind, MAX_LEN, decode, encode, frozen};
use crate::{Projection, Query};

const HEADER: &str = r#"{"kind":"dataset","required":[]}"#;

fn to_bytes(query: &Query) -> Result<Vec<u8>> {
    encode(Kind::Dataset, &[], &frozen::Query::new(query)?)
}

fn from_bytes(bytes: &[u8]) -> Result<Query> {
    decode::<frozen::Query>(Kind::Dataset, &[], bytes)?.into_query()
}

fn filtered(predicate: Predicate) -> Query {
    Query { filter: Some(predicate), ..Query::default() }
}

fn framed(version: u8, payload: &str) -> Vec<u8> {
    let mut bytes = vec![version];
    bytes.extend(payload.as_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    bytes
}

/// A split whose query has these fields besides those that it must have.
fn with_fields(fields: &str) -> Vec<u8> {
    framed(2, &format!("{HEADER}\n{{{fields},\"strings\":\"view\",\"use_indexes\":true}}"))
}

#[track_caller]
fn assert_refused(bytes: &[u8], kind: ErrorKind, words: &str) {
    let error = from_bytes(bytes).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(words), "{error:?}");
}

#[test]
fn paths_and_the_unit_of_int96_have_their_stored_form() {
    let units = [
        (TimeUnit::Second, "second"),
        (TimeUnit::Millisecond, "millisecond"),
        (TimeUnit::Microsecond, "microsecond"),
        (TimeUnit::Nanosecond, "nanosecond"),
    ];
    for (unit, name) in units {
        let columns = Projection::Paths(vec![col("a.b"), col("a").field("b")]);
        let types = ArrowTypes { int96_unit: Some(unit), ..ArrowTypes::default() };
        let query = Query { columns: Some(columns), types, ..Query::default() };
        let body = format!(
            r#"{{"columns":{{"paths":[["a.b"],["a","b"]]}},"strings":"view","int96_unit":"{name}","use_indexes":true}}"#
        );
        let stored = framed(2, &format!("{HEADER}\n{body}"));
        assert_eq!(to_bytes(&query).unwrap(), stored);
        assert_eq!(format!("{:?}", from_bytes(&stored).unwrap()), format!("{query:?}"));
    }
}

#[test]
fn floats_keep_every_bit() {
    let odd_nan = f64::from_bits(0xfff8_0000_0000_0123);
    for float in [0.1 + 0.2, -0.0, f64::MIN_POSITIVE / 4.0, f64::MAX, f64::NEG_INFINITY, f64::NAN, odd_nan] {
        let bytes = to_bytes(&filtered(col("x").eq(float))).unwrap();
        let Some(Predicate::Compare(_, _, Literal::Float(read))) = from_bytes(&bytes).unwrap().filter else {
            panic!("the filter has changed its form");
        };
        assert_eq!(read.to_bits(), float.to_bits());
    }
}

#[test]
fn a_long_list_takes_little_more_than_its_digits() {
    let query = filtered(col("id").is_in(1_000_000..1_050_000));
    let bytes = to_bytes(&query).unwrap();
    // Seven digits, two quotes and a comma.
    assert!(bytes.len() < 50_000 * 10 + 200, "{}", bytes.len());
    assert_eq!(from_bytes(&bytes).unwrap().filter, query.filter);
}

#[test]
fn unknown_fields_are_passed_over_however_deep_they_are() {
    let deep = "[".repeat(1_000_000) + &"]".repeat(1_000_000);
    let fields = format!(r#""later":{deep},"filter":[{{"is_null":{{"column":["a"],"hint":1}}}}]"#);
    assert_eq!(from_bytes(&with_fields(&fields)).unwrap().filter, Some(col("a").is_null()));
}

#[test]
fn a_required_name_must_be_understood() {
    let body = frozen::Query::new(&Query::default()).unwrap();
    let bytes = encode(Kind::Dataset, &["offset"], &body).unwrap();
    assert_refused(&bytes, ErrorKind::Unsupported, "requires \"offset\"");
    assert!(decode::<frozen::Query>(Kind::Dataset, &["offset"], &bytes).is_ok());

    // It is refused by that name even if the body makes no sense to this release.
    let later =
        framed(2, "{\"kind\":\"dataset\",\"required\":[\"regex\"]}\n{\"filter\":[{\"regex\":\"a*\"}]}");
    assert_refused(&later, ErrorKind::Unsupported, "requires \"regex\"");
}

#[test]
fn other_kinds_and_versions_are_refused_by_name() {
    let of_kind = |kind: &str| framed(2, &format!("{{\"kind\":\"{kind}\",\"required\":[]}}\n{{}}"));
    assert_refused(&of_kind("table"), ErrorKind::InvalidArgument, "of a table, not of a dataset");
    assert_refused(&of_kind("changelog"), ErrorKind::InvalidArgument, "of a changelog, not of a dataset");
    assert_refused(&framed(1, "anything"), ErrorKind::InvalidArgument, "of a table, not of a dataset");
    assert_refused(&framed(0, "anything"), ErrorKind::Unsupported, "version 0");
    assert_refused(&framed(3, "anything"), ErrorKind::Unsupported, "version 3");
}

#[test]
fn damage_is_noticed() {
    let bytes = to_bytes(&filtered(col("a").eq(1))).unwrap();
    for len in 0..bytes.len() {
        assert_refused(&bytes[..len], ErrorKind::Corrupt, "damaged");
    }
    for position in 1..bytes.len() {
        let mut flipped = bytes.clone();
        flipped[position] ^= 1;
        assert_refused(&flipped, ErrorKind::Corrupt, "checksum");
    }
    assert_refused(&framed(2, HEADER), ErrorKind::Corrupt, "no header");
    assert_refused(&vec![2; MAX_LEN + 1], ErrorKind::Limit, "64 MiB");
}

#[test]
fn a_malformed_filter_is_refused() {
    for (nodes, words) in [
        (r#"{"and":18446744073709551615},{"or":0}"#, "ends early"),
        (r#"{"and":0},{"or":0}"#, "follow the end"),
        (r#"{"is_null":{"column":[]}}"#, "no name"),
        (r#"{"compare":{"column":["a"],"comparison":"eq","literal":{"date":[1,2]}}}"#, "2 literals"),
        (r#"{"regex":"a*"}"#, "`regex`"),
    ] {
        assert_refused(&with_fields(&format!(r#""filter":[{nodes}]"#)), ErrorKind::Corrupt, words);
    }
}

#[test]
fn a_filter_is_as_deep_as_binding_allows_and_no_deeper() {
    let mut deepest = col("a").is_null();
    for _ in 0..MAX_DEPTH {
        deepest = !deepest;
    }
    let bytes = to_bytes(&filtered(deepest.clone())).unwrap();
    assert_eq!(from_bytes(&bytes).unwrap().filter.as_ref(), Some(&deepest));

    let too_deep = to_bytes(&filtered(!deepest)).unwrap_err();
    let endless = with_fields(&format!(r#""filter":[{}"not"]"#, r#""not","#.repeat(200_000)));
    assert_refused(&endless, too_deep.kind(), &too_deep.to_string());
}
