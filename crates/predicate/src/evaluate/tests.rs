//! The evaluator against [`ValueSet::contains`], row by row.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::i256;
use arrow_schema::Field;
use fastrand::Rng;

use super::*;
use crate::{Key, ValueSet, col};

const ROWS: usize = 150;

/// An array, and the key of each of its rows.
struct Sample {
    array: ArrayRef,
    keys: Vec<Option<Key>>,
}

/// Draws rows from `pool`, with some nulls or none.
fn draw<T: Clone>(random: &mut Rng, pool: &[T]) -> Vec<Option<T>> {
    let null_percent = if random.bool() { 20 } else { 0 };
    let mut rows = Vec::new();
    for _ in 0..ROWS {
        let is_null = random.u8(..100) < null_percent;
        rows.push(if is_null { None } else { random.choice(pool).cloned() });
    }
    rows
}

fn primitives<T: ArrowPrimitiveType>(
    random: &mut Rng,
    pool: &[T::Native],
    key: fn(T::Native) -> Key,
) -> Sample {
    let rows = draw(random, pool);
    let keys = rows.iter().map(|row| row.map(key)).collect();
    Sample { array: Arc::new(PrimitiveArray::<T>::from_iter(rows)), keys }
}

fn integers<T: ArrowPrimitiveType<Native: Into<i128> + From<bool>>>(random: &mut Rng) -> Sample {
    let pool = [T::Native::MIN_TOTAL_ORDER, false.into(), true.into(), T::Native::MAX_TOTAL_ORDER];
    primitives::<T>(random, &pool, Key::int)
}

fn numbers(random: &mut Rng) -> Vec<Sample> {
    let doubles = [f64::NEG_INFINITY, -1.5, -0.0, 0.0, 0.1, 2.0, f64::INFINITY, f64::NAN, -f64::NAN];
    let halves = doubles.map(half::f16::from_f64);
    vec![
        integers::<Int8Type>(random),
        integers::<Int16Type>(random),
        integers::<Int32Type>(random),
        integers::<Int64Type>(random),
        integers::<UInt8Type>(random),
        integers::<UInt16Type>(random),
        integers::<UInt32Type>(random),
        integers::<UInt64Type>(random),
        integers::<Date32Type>(random),
        integers::<Date64Type>(random),
        integers::<Time32SecondType>(random),
        integers::<Time64NanosecondType>(random),
        integers::<TimestampMicrosecondType>(random),
        integers::<DurationSecondType>(random),
        integers::<Decimal32Type>(random),
        integers::<Decimal64Type>(random),
        integers::<Decimal128Type>(random),
        primitives::<Decimal256Type>(random, &[i256::MIN, i256::MINUS_ONE, i256::ONE, i256::MAX], Key::Int),
        primitives::<Float16Type>(random, &halves, |value| Key::float(value.into())),
        primitives::<Float32Type>(random, &doubles.map(|value| value as f32), |value| {
            Key::float(value.into())
        }),
        primitives::<Float64Type>(random, &doubles, Key::float),
    ]
}

fn text_keys(rows: &[Option<&str>]) -> Vec<Option<Key>> {
    rows.iter().map(|row| row.map(|text| Key::Bytes(text.into()))).collect()
}

fn strings(random: &mut Rng) -> Vec<Sample> {
    let texts = draw(random, &["", "a", "a\0", "ab", "b", "é", "longer than a view", "longer than a vie"]);
    let bytes: Vec<_> = texts.iter().map(|text| text.map(str::as_bytes)).collect();
    let arrays: [ArrayRef; 7] = [
        Arc::new(StringArray::from(texts.clone())),
        Arc::new(LargeStringArray::from(texts.clone())),
        Arc::new(StringViewArray::from(texts.clone())),
        Arc::new(BinaryArray::from(bytes.clone())),
        Arc::new(LargeBinaryArray::from(bytes.clone())),
        Arc::new(BinaryViewArray::from(bytes)),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(texts.clone())),
    ];
    let mut samples = Vec::from(arrays.map(|array| Sample { array, keys: text_keys(&texts) }));

    let pairs = draw(random, &["aa", "ab", "é"]);
    let fixed = FixedSizeBinaryArray::try_from_sparse_iter_with_size(pairs.iter().copied(), 2).unwrap();
    samples.push(Sample { array: Arc::new(fixed), keys: text_keys(&pairs) });
    samples
}

fn others(random: &mut Rng) -> Vec<Sample> {
    let booleans = draw(random, &[false, true]);
    let boolean_keys = booleans.iter().map(|row| row.map(Key::int)).collect();

    // Both a code and the value that it points to can be null.
    let values = integers::<Int64Type>(random);
    let codes = draw(random, &[0, 1, 2, 3, 50, 149]);
    let coded_keys = codes.iter().map(|code| values.keys[usize::from((*code)?)].clone()).collect();
    let coded = DictionaryArray::new(UInt8Array::from(codes), values.array);

    let no_values = DictionaryArray::new(Int32Array::new_null(ROWS), new_empty_array(&DataType::Int32));
    vec![
        Sample { array: Arc::new(BooleanArray::from(booleans)), keys: boolean_keys },
        Sample { array: Arc::new(coded), keys: coded_keys },
        Sample { array: Arc::new(no_values), keys: vec![None; ROWS] },
        Sample { array: Arc::new(NullArray::new(ROWS)), keys: vec![None; ROWS] },
    ]
}

