//! Each kind of index is written the obvious way, and its answers are compared with testing every row.

use std::collections::BTreeMap;

use fastrand::Rng;
use pagehop_base::ErrorKind;
use pagehop_predicate::{Key, ValueSet};
use twox_hash::XxHash64;

use super::*;
use crate::testing::{damage, float, int, text, ty};
use crate::{TypeKind, Value};

const TYPES: [&str; 7] = ["TINYINT", "INT", "BIGINT", "TIMESTAMP(9)", "FLOAT", "DOUBLE", "STRING"];

/// Two entries to a block or chunk, so that small columns have many boundaries.
const GROUP_LEN: usize = 2;

/// A Java `int`, which is big-endian.
fn be(number: usize) -> Vec<u8> {
    (number as i32).to_be_bytes().to_vec()
}

fn sized(bytes: &[u8]) -> Vec<u8> {
    [&be(bytes.len()), bytes].concat()
}

fn serialized(rows: impl IntoIterator<Item = u32>) -> Vec<u8> {
    let mut bytes = Vec::new();
    RoaringBitmap::from_iter(rows).serialize_into(&mut bytes).unwrap();
    bytes
}

fn container(kind: &str, body: Option<&[u8]>) -> Vec<u8> {
    let name = |name: &str| [&[0, name.len() as u8], name.as_bytes()].concat();
    let listing = [be(1), name("c"), be(1), name(kind)].concat();
    let head_len = 28 + listing.len();
    let start = if body.is_some() { be(head_len) } else { NO_BODY.to_be_bytes().to_vec() };
    let body = body.unwrap_or_default().to_vec();
    [MAGIC.to_be_bytes().to_vec(), be(1), be(head_len), listing, start, be(body.len()), be(0), body].concat()
}

struct Column {
    ty: Type,
    values: Vec<Option<Value>>,
}

impl Column {
    fn random(spelling: &str, random: &mut Rng) -> Self {
        let mut column = Self { ty: ty(spelling), values: Vec::new() };
        let null_share = random.u8(..5);
        for _ in 0..random.usize(1..30) {
            let value = column.random_value(random);
            let is_null = random.u8(..4) < null_share;
            column.values.push(if is_null { None } else { value });
        }
        column
    }

