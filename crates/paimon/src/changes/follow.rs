//! Following a table: the changes of each new snapshot, once and in order.
//!
//! A follower's whole position is the id of the last snapshot that it has given.

use std::fmt;
use std::sync::Arc;

use futures::lock::Mutex;
use pagehop_base::{Error, Result};
use pagehop_dataset::{Task, task};
use pagehop_paimon_format::ChangelogProducer;
use pagehop_storage::Files;

use super::{ChangeMode, Changes, Extent, continuity, warn_if_never_stored};
use crate::error::ErrorLocation;
use crate::history::{History, Latest, id_of};
use crate::plan::StoredList;
use crate::state::State;
use crate::{Revision, Table};

/// An object store lists this many names in one request.
const NAMES_PER_REQUEST: usize = 1000;
/// A table with more snapshots than that is listed only at one poll in this many. The other polls ask for the next
/// snapshot's file, which is one request.
const POLLS_PER_LONG_LISTING: u32 = 64;

/// Gives the changes of one snapshot after another. Clones share the position.
#[derive(Clone)]
pub struct Follower(Arc<Mutex<Position>>);

struct Position {
    mode: ChangeMode,
    /// In the newest schema that has been met.
    table: Arc<State>,
    /// Whether the rows of the table's snapshot are still to be given.
    begins_with_rows: bool,
    /// The last snapshot that was given.
    last: i64,
    /// Whether this very follower gave it, as `table` reads it.
    has_given_last: bool,
    /// The latest that is known to be committed.
    latest: i64,
    /// How many polls may yet do without a listing.
    unlisted_polls: u32,
    has_begun: bool,
}

impl Table {
    /// Follows the table, beginning with the rows of its own snapshot as inserts.
    ///
    /// For stored records these are the rows that later ones build on, which are not always those of a scan: a
    /// changelog that compactions write begins without the levels that it is yet to report. In a stream of deltas,
    /// any postponed records follow the rows, each with its own kind.
    pub fn follow(&self, mode: ChangeMode) -> Follower {
        Follower::new(self, id_of(self.0.snapshot.as_ref()), self.0.snapshot.is_some(), mode)
    }

    /// Follows the table, beginning with the snapshot after this one. That is how a stream resumes.
    pub fn follow_after(&self, snapshot_id: i64, mode: ChangeMode) -> Follower {
        Follower::new(self, snapshot_id, false, mode)
    }
}

impl Follower {
    fn new(table: &Table, last: i64, begins_with_rows: bool, mode: ChangeMode) -> Self {
        let latest = id_of(table.0.snapshot.as_ref());
        let table = table.0.clone();
        Self(Arc::new(Mutex::new(Position {
            mode,
            table,
            begins_with_rows,
            last,
            has_given_last: begins_with_rows,
            latest,
            unlisted_polls: 0,
            has_begun: false,
        })))
    }

    /// The changes of the next snapshot, which may have no rows. `None` if that is not yet committed, which takes one
    /// request to find out. If it has expired, the error is of the kind [`Expired`](pagehop_base::ErrorKind::Expired).
    ///
    /// They are in the table's schema, or in the snapshot's if that is newer. After an error, or if the task is
    /// dropped, the follower is where it was.
    pub fn poll(&self) -> Task<Option<Changes>> {
        self.advance(None)
    }

    /// As [`poll`](Self::poll), with the changes of all committed snapshots up to `snapshot_id` together.
    ///
    /// The rows that a follower begins with still come by themselves. To find out whether more is committed, it always
    /// lists the snapshots.
    pub fn poll_up_to(&self, snapshot_id: i64) -> Task<Option<Changes>> {
        self.advance(Some(snapshot_id))
    }

    /// The id of the table's latest snapshot now, or 0 if it has none.
    pub fn latest_snapshot_id(&self) -> Task<i64> {
        let position = self.0.clone();
        task(async move {
            let mut position = position.lock().await;
            let table = position.table.clone();
            position.list(&table.files(Arc::default())).await.at(&table.root)?;
            Ok(position.latest)
        })
    }

    fn advance(&self, up_to: Option<i64>) -> Task<Option<Changes>> {
        let position = self.0.clone();
        task(async move {
            let mut position = position.lock().await;
            let table = position.table.clone();
            position.advance(up_to, &table.files(Arc::default())).await.at(&table.root)
        })
    }
}

