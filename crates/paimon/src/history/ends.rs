//! The ends of a range of changes, and the commits between them.
//!
//! Snapshot 0 is the empty table before its first commit.

use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, ErrorKind, Result};
use pagehop_paimon_format::Snapshot;

use super::revision::Point;
use super::{CONCURRENT_READS, History, Revision};

impl History<'_> {
    /// The snapshot that `revision` names. `None` is snapshot 0.
    pub(crate) async fn end(&self, revision: &Revision) -> Result<Option<Snapshot>> {
        match &revision.point {
            Point::Latest => self.latest().await,
            Point::Tag(name) => self.tagged(name).await.map(Some),
            Point::Snapshot(id) => self.state(*id).await,
            Point::Time(millis) => {
                if let Some(snapshot) = self.as_of(*millis).await? {
                    return Ok(Some(snapshot));
                }
                match self.ids("snapshot").await?.first() {
                    Some(&earliest) if earliest > 1 => {
                        Err(expired("any snapshot as old as that time", earliest))
                    }
                    _ => Ok(None),
                }
            }
        }
    }

    /// Only its id, for which a snapshot that is named by that need not exist any more.
    pub(crate) async fn end_id(&self, revision: &Revision) -> Result<i64> {
        match revision.point {
            Point::Snapshot(id) => check_id(id),
            _ => Ok(id_of(self.end(revision).await?.as_ref())),
        }
    }

    /// The snapshot with this id, all of whose files are there.
    pub(crate) async fn state(&self, id: i64) -> Result<Option<Snapshot>> {
        if check_id(id)? == 0 {
            return Ok(None);
        }
        match self.committed(id).await? {
            Some(snapshot) => Ok(Some(snapshot)),
            None => Err(self.missing(id).await?),
        }
    }

    /// A snapshot for the sake of what its commit has added, which a table may keep for longer than the rest.
    pub(crate) async fn commit(&self, id: i64) -> Result<Snapshot> {
        if let Some(snapshot) = self.snapshot(id).await? {
            return Ok(snapshot);
        }
        match self.read_snapshot(&format!("changelog/changelog-{id}")).await? {
            Some(snapshot) => Ok(snapshot),
            None => Err(self.missing(id).await?),
        }
    }

    /// The commits after snapshot `after`, up to and with `last`.
    pub(crate) async fn commits(&self, after: i64, last: &Snapshot) -> Result<Vec<Snapshot>> {
        if after >= last.id {
            return Ok(Vec::new());
        }
        let reads = stream::iter(after + 1..last.id).map(|id| self.commit(id));
        let mut commits: Vec<_> = reads.buffered(CONCURRENT_READS).try_collect().await?;
        commits.push(last.clone());
        Ok(commits)
    }

    /// Says why there is no snapshot with this id.
    async fn missing(&self, id: i64) -> Result<Error> {
        let ids = self.ids("snapshot").await?;
        let latest = ids.last().copied().unwrap_or(0);
        Ok(match ids.first() {
            Some(&earliest) if id < earliest => expired(&format!("snapshot {id}"), earliest),
            // One that is listed has been committed since it was asked for.
            _ if id > latest || ids.contains(&id) => Error::invalid(format!(
                "snapshot {id} is not yet committed; the latest is {}",
                latest.min(id - 1)
            )),
            _ => Error::corrupt(format!("snapshot {id} is missing, though earlier and later ones are there")),
        })
    }
}

/// 0 for a table without commits.
pub(crate) fn id_of(snapshot: Option<&Snapshot>) -> i64 {
    snapshot.map_or(0, |snapshot| snapshot.id)
}

fn check_id(id: i64) -> Result<i64> {
    if id < 0 {
        return Err(Error::invalid(format!(
            "there is no snapshot {id}; 0 is the table before its first commit"
        )));
    }
    Ok(id)
}

fn expired(what: &str, earliest: i64) -> Error {
    Error::new(ErrorKind::Expired, format!("{what} has expired; the earliest is {earliest}"))
}
