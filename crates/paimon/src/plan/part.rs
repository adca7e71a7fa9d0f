//! The units of reading that a plan consists of.

use std::sync::Arc;

use pagehop_dataset::{Packable, Share};

use crate::data_file::StoredFile;

#[derive(Clone, Debug)]
pub(crate) enum Part {
    /// A file that shares no key with another.
    Plain {
        file: Arc<StoredFile>,
        /// About which of its rows, if it is divided.
        share: Option<Share>,
        /// How many rows it gives, if the metadata alone tells.
        exact_rows: Option<u64>,
    },
    /// Sorted runs whose keys overlap. They are never divided.
    Merge(Vec<Vec<Arc<StoredFile>>>),
}

impl Part {
    pub(crate) fn is_plain(&self) -> bool {
        matches!(self, Self::Plain { .. })
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Arc<StoredFile>> {
        let (plain, runs) = match self {
            Self::Plain { file, .. } => (Some(file), &[][..]),
            Self::Merge(runs) => (None, &runs[..]),
        };
        plain.into_iter().chain(runs.iter().flatten())
    }

    pub(crate) fn stored_rows(&self) -> u64 {
        self.sum(|file| file.rows)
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

    /// Its files' amounts together, or for a share its part of its file's.
    fn sum(&self, amount: impl Fn(&StoredFile) -> u64) -> u64 {
        let whole = self.files().map(|file| amount(file)).fold(0, u64::saturating_add);
        match self {
            Self::Plain { share: Some(share), .. } => share.len_of(whole),
            _ => whole,
        }
    }
}

impl Packable for Part {
    fn stored_bytes(&self) -> u64 {
        self.sum(|file| file.size)
    }

    fn divisible_rows(&self) -> Option<u64> {
        match self {
            Self::Plain { file, share: None, .. } => Some(file.rows),
            _ => None,
        }
    }

    fn share(&self, share: Share) -> Self {
        let Self::Plain { file, .. } = self else { unreachable!("only a plain file is divisible") };
        Self::Plain { file: file.clone(), share: Some(share), exact_rows: None }
    }
}
