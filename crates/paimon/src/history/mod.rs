//! Finding a table's snapshots and schemas.

mod authorization;
mod ends;
mod nulls;
mod registry;
mod revision;

use std::io;

use futures::{StreamExt, TryStreamExt, join, stream, try_join};
use pagehop_base::{Error, Result};
use pagehop_paimon_format::{Snapshot, TableSchema};
use pagehop_storage::{Files, Location};

pub use self::authorization::refuse_query_authorization;
pub(crate) use self::ends::id_of;
pub use self::registry::{Latest, Registry, with_registry};
use self::revision::Point;
pub use self::revision::Revision;
use crate::error::ErrorLocation;

/// How many small files are asked for at once. Reading one is mostly a round trip to the store, so many can overlap.
pub(crate) const CONCURRENT_READS: usize = 32;

/// What a branch's folder is called within the table's, up to its name.
const BRANCH_PREFIX: &str = "branch/branch-";

/// One commit to a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SnapshotSummary {
    /// Its id.
    pub id: i64,
    /// The id of the schema at the time.
    pub schema_id: i64,
    /// `APPEND`, `COMPACT`, `OVERWRITE` or `ANALYZE`.
    pub kind: String,
    /// When it was made, in milliseconds since 1970.
    pub time_millis: i64,
    /// The stored records, before merging and deletion vectors.
    pub records: Option<i64>,
}

impl SnapshotSummary {
    fn of(snapshot: Snapshot) -> Self {
        Self {
            id: snapshot.id,
            schema_id: snapshot.schema_id,
            kind: snapshot.commit_kind,
            time_millis: snapshot.time_millis,
            records: snapshot.total_record_count,
        }
    }
}

/// The folder that holds the schemas, snapshots and tags of a revision's branch.
pub(crate) fn branch_folder(root: &Location, revision: &Revision) -> Result<Location> {
    let Some(name) = &revision.branch else { return Ok(root.clone()) };
    check_name(name)?;
    Ok(root.join(&format!("{BRANCH_PREFIX}{name}")))
}

/// The name of a tag or branch becomes part of a path, which it must not lead elsewhere.
fn check_name(name: &str) -> Result<()> {
    if name.contains(['/', '\\']) {
        return Err(Error::invalid(format!("{name:?} is not the name of a tag or branch")));
    }
    Ok(())
}

/// The schemas, snapshots and tags of one branch.
pub(crate) struct History<'a> {
    pub(crate) files: &'a Files,
    /// See [`branch_folder`].
    pub(crate) folder: &'a Location,
}

