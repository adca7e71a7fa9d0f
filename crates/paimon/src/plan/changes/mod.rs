//! From two snapshots, or from some commits, to the parts that give their changes.

mod exact;
mod stored;

use std::sync::Arc;

use pagehop_base::Result;
use pagehop_dataset::{Packable, Share};
use pagehop_merge::{RowKind, RunSides};
use pagehop_paimon_format::TableSchema;
use pagehop_storage::Files;

pub(crate) use self::stored::StoredList;
use super::{Candidate, Merge, Part, Plan, Pruner};
use crate::data_file::{Bucket, POSTPONED, StoredFile, Tuple};
use crate::query::FileSchemas;
use crate::state::State;

/// The parts that a feed of changes has to read.
#[derive(Default)]
pub(crate) struct ChangePlan {
    pub(crate) parts: Vec<ChangePart>,
    pub(crate) schemas: FileSchemas,
}

#[derive(Clone, Debug)]
pub(crate) enum ChangePart {
    /// The rows that a scan of the part gives, as changes of one kind.
    Rows(Part, RowKind),
    /// The records of a primary-key table, each with its own kind. Those of a merge are its results.
    Records(Part),
    /// The difference between the rows that some keys have in two snapshots.
    Keyed(Compared),
    /// The difference between two sets of rows that no key tells apart.
    Unkeyed { before: Vec<Part>, after: Vec<Part> },
}

/// The runs of two snapshots, in one merge.
#[derive(Clone, Debug)]
pub(crate) struct Compared {
    pub(crate) merge: Merge,
    /// One for each run.
    pub(crate) sides: Vec<RunSides>,
}

impl ChangePlan {
    /// All rows of the table's snapshot, as inserts. Postponed records that only the pruner shows come last, as stored.
    pub(crate) async fn of_rows(table: &State, files: &Files, pruner: &Pruner<'_>) -> Result<Self> {
        let Plan { parts, schemas, .. } = Plan::new(table, files, pruner).await?;
        let is_postponed =
            |part: &Part| pruner.keeps_postponed && part.files().any(|file| file.bucket.number == POSTPONED);
        let (postponed, rows): (Vec<_>, Vec<_>) = parts.into_iter().partition(is_postponed);
        let inserts = rows.into_iter().map(|part| ChangePart::Rows(part, RowKind::Insert));
        Ok(Self { parts: inserts.chain(postponed.into_iter().map(ChangePart::Records)).collect(), schemas })
    }

    /// The record that each key of the table's snapshot ends in, even if that is a retraction.
    pub(crate) async fn of_records(table: &State, files: &Files, pruner: &Pruner<'_>) -> Result<Self> {
        let Plan { parts, schemas, .. } = Plan::new(table, files, pruner).await?;
        Ok(Self {
            parts: parts.into_iter().map(|part| ChangePart::as_stored(part, &table.schema)).collect(),
            schemas,
        })
    }

    /// Adds the rows of these files of one bucket.
    fn add_rows(&mut self, files: Vec<Candidate>, is_merged: bool, kind: RowKind, pruner: &Pruner) {
        self.parts.extend(
            Plan::parts_as(files, is_merged, pruner).into_iter().map(|part| ChangePart::Rows(part, kind)),
        );
    }
}

impl ChangePart {
    fn as_stored(part: Part, schema: &TableSchema) -> Self {
        if schema.primary_keys.is_empty() { Self::Rows(part, RowKind::Insert) } else { Self::Records(part) }
    }

