//! ORC files that Java wrote by `files/WriteOrc.java`.
//!
//! The long one has three stripes with row groups of 1,000 rows and chunks of 4 KiB, so runs and chunks cross the edges
//! of row groups in every stream. It was written in Los Angeles. The short one is not compressed.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use pagehop::{Metrics, Revision, ScanOptions, SkipReason, Storage, StorageOptions, Strings, Table};
use serde_json::json;

use super::{check_ways_to_read, count_errors_under_damage, placed, read};
use crate::paimon::drain;
use crate::paimon::laid_out::{LaidOut, Served};
use crate::paimon::rows::assert_same_order;
use crate::support::{collect_batches, matching};

const ROWS: i64 = 20_000;

fn file(name: &str) -> Vec<u8> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format/paimon/formats/files");
    std::fs::read(folder.join(name)).unwrap()
}

fn table_of(content: &[u8], rows: i64) -> LaidOut {
    let spot = json!([{ "id": 20, "name": "x", "type": "INT" }, { "id": 21, "name": "y", "type": "STRING" }]);
    let columns = [
        ("word", json!("STRING")),
        ("flag", json!("BOOLEAN")),
        ("tiny", json!("TINYINT")),
        ("sparse", json!("INT")),
        ("price", json!("DECIMAL(12, 2)")),
        ("ratio", json!("DOUBLE")),
        ("moment", json!("TIMESTAMP(6)")),
        ("code", json!("CHAR(4)")),
        ("items", json!({ "type": "ARRAY", "element": "STRING" })),
        ("spot", json!({ "type": "ROW", "fields": spot })),
        ("tags", json!({ "type": "MAP", "key": "INT", "value": "BIGINT" })),
    ];
    LaidOut::new(&[], &[placed("orc", content, 0..rows)]).with_schema(|schema| {
        let fields = schema["fields"].as_array_mut().unwrap();
        for (name, ty) in columns {
            fields.push(json!({ "id": fields.len(), "name": name, "type": ty }));
        }
    })
}

fn long_table() -> LaidOut {
    table_of(&file("long.orc"), ROWS)
}

#[test]
fn every_kind_of_stream_is_read_from_within_a_stripe_in_each_type_of_string() {
    let table = long_table();
    let expected = [
        r#""7011" | "949ba" | "w2-3" | "true" | "122" | null | "25.00" | "35.0" | "290174400000000" Microsecond
           | "c3" | null | ["701", "y0"] | [["4", "7011"]] | "7011""#,
        r#""19627" | "272ed5" | "w6-1" | "false" | "85" | null | "88.00" | "98.0" | "1380196800250001" Microsecond
           | "c7" | ["i2", null, "i4"] | ["1962", "y1"] | [] | "19627""#,
    ];
    let expected = expected.map(|row| Vec::from_iter(row.split_whitespace()).join(" "));
    for strings in [Strings::View, Strings::Utf8, Strings::Dictionary] {
        let (rows, _) =
            read(&table.open(), &matching("id IN (7011, 19627)").strings(strings).row_numbers("row"));
        assert_eq!(rows, expected);
    }
}

#[test]
fn timestamps_keep_the_wall_clock_time_of_their_writer() {
    let (rows, _) = drain(long_table().open().scan(&ScanOptions::new().columns(["moment"]))).unwrap();
    let noon_of = |id: i64| (id - 3653) * 86_400_000_000 + 43_200_000_000 + id % 3 * 250_001;
    let moments = rows["moment"].as_primitive::<TimestampMicrosecondType>();
    assert!(moments.values().iter().copied().eq((0..ROWS).map(noon_of)));
}

#[test]
fn each_row_group_read_alone_has_the_rows_that_reading_from_the_start_gives() {
    let laid_out = long_table();
    let table = laid_out.open();
    let (all, _) = read(&table, &ScanOptions::new().use_indexes(false));
    for start in (0..all.len()).step_by(1000) {
        let (group, metrics) = read(&table, &matching(&format!("id BETWEEN {start} AND {}", start + 999)));
        assert_same_order(&group, &all[start..start + 1000], "a row group");
        assert_eq!((metrics.rows_skipped.by(SkipReason::Filter), metrics.indexes_rejected), (0, 0));
    }
}

#[test]
fn all_ways_to_read_agree() {
    let table = long_table();
    let options = ScanOptions::new().columns(["id", "s", "items", "spot.y"]).row_numbers("row");
    check_ways_to_read(&Storage::default(), table.root().into(), &options);
    check_ways_to_read(
        &Served::new(table.root()).storage(),
        "table".into(),
        &options.columns(["word", "price"]),
    );
}

