//! System tables against Java's reading of them.

use std::collections::HashSet;
use std::path::Path;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_cast::cast;
use arrow_schema::DataType;
use fastrand::Rng;
use pagehop::{Readable, Revision, ScanOptions, Strings};
use serde_json::Value;

use super::open;
use crate::paimon::answers::{all_rows, interop_folder, names, read_file, tables_in};
use crate::paimon::rows::{assert_same_order, assert_same_rows, lines};
use crate::support::oracle::{self, keep};

const QUERIES_PER_TABLE: usize = 12;

#[test]
fn the_stored_system_tables_are_javas() {
    // They are stored without their data files.
    check_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("system-tables"), |name| name != "ro");
}

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn freshly_written_system_tables_are_javas() {
    check_folder(&interop_folder(), |_| true);
}

fn check_folder(folder: &Path, is_wanted: fn(&str) -> bool) {
    let mut checked = 0;
    for table in tables_in(folder) {
        let Some(answers) = table["system_tables"].as_object() else { continue };
        let table_name = table["name"].as_str().unwrap();
        let folder = folder.join(table_name);
        let random = &mut Rng::with_seed(table_name.bytes().map(u64::from).sum());
        for (name, answer) in answers.iter().filter(|(name, _)| is_wanted(name)) {
            let context = format!("{table_name}${name}");
            let readable = open(&folder.join("table"), name, &Revision::latest()).unwrap();
            let expected = read_file(folder.join("expected").join(answer.as_str().unwrap()));
            let rows = all_rows(readable.scan(&ScanOptions::new().strings(Strings::Utf8)), &context);
            assert_eq!(names(&rows), names(&expected), "{context}");
            if let Readable::System(_) = readable {
                assert_same_types(&rows, &expected, &context);
                assert_same_rows(comparable(&rows, &expected), comparable(&expected, &expected), &context);
            } else {
                assert_same_rows(lines(&rows, &[]), lines(&expected, &[]), &context);
            }
            if rows.num_rows() > 0 {
                let rows = without_blobs(&rows);
                for _ in 0..QUERIES_PER_TABLE {
                    check_query(random, &readable, &rows, &context);
                }
            }
            checked += 1;
        }
    }
    assert!(checked > 0, "no table in {} has system tables", folder.display());
}

/// A blob cannot be compared, and in Arrow it looks like any other binary column.
fn without_blobs(rows: &RecordBatch) -> RecordBatch {
    let others = (0..rows.num_columns()).filter(|&position| !rows.column(position).data_type().is_binary());
    rows.project(&Vec::from_iter(others)).unwrap()
}

fn assert_same_types(ours: &RecordBatch, javas: &RecordBatch, context: &str) {
    for (ours, javas) in ours.schema_ref().fields().iter().zip(javas.schema_ref().fields()) {
        assert!(ours.data_type().equals_datatype(javas.data_type()), "{context}: {ours} is not {javas}");
    }
}

/// A line for each row, without what differs from one of Java's own readings to the next.
fn comparable(batch: &RecordBatch, javas: &RecordBatch) -> Vec<String> {
    let is_branches = batch.column_by_name("branch_name").is_some();
    let mut rows = vec![String::new(); batch.num_rows()];
    for (position, name) in names(batch).iter().enumerate() {
        let cells = match name.as_str() {
            // It is when the folder was last changed, or copied.
            "create_time" if is_branches => continue,
            "file_path" => texts(batch, position, |path| path.rsplit_once("/table/").unwrap().1.to_owned()),
            "options" => {
                texts(batch, position, |json| serde_json::from_str::<Value>(json).unwrap().to_string())
            }
            "min_key" | "max_key" | "min_value_stats" | "max_value_stats" => {
                without_binary(batch, javas, position)
            }
            _ => lines(&batch.project(&[position]).unwrap(), &[]),
        };
        for (row, cell) in rows.iter_mut().zip(cells) {
            *row += &format!("{name}: {cell} | ");
        }
    }
    rows
}

fn texts(batch: &RecordBatch, position: usize, change: impl Fn(&str) -> String) -> Vec<String> {
    let texts = cast(batch.column(position), &DataType::Utf8).unwrap();
    texts.as_string::<i32>().iter().map(|text| format!("{:?}", text.map(&change))).collect()
}

/// Java prints the address of a binary value. So the items that it prints in that way count only as null or not.
fn without_binary(batch: &RecordBatch, javas: &RecordBatch, position: usize) -> Vec<String> {
    let mut binary_items = HashSet::new();
    for text in texts(javas, position, str::to_owned) {
        binary_items
            .extend(text.split(", ").enumerate().filter(|(_, item)| item.contains("[B@")).map(|(at, _)| at));
    }
    texts(batch, position, |text| {
        let mut items: Vec<&str> = text.split(", ").collect();
        for (at, item) in items.iter_mut().enumerate() {
            if binary_items.contains(&at) && !item.contains("null") {
                *item = "binary";
            }
        }
        items.join(", ")
    })
}

/// Random columns under a random filter, against `whole`, which is known to be right.
pub(super) fn check_query(random: &mut Rng, readable: &Readable, whole: &RecordBatch, context: &str) {
    let depth = random.u8(..3);
    let (predicate, truths) = oracle::predicate(random, whole, depth);
    let column_count = random.usize(..=3);
    let columns = random.choose_multiple(0..whole.num_columns(), column_count);
    let expected = keep(&whole.project(&columns).unwrap(), |row| truths[row] == Some(true));
    let context = format!("{context}, {columns:?} where {predicate}");
    let options = ScanOptions::new()
        .columns(names(&expected))
        .filter(predicate)
        .strings(random.choice([Strings::View, Strings::Utf8, Strings::Dictionary]).unwrap())
        .batch_size(random.choice([1, 3, 8192]).unwrap());

    let expected = lines(&expected, &[]);
    let rows = all_rows(readable.scan(&options), &context);
    assert_eq!(rows.schema(), readable.schema(&options).unwrap(), "{context}");
    let Readable::System(table) = readable else {
        return assert_same_rows(lines(&rows, &[]), expected, &context);
    };
    assert_same_order(&lines(&rows, &[]), &expected, &context);
    assert_eq!(table.count(&options).wait().unwrap(), expected.len() as u64, "{context}");
    let limit = random.usize(..=expected.len());
    let first_rows = all_rows(table.scan(&options.limit(limit as u64)), &context);
    assert_same_order(&lines(&first_rows, &[]), &expected[..limit], &context);
}