/// A set whose edges are at or beside the sample's keys, or outside the range of its type.
fn random_set(random: &mut Rng, sample: &Sample) -> ValueSet {
    let mut pool: Vec<Key> = sample.keys.iter().flatten().take(12).cloned().collect();
    if !matches!(pool.first(), Some(Key::Bytes(_))) {
        pool.extend([
            Key::int(-1),
            Key::int(300),
            Key::int(i128::MIN),
            Key::Int(i256::MIN),
            Key::Int(i256::MAX),
        ]);
    }
    let mut parts = Vec::new();
    for _ in 0..random.usize(..5) {
        let key = random.choice(&pool).unwrap().clone();
        parts.push(match random.u8(..6) {
            0 => ValueSet::above(&key),
            1 => ValueSet::at_least(key).complement(),
            _ => ValueSet::only(key),
        });
    }
    let set = ValueSet::union(parts);
    if random.bool() { set.complement() } else { set }
}

fn passes(test: &Test<Column>, key: &Option<Key>) -> bool {
    key.as_ref().map_or(test.null, |key| test.values.contains(key))
}

fn evaluate(filter: &Filter<Test<Column>>, batch: &RecordBatch) -> Vec<bool> {
    let evaluator = Evaluator::new(filter, &batch.schema()).unwrap();
    evaluator.evaluate(batch).unwrap().iter().collect()
}

#[test]
fn every_type_agrees_with_the_value_set() {
    for seed in 0..150 {
        let random = &mut Rng::with_seed(seed);
        for sample in [numbers(random), strings(random), others(random)].into_iter().flatten() {
            let test = Test::new(col("a"), random_set(random, &sample), random.bool());
            let start = random.usize(..70);
            let end = random.usize(start..=ROWS);
            let expected: Vec<_> = sample.keys[start..end].iter().map(|key| passes(&test, key)).collect();

            let batch = RecordBatch::try_from_iter([("a", sample.array.slice(start, end - start))]).unwrap();
            let found = evaluate(&Filter::Leaf(test), &batch);
            assert_eq!(found, expected, "seed {seed}, {}", sample.array.data_type());
        }
    }
}

#[test]
fn junctions_combine_fields_of_structs_that_may_be_null() {
    for seed in 0..200 {
        let random = &mut Rng::with_seed(seed);
        let top = integers::<Int32Type>(random);
        let mut inner = integers::<Int64Type>(random);
        let is_valid: Vec<bool> = (0..ROWS).map(|_| random.bool()).collect();
        for row in (0..ROWS).filter(|row| !is_valid[*row]) {
            inner.keys[row] = None;
        }
        let fields = vec![Field::new("b", DataType::Int64, true)];
        let outer = StructArray::new(fields.into(), vec![inner.array.clone()], Some(is_valid.into()));
        let hidden = new_null_array(&DataType::Utf8, ROWS);
        let columns = [("a", hidden), ("s", Arc::new(outer)), ("a", top.array.clone())];
        let batch = RecordBatch::try_from_iter(columns).unwrap().slice(3, ROWS - 3);

        let of_top = Test::new(col("a"), random_set(random, &top), random.bool());
        let of_inner = Test::new(col("s").field("b"), random_set(random, &inner), random.bool());
        let parts = vec![Filter::Leaf(of_top.clone()), Filter::Leaf(of_inner.clone())];
        let all = evaluate(&Filter::All(parts.clone()), &batch);
        let any = evaluate(&Filter::Any(parts), &batch);
        for row in 3..ROWS {
            let top_passes = passes(&of_top, &top.keys[row]);
            let inner_passes = passes(&of_inner, &inner.keys[row]);
            assert_eq!(all[row - 3], top_passes && inner_passes, "seed {seed}");
            assert_eq!(any[row - 3], top_passes || inner_passes, "seed {seed}");
        }
    }
}

#[test]
fn a_list_can_only_be_tested_for_null() {
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some(vec![None]), None, Some(vec![])]);
    let batch = RecordBatch::try_from_iter([("a", Arc::new(lists) as ArrayRef)]).unwrap();
    let is_null = Test::new(col("a"), ValueSet::EMPTY, true);
    assert_eq!(evaluate(&Filter::Leaf(is_null), &batch), [false, true, false]);

    let is_one = Test::new(col("a"), ValueSet::only(Key::int(1)), false);
    let error = Evaluator::new(&Filter::Leaf(is_one), &batch.schema()).unwrap_err();
    assert!(error.to_string().ends_with("cannot hold the values of its test"), "{error}");
}

#[test]
fn missing_columns_and_other_types_are_errors() {
    let is_one = |column| Filter::Leaf(Test::new(column, ValueSet::only(Key::int(1)), false));
    let schema = Schema::new(vec![Field::new("a", DataType::Int32, true)]);
    let error = Evaluator::new(&is_one(col("a").field("b")), &schema).unwrap_err();
    assert_eq!(error.to_string(), r#"there is no column "a"."b" to test"#);

    let batch = RecordBatch::try_from_iter([("a", new_null_array(&DataType::Int8, 1))]).unwrap();
    let error = Evaluator::new(&is_one(col("a")), &schema).unwrap().evaluate(&batch).unwrap_err();
    assert_eq!(error.to_string(), r#"the batch has no column "a" of type Int32"#);
}