impl Position {
    async fn advance(&mut self, up_to: Option<i64>, files: &Files) -> Result<Option<Changes>> {
        if !self.has_begun {
            let history = History { files, folder: &self.table.branch };
            history.end_id(&Revision::snapshot(self.last)).await?;
            if let Some(list) = self.mode.stored_list() {
                warn_if_never_stored(&self.table, list, files)?;
            }
            self.has_begun = true;
        }
        if self.begins_with_rows {
            let rows = self.first_rows()?;
            self.begins_with_rows = false;
            return Ok(Some(rows));
        }

        let wanted = up_to.unwrap_or(self.last.saturating_add(1));
        if wanted > self.latest {
            self.find_latest(up_to.is_none(), files).await?;
        }
        let target = wanted.min(self.latest);
        if target <= self.last {
            return Ok(None);
        }
        let changes = match self.changes_up_to(target, files).await {
            Ok(changes) => changes,
            Err(error) => {
                // After a rollback, what was known to be committed no longer is.
                self.latest = self.last;
                return Err(error);
            }
        };
        self.has_given_last = true;
        self.table = changes.table.0.clone();
        self.last = target;
        Ok(Some(changes))
    }

    fn first_rows(&self) -> Result<Changes> {
        let schema = &self.table.schema;
        let extent = match self.mode.stored_list() {
            None => Extent::Exact(None),
            Some(list @ StoredList::Delta) => Extent::Rows { first_level: 0, list },
            Some(list @ StoredList::Changelog) => {
                // The lower levels arrive later, as changelog.
                let first_level = match schema.changelog_producer()? {
                    ChangelogProducer::None | ChangelogProducer::Input => 0,
                    ChangelogProducer::Lookup => 1,
                    ChangelogProducer::FullCompaction => schema.top_level()?,
                };
                Extent::Rows { first_level, list }
            }
        };
        Ok(Changes::new(self.table.at_snapshot(self.table.snapshot.clone()), extent))
    }

    /// Asking for the next snapshot alone could not tell one that is yet to come from one that has come and gone, and
    /// the file `LATEST` may lag. A listing tells both. Where that takes several requests, the table keeps so many
    /// snapshots that it is enough to list now and then.
    async fn find_latest(&mut self, wants_one: bool, files: &Files) -> Result<()> {
        if !wants_one || self.unlisted_polls == 0 {
            return self.list(files).await;
        }
        self.unlisted_polls -= 1;
        if (History { files, folder: &self.table.branch }).snapshot(self.last + 1).await?.is_some() {
            self.latest = self.last + 1;
        }
        Ok(())
    }

    async fn list(&mut self, files: &Files) -> Result<()> {
        let history = History { files, folder: &self.table.branch };
        let ids = match history.registered_latest().await? {
            Latest::Known(Some(latest)) => vec![latest.id],
            Latest::Known(None) => Vec::new(),
            Latest::InFolder => history.ids("snapshot").await?,
        };
        let latest = ids.last().copied().unwrap_or(0);
        if latest < self.last {
            let cause =
                format!("the stream is at snapshot {}, but the table's latest is {latest}", self.last);
            return Err(Error::invalid(cause).noting("it has been rolled back, or is another table"));
        }
        self.latest = latest;
        // The folder has two hint files as well.
        self.unlisted_polls = if ids.len() + 2 > NAMES_PER_REQUEST { POLLS_PER_LONG_LISTING } else { 0 };
        Ok(())
    }

    async fn changes_up_to(&self, target: i64, files: &Files) -> Result<Changes> {
        let history = History { files, folder: &self.table.branch };
        let list = self.mode.stored_list();
        let snapshot = match list {
            Some(_) => Some(history.commit(target).await?),
            None => history.state(target).await?,
        };
        let table = match snapshot {
            Some(snapshot) if snapshot.schema_id > self.table.schema.id => {
                let revision = Revision::snapshot(target)
                    .on_branch_of(&self.table.revision)
                    .expect("it names no branch");
                let schema = Arc::new(history.schema_of(&revision, Some(&snapshot)).await?);
                State::new(files, self.table.root.clone(), &revision, schema, Some(snapshot))?
            }
            snapshot => self.table.at_snapshot(snapshot),
        };
        if let Some(list) = list {
            return Changes::stored(table, self.last, list, true, files).await;
        }

        let before = table.at_snapshot(history.state(self.last).await?);
        let given = if self.has_given_last { Some(&*self.table) } else { None };
        continuity::check(&before, given, files).await?;
        Ok(Changes::new(table, Extent::Exact(before.snapshot)))
    }
}

impl fmt::Debug for Follower {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Follower").finish_non_exhaustive()
    }
}
