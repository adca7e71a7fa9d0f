//! Which changes a feed has, and the plan that gives them.

use pagehop_base::{Error, Result};
use pagehop_paimon_format::Snapshot;
use pagehop_storage::Files;

use crate::plan::{ChangePlan, Pruner, StoredList};
use crate::query::BoundQuery;
use crate::state::State;

/// Which changes are meant.
pub(super) enum Extent {
    /// The difference from this snapshot.
    Exact(Option<Snapshot>),
    /// The records of the commits after snapshot `after`.
    Stored { after: i64, commits: Vec<Snapshot>, list: StoredList, is_stream: bool },
    /// The snapshot's rows as inserts, with which a stream of stored records begins. They are those from this level up.
    Rows { first_level: i32, list: StoredList },
    /// The record that each key of the snapshot ends in.
    Records,
}

impl Extent {
    pub(super) fn is_ordered(&self, table: &State) -> bool {
        matches!(self, Self::Stored { .. }) || self.has_postponed_records(table)
    }

    pub(super) fn has_overwrite(&self) -> bool {
        matches!(self, Self::Stored { commits, .. } if commits.iter().any(Snapshot::is_overwrite))
    }

    /// Postponed records reach their buckets in a compaction, which has no delta, so a stream of deltas gives them now.
    fn has_postponed_records(&self, table: &State) -> bool {
        let streams_deltas = matches!(
            self,
            Self::Stored { list: StoredList::Delta, is_stream: true, .. }
                | Self::Rows { list: StoredList::Delta, .. }
        );
        streams_deltas && table.schema.options().postpones_buckets()
    }

    fn check_supported(&self, table: &State) -> Result<()> {
        let options = table.schema.options();
        match self {
            // They would be those of one branch, and so not of the rows that scans give.
            Self::Exact(_) | Self::Records if options.other_branch.is_some() => Err(Error::unsupported(
                "comparing or auditing the rows of a table with a fallback or primary branch",
            )),
            // Its first read and its overwrites would have to merge level 0.
            Self::Rows { .. } | Self::Stored { is_stream: true, .. } if options.overrides_key_order => Err(
                Error::unsupported("following the stored records of a table with `pk-clustering-override`"),
            ),
            _ => Ok(()),
        }
    }

    pub(super) async fn plan(&self, table: &State, files: &Files, bound: &BoundQuery) -> Result<ChangePlan> {
        self.check_supported(table)?;
        let pruner =
            Pruner { keeps_postponed: self.has_postponed_records(table), ..Pruner::of(table, bound) };
        match self {
            Self::Exact(before) => {
                ChangePlan::exact(&table.at_snapshot(before.clone()), table, files, &pruner).await
            }
            Self::Stored { commits, list, is_stream, .. } => {
                let reads_overwrites = *is_stream && table.schema.streams_overwrites();
                ChangePlan::stored(table, commits, *list, reads_overwrites, files, &pruner).await
            }
            Self::Rows { first_level, .. } => {
                ChangePlan::of_rows(table, files, &Pruner { first_level: Some(*first_level), ..pruner }).await
            }
            Self::Records => ChangePlan::of_records(table, files, &pruner).await,
        }
    }
}
