//! Commands on folders, globs and lists of files.

use std::fs;

use crate::folder::{Folder, assert_mentions, integers};

/// Four files of two ids each in `sales`, partitioned by `year` and `shop`. Only the last has `extra`.
fn with_sales() -> Folder {
    let folder = Folder::empty();
    folder.write_parquet("sales/year=2024/shop=007/part.parquet", [("id", integers([0, 1]))]);
    folder.write_parquet("sales/year=2024/shop=a%2Fb/part.parquet", [("id", integers([2, 3]))]);
    folder.write_parquet("sales/year=2025/shop=007/part.parquet", [("id", integers([4, 5]))]);
    folder.write_parquet(
        "sales/year=2025/shop=__HIVE_DEFAULT_PARTITION__/part.parquet",
        [("id", integers([6, 7])), ("extra", integers([60, 70]))],
    );
    folder.write("sales/_SUCCESS", "");
    folder.write("sales/year=2024/shop=007/.part.parquet.crc", "a checksum");
    folder
}

/// The lines of a scan as CSV, the header first.
fn csv(folder: &Folder, arguments: &str) -> Vec<String> {
    folder.ok(&format!("scan {arguments} --format csv")).lines().map(String::from).collect()
}

#[test]
fn a_folder_scans_like_a_file_with_its_partitions_as_columns() {
    let folder = with_sales();
    let expected = ["id,extra,shop,year", "0,,\"007\",2024", "2,,\"a/b\",2024", "6,60,,2025"];
    assert_eq!(csv(&folder, "sales --where (id=0)OR(id=2)OR(id=6)"), expected);
    assert_eq!(folder.ok("count sales"), "8\n");
    assert_eq!(folder.ok("count sales --where shop='007'"), "4\n");
    assert_eq!(folder.ok("count sales --where id>2 --limit 4"), "4\n");
}

#[test]
fn globs_and_lists_choose_files_in_their_order() {
    let folder = with_sales();
    assert_eq!(csv(&folder, "sales/*/shop=0*/*.parquet --columns id"), ["id", "0", "1", "4", "5"]);
    let list = "sales/year=2025/shop=007/part.parquet sales/year=2024";
    assert_eq!(
        csv(&folder, &format!("{list} --columns id,year --limit 3")),
        ["id,year", "4,2025", "5,2025", "0,2024"]
    );
    folder.fails("scan sales/*.orc", 1, "sales/*.orc");
    folder.fails("scan sales missing", 1, "missing");
}

#[test]
fn a_filter_on_a_partition_keeps_other_files_closed() {
    let folder = with_sales();
    folder.write("sales/year=2024/shop=007/part.parquet", "not Parquet at all");
    folder.fails("count sales", 1, "year=2024/shop=007/part.parquet: not a Parquet file");

    assert_eq!(
        csv(&folder, "sales --where year=2025 --columns id --stats stats"),
        ["id", "4", "5", "6", "7"]
    );
    assert_eq!(folder.read_json("stats")["files_read"], 2);
    let plan = folder.ok("explain sales --where year=2025");
    assert_mentions(&plan, "1 skipped by their partitions\nFiles: 2 to read\n");
    assert_mentions(&plan, "year=2025/shop=007/part.parquet: 2 rows\nRow group 0 (rows 0..2)");
}

#[test]
fn partitions_take_a_given_type_or_are_switched_off() {
    let folder = with_sales();
    let first_row = |flags: &str| csv(&folder, &format!("sales/*/shop=007 --limit 1 {flags}"));
    assert_eq!(
        first_row("--partition-type year=string --partition-type shop=int8"),
        ["id,shop,year", "0,7,\"2024\""]
    );
    assert_eq!(first_row("--no-partitions"), ["id", "0"]);

    folder.fails("scan sales --partition-type yaer=string", 2, "\"yaer\", but there is no partition");
    folder.fails("scan sales --partition-type year=number", 2, "--partition-type: \"number\" is no type");
    let contradictory = folder.run("scan sales --no-partitions --partition-type year=string");
    assert_eq!(contradictory.status.code(), Some(2));
}

#[test]
fn a_single_file_has_partitions_only_if_one_is_given_a_type() {
    let folder = with_sales();
    let file = "sales/year=2025/shop=007/part.parquet --limit 1";
    assert_eq!(csv(&folder, file), ["id", "4"]);
    assert_eq!(
        csv(&folder, &format!("{file} --partition-type shop=string")),
        ["id,shop,year", "4,\"007\",2025"]
    );
}

#[test]
fn rows_come_with_their_file_and_position() {
    let folder = with_sales();
    let lines = csv(&folder, "sales --where id=5 --columns id --file-names file --row-numbers row");
    assert_eq!(lines[0], "id,file,row");
    assert!(lines[1].ends_with("sales/year=2025/shop=007/part.parquet\",1"), "{lines:?}");
}