    fn random_value(&self, random: &mut Rng) -> Option<Value> {
        let floats = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 0.25, 7.0, f64::INFINITY, f64::NAN];
        match self.ty.kind {
            TypeKind::Float | TypeKind::Double => float(random.choice(floats)?),
            TypeKind::VarChar(_) => text(random.choice(["", "a", "a\0", "ab", "b", "z", "é"])?),
            TypeKind::Timestamp { .. } => int(random.i128(-8..8) * 333),
            TypeKind::BigInt => int(random.choice([-i64::MAX, -1, 0, 1, 1 << 40, i64::MAX])?.into()),
            _ => int(random.i128(-9..9)),
        }
    }

    fn random_test(&self, random: &mut Rng) -> Test<()> {
        let spans = (0..random.usize(..4)).map(|_| {
            let key = self.random_value(random).unwrap().key();
            if random.u8(..4) == 0 { ValueSet::at_least(key) } else { only(key) }
        });
        let values = ValueSet::union(spans);
        Test {
            column: (),
            values: if random.bool() { values.complement() } else { values },
            null: random.u8(..3) == 0,
            pattern: None,
        }
    }

    fn passing(&self, test: &Test<()>) -> RoaringBitmap {
        let passes = |value: &Option<Value>| {
            value.as_ref().map_or(test.null, |value| test.values.contains(&value.key()))
        };
        (0..).zip(&self.values).filter(|(_, value)| passes(value)).map(|(row, _)| row).collect()
    }

    fn null_rows(&self) -> Vec<u32> {
        (0..).zip(&self.values).filter(|(_, value)| value.is_none()).map(|(row, _)| row).collect()
    }

    /// Each value as indexes see it, in order, with its rows.
    fn groups(&self) -> Vec<(Value, Vec<u32>)> {
        let mut groups: BTreeMap<Value, Vec<u32>> = BTreeMap::new();
        for (row, value) in (0..).zip(&self.values) {
            let stored = match (value, &self.ty.kind) {
                (None, _) => continue,
                (Some(Value::Int(nanos)), TypeKind::Timestamp { .. }) => Value::Int(nanos.div_euclid(1000)),
                (Some(value), _) => value.clone(),
            };
            groups.entry(stored).or_default().push(row);
        }
        groups.into_iter().collect()
    }

    fn encode(&self, value: &Value) -> Vec<u8> {
        match (value, &self.ty.kind) {
            (Value::Int(number), kind) => {
                number.to_be_bytes()[16 - kind.integer_bits().unwrap_or(64) as usize / 8..].to_vec()
            }
            (Value::Float(float), TypeKind::Float) => (*float as f32).to_be_bytes().to_vec(),
            (Value::Float(float), _) => float.to_be_bytes().to_vec(),
            (Value::Bytes(bytes), _) => sized(bytes),
            (Value::Boolean(value), _) => vec![u8::from(*value)],
        }
    }

    fn bitmap(&self, version: u8) -> Vec<u8> {
        let nulls = self.null_rows();
        let groups = self.groups();
        let mut bitmaps = Vec::new();
        let mut locate = |rows: &[u32]| {
            let start = bitmaps.len();
            bitmaps.extend(serialized(rows.iter().copied()));
            let offset = if let [row] = rows { be(!(*row as usize)) } else { be(start) };
            if version == 1 { offset } else { [offset, be(bitmaps.len() - start)].concat() }
        };
        let null = if nulls.is_empty() { vec![0] } else { [vec![1], locate(&nulls)].concat() };
        let mut body = [vec![version], be(self.values.len()), be(groups.len()), null].concat();
        let mut entry = |(value, rows): &(Value, Vec<u32>)| [self.encode(value), locate(rows)].concat();
        if version == 1 {
            body.extend(groups.iter().rev().flat_map(entry));
        } else {
            let mut blocks = Vec::new();
            body.extend(be(groups.len().div_ceil(GROUP_LEN)));
            for block in groups.chunks(GROUP_LEN) {
                body.extend([self.encode(&block[0].0), be(blocks.len())].concat());
                blocks.extend(be(block.len()).into_iter().chain(block.iter().flat_map(&mut entry)));
            }
            body.extend(sized(&blocks));
        }
        [body, bitmaps].concat()
    }

    fn bloom(&self) -> Vec<u8> {
        let mut bits = vec![0; 512];
        for (value, _) in self.groups() {
            let hash = match (&value, &self.ty.kind) {
                (Value::Bytes(bytes), _) => XxHash64::oneshot(0, bytes),
                (Value::Float(float), TypeKind::Float) => {
                    bloom::mix(((*float as f32).to_bits() as i32).into())
                }
                (Value::Float(float), _) => bloom::mix(float.to_bits() as i64),
                _ => bloom::mix(number(&value)),
            };
            for bit in bloom::positions(hash, 5, bits.len() * 8) {
                bits[bit / 8] |= 1 << (bit % 8);
            }
        }
        [be(5), bits].concat()
    }

    fn bsi(&self) -> Vec<u8> {
        let mut body = [vec![1], be(self.values.len())].concat();
        for is_negative in [false, true] {
            let mut part = Vec::new();
            for (value, rows) in self.groups() {
                if number(&value).is_negative() == is_negative {
                    part.push((number(&value).unsigned_abs(), rows));
                }
            }
            body.push(u8::from(!part.is_empty()));
            if !part.is_empty() {
                let (rows, slices) = sliced(&part);
                body.extend([vec![1], vec![0; 16], rows, be(slices.len()), slices.concat()].concat());
            }
        }
        body
    }

    fn range_bitmap(&self) -> Vec<u8> {
        let mut values = Vec::new();
        let mut rows_by_code = Vec::new();
        for (code, (value, rows)) in (0..).zip(self.groups()) {
            values.push(self.encode(&value));
            rows_by_code.push((code, rows));
        }
        let dictionary = self.dictionary(&values);

        let (rows, slices) = sliced(&rows_by_code);
        let mut table = Vec::new();
        let mut offset = 0;
        for slice in &slices {
            table.extend([be(offset), be(slice.len())].concat());
            offset += slice.len();
        }
        let slices_head = [vec![1, slices.len() as u8], be(rows.len()), sized(&table)].concat();

        let min = values.first().cloned().unwrap_or_default();
        let max = values.last().cloned().unwrap_or_default();
        let head =
            [vec![1], be(self.values.len()), be(values.len()), min, max, be(dictionary.len())].concat();
        [sized(&head), dictionary, sized(&slices_head), rows, slices.concat()].concat()
    }

    /// The dictionary of a range bitmap with these encoded values.
    fn dictionary(&self, values: &[Vec<u8>]) -> Vec<u8> {
        let mut offsets = Vec::new();
        let mut heads = Vec::new();
        let mut keys = Vec::new();
        for (index, chunk) in values.chunks(GROUP_LEN).enumerate() {
            let count = chunk.len() - 1;
            let further = chunk[1..].concat();
            offsets.extend(be(heads.len()));
            heads.extend(
                [vec![1], chunk[0].clone(), be(index * GROUP_LEN), be(keys.len()), be(count)].concat(),
            );
            if let TypeKind::VarChar(_) = self.ty.kind {
                heads.extend([be(4 * count), be(further.len())].concat());
                keys.extend(be(0).repeat(count));
            } else {
                heads.extend([be(further.len()), be(chunk[0].len())].concat());
            }
            keys.extend(further);
        }
        let head = [vec![1], be(offsets.len() / 4), be(offsets.len()), be(heads.len())].concat();
        [sized(&head), offsets, heads, keys].concat()
    }

    fn indexes(&self) -> Vec<(&str, Vec<u8>)> {
        let mut bodies = vec![("bitmap", self.bitmap(1)), ("bitmap", self.bitmap(2))];
        bodies.extend([("range-bitmap", self.range_bitmap()), ("bloom-filter", self.bloom())]);
        if !matches!(self.ty.kind, TypeKind::Float | TypeKind::Double | TypeKind::VarChar(_)) {
            bodies.push(("bsi", self.bsi()));
        }
        bodies.into_iter().map(|(kind, body)| (kind, container(kind, Some(&body)))).collect()
    }

    fn search(&self, index: &[u8], test: &Test<()>) -> Result<Option<RoaringBitmap>> {
        FileIndex::parse(Bytes::copy_from_slice(index))?.rows("c", &self.ty, test, self.values.len() as u64)
    }

    fn check(&self, index: &[u8]) -> Result<()> {
        let index = FileIndex::parse(Bytes::copy_from_slice(index))?;
        for check in index.checks("c", &self.ty, self.values.len() as u64)? {
            for (row, value) in (0..).zip(&self.values) {
                check.check(row, value.as_ref())?;
            }
        }
        Ok(())
    }
}

