//! An object store in memory with many files, which notes what it is asked.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use bytes::Bytes;
use pagehop::store::{Entry, Reply, Stat, Store};
use pagehop::{Storage, StorageOptions};

#[derive(Clone, Default)]
pub(super) struct Bucket(Arc<Mutex<State>>);

#[derive(Default)]
pub(super) struct State {
    files: BTreeMap<String, Bytes>,
    pub(super) listed: Vec<String>,
    /// The files of which bytes were read.
    pub(super) opened: BTreeSet<String>,
    pub(super) requests: u64,
    in_flight: usize,
    pub(super) most_in_flight: usize,
}

impl Bucket {
    pub(super) fn put(&self, path: &str, content: Bytes) {
        self.state().files.insert(path.to_owned(), content);
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    /// A storage with an empty cache, and an empty log.
    pub(super) fn storage(&self) -> Storage {
        let mut state = self.state();
        *state = State { files: std::mem::take(&mut state.files), ..State::default() };
        Storage::new(self.options())
    }

    pub(super) fn options(&self) -> StorageOptions {
        StorageOptions::new().store(self.clone())
    }

    async fn round_trip(&self) {
        {
            let mut state = self.state();
            state.requests += 1;
            state.in_flight += 1;
            state.most_in_flight = state.most_in_flight.max(state.in_flight);
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
        self.state().in_flight -= 1;
    }

    async fn get(&self, path: &str) -> io::Result<(Bytes, Stat)> {
        self.round_trip().await;
        let file = self.state().files.get(path).cloned().ok_or(ErrorKind::NotFound)?;
        let stat = Stat { size: file.len() as u64, version: Some(crc32fast::hash(&file).to_string()) };
        Ok((file, stat))
    }
}

impl Store for Bucket {
    async fn stat(&self, path: &str) -> io::Result<Stat> {
        Ok(self.get(path).await?.1)
    }

    async fn read(&self, path: &str, range: Range<u64>, _: Option<&str>) -> io::Result<Reply> {
        let (file, stat) = self.get(path).await?;
        self.state().opened.insert(path.to_owned());
        Ok(Reply::new(file.slice(range.start as usize..range.end as usize)).of(stat))
    }

    async fn read_tail(&self, path: &str, len: u64) -> io::Result<Option<Reply>> {
        let (file, stat) = self.get(path).await?;
        self.state().opened.insert(path.to_owned());
        Ok(Some(Reply::new(file.slice(file.len().saturating_sub(len as usize)..)).of(stat)))
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        self.round_trip().await;
        let folder = folder.trim_end_matches('/');
        let mut state = self.state();
        state.listed.push(folder.to_owned());
        let mut entries = Vec::new();
        for (path, file) in &state.files {
            let Some(rest) = path.strip_prefix(&format!("{folder}/")) else {
                continue;
            };
            entries.push(match rest.split_once('/') {
                Some((name, _)) => Entry::folder(name),
                None => Entry::file(rest, file.len() as u64),
            });
        }
        entries.dedup();
        Ok(entries)
    }
}
