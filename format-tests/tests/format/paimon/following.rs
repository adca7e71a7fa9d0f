//! Following a table as it grows.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{fs, io};

use bytes::Bytes;
use pagehop::store::{Entry, Reply, Stat, Store};
use pagehop::{ChangeMode, ErrorKind, Follower, Revision, ScanOptions, Storage, StorageOptions, Table};

use super::drain;
use super::histories::changes_in;
use super::writer::{File, Written};
use crate::support::assert_mentions;

/// Makes snapshot `id`, which has the keys from 1 to `id`.
fn grow(written: &Written, id: i64) {
    let file = |key| File { name: Some(format!("key-{key}.parquet")), ..File::of_keys([key], key, 0) };
    written.commit(id, &Vec::from_iter((1..=id).map(file)));
}

fn grown_to(latest: i64) -> Written {
    let written = Written::without_commits(&["k"], &[]);
    for id in 1..=latest {
        grow(&written, id);
    }
    written
}

/// The id to resume with, and the inserted keys.
fn poll(follower: &Follower) -> Option<(i64, Vec<i64>)> {
    let changes = follower.poll().wait().unwrap()?;
    let rows = changes_in(&drain(changes.scan(&ScanOptions::new())).unwrap().0);
    assert!(rows.iter().all(|(kind, _)| kind == "+I"), "{rows:?}");
    Some((changes.to_snapshot(), rows.iter().map(|(_, row)| row[0].unwrap()).collect()))
}

#[test]
fn a_follower_gives_each_snapshot_once_and_resumes_after_any() {
    let written = grown_to(0);
    let from_nothing = written.open().follow(ChangeMode::Exact);
    assert_eq!(poll(&from_nothing), None);
    grow(&written, 1);
    grow(&written, 2);
    assert_eq!(poll(&from_nothing), Some((1, vec![1])));

    let follower = written.open().follow(ChangeMode::Exact);
    grow(&written, 3);
    assert_eq!(poll(&follower), Some((2, vec![1, 2])));
    assert_eq!(poll(&follower), Some((3, vec![3])));
    assert_eq!(poll(&follower), None);

    // A writer that stopped before its hint has still committed.
    fs::write(written.path("snapshot/LATEST"), "3").unwrap();
    grow(&written, 4);
    grow(&written, 5);
    assert_eq!(poll(&follower), Some((4, vec![4])));
    let restarted = written.open().follow_after(4, ChangeMode::Exact);
    assert_eq!(poll(&restarted), Some((5, vec![5])));

    let together = from_nothing.poll_up_to(9).wait().unwrap().unwrap();
    assert_eq!((together.from_snapshot(), together.to_snapshot()), (1, 5));
    assert!(from_nothing.poll_up_to(9).wait().unwrap().is_none());
}

#[test]
fn a_snapshot_that_came_and_went_between_two_polls_is_expired() {
    for mode in [ChangeMode::Exact, ChangeMode::Delta] {
        let written = grown_to(1);
        let follower = written.open().follow_after(1, mode);
        assert!(follower.poll().wait().unwrap().is_none());
        grow(&written, 2);
        grow(&written, 3);
        for id in [1, 2] {
            fs::remove_file(written.path(&format!("snapshot/snapshot-{id}"))).unwrap();
        }
        // It stays where it is, and does not go on as if nothing were lost.
        for _ in 0..2 {
            let error = follower.poll().wait().unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Expired, "{error}");
            assert_mentions(error, "the earliest is 3");
        }
        assert_mentions(written.open().follow_after(4, mode).poll().wait().unwrap_err(), "rolled back");
    }
}

#[test]
fn an_exact_stream_ends_if_a_rollback_has_replaced_its_last_snapshot() {
    let written = grown_to(2);
    let follower = written.open().follow(ChangeMode::Exact);
    assert_eq!(poll(&follower), Some((2, vec![1, 2])));
    written.commit(2, &[File::of_keys([7], 2, 0)]);
    written.edit("snapshot/snapshot-2", r#""timeMillis":2"#, r#""timeMillis":9"#);
    grow(&written, 3);
    assert_mentions(follower.poll().wait().unwrap_err(), "rolled back");
}

#[test]
fn an_exact_stream_ends_if_new_options_show_other_rows_of_its_last_snapshot() {
    // Deletion vectors hide level 0.
    for (option, goes_on) in [("deletion-vectors.enabled", false), ("write-only", true)] {
        let written = grown_to(1);
        let follower = written.open().follow(ChangeMode::Exact);
        assert_eq!(poll(&follower), Some((1, vec![1])));
        grow(&written, 2);
        written.put_schema(1, &["k"], &[(option, "true")]);
        written.edit("snapshot/snapshot-2", r#""schemaId":0"#, r#""schemaId":1"#);

        for follower in [follower, written.open().follow_after(1, ChangeMode::Exact)] {
            if goes_on {
                assert_eq!(poll(&follower), Some((2, vec![2])));
            } else {
                assert_mentions(follower.poll().wait().unwrap_err(), "options have changed");
            }
        }
    }
}

/// A local folder as a store that counts its requests, with one for each 1,000 names of a listing.
#[derive(Clone)]
struct Counting {
    folder: PathBuf,
    requests: Arc<AtomicUsize>,
}

impl Store for Counting {
    async fn stat(&self, path: &str) -> io::Result<Stat> {
        self.requests.fetch_add(1, Ordering::Relaxed);
        Ok(Stat { size: self.folder.join(path).metadata()?.len(), version: None })
    }

    async fn read(&self, path: &str, range: Range<u64>, _: Option<&str>) -> io::Result<Reply> {
        self.requests.fetch_add(1, Ordering::Relaxed);
        let file = Bytes::from(fs::read(self.folder.join(path))?);
        Ok(Reply::new(file.slice(range.start as usize..range.end as usize)))
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for entry in self.folder.join(folder).read_dir()? {
            entries.push(Entry::file(entry?.file_name().to_string_lossy(), 0));
        }
        self.requests.fetch_add(entries.len().div_ceil(1000).max(1), Ordering::Relaxed);
        Ok(entries)
    }
}

#[test]
fn an_idle_table_is_polled_with_one_request_however_many_snapshots_it_keeps() {
    for latest in [1, 2500] {
        let written = grown_to(0);
        written.commit(latest, &[File::of_keys([1], 1, 0)]);
        for id in 1..latest {
            fs::write(written.path(&format!("snapshot/snapshot-{id}")), "").unwrap();
        }
        let table = written.path("");
        let store = Counting { folder: table.parent().unwrap().into(), requests: Arc::default() };
        let storage = Storage::new(StorageOptions::new().store(store.clone()));
        let name = table.file_name().unwrap().to_str().unwrap();
        let follower = Table::open_in(&storage, name, &Revision::latest())
            .wait()
            .unwrap()
            .follow_after(latest, ChangeMode::Exact);
        assert_eq!(poll(&follower), None);

        store.requests.store(0, Ordering::Relaxed);
        for _ in 0..10 {
            assert_eq!(poll(&follower), None);
        }
        assert_eq!(store.requests.load(Ordering::Relaxed), 10);
        written.commit(latest + 1, &[File::of_keys([1], 1, 0), File::of_keys([2], 2, 0)]);
        assert_eq!(poll(&follower), Some((latest + 1, vec![2])));
    }
}
