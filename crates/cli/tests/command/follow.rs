//! `changes --follow`, on a table that grows as its snapshot files are put back.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use arrow_ipc::reader::StreamReader;

use crate::changes::{rows, sorted, with_sample};
use crate::folder::{Folder, assert_mentions};
use crate::signals::send;

const SIGINT: i32 = 2;
const SIGTERM: i32 = 15;
/// Only a test that fails waits so long.
const PATIENCE: Duration = Duration::from_secs(60);

/// A sample table as it was at snapshot `latest`.
fn table_at(name: &str, latest: i64) -> Folder {
    let folder = with_sample(name);
    fs::rename(folder.path("t/snapshot"), folder.path("later")).unwrap();
    fs::create_dir(folder.path("t/snapshot")).unwrap();
    for id in 1..=latest {
        commit(&folder, id);
    }
    folder
}

fn commit(folder: &Folder, id: i64) {
    let name = format!("snapshot-{id}");
    fs::rename(folder.path("later").join(&name), folder.path("t/snapshot").join(&name)).unwrap();
}

/// The running command.
struct Following {
    child: Child,
    messages: Receiver<String>,
}

impl Following {
    /// It writes to the file `out`.
    fn start(folder: &Folder, flags: &str) -> Self {
        Self::writing_to(File::create(folder.path("out")).unwrap().into(), folder, flags)
    }

    fn writing_to(stdout: Stdio, folder: &Folder, flags: &str) -> Self {
        let mut child = Command::new("env")
            .current_dir(folder.path(""))
            .args(["--default-signal", env!("CARGO_BIN_EXE_pagehop")])
            .args(format!("changes t --follow --poll-interval 0.01 {flags}").split(' '))
            .stdout(stdout)
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        let (sender, messages) = mpsc::channel();
        thread::spawn(move || stderr.lines().try_for_each(|line| sender.send(line.unwrap())));
        Self { child, messages }
    }

    #[track_caller]
    fn next_message(&self) -> String {
        self.messages.recv_timeout(PATIENCE).unwrap()
    }

    #[track_caller]
    fn expect_snapshot(&self, id: i64) {
        assert_eq!(
            self.next_message(),
            format!("pagehop: snapshot {id} is written; resume with --from {id}")
        );
    }

    /// Waits for its end, before which it must say nothing more.
    #[track_caller]
    fn status(mut self) -> ExitStatus {
        assert_eq!(self.messages.recv_timeout(PATIENCE), Err(mpsc::RecvTimeoutError::Disconnected));
        self.child.wait().unwrap()
    }

    #[track_caller]
    fn stop(self, signal: i32) {
        send(signal, &self.child);
        assert_eq!(self.status().code(), Some(0));
    }
}