#[test]
fn statistics_skip_rows_and_never_one_that_passes() {
    let laid_out = long_table();
    let table = laid_out.open();
    // Each filter, and how many rows its statistics leave to be read at most.
    for (filter, most_read) in [
        ("word = 'w4-2'", 3000),
        ("price BETWEEN 30 AND 31", 1000),
        ("price < -9.99", 1000),
        // The NaN is greater than all, and its row group has bounds that do not show it.
        ("ratio > 99", 2000),
        ("moment = '1990-01-01 12:00:00.500002'", 2000),
        ("sparse > 19000", 1000),
        ("spot.x = 1500", 1000),
        ("spot.y IS NULL", ROWS),
        ("code = 'c1'", ROWS),
        ("flag", ROWS),
        ("id < 10 OR word > 'w6'", 3000),
    ] {
        let options = matching(filter).columns(["id"]);
        let (expected, unskipped) = read(&table, &options.clone().use_indexes(false));
        let (rows, metrics) = read(&table, &options);
        assert!(!expected.is_empty(), "{filter}");
        assert_same_order(&rows, &expected, filter);
        let rows_read = |metrics: &Metrics| metrics.rows + metrics.rows_skipped.by(SkipReason::Filter);
        assert_eq!(rows_read(&unskipped), ROWS as u64, "{filter}");
        assert!(rows_read(&metrics) <= most_read as u64, "{filter}: {metrics:?}");
    }
}

#[test]
fn the_empty_statistics_of_a_file_without_a_row_index_are_not_believed() {
    let table = table_of(&file("unindexed.orc"), 20);
    let (rows, _) = read(&table.open(), &matching("id = 3 AND word IS NOT NULL").columns(["code"]));
    assert_eq!(rows, [r#""c3""#]);
}

#[test]
fn only_the_wanted_chunks_of_the_wanted_streams_are_read() {
    let table = long_table();
    let bytes_read = |options: ScanOptions| read(&table.open(), &options).1.bytes_read;
    let texts = || ScanOptions::new().columns(["s"]);
    let all = bytes_read(texts());
    assert!(all <= file("long.orc").len() as u64 + 1000, "{all}");
    assert!(bytes_read(ScanOptions::new().columns(["word", "spot.y"])) < all / 4);
    assert!(bytes_read(texts().limit(10)) < all / 4);

    let (_, one_group) = read(&table.open(), &matching("id = 12345").columns(["s"]));
    assert!(one_group.bytes_read < all / 4, "{one_group:?}");
    assert_eq!((one_group.row_groups_read, one_group.row_groups_skipped.by(SkipReason::Statistics)), (1, 2));
    assert_eq!(one_group.rows_skipped.by(SkipReason::PageIndex), 7000);
    assert!(bytes_read(matching("id = 12345").columns(["s"]).use_indexes(false)) >= all);
}

#[test]
fn a_store_gets_few_requests() {
    let table = long_table();
    let served = Served::new(table.root());
    let storage = Storage::new(StorageOptions::new().store(served.clone()).tail_size(4096));
    let table = Table::open_in(&storage, "table", &Revision::latest()).wait().unwrap();
    let requests_before = served.log().requests;
    assert_eq!(read(&table, &ScanOptions::new()).0.len() as i64, ROWS);
    // Three files of manifests, the tail, and the footer and the data of each stripe.
    assert!(served.log().requests - requests_before <= 3 + 1 + 3 * 2);
}

#[test]
fn batches_keep_to_the_budget() {
    let table = long_table();
    let options = ScanOptions::new().memory(64 << 10).strings(Strings::Utf8).columns(["s", "items", "tags"]);
    let batches = collect_batches(&mut table.open().scan(&options).unwrap()).unwrap();
    assert_eq!(batches.iter().map(|batch| batch.num_rows() as i64).sum::<i64>(), ROWS);
    assert!(batches.iter().all(|batch| batch.get_array_memory_size() <= 16 << 10));
}

#[test]
fn damage_is_an_error_that_names_the_file() {
    let path = "bucket-0/data-0.orc";
    let short = file("short.orc");
    assert!(count_errors_under_damage(&table_of(&short, 1100), path, &short, &ScanOptions::new(), 300) > 100);
    // With a limit, the row index is read too.
    let options = ScanOptions::new().limit(1001);
    assert!(count_errors_under_damage(&long_table(), path, &file("long.orc"), &options, 100) > 10);
}