    pub(crate) fn files(&self) -> Box<dyn Iterator<Item = &Arc<StoredFile>> + '_> {
        match self {
            Self::Rows(part, _) | Self::Records(part) => Box::new(part.files()),
            Self::Keyed(compared) => Box::new(compared.merge.files()),
            Self::Unkeyed { before, after } => Box::new(before.iter().chain(after).flat_map(Part::files)),
        }
    }

    pub(crate) fn merge(&self) -> Option<&Merge> {
        match self {
            Self::Rows(part, _) | Self::Records(part) => part.merge(),
            Self::Keyed(compared) => Some(&compared.merge),
            Self::Unkeyed { .. } => None,
        }
    }

    /// Lets a merge be cut by key range.
    pub(crate) fn allow_cutting(&mut self) {
        match self {
            Self::Rows(part, _) | Self::Records(part) => part.allow_cutting(),
            // The work lies where the runs that differ have their keys.
            Self::Keyed(Compared { merge, sides }) => merge.allow_cutting(|run| !is_shared(&sides[run])),
            Self::Unkeyed { .. } => {}
        }
    }

    /// About how many stored rows may turn out to be changes.
    pub(crate) fn estimated_rows(&self) -> u64 {
        match self {
            Self::Rows(part, _) | Self::Records(part) => part.live_rows(),
            Self::Keyed(compared) => compared.differing(|file| file.rows),
            Self::Unkeyed { before, after } => {
                before.iter().chain(after).map(Part::live_rows).fold(0, u64::saturating_add)
            }
        }
    }
}

impl Packable for ChangePart {
    fn stored_bytes(&self) -> u64 {
        /// Scattered keys touch every page of the files that both snapshots have, long before they are many.
        const SHARED_BYTES_PER_DIFFERING_BYTE: u64 = 64;
        match self {
            Self::Rows(part, _) | Self::Records(part) => part.stored_bytes(),
            Self::Keyed(compared) => {
                let touched =
                    compared.differing(|file| file.size).saturating_mul(SHARED_BYTES_PER_DIFFERING_BYTE);
                compared.merge.stored_bytes().min(touched)
            }
            Self::Unkeyed { before, after } => {
                before.iter().chain(after).map(Part::stored_bytes).fold(0, u64::saturating_add)
            }
        }
    }

    fn divisible_rows(&self) -> Option<u64> {
        match self {
            Self::Rows(part, _) | Self::Records(part) => part.divisible_rows(),
            Self::Keyed(compared) => compared.merge.divisible_rows(),
            Self::Unkeyed { .. } => None,
        }
    }

    fn max_shares(&self) -> u64 {
        self.merge().map_or(u64::MAX, Merge::max_shares)
    }

    fn share(&self, share: Share) -> Self {
        match self {
            Self::Rows(part, kind) => Self::Rows(part.share(share), *kind),
            Self::Records(part) => Self::Records(part.share(share)),
            Self::Keyed(Compared { merge, sides }) => {
                Self::Keyed(Compared { merge: merge.share(share), sides: sides.clone() })
            }
            Self::Unkeyed { .. } => unreachable!("rows without a key are compared all together"),
        }
    }
}

impl Compared {
    /// About how much of `amount` the runs have that are in only one of the snapshots.
    fn differing(&self, amount: impl Fn(&StoredFile) -> u64) -> u64 {
        self.merge.amount_of_runs(|run| !is_shared(&self.sides[run]), amount)
    }
}

/// Whether both snapshots have the run.
pub(crate) fn is_shared(run: &RunSides) -> bool {
    run.before.is_some() && run.after.is_some()
}

/// Those of a bucket's partition values that a key cannot change: all of them, unless the table lets rows move.
fn key_partition(bucket: &Bucket, schema: &TableSchema) -> Tuple {
    let is_fixed = |name: &String| schema.primary_keys.is_empty() || schema.primary_keys.contains(name);
    let columns = schema.partition_keys.iter().zip(&bucket.partition);
    columns.filter(|(name, _)| is_fixed(name)).map(|(_, value)| value.clone()).collect()
}

fn lets_rows_move(schema: &TableSchema) -> bool {
    !schema.primary_keys.is_empty()
        && !schema.partition_keys.iter().all(|name| schema.primary_keys.contains(name))
}
