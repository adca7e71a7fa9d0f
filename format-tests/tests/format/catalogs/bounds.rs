//! The bounds that a table gives an optimiser, against the rows that it gives a scan.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_cast::cast;
use arrow_schema::DataType;
use pagehop::{Revision, ScanOptions, Storage, Table};

use super::folder::files_below;
use crate::paimon::answers::interop_folder;
use crate::support::collect_batches;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    Number(i128),
    Bytes(Vec<u8>),
}

/// Without the nulls.
fn values(array: &ArrayRef) -> Vec<Value> {
    if let Some(decimals) = array.as_primitive_opt::<Decimal128Type>() {
        return decimals.iter().flatten().map(Value::Number).collect();
    }
    if matches!(array.data_type(), DataType::Utf8View | DataType::BinaryView) {
        let bytes = cast(array, &DataType::BinaryView).unwrap();
        return bytes.as_binary_view().iter().flatten().map(|bytes| Value::Bytes(bytes.to_vec())).collect();
    }
    let numbers = cast(array, &DataType::Int64).unwrap();
    numbers.as_primitive::<Int64Type>().iter().flatten().map(|number| Value::Number(number.into())).collect()
}

/// Gives how many of its columns have exact bounds.
fn check(table: &Table) -> usize {
    let options = ScanOptions::new();
    let Ok(batches) = table.scan(&options).and_then(|mut scan| collect_batches(&mut scan)) else { return 0 };
    let mut exact = 0;
    for (position, known) in table.column_bounds(&options).wait().unwrap().into_iter().enumerate() {
        let context = format!("{table:?}, column {position}: {known:?}");
        let arrays = || batches.iter().map(|batch| batch.column(position));
        if known.has_exact_nulls {
            let nulls: usize = arrays().map(|array| array.logical_null_count()).sum();
            assert_eq!(known.nulls, Some(nulls as u64), "{context}");
        }
        let Some(bounds) = &known.bounds else { continue };
        let bounds = values(bounds);
        let found: Vec<_> = arrays().flat_map(values).collect();
        assert!(found.iter().all(|value| (&bounds[0]..=&bounds[1]).contains(&value)), "{context}");
        if known.has_exact_bounds {
            assert!(bounds.iter().all(|bound| found.contains(bound)), "{context}");
            exact += 1;
        }
    }
    exact
}

/// Checks the first and the latest snapshot of each table below `folder` that can be read.
fn check_all(folder: &Path) -> usize {
    let mut exact = 0;
    for file in files_below(folder).iter().filter(|file| file.ends_with("table/schema/schema-0")) {
        let root = folder.join(file.ancestors().nth(2).unwrap());
        for revision in [Revision::snapshot(1), Revision::latest()] {
            if let Ok(table) = Table::open_in(&Storage::default(), &*root, &revision).wait() {
                exact += check(&table);
            }
        }
    }
    exact
}

#[test]
fn bounds_hold_in_the_stored_tables() {
    let folders = ["tables", "newer-tables", "old-tables", "past-tables"]
        .map(|name| Path::new(env!("CARGO_MANIFEST_DIR")).join(name));
    assert!(folders.iter().map(|folder| check_all(folder)).sum::<usize>() > 0);
}

#[test]
#[ignore = "needs tables that Java has written"]
fn bounds_hold_in_javas_tables() {
    assert!(check_all(&interop_folder()) > 50);
}
