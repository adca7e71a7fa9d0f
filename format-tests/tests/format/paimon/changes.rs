//! Changes between two snapshots: their cost, their columns and their ends. `histories` has the random key tables.

use std::collections::BTreeMap;
use std::fs;

use fastrand::Rng;
use pagehop::roaring::RoaringBitmap;
use pagehop::{ChangeLayout, ChangeMode, Changes, ErrorKind, Revision, ScanOptions, Split, Storage, Table};

use super::histories::{Change, changes_in};
use super::rows::lines;
use super::writer::{File, Record, Written};
use super::{drain, sample};
use crate::support::{assert_mentions, matching, seeds};

fn between(table: &Table, from: i64, to: i64, mode: ChangeMode) -> Changes {
    table.changes(&Revision::snapshot(from), &Revision::snapshot(to), mode).wait().unwrap()
}

fn named(name: &str, file: File) -> File {
    File { name: Some(format!("{name}.parquet")), ..file }
}

/// Key 1 is updated, 2 deleted and 5 inserted. Key 3 is written again as it was.
fn edited() -> Written {
    let base = named("base", File::of_keys(0..4, 1, 5));
    let record = |key, value, kind| Record {
        values: [Some(key), Some(value), Some(1)],
        sequence_number: 1 + key,
        kind,
    };
    let edits = File {
        records: vec![record(1, 7, 2), record(2, 1, 3), record(3, 1, 0), record(5, 8, 0)],
        ..File::default()
    };
    let written = Written::new(&[], std::slice::from_ref(&base));
    written.commit(2, &[base, named("edits", edits)]);
    written
}

fn shown(changes: &Changes, options: &ScanOptions) -> Vec<String> {
    let (rows, _) = drain(changes.scan(options)).unwrap();
    lines(&rows, &[]).iter().map(|line| line.replace('"', "")).collect()
}

#[test]
fn exact_changes_read_only_the_pages_of_the_touched_keys() {
    let base = named("base", File::of_keys(0..5000, 1, 5));
    let update = named("update", File::of_keys([1000, 1001, 4000], 2, 4));
    let elsewhere = named("elsewhere", File::of_keys(9000..14_000, 1, 5));
    let hidden = File { deleted: RoaringBitmap::from_iter([1000, 1001, 4000]), ..base.clone() };
    for (options, later_base) in [(&[][..], &base), (&[("deletion-vectors.enabled", "true")], &hidden)] {
        let written = Written::new(options, &[base.clone(), elsewhere.clone()]);
        written.commit(2, &[later_base.clone(), elsewhere.clone(), update.clone()]);
        let (rows, metrics) =
            drain(between(&written.open(), 1, 2, ChangeMode::Exact).scan(&ScanOptions::new())).unwrap();
        assert_eq!(rows.num_rows(), 6);
        // Of 1,005 pages: in each of three places, two to find the keys, three to merge them and three for values.
        assert!(metrics.pages_read <= 3 * 8 + 1, "{metrics:?}");
    }
}

#[test]
fn columns_and_filters_choose_the_rows_that_are_compared() {
    let written = edited();
    let changes = between(&written.open(), 1, 2, ChangeMode::Exact);
    let all = ["-U | 1 | 1 | 1", "+U | 1 | 7 | 1", "-D | 2 | 1 | 1", "+I | 5 | 8 | 1"];
    assert_eq!(shown(&changes, &ScanOptions::new().batch_size(1)), all);
    assert_eq!(shown(&changes, &ScanOptions::new().limit(3)), all[..3]);
    assert_eq!(
        shown(&changes, &ScanOptions::new().columns(["b", "_row_kind", "k"])),
        ["-D | 1 | 2", "+I | 1 | 5"]
    );
    assert_eq!(shown(&changes, &matching("a = 1")), ["-D | 1 | 1 | 1", "-D | 2 | 1 | 1"]);
    assert_eq!(shown(&changes, &matching("_row_kind LIKE '+%' AND k < 5")), ["+U | 1 | 7 | 1"]);

    let binlog = changes.with_layout(ChangeLayout::Binlog);
    assert_eq!(
        shown(&binlog, &matching("rowkind != '-D'").columns(["a"]).batch_size(1)),
        ["+U | [1, 7]", "+I | [8]"]
    );

    assert_mentions(
        changes.scan(&matching("_row_kind = '+I' OR k = 1")).unwrap_err(),
        "_row_kind and another column",
    );
    assert_mentions(changes.scan(&ScanOptions::new().row_numbers("row")).unwrap_err(), "row number");
    assert_mentions(changes.plan(&matching("nope = 1")).wait().unwrap_err(), "nope");
}