#[test]
fn the_flags_for_resources_change_no_row() {
    let folder = with_sales();
    let flags = "--threads 3 --open-files 1 --batch-size 1 --memory 1MiB --no-index --strings dictionary";
    assert_eq!(csv(&folder, &format!("sales {flags}")), csv(&folder, "sales"));
}

#[test]
#[cfg(unix)]
fn open_files_keeps_a_scan_within_the_limit_of_its_process() {
    let folder = Folder::empty();
    for number in 0..64 {
        folder.write_parquet(&format!("many/{number}.parquet"), [("id", integers(0..5000))]);
    }
    let script =
        r#"ulimit -n 12 && exec "$0" scan many --threads 32 --open-files 2 --format null --stats stats"#;
    let mut shell = std::process::Command::new("sh");
    shell.current_dir(folder.path("")).args(["-c", script, env!("CARGO_BIN_EXE_pagehop")]);
    let output = shell.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(folder.read_json("stats")["rows"], 64 * 5000);
}

#[test]
fn flags_that_a_dataset_cannot_follow_are_refused_by_name() {
    let folder = with_sales();
    let mut deletes = Vec::new();
    pagehop::roaring::RoaringBitmap::new().serialize_into(&mut deletes).unwrap();
    folder.write("deletes", deletes);
    for (line, named) in [
        ("scan sales --rows 1..2", "rows and deletes"),
        ("scan sales --deletes deletes", "deletes"),
        ("scan sales --snapshot 1", "snapshots"),
        ("scan sales --as-of 2030-01-01", "snapshots"),
        ("inspect sales --tag x", "tags"),
        ("verify sales --branch x", "branch"),
    ] {
        folder.fails(line, 2, named);
    }
}

#[test]
fn output_never_replaces_an_input_or_lands_among_them() {
    let folder = with_sales();
    let file = "sales/year=2024/shop=007/part.parquet";
    let before = folder.read(file);
    let url = format!("file://{}", folder.path("sales").display());
    for line in [
        "sales --output sales/all.parquet".to_owned(),
        "sales --stats sales/year=2024/stats.json".to_owned(),
        "sales/year=2025 sales/year=2024 --output sales/year=2025/../year=2024/all.csv".to_owned(),
        "sales/*/*/*.parquet --output sales/year=2024/shop=007/all.parquet".to_owned(),
        "sales/year=* --output sales/year=2024/all.csv".to_owned(),
        "sales/year={2024,2025} --output sales/year=2024/all.csv".to_owned(),
        format!("sales --where year=2025 --output {file}"),
        format!("sales/year=2025 {file} --output {file}"),
        format!("{url} --output sales/all.parquet"),
        format!("{url}/year=2024/shop=%3007/part.parquet --output {file}"),
    ] {
        folder.fails(&format!("scan {line}"), 2, "cannot be its output");
    }
    assert_eq!(folder.read(file), before);

    // Beside the inputs is not among them.
    folder.ok("scan sales/*/*/*.parquet --output sales/year=2024/all.parquet");
    folder.ok("scan sales/*/*/*.parquet --output sales/year=2024/shop=007/all.csv");
    folder.ok("scan sales/year=2025 --output sales/year=2025/../../all.parquet");
    assert_eq!(folder.ok("count all.parquet"), "4\n");
}

#[test]
#[cfg(unix)]
fn output_does_not_reach_an_input_through_a_link() {
    use std::os::unix::fs::symlink;
    let folder = Folder::empty();
    folder.write_parquet("elsewhere/real.parquet", [("id", integers([1]))]);
    fs::create_dir(folder.path("links")).unwrap();
    symlink("../elsewhere", folder.path("links/folder")).unwrap();
    folder.fails("scan links --output elsewhere/real.parquet", 2, "cannot be its output");
    folder.fails("scan links --output links/folder/new.parquet", 2, "cannot be its output");
}

#[test]
fn inspect_shows_the_united_columns_and_the_files() {
    let report = with_sales().ok("inspect sales --partition-type year=int16");
    assert!(report.starts_with("Dataset: 4 files, 8 rows, "), "{report}");
    assert_mentions(&report, "Partitioned by: shop, year");
    assert_mentions(&report, "extra   Int64\nshop    Utf8View\nyear    Int16\n");
    assert_mentions(&report, "year=2024/shop=a%2Fb/part.parquet\n");
}

#[test]
fn verify_goes_through_every_file() {
    let folder = with_sales();
    assert!(folder.ok("verify sales").starts_with("ok: 8 rows"));

    let damaged = ["year=2024/shop=007/part.parquet", "year=2025/shop=007/part.parquet"];
    for name in damaged {
        let path = folder.path("sales").join(name);
        let mut bytes = fs::read(&path).unwrap();
        bytes[4..12].fill(0xFF);
        fs::write(path, bytes).unwrap();
    }
    let output = folder.run("verify sales");
    assert_eq!(output.status.code(), Some(1));
    for name in damaged {
        assert_mentions(&String::from_utf8_lossy(&output.stderr), name);
    }
}
