//! Second branches, clustered tables and the buckets of manifests: what is skipped and what is refused.

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use pagehop::{ChangeMode, Retractions, Revision, ScanOptions, Table, col};

use super::{expected, location, open, scan};
use crate::paimon::drain;
use crate::paimon::forgery::Forgery;
use crate::paimon::rows::{assert_same_rows, lines};
use crate::support::assert_mentions;
use crate::support::oracle::keep;

#[test]
fn a_filter_on_values_never_hands_a_partition_to_the_other_branch() {
    for name in ["branch_key_in_side", "branch_primary"] {
        let all = expected(name);
        let ids = all.column_by_name("id").unwrap().as_primitive::<Int32Type>();
        let least = ids.iter().flatten().min().unwrap();
        let most = ids.iter().flatten().max().unwrap();
        for id in (least - 100..most + 100).step_by(37) {
            let (rows, _) = scan(name, &ScanOptions::new().filter(col("id").eq(id)));
            assert_same_rows(lines(&rows, &[]), lines(&keep(&all, |row| ids.value(row) == id), &[]), name);
        }
    }
}

#[test]
fn what_would_see_one_branch_alone_is_refused() {
    let table = open("branch_key_in_side");
    let changes =
        table.changes(&Revision::snapshot(0), &Revision::latest(), ChangeMode::Exact).wait().unwrap();
    assert_mentions(drain(changes.scan(&ScanOptions::new())).unwrap_err(), "fallback or primary branch");
    assert_mentions(
        open("branch_level_0").key_lookup(&ScanOptions::new()).unwrap_err(),
        "fallback or primary branch",
    );
}

#[test]
fn branches_with_other_types_are_an_error() {
    let copy = Forgery::of(&location("branch_primary"));
    let newest = format!("schema/schema-{}", copy.open().schema_id());
    let schema = std::fs::read_to_string(copy.root().join(&newest)).unwrap();
    std::fs::write(copy.root().join(newest), schema.replace(r#""STRING""#, r#""BYTES""#)).unwrap();
    assert_mentions(Table::open(copy.root()).unwrap_err(), "the type STRING where the table has BYTES");
}

#[test]
fn a_clustered_table_is_not_compacted() {
    let table = open("clustering_vectors");
    let files = table.files().wait().unwrap();
    let error = drain(table.compact(&files[..1], Retractions::Keep, &ScanOptions::new())).unwrap_err();
    assert_mentions(error, "pk-clustering-override");
}

#[test]
fn manifests_of_other_buckets_are_not_read() {
    const NAME: &str = "manifest_buckets_rescaled";
    let table = open(NAME);
    let all = expected(NAME);
    let ids = all.column_by_name("id").unwrap().as_primitive::<Int32Type>();
    for id in ids.values().iter().step_by(23).copied() {
        let options = ScanOptions::new().filter(col("id").eq(id));
        let (rows, _) = drain(table.scan(&options)).unwrap();
        assert_same_rows(lines(&rows, &[]), lines(&keep(&all, |row| ids.value(row) == id), &[]), NAME);

        let pruned = table.explain(&options).wait().unwrap().pruned;
        assert!(2 * pruned.manifests_skipped > pruned.manifests, "{pruned:?}");
        assert_eq!(table.explain(&options.use_indexes(false)).wait().unwrap().pruned.manifests_skipped, 0);
    }
}