impl Drop for Following {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

fn output(folder: &Folder) -> String {
    String::from_utf8(folder.read("out")).unwrap()
}

/// The changes of each range, together.
fn rows_of_ranges(folder: &Folder, ranges: &[(i64, i64)]) -> Vec<String> {
    let of_range = |(from, to): &(i64, i64)| rows(folder, &format!("changes t --from {from} --to {to}"));
    let mut all: Vec<_> = ranges.iter().flat_map(of_range).collect();
    all.sort();
    all
}

#[test]
fn a_restart_from_the_reported_id_loses_and_repeats_nothing() {
    let folder = table_at("accounts", 2);
    let written = || sorted(output(&folder).lines().skip(1));
    let following = Following::start(&folder, "--format tsv --stats stats.json");
    following.expect_snapshot(2);
    assert_eq!(written(), rows_of_ranges(&folder, &[(0, 2)]));
    for id in [3, 4] {
        commit(&folder, id);
        following.expect_snapshot(id);
    }
    assert_eq!(written(), rows_of_ranges(&folder, &[(0, 2), (3, 4)]));
    following.stop(SIGINT);
    assert_eq!(folder.read_json("stats.json")["rows"], written().len());

    commit(&folder, 5);
    let following = Following::start(&folder, "--format tsv --from 4");
    following.expect_snapshot(5);
    following.stop(SIGTERM);
    assert_eq!(written(), rows_of_ranges(&folder, &[(4, 5)]));
}

#[test]
fn each_format_has_all_rows_once_the_id_is_reported() {
    let folder = table_at("accounts", 4);
    let count = rows_of_ranges(&folder, &[(1, 2), (3, 4)]).len();
    // Two of the snapshots have rows, and each of those gets a table with a header and a rule.
    for (format, lines) in [("jsonl", count), ("csv", count + 1), ("table", count + 4), ("arrow", count)] {
        let following = Following::start(&folder, &format!("--from 1 --format {format}"));
        for id in 2..=4 {
            following.expect_snapshot(id);
        }
        let found = if format == "arrow" {
            let batches = StreamReader::try_new(File::open(folder.path("out")).unwrap(), None).unwrap();
            batches.map(|batch| batch.unwrap().num_rows()).sum()
        } else {
            output(&folder).lines().count()
        };
        assert_eq!(found, lines, "{format}");
        following.stop(SIGTERM);
    }
}

#[test]
fn the_mode_and_a_suffix_hold_for_each_snapshot() {
    let folder = table_at("accounts", 4);
    for (table, mode) in [("t", "delta"), ("t$binlog", "exact")] {
        let range = format!("changes {table} --from 3 --mode {mode}");
        let expected = rows(&folder, &range);
        let followed = folder.run(&format!("{range} --follow --format tsv --limit {}", expected.len()));
        assert_eq!(sorted(String::from_utf8(followed.stdout).unwrap().lines().skip(1)), expected, "{range}");
    }
}

#[test]
fn it_starts_on_an_empty_table_or_at_a_tag() {
    let folder = table_at("events", 0);
    let following = Following::start(&folder, "--format null --mode changelog");
    assert_mentions(&following.next_message(), "no `changelog-producer`");
    for id in [1, 2] {
        commit(&folder, id);
        following.expect_snapshot(id);
    }
    following.stop(SIGTERM);

    let following = Following::start(&folder, "--format tsv --from-tag launch");
    following.expect_snapshot(2);
    assert_eq!(sorted(output(&folder).lines().skip(1)), rows_of_ranges(&folder, &[(1, 2)]));
}

/// Starts a full read that is larger than a pipe holds, and returns once that has begun.
fn stalled_in_a_snapshot(folder: &Folder) -> (Following, impl Read + use<>) {
    let mut following = Following::writing_to(Stdio::piped(), folder, "--format jsonl");
    let mut stdout = following.child.stdout.take().unwrap();
    stdout.read_exact(&mut [0]).unwrap();
    (following, stdout)
}

#[test]
fn a_signal_waits_for_the_end_of_the_snapshot() {
    let folder = table_at("orders", 2);
    let (following, mut stdout) = stalled_in_a_snapshot(&folder);
    send(SIGINT, &following.child);
    let mut text = String::new();
    stdout.read_to_string(&mut text).unwrap();
    assert_eq!(text.lines().count(), rows(&folder, "scan t").len());
    following.expect_snapshot(2);
    assert_eq!(following.status().code(), Some(0));
}

#[test]
fn a_later_signal_does_not_wait() {
    let folder = table_at("orders", 2);
    let (mut following, _stdout) = stalled_in_a_snapshot(&folder);
    let started = Instant::now();
    while following.child.try_wait().unwrap().is_none() && started.elapsed() < PATIENCE {
        send(SIGINT, &following.child);
        thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(following.status().signal(), Some(SIGINT));
}

#[test]
fn a_closed_pipe_ends_it_without_an_id() {
    let folder = table_at("orders", 2);
    let (following, stdout) = stalled_in_a_snapshot(&folder);
    drop(stdout);
    assert_eq!(following.status().code(), Some(0));
}

#[test]
fn a_snapshot_that_the_limit_cuts_short_is_not_reported_as_written() {
    let folder = table_at("totals", 2);
    let first = rows_of_ranges(&folder, &[(0, 1)]).len();
    for limit in [first, first + 1] {
        let following = Following::start(&folder, &format!("--from 0 --format jsonl --limit {limit}"));
        following.expect_snapshot(1);
        if limit > first {
            assert_mentions(&following.next_message(), "cut snapshot 2 short; resume with --from 1");
        }
        assert_eq!(following.status().code(), Some(0));
        assert_eq!(output(&folder).lines().count(), limit);
    }
}

#[test]
fn it_stops_before_a_snapshot_with_other_columns() {
    let folder = table_at("events", 1);
    fs::rename(folder.path("t/schema/schema-1"), folder.path("later/schema-1")).unwrap();
    let all_columns = Following::start(&folder, "--format tsv");
    let one_column = Following::writing_to(Stdio::null(), &folder, "--columns kind");
    all_columns.expect_snapshot(1);
    one_column.expect_snapshot(1);
    let before = output(&folder);

    fs::rename(folder.path("later/schema-1"), folder.path("t/schema/schema-1")).unwrap();
    commit(&folder, 2);
    one_column.expect_snapshot(2);
    assert_mentions(&all_columns.next_message(), "columns change with snapshot 2; resume with --from 1");
    assert_eq!(all_columns.status().code(), Some(1));
    assert_eq!(output(&folder), before);

    let resumed = Following::start(&folder, "--format tsv --from 1");
    resumed.expect_snapshot(2);
    assert!(output(&folder).starts_with("_row_kind\tevent_id\tkind\tvisitor\tdevice\n"));
}

#[test]
fn it_stops_at_an_expired_snapshot() {
    let folder = table_at("accounts", 4);
    for id in [1, 2] {
        fs::remove_file(folder.path(&format!("t/snapshot/snapshot-{id}"))).unwrap();
    }
    for mode in ["exact", "delta"] {
        let following = Following::start(&folder, &format!("--from 1 --mode {mode}"));
        let message = following.next_message();
        assert_mentions(&message, "has expired; the earliest is 3; the stream cannot go on with --from 1");
        assert_eq!(following.status().code(), Some(1));
    }
}

#[test]
fn what_cannot_be_streamed_or_read_is_refused_at_once() {
    let folder = table_at("accounts", 1);
    for (flags, cause) in [
        ("--format json", "unreadable until they end"),
        ("--format feather", "unreadable until they end"),
        ("--format parquet", "unreadable until they end"),
        ("--output rows.jsonl", "redirect"),
        ("--from 1 --columns balanse", "did you mean"),
        ("--from 7", "the table's latest is 1"),
    ] {
        let following = Following::start(&folder, flags);
        assert_mentions(&following.next_message(), cause);
        assert_eq!(following.status().code(), Some(2), "{flags}");
    }
    assert!(!folder.path("rows.jsonl").exists());
    Following::start(&folder, "--output /dev/stdout --format csv").expect_snapshot(1);
}
