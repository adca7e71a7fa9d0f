//! Finding a table's snapshots and schemas.

use std::io;

use futures::{StreamExt, TryStreamExt, stream, try_join};
use pagehop_base::Result;
use pagehop_paimon_format::{Snapshot, TableSchema, is_side_branch};
use pagehop_storage::{Files, Location};

use crate::error::{Place, corrupt, invalid, unsupported};

/// How many small files are asked for at once.
pub(crate) const CONCURRENT_READS: usize = 32;

/// Which state of a table to read. By default: the latest snapshot of the main branch, in the newest schema.
///
/// An earlier snapshot is read in the schema that it was written in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Revision {
    branch: Option<String>,
    point: Point,
    schema_id: Option<i64>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
enum Point {
    #[default]
    Latest,
    Snapshot(i64),
    Tag(String),
    Time(i64),
}

impl Revision {
    /// The default.
    pub fn latest() -> Self {
        Self::default()
    }

    /// The snapshot with this id.
    pub fn snapshot(id: i64) -> Self {
        Self { point: Point::Snapshot(id), ..Self::default() }
    }

    /// The snapshot with this tag.
    pub fn tag(name: impl Into<String>) -> Self {
        Self { point: Point::Tag(name.into()), ..Self::default() }
    }

    /// The newest snapshot that was committed by this time, in milliseconds since 1970.
    pub fn as_of(millis: i64) -> Self {
        Self { point: Point::Time(millis), ..Self::default() }
    }

    /// The same, on another branch.
    pub fn on_branch(self, name: impl Into<String>) -> Self {
        Self { branch: Some(name.into()).filter(|name| is_side_branch(name)), ..self }
    }

    /// The same, in this schema unless the snapshot's own is newer.
    ///
    /// With a table's snapshot id and schema id, another process opens exactly that table.
    pub fn in_schema(self, id: i64) -> Self {
        Self { schema_id: Some(id), ..self }
    }
}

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

/// The metadata folders of one branch.
pub(crate) struct History<'a> {
    pub(crate) files: &'a Files,
    pub(crate) folder: &'a Location,
}

/// The folder that holds the schemas, snapshots and tags of a revision's branch.
pub(crate) fn branch_folder(root: &Location, revision: &Revision) -> Result<Location> {
    revision
        .branch
        .as_ref()
        .map_or(Ok(root.clone()), |name| Ok(root.join(&format!("branch/branch-{}", plain(name)?))))
}

fn plain(name: &str) -> Result<&str> {
    match name.contains(['/', '\\']) {
        true => Err(invalid(format!("{name:?} is not the name of a tag or branch"))),
        false => Ok(name),
    }
}