fn number(value: &Value) -> i64 {
    let Value::Int(number) = value else { panic!("{value:?} is not a number") };
    *number as i64
}

/// All rows, and the rows that have each bit.
fn sliced(groups: &[(u64, Vec<u32>)]) -> (Vec<u8>, Vec<Vec<u8>>) {
    let rows_having = |bits: u64| {
        let matching = groups.iter().filter(|(number, _)| number & bits == bits);
        serialized(matching.flat_map(|(_, rows)| rows.clone()))
    };
    let width = groups.iter().map(|(number, _)| u64::BITS - number.leading_zeros()).max().unwrap_or(0);
    (rows_having(0), (0..width).map(|bit| rows_having(1 << bit)).collect())
}

fn only(key: Key) -> ValueSet {
    ValueSet::union([ValueSet::above(&key), ValueSet::at_least(key).complement()]).complement()
}

#[test]
fn answers_equal_testing_every_row() {
    let mut files_ruled_out_by_bloom = 0;
    for (seed, spelling) in (0..210).zip(TYPES.iter().cycle()) {
        let random = &mut Rng::with_seed(seed);
        let column = Column::random(spelling, random);
        for (kind, index) in column.indexes() {
            for _ in 0..12 {
                let test = column.random_test(random);
                let found = column.search(&index, &test).unwrap();
                let passing = column.passing(&test);
                if kind == "bloom-filter" {
                    assert!(found.is_none() || passing.is_empty(), "seed {seed}");
                    files_ruled_out_by_bloom +=
                        usize::from(found.is_some() && test.values != ValueSet::EMPTY);
                } else if *spelling == "TIMESTAMP(9)" {
                    assert!(found.unwrap().is_superset(&passing), "seed {seed}, {kind}");
                } else {
                    assert_eq!(found, Some(passing), "seed {seed}, {kind}");
                }
            }
        }
    }
    assert!(files_ruled_out_by_bloom > 30);
}