impl History<'_> {
    /// The schema to read in, and the snapshot unless the table has none yet.
    pub(crate) async fn resolve(&self, revision: &Revision) -> Result<(TableSchema, Option<Snapshot>)> {
        let (newest, snapshot) = join!(self.newest_schema(revision), self.find(&revision.point));
        // If both fail, it is more useful to say that this is no table than that it lacks the snapshot.
        let newest = newest?;
        let snapshot = snapshot?;
        Ok((self.schema_to_read(revision, newest, snapshot.as_ref()).await?, snapshot))
    }

    /// The schema in which `revision` reads `snapshot`.
    pub(crate) async fn schema_of(
        &self,
        revision: &Revision,
        snapshot: Option<&Snapshot>,
    ) -> Result<TableSchema> {
        self.schema_to_read(revision, self.newest_schema(revision).await?, snapshot).await
    }

    async fn schema_to_read(
        &self,
        revision: &Revision,
        newest: TableSchema,
        snapshot: Option<&Snapshot>,
    ) -> Result<TableSchema> {
        if revision.branch.is_none() && newest.options().branch.is_some() {
            return Err(Error::unsupported("the option \"branch\", stored in the main branch's schema,"));
        }

        let is_time_travel = revision.point != Point::Latest || revision.schema_id.is_some();
        let snapshot_schema_id = snapshot.map(|snapshot| snapshot.schema_id);
        let schema = match snapshot_schema_id.max(revision.schema_id) {
            // A writer may have added a schema since they were listed.
            Some(id) if id > newest.id => self.schema(id).await?,
            Some(id) if id < newest.id && is_time_travel => {
                self.schema(id).await?.with_later_options(&newest)
            }
            _ => newest,
        };
        self.allowing_older_nulls(schema).await
    }

    /// Which revision of this branch goes with `revision` of another, where that names `snapshot`.
    ///
    /// Each branch counts its own snapshots, so Java goes by the commit's time, and else takes the first.
    pub(crate) async fn counterpart(
        &self,
        revision: &Revision,
        snapshot: Option<&Snapshot>,
    ) -> Result<Revision> {
        let (Point::Snapshot(_), Some(snapshot)) = (&revision.point, snapshot) else {
            return Ok(Revision { point: revision.point.clone(), ..Revision::latest() });
        };
        if let Some(found) = self.as_of(snapshot.time_millis).await? {
            return Ok(Revision::snapshot(found.id));
        }
        let is_empty = self.ids("snapshot").await?.is_empty();
        Ok(if is_empty { Revision::latest() } else { Revision::snapshot(1) })
    }

    pub(crate) async fn schema(&self, id: i64) -> Result<TableSchema> {
        let location = self.folder.join(&format!("schema/schema-{id}"));
        let bytes = self.files.read(&location).await.at(&location)?;
        let schema = TableSchema::parse(&bytes).at(&location)?;
        if schema.id != id {
            return Err(Error::corrupt(format!("it holds schema {}", schema.id))).at(&location);
        }
        Ok(schema)
    }

    /// All snapshots, oldest first. One that expires meanwhile is left out.
    pub(crate) async fn summaries(&self) -> Result<Vec<SnapshotSummary>> {
        let reads = stream::iter(self.ids("snapshot").await?).map(|id| self.snapshot(id));
        let snapshots: Vec<_> = reads.buffered(CONCURRENT_READS).try_collect().await?;
        Ok(snapshots.into_iter().flatten().map(SnapshotSummary::of).collect())
    }

    async fn newest_schema(&self, revision: &Revision) -> Result<TableSchema> {
        let (newest, of_main) = join!(self.current_schema(), self.check_main_branch(revision));
        if let Some(newest) = newest? {
            of_main?;
            return Ok(newest);
        }
        if let Some(branch) = &revision.branch {
            return Err(Error::invalid(format!("there is no branch {branch:?}")));
        }
        let cause = "not a Paimon table: it is no folder with a file schema/schema-N in it";
        Err(io::Error::new(io::ErrorKind::NotFound, cause).into())
    }

    /// The catalog's schema, or else the newest file. Every way of opening a table passes here, so this is where
    /// query authorization is refused, if either of them asks for it.
    pub(crate) async fn current_schema(&self) -> Result<Option<TableSchema>> {
        let newest_file = async {
            match self.ids("schema").await?.last() {
                Some(&id) => self.schema(id).await.map(Some),
                None => Ok(None),
            }
        };
        let (registered, newest_file) = try_join!(self.registered_schema(), newest_file)?;
        for schema in registered.iter().chain(&newest_file) {
            refuse_query_authorization(schema)?;
        }
        Ok(registered.or(newest_file))
    }

    /// A branch shares the table's files, but keeps the options from before query authorization was turned on.
    async fn check_main_branch(&self, revision: &Revision) -> Result<()> {
        let Some(name) = &revision.branch else { return Ok(()) };
        let Some(root) = self.folder.as_str().strip_suffix(&format!("/{BRANCH_PREFIX}{name}")) else {
            return Ok(());
        };
        History { files: self.files, folder: &root.into() }.current_schema().await?;
        Ok(())
    }

    /// `None` only if the latest snapshot is sought in a table without commits.
    async fn find(&self, point: &Point) -> Result<Option<Snapshot>> {
        let (found, sought) = match point {
            Point::Latest => return self.latest().await,
            Point::Tag(name) => return self.tagged(name).await.map(Some),
            Point::Snapshot(id) => (self.committed(*id).await?, format!("snapshot {id}")),
            Point::Time(millis) => (self.as_of(*millis).await?, "snapshot as old as that time".to_owned()),
        };
        if found.is_some() {
            return Ok(found);
        }
        let ids = self.ids("snapshot").await?;
        let existing = match (ids.first(), ids.last()) {
            (Some(first), Some(last)) => {
                format!("{first} to {last}, and older ones have expired or never were")
            }
            _ => "none".to_owned(),
        };
        Err(Error::invalid(format!("there is no {sought}; the table has {existing}")))
    }

    async fn tagged(&self, name: &str) -> Result<Snapshot> {
        check_name(name)?;
        let snapshot = self.read_snapshot(&format!("tag/tag-{name}")).await?;
        snapshot.ok_or_else(|| Error::invalid(format!("there is no tag {name:?}")))
    }

    async fn latest(&self) -> Result<Option<Snapshot>> {
        if let Latest::Known(snapshot) = self.registered_latest().await? {
            return Ok(snapshot);
        }
        // The hint saves a listing, if its snapshot exists and the next one does not.
        if let Some(id) = self.latest_hint().await
            && let (Some(snapshot), None) = try_join!(self.snapshot(id), self.snapshot(id + 1))?
        {
            return Ok(Some(snapshot));
        }
        // The hint is written after its snapshot, so it may lag behind the listing that follows, but not lead it.
        let hint = self.latest_hint().await;
        let last_listed = self.ids("snapshot").await?.pop();
        let Some(id) = last_listed.max(hint) else { return Ok(None) };
        match self.snapshot(id).await? {
            Some(snapshot) => Ok(Some(snapshot)),
            None => Err(Error::corrupt(format!("the latest snapshot, {id}, is missing"))),
        }
    }

    /// The id in `snapshot/LATEST`. That file is only a hint, so whatever is wrong with it is no error.
    async fn latest_hint(&self) -> Option<i64> {
        let bytes = self.files.read(&self.folder.join("snapshot/LATEST")).await.ok()?;
        let id = str::from_utf8(&bytes).ok()?.trim().parse().ok()?;
        (1..i64::MAX).contains(&id).then_some(id)
    }

    /// The newest snapshot that was committed by `millis`, found by binary search.
    async fn as_of(&self, millis: i64) -> Result<Option<Snapshot>> {
        let ids = self.ids("snapshot").await?;
        let mut remaining = &ids[..];
        let mut found = None;
        while !remaining.is_empty() {
            let middle = remaining.len() / 2;
            let snapshot = self.snapshot(remaining[middle]).await?;
            if snapshot.as_ref().is_some_and(|snapshot| snapshot.time_millis > millis) {
                remaining = &remaining[..middle];
            } else {
                // If this one has just expired, so have all older ones, and what was found before is void.
                found = snapshot;
                remaining = &remaining[middle + 1..];
            }
        }
        Ok(found)
    }

    /// The snapshot with this id, unless it is missing or the catalog has not got that far.
    async fn committed(&self, id: i64) -> Result<Option<Snapshot>> {
        match self.registered_latest().await? {
            Latest::Known(latest) if id >= id_of(latest.as_ref()) => {
                Ok(latest.filter(|latest| latest.id == id))
            }
            _ => self.snapshot_file(id).await,
        }
    }

    /// A snapshot that has been listed, or is otherwise known to be committed. `None` if it has expired.
    pub(crate) async fn snapshot(&self, id: i64) -> Result<Option<Snapshot>> {
        if let Some(snapshot) = self.snapshot_file(id).await? {
            return Ok(Some(snapshot));
        }
        // A catalog may write the file after the commit.
        match self.registered_latest().await? {
            Latest::Known(latest) => Ok(latest.filter(|latest| latest.id == id)),
            Latest::InFolder => Ok(None),
        }
    }

    async fn snapshot_file(&self, id: i64) -> Result<Option<Snapshot>> {
        self.read_snapshot(&format!("snapshot/snapshot-{id}")).await
    }

    /// `None` if there is no such file.
    async fn read_snapshot(&self, path: &str) -> Result<Option<Snapshot>> {
        let location = self.folder.join(path);
        match self.files.read(&location).await {
            Ok(bytes) => Snapshot::parse(&bytes).map(Some).at(&location),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error).at(&location),
        }
    }

    /// The numbers of the files `kind/kind-N`, rising. Those of snapshots end with the catalog's latest, if it has one.
    pub(crate) async fn ids(&self, kind: &str) -> Result<Vec<i64>> {
        // Before the listing, which would otherwise lack what was committed between the two.
        let registered = if kind == "snapshot" { self.registered_latest().await? } else { Latest::InFolder };
        let entries = self.files.list(&self.folder.join(kind)).await.at(self.folder)?;
        let id = |name: &str| name.strip_prefix(kind)?.strip_prefix('-')?.parse().ok();
        let mut ids: Vec<i64> = entries.iter().filter_map(|entry| id(&entry.name)).collect();
        ids.sort_unstable();
        if let Latest::Known(latest) = registered {
            ids.retain(|&id| id < id_of(latest.as_ref()));
            if let Some(latest) = latest {
                ids.push(latest.id);
            }
        }
        Ok(ids)
    }
}