#[test]
fn columns_and_filters_that_come_after_planning_apply_to_the_changes() {
    let written = edited();
    let changes = between(&written.open(), 1, 2, ChangeMode::Exact);
    let split = changes.plan(&ScanOptions::new()).wait().unwrap().remove(0);
    let read = |split: &Split, options: &ScanOptions| {
        let split = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
        let (rows, _) = drain(split.read(&Storage::default(), options)).unwrap();
        assert_eq!(rows.schema(), split.schema().unwrap());
        lines(&rows, &[]).join(", ").replace('"', "")
    };
    assert_eq!(read(&split.with_columns(["k"]), &ScanOptions::new()), "-U | 1, +U | 1, -D | 2, +I | 5");
    assert_eq!(read(&split.with_columns(["k"]), &matching("a = 1")), "-U | 1, -D | 2");

    let of_keys = changes.plan(&ScanOptions::new().columns(["k"])).wait().unwrap().remove(0);
    assert_mentions(of_keys.with_columns(["a"]).schema().unwrap_err(), "\"a\"");
    assert_mentions(of_keys.read(&Storage::default(), &matching("a = 1")).unwrap_err(), "when planning");
}

#[test]
fn the_audit_log_of_a_snapshot_keeps_winning_retractions() {
    let written = edited();
    let expected = ["+I | 0", "+U | 1", "-D | 2", "+I | 3", "+I | 5"];
    assert_eq!(shown(&written.open().audit_log(), &ScanOptions::new().columns(["k"])), expected);
    assert_eq!(shown(&written.open().binlog(), &matching("k = 2").columns(["a"])), ["-D | [1]"]);
}

#[test]
fn stored_records_come_in_commit_order_in_scans_and_in_splits() {
    let table = Table::open(&*sample("accounts")).unwrap();
    let latest = table.snapshot_id().unwrap();
    let options = ScanOptions::new();
    let one_by_one: Vec<_> = (1..=latest)
        .flat_map(|id| shown(&between(&table, id - 1, id, ChangeMode::Delta), &options))
        .collect();
    let all = between(&table, 0, latest, ChangeMode::Delta);
    assert!(one_by_one.iter().any(|line| line.starts_with("-D")));
    assert_eq!(shown(&all, &options.clone().threads(3).split_size(1)), one_by_one);

    let by_key = |lines: Vec<String>| {
        let mut by_key: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for line in lines.iter().map(|line| line.replace('"', "")) {
            by_key.entry(line.split(" | ").nth(1).unwrap().to_owned()).or_default().push(line);
        }
        by_key
    };
    let splits = all.plan(&options.clone().split_size(1)).wait().unwrap();
    assert!(splits.len() > 1);
    let mut found = BTreeMap::new();
    for split in splits {
        let split = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
        found.extend(by_key(lines(&drain(split.read(&Storage::default(), &options)).unwrap().0, &[])));
    }
    assert_eq!(found, by_key(one_by_one));
}

