//! Any bytes, searched as a file index, give rows of the file or an error.
//!
//! The input is the number of a type, the length of a column's name, that name, and then the index.
#![no_main]

use bytes::Bytes;
use pagehop_fuzz::PAIMON_TYPES;
use pagehop_paimon_format::{FileIndex, Type, TypeKind, Value};
use pagehop_predicate::{Test, ValueSet};

const ROWS: u64 = 5000;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [type_number, name_len, rest @ ..] = input else { return };
    let Some((name, container)) = rest.split_at_checked(usize::from(*name_len)) else { return };
    let Ok(name) = str::from_utf8(name) else { return };
    let Ok(index) = FileIndex::parse(Bytes::copy_from_slice(container)) else { return };

    let ty = &PAIMON_TYPES[usize::from(*type_number) % PAIMON_TYPES.len()];
    let key = some_value(ty).key();
    let others = ValueSet::union([ValueSet::above(&key), ValueSet::at_least(key.clone()).complement()]);
    for values in [others.clone().complement(), others, ValueSet::at_least(key)] {
        for null in [false, true] {
            let test = Test::new((), values.clone(), null);
            if let Ok(Some(rows)) = index.rows(name, ty, &test, ROWS) {
                assert!(rows.max().is_none_or(|last| u64::from(last) < ROWS));
            }
        }
    }
});

fn some_value(ty: &Type) -> Value {
    match ty.kind {
        TypeKind::Boolean => Value::Boolean(true),
        TypeKind::Float | TypeKind::Double => Value::Float(1.5),
        TypeKind::VarChar(_) | TypeKind::VarBinary(_) => Value::Bytes(b"b".to_vec()),
        _ => Value::Int(7),
    }
}