#[test]
fn a_long_list_is_answered() {
    let column = Column { ty: ty("INT"), values: (0..5000).map(|row| int(row * 7)).collect() };
    let values = ValueSet::union((0..100_000).map(|number| only(Key::int(number * 2))));
    let test = Test::new((), values, false);
    for (kind, index) in column.indexes() {
        let expected = (kind != "bloom-filter").then(|| (0..5000).step_by(2).collect());
        assert_eq!(column.search(&index, &test).unwrap(), expected);
    }
}

#[test]
fn hashes_and_names_are_those_of_java() {
    assert_eq!([bloom::mix(1), bloom::mix(-1)], [0x5BCA_7C69_B794_F8CE, 0x5BCA_8684_3795_0D03]);
    assert_eq!(XxHash64::oneshot(0, b"Alice"), 0xD4A9_57E0_CF31_160B);
    assert_eq!(modified_utf8("a\0é😀"), b"a\xC0\x80\xC3\xA9\xED\xA0\xBD\xED\xB8\x80");
}

#[test]
fn unwritten_unknown_and_mismatched_indexes() {
    let column = Column { ty: ty("INT"), values: vec![None; 3] };
    let is_not_null = Test::new((), ValueSet::ALL, false);
    let is_null = Test::new((), ValueSet::EMPTY, true);
    assert_eq!(column.search(&container("bitmap", None), &is_not_null).unwrap(), Some(RoaringBitmap::new()));
    assert_eq!(column.search(&container("bitmap", None), &is_null).unwrap(), None);
    assert_eq!(column.search(&container("novel", Some(b"?")), &is_not_null).unwrap(), None);

    let longer = Column { ty: ty("INT"), values: vec![None; 4] };
    for (kind, index) in column.indexes().into_iter().filter(|(kind, _)| *kind != "bloom-filter") {
        let cause = format!("{kind} index of `c`: it covers 3 rows, but the file has 4");
        let error = longer.search(&index, &is_null).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert_eq!(error.to_string(), cause);
    }
}

#[test]
fn damage_never_panics() {
    for (seed, spelling) in (0..70).zip(TYPES.iter().cycle()) {
        let random = &mut Rng::with_seed(seed);
        let column = Column::random(spelling, random);
        for (_, index) in column.indexes().iter().cycle().take(400) {
            let found = column.search(&damage(index, random), &column.random_test(random));
            if let Ok(Some(rows)) = found {
                assert!(rows.max() < Some(column.values.len() as u32));
            }
        }
    }
}

#[test]
fn indexes_cannot_share_a_body() {
    let index = [&[0, 3][..], b"bsi", &be(53), &be(100)].concat();
    let head = [&MAGIC.to_be_bytes()[..], &be(1), &be(53), &be(1), &[0, 1, b'c'], &be(2), &index.repeat(2)];
    let error = FileIndex::parse([head.concat(), vec![0; 100]].concat().into()).unwrap_err();
    assert_eq!(error.to_string(), "file index: 100 bytes cannot hold indexes of 200");
}

#[test]
fn an_index_that_passes_its_check_misses_no_row() {
    let mut failed_checks = 0;
    for (seed, spelling) in (0..70).zip(TYPES.iter().cycle()) {
        let random = &mut Rng::with_seed(seed);
        let column = Column::random(spelling, random);
        for (kind, index) in column.indexes() {
            column.check(&index).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
            for _ in 0..40 {
                let damaged = damage(&index, random);
                if column.check(&damaged).is_err() {
                    failed_checks += 1;
                    continue;
                }
                for _ in 0..8 {
                    let test = column.random_test(random);
                    if let Some(found) = column.search(&damaged, &test).unwrap() {
                        assert!(found.is_superset(&column.passing(&test)), "seed {seed}, {kind}");
                    }
                }
            }
        }
    }
    assert!(failed_checks > 1000);
}

#[test]
fn an_index_of_other_values_fails_its_check() {
    let column = |last| Column { ty: ty("INT"), values: vec![int(5), None, int(-7), last] };
    for (kind, index) in column(int(5)).indexes() {
        let error = column(int(6)).check(&index).unwrap_err();
        assert_eq!(error.to_string(), format!("the {kind} file index lacks the value of row 3"));
    }
    assert!(column(None).check(&container("bitmap", None)).is_err());
}