impl History<'_> {
    /// The schema to read in, and the snapshot unless the table has none yet.
    pub(crate) async fn resolve(&self, revision: &Revision) -> Result<(TableSchema, Option<Snapshot>)> {
        // Whether it is a table at all comes before whether it has the snapshot.
        let (newest, snapshot) = futures::join!(self.newest_schema(revision), self.find(&revision.point));
        let (newest, snapshot) = (newest?, snapshot?);
        if revision.branch.is_none() && newest.options().branch.is_some() {
            return Err(unsupported("the option \"branch\", stored in the main branch's schema,"));
        }
        let is_pinned = revision.point != Point::Latest || revision.schema_id.is_some();
        let schema = match snapshot.as_ref().map(|snapshot| snapshot.schema_id).max(revision.schema_id) {
            Some(id) if id > newest.id => self.schema(id).await?,
            Some(id) if id < newest.id && is_pinned => self.schema(id).await?.with_later_options(&newest),
            _ => newest,
        };
        Ok((schema, snapshot))
    }

    pub(crate) async fn schema(&self, id: i64) -> Result<TableSchema> {
        let location = self.folder.join(&format!("schema/schema-{id}"));
        let schema = TableSchema::parse(&self.files.read(&location).await.at(&location)?).at(&location)?;
        if schema.id == id {
            Ok(schema)
        } else {
            Err(corrupt(format!("it holds schema {}", schema.id))).at(&location)
        }
    }

    pub(crate) async fn summaries(&self) -> Result<Vec<SnapshotSummary>> {
        let reads = stream::iter(self.ids("snapshot").await?).map(|id| self.snapshot(id));
        let snapshots: Vec<_> = reads.buffered(CONCURRENT_READS).try_collect().await?;
        let summary = |Snapshot { id, schema_id, commit_kind, time_millis, total_record_count, .. }| {
            SnapshotSummary { id, schema_id, kind: commit_kind, time_millis, records: total_record_count }
        };
        Ok(snapshots.into_iter().flatten().map(summary).collect())
    }

    async fn newest_schema(&self, revision: &Revision) -> Result<TableSchema> {
        match (self.ids("schema").await?.last(), &revision.branch) {
            (Some(&id), _) => self.schema(id).await,
            (None, Some(branch)) => Err(invalid(format!("there is no branch {branch:?}"))),
            (None, None) => Err(io::Error::new(
                io::ErrorKind::NotFound,
                "not a Paimon table: it is no folder with a file schema/schema-N in it",
            )
            .into()),
        }
    }

    async fn find(&self, point: &Point) -> Result<Option<Snapshot>> {
        let (found, sought) = match point {
            Point::Latest => return self.latest().await,
            Point::Snapshot(id) => (self.snapshot(*id).await?, format!("snapshot {id}")),
            Point::Time(millis) => (self.as_of(*millis).await?, "snapshot as old as that time".to_owned()),
            Point::Tag(name) => {
                let tagged = self.read_snapshot(&format!("tag/tag-{}", plain(name)?)).await?;
                return tagged.map(Some).ok_or_else(|| invalid(format!("there is no tag {name:?}")));
            }
        };
        if found.is_some() {
            return Ok(found);
        }
        Err(invalid(match self.ids("snapshot").await?[..] {
            [] => format!("there is no {sought}; the table has none"),
            [first, .., last] | [first @ last] => format!(
                "there is no {sought}; the table has {first} to {last}, and older ones have expired or never were"
            ),
        }))
    }

    async fn latest(&self) -> Result<Option<Snapshot>> {
        if let Some(id) = self.hint().await
            && let (Some(snapshot), None) = try_join!(self.snapshot(id), self.snapshot(id + 1))?
        {
            return Ok(Some(snapshot));
        }
        // The hint is written after its snapshot, so it may lag behind the listing that follows, but not lead it.
        let (hint, last) = (self.hint().await, self.ids("snapshot").await?.pop());
        let Some(id) = last.max(hint) else { return Ok(None) };
        let gone = || corrupt(format!("the latest snapshot, {id}, is missing"));
        self.snapshot(id).await?.map(Some).ok_or_else(gone)
    }

    async fn hint(&self) -> Option<i64> {
        let text = self.files.read(&self.folder.join("snapshot/LATEST")).await.ok()?;
        str::from_utf8(&text).ok()?.trim().parse().ok().filter(|id| (1..i64::MAX).contains(id))
    }

    async fn as_of(&self, millis: i64) -> Result<Option<Snapshot>> {
        let (ids, mut found) = (self.ids("snapshot").await?, None);
        let mut left = &ids[..];
        while let (older, [id, newer @ ..]) = left.split_at(left.len() / 2) {
            left = match self.snapshot(*id).await? {
                Some(snapshot) if snapshot.time_millis > millis => older,
                // One that has just expired took all older ones with it.
                snapshot => {
                    found = snapshot;
                    newer
                }
            };
        }
        Ok(found)
    }

    async fn snapshot(&self, id: i64) -> Result<Option<Snapshot>> {
        self.read_snapshot(&format!("snapshot/snapshot-{id}")).await
    }

    async fn read_snapshot(&self, path: &str) -> Result<Option<Snapshot>> {
        let location = self.folder.join(path);
        match self.files.read(&location).await {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            bytes => Snapshot::parse(&bytes.at(&location)?).map(Some).at(&location),
        }
    }

    /// The numbers of the files `kind/kind-N`, rising.
    async fn ids(&self, kind: &str) -> Result<Vec<i64>> {
        let entries = self.files.list(&self.folder.join(kind)).await.at(self.folder)?;
        let id = |name: &str| name.strip_prefix(kind)?.strip_prefix('-')?.parse().ok();
        let mut ids: Vec<i64> = entries.iter().filter_map(|entry| id(&entry.name)).collect();
        ids.sort_unstable();
        Ok(ids)
    }
}
