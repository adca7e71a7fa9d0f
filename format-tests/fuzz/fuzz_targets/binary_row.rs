//! Any field of any bytes, read as any type, gives an error or a value that can be written and read again.
#![no_main]

use bytes::Bytes;
use pagehop_fuzz::PAIMON_TYPES;
use pagehop_paimon_format::{BinaryRow, Value};

/// Enough for the null bits to take a second slot.
const MAX_FIELDS: usize = 70;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let row = BinaryRow(Bytes::copy_from_slice(input));
    for index in 0..=row.arity().min(MAX_FIELDS) {
        for ty in PAIMON_TYPES.iter() {
            let Ok(value) = row.value(index, ty) else { continue };
            let Some(written) = BinaryRow::from_values(std::slice::from_ref(&value), &[ty]) else { continue };
            let again = written.value(0, ty).unwrap();
            // Keys take all NaNs for equal.
            assert_eq!(again.as_ref().map(Value::key), value.as_ref().map(Value::key), "{ty}");
        }
    }
});