#[test]
fn the_ends_are_snapshots_tags_or_times_and_say_why_they_are_missing() {
    let written = edited();
    written.commit(3, &[]);
    fs::create_dir(written.path("tag")).unwrap();
    fs::copy(written.path("snapshot/snapshot-1"), written.path("tag/tag-first")).unwrap();
    let table = written.open();
    let ends = |from: Revision, to: Revision, mode| {
        let changes = table.changes(&from, &to, mode).wait()?;
        Ok::<_, pagehop::Error>((changes.from_snapshot(), changes.to_snapshot()))
    };
    assert_eq!(ends(Revision::as_of(0), Revision::as_of(2), ChangeMode::Exact).unwrap(), (0, 2));

    fs::remove_file(written.path("snapshot/snapshot-1")).unwrap();
    assert_eq!(ends(Revision::tag("first"), Revision::latest(), ChangeMode::Exact).unwrap(), (1, 3));
    assert_eq!(ends(Revision::snapshot(1), Revision::latest(), ChangeMode::Delta).unwrap(), (1, 3));
    for (from, mode) in [
        (Revision::snapshot(1), ChangeMode::Exact),
        (Revision::as_of(1), ChangeMode::Exact),
        (Revision::snapshot(0), ChangeMode::Delta),
    ] {
        assert_eq!(ends(from, Revision::latest(), mode).unwrap_err().kind(), ErrorKind::Expired);
    }
    assert_mentions(
        ends(Revision::snapshot(2), Revision::snapshot(4), ChangeMode::Exact).unwrap_err(),
        "not yet committed",
    );
    assert_mentions(
        ends(Revision::snapshot(3), Revision::snapshot(2), ChangeMode::Delta).unwrap_err(),
        "only exact changes can go back",
    );
    assert_mentions(
        ends(Revision::snapshot(-1), Revision::latest(), ChangeMode::Delta).unwrap_err(),
        "no snapshot -1",
    );
    assert_mentions(
        ends(Revision::latest().on_branch("b"), Revision::latest(), ChangeMode::Exact).unwrap_err(),
        "branch",
    );
}

/// How many times a table has each row, of few that there can be.
type Counts = BTreeMap<[Option<i64>; 3], i64>;

fn live_records(file: &File) -> impl Iterator<Item = &Record> {
    (0..).zip(&file.records).filter(|(row, _)| !file.deleted.contains(*row)).map(|(_, record)| record)
}

/// One commit to an append table: an append, a delete by vector, a compaction or the loss of a file.
fn change_files(files: &mut Vec<File>, id: i64, random: &mut Rng) {
    let mut records = Vec::new();
    let chosen = random.usize(..files.len().max(1));
    match random.u8(..5) {
        0 if !files.is_empty() => {
            let file = &mut files[chosen];
            file.deleted.extend((0..file.records.len() as u32).filter(|_| random.u8(..4) == 0));
        }
        1 => {
            for file in files.split_off(chosen) {
                records.extend(live_records(&file).cloned());
            }
            if random.bool() {
                random.shuffle(&mut records);
            }
        }
        2 if !files.is_empty() => {
            files.remove(chosen);
        }
        _ => {
            for _ in 0..random.usize(1..300) {
                let values = [Some(random.i64(0..40)), random.choice([None, Some(0)]).unwrap(), Some(1)];
                records.push(Record { values, sequence_number: id, kind: 0 });
            }
        }
    }
    if !records.is_empty() {
        files.push(named(&format!("file-{id}"), File { records, ..File::default() }));
    }
}

#[test]
fn an_append_table_gives_the_least_changes_between_any_two_snapshots() {
    for seed in seeds(0..4) {
        let random = &mut Rng::with_seed(seed);
        let written =
            Written::without_commits(&[], &[("bucket", "-1"), ("deletion-vectors.enabled", "true")]);
        let mut files = Vec::new();
        let mut snapshots = vec![Counts::new()];
        for id in 1..10 {
            change_files(&mut files, id, random);
            written.commit(id, &files);
            let mut counts = Counts::new();
            for record in files.iter().flat_map(live_records) {
                *counts.entry(record.values).or_default() += 1;
            }
            snapshots.push(counts);
        }

        let table = written.open();
        for (from, before) in snapshots.iter().enumerate() {
            for (to, after) in snapshots.iter().enumerate() {
                let mut expected: Vec<Change> = Vec::new();
                for (kind, more, fewer) in [("+I", after, before), ("-D", before, after)] {
                    for (row, count) in more {
                        expected
                            .extend((*fewer.get(row).unwrap_or(&0)..*count).map(|_| (kind.to_owned(), *row)));
                    }
                }
                let mut found = Vec::new();
                for split in between(&table, from as i64, to as i64, ChangeMode::Exact)
                    .plan(&ScanOptions::new())
                    .wait()
                    .unwrap()
                {
                    let split = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
                    found.extend(changes_in(
                        &drain(split.read(&Storage::default(), &ScanOptions::new().batch_size(70)))
                            .unwrap()
                            .0,
                    ));
                }
                found.sort();
                assert_eq!(found, expected, "seed {seed}, from {from} to {to}");
            }
        }
    }
}
