//! The units of reading that a plan consists of.

use std::sync::Arc;

use pagehop_dataset::{Packable, Share};

use super::Merge;
use crate::data_file::StoredFile;

#[derive(Clone, Debug)]
pub(crate) enum Part {
    /// A file that shares no key with another. It may stand for a [group](crate::data_file::Group).
    Plain {
        file: Arc<StoredFile>,
        /// About which of its rows, if it is divided.
        share: Option<Share>,
        /// How many rows it gives, if the metadata alone tells.
        exact_rows: Option<u64>,
    },
    /// Sorted runs whose keys overlap, or a range of their keys.
    Merge(Merge),
}

impl Part {
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self, Self::Plain { .. })
    }

    /// Whether its rows are those of a single file.
    pub(crate) fn is_one_file(&self) -> bool {
        matches!(self, Self::Plain { file, .. } if file.group.is_none())
    }

    /// The whole of a file, with no claim of how many rows it gives.
    pub(crate) fn of_file(file: Arc<StoredFile>) -> Self {
        Self::Plain { file, share: None, exact_rows: None }
    }

    pub(crate) fn merge(&self) -> Option<&Merge> {
        match self {
            Self::Plain { .. } => None,
            Self::Merge(merge) => Some(merge),
        }
    }

    /// Lets a merge be cut by key range.
    pub(crate) fn allow_cutting(&mut self) {
        if let Self::Merge(merge) = self {
            merge.allow_cutting(|_| true);
        }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Arc<StoredFile>> {
        let (plain, runs) = match self {
            Self::Plain { file, .. } => (Some(file), &[][..]),
            Self::Merge(merge) => (None, &merge.runs[..]),
        };
        plain.into_iter().chain(runs.iter().flatten())
    }

    /// The rows that no deletion vector is known to hide.
    pub(crate) fn live_rows(&self) -> u64 {
        self.sum(|file| file.rows.saturating_sub(file.deleted_rows().unwrap_or(0)))
    }

    pub(crate) fn exact_rows(&self) -> Option<u64> {
        match self {
            Self::Plain { exact_rows, .. } => *exact_rows,
            Self::Merge(_) => None,
        }
    }

    /// About how many bytes hold its rows. Of a group's files only those count that are `counted`.
    pub(super) fn bytes_of_members(&self, counted: impl Fn(&StoredFile) -> bool) -> u64 {
        let Self::Plain { file, share, .. } = self else { return self.sum(|file| file.size) };
        let Some(members) = &file.group else { return self.sum(|file| file.size) };
        let positions = share.map_or(0..file.rows, |share| share.part_of(file.rows));
        let bytes = |member: &Arc<StoredFile>| {
            let rows = file.rows_of_member(member, &positions);
            (u128::from(member.size) * u128::from(rows) / u128::from(member.rows.max(1))) as u64
        };
        members.iter().filter(|member| counted(member)).map(bytes).fold(0, u64::saturating_add)
    }

    /// Its files' amounts together, or its part of them if it is a piece.
    fn sum(&self, amount: impl Fn(&StoredFile) -> u64) -> u64 {
        match self {
            Self::Plain { file, share: Some(share), .. } => share.len_of(amount(file)),
            Self::Plain { file, share: None, .. } => amount(file),
            Self::Merge(merge) => merge.amount(amount),
        }
    }
}

impl Packable for Part {
    fn stored_bytes(&self) -> u64 {
        self.bytes_of_members(|_| true)
    }

    fn divisible_rows(&self) -> Option<u64> {
        match self {
            Self::Plain { file, share: None, .. } => Some(file.rows),
            Self::Plain { .. } => None,
            Self::Merge(merge) => merge.divisible_rows(),
        }
    }

    fn max_shares(&self) -> u64 {
        self.merge().map_or(u64::MAX, Merge::max_shares)
    }

    fn share(&self, share: Share) -> Self {
        match self {
            Self::Plain { file, .. } => {
                let file = file.with_members_in(&share.part_of(file.rows));
                Self::Plain { file, share: Some(share), exact_rows: None }
            }
            Self::Merge(merge) => Self::Merge(merge.share(share)),
        }
    }
}
