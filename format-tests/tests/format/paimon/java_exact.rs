//! Exact changes between the snapshots of Java's tables, against the rows that Java reads from both.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use pagehop::{ChangeMode, Revision, ScanOptions, Storage, Table, col};
use serde_json::Value;

use super::answers::{has_other_branch, interop_folder, read_file, tables_in, texts};
use super::rows::{assert_same_rows, lines};
use super::{drain, samples};

#[test]
fn exact_changes_lead_from_javas_rows_to_javas_rows_in_the_samples() {
    check_folder(&samples());
}

#[test]
#[ignore = "needs tables from format-tests/paimon/generate, in the folder PAGEHOP_INTEROP"]
fn exact_changes_lead_from_javas_rows_to_javas_rows() {
    check_folder(&interop_folder());
}

/// Goes on after a table fails, so that one run names all that do.
fn check_folder(folder: &Path) {
    let mut failed = Vec::new();
    let mut pairs = 0;
    let mut changes = 0;
    for entry in tables_in(folder) {
        let name = entry["name"].as_str().unwrap();
        match catch_unwind(AssertUnwindSafe(|| check_table(folder.join(name), &entry))) {
            Ok(counts) => {
                pairs += counts.len();
                changes += counts.iter().sum::<usize>();
            }
            Err(_) => failed.push(name.to_owned()),
        }
    }
    assert!(failed.is_empty(), "{failed:?}");
    assert!(changes > 0);
    println!("{pairs} pairs of snapshots had {changes} changes");
}

/// A snapshot, as Java reads it.
struct State {
    id: i64,
    /// The JSON of its schema.
    schema: Value,
    rows: RecordBatch,
}

/// Checks each step, and the whole history in both directions. Returns how many changes each pair has.
fn check_table(folder: PathBuf, entry: &Value) -> Vec<usize> {
    let location = folder.join("table");
    let storage = Storage::default();
    let open = |revision| Table::open_in(&storage, location.as_path(), &revision).wait().unwrap();
    let mut states = Vec::new();
    for read in entry["reads"].as_array().unwrap() {
        let Some(id) = read["snapshot"].as_i64() else { continue };
        let schema = location.join(format!("schema/schema-{}", open(Revision::snapshot(id)).schema_id()));
        states.push(State {
            id,
            schema: serde_json::from_slice(&fs::read(schema).unwrap()).unwrap(),
            rows: read_file(folder.join("expected").join(read["expected"].as_str().unwrap())),
        });
    }
    let Some(first) = states.first() else { return Vec::new() };
    let empty = State { id: 0, schema: first.schema.clone(), rows: first.rows.slice(0, 0) };

    let mut pairs = vec![(&empty, first)];
    pairs.extend(states.iter().zip(&states[1..]));
    if let [first, .., last] = &states[..] {
        pairs.push((last, first));
    }
    if let [first, _, .., last] = &states[..] {
        pairs.push((first, last));
    }
    // Both sides are read with the newer options, for which Java has no answer on the older side.
    pairs.retain(|(from, to)| from.schema["options"] == to.schema["options"]);

    let table = open(Revision::latest());
    if has_other_branch(&table) {
        return Vec::new();
    }
    pairs.into_iter().map(|(from, to)| check_pair(&table, entry, from, to)).collect()
}

fn check_pair(table: &Table, entry: &Value, from: &State, to: &State) -> usize {
    let context = format!("{} from {} to {}", entry["name"], from.id, to.id);
    let columns = unaltered_columns(from, to);
    let unordered = texts(&entry["unordered_columns"]);
    let lines_of = |batch: &RecordBatch, columns: &[&str]| {
        let positions: Vec<_> =
            columns.iter().map(|name| batch.schema_ref().index_of(name).unwrap()).collect();
        lines(&batch.project(&positions).unwrap(), &unordered)
    };

    let changes = table.changes(&Revision::snapshot(from.id), &Revision::snapshot(to.id), ChangeMode::Exact);
    let options = ScanOptions::new().column_paths(columns.iter().copied().map(col));
    let changes = match drain(changes.wait().and_then(|changes| changes.scan(&options))) {
        Ok((changes, _)) => changes,
        Err(error) => {
            // Scans may pass over a damaged file, but exact changes would then report its rows as deleted.
            let ignores_files = table.options().keys().any(|name| name.starts_with("scan.ignore-"));
            assert!(ignores_files && error.to_string().contains(".parquet: "), "{context}: {error}");
            return 0;
        }
    };
    let kinds = lines_of(&changes, &["_row_kind"]);
    let kinds: Vec<&str> = kinds.iter().map(|kind| kind.trim_matches('"')).collect();

    let mut removed = Vec::new();
    let mut added = Vec::new();
    for (kind, row) in kinds.iter().zip(lines_of(&changes, &columns)) {
        if kind.starts_with('-') { removed.push(row) } else { added.push(row) }
    }
    let applied = apply(lines_of(&from.rows, &columns), &removed, &added, &context);
    assert_same_rows(applied, lines_of(&to.rows, &columns), &context);

    let key = texts(&to.schema["primaryKeys"]);
    if !key.is_empty() && key.iter().all(|name| columns.contains(name)) {
        check_updates_are_paired(&kinds, &lines_of(&changes, &key), &context);
        // Lists that differ only in their order are shown alike, yet are a change.
        // So are maps, whose entries Java reorders when it compacts Avro files.
        let reorders_maps =
            ["avro_nested_merged", "formats_changed_merged"].iter().any(|name| entry["name"] == *name);
        if unordered.is_empty() && !reorders_maps {
            let removed: HashSet<_> = removed.iter().collect();
            assert_eq!(added.iter().find(|row| removed.contains(row)), None, "{context}: an unchanged row");
        }
    }
    kinds.len()
}

/// Java reads each snapshot in its own schema, so only the columns that are the same in both can be compared.
fn unaltered_columns<'a>(from: &State, to: &'a State) -> Vec<&'a str> {
    let earlier = from.schema["fields"].as_array().unwrap();
    let fields = to.schema["fields"].as_array().unwrap().iter();
    fields.filter(|field| earlier.contains(field)).map(|field| field["name"].as_str().unwrap()).collect()
}

fn apply(rows: Vec<String>, removed: &[String], added: &[String], context: &str) -> Vec<String> {
    let mut to_remove: HashMap<&str, usize> = HashMap::new();
    for row in removed {
        *to_remove.entry(row).or_default() += 1;
    }
    let mut result = added.to_vec();
    for row in rows {
        match to_remove.get_mut(row.as_str()) {
            Some(count) if *count > 0 => *count -= 1,
            _ => result.push(row),
        }
    }
    assert_eq!(to_remove.iter().find(|(_, count)| **count > 0), None, "{context}: no such row to remove");
    result
}

fn check_updates_are_paired(kinds: &[&str], keys: &[String], context: &str) {
    let count = |wanted: &str| kinds.iter().filter(|kind| **kind == wanted).count();
    assert_eq!(count("-U"), count("+U"), "{context}");
    for row in (0..kinds.len()).filter(|&row| kinds[row] == "-U") {
        assert_eq!((kinds.get(row + 1), keys.get(row + 1)), (Some(&"+U"), Some(&keys[row])), "{context}");
    }
}
