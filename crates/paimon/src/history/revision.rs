//! How a caller names one state of a table.

use pagehop_paimon_format::is_side_branch;

/// Which state of a table to read. By default: the latest snapshot of the main branch, in the newest schema.
///
/// An earlier snapshot is read in the schema that it was written in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Revision {
    /// `None` is the main branch.
    pub(super) branch: Option<String>,
    pub(super) point: Point,
    pub(super) schema_id: Option<i64>,
}

/// How the snapshot is chosen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Point {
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

    /// The branch's name. `None` for the main branch.
    pub fn branch(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    /// The same on the branch of `table`. `None` if it names another.
    pub(crate) fn on_branch_of(&self, table: &Self) -> Option<Self> {
        let is_elsewhere = self.branch.is_some() && self.branch != table.branch;
        (!is_elsewhere).then(|| Self { branch: table.branch.clone(), ..self.clone() })
    }
}
