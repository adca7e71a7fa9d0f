//! The units of a scan's work, and how they are dealt to partitions.

use std::fmt::Debug;
use std::sync::Arc;

use datafusion::config::ConfigOptions;
use datafusion::error::Result;
use futures::future::BoxFuture;
use pagehop::{Batches, Predicate, ScanOptions, Storage};

use super::columns::Columns;

pub(crate) const MAX_SHARE_BYTES: u64 = 128 << 20;
/// With several shares each, partitions stay level when a filter leaves only one end of a table.
const SHARES_PER_PARTITION: u64 = 4;
/// A share decodes dictionaries anew, and the pages at its edges twice. So a partition takes several only
/// if each is this many times the least that DataFusion would give to a partition.
const SPARE_SHARE_FACTOR: u64 = 32;

/// Some rows of a table that no other share has: a Paimon split, or a range in a file.
pub(crate) trait Share: Debug + Send + Sync {
    /// About how many stored bytes it covers.
    fn stored_bytes(&self) -> u64;

    /// About how many rows it has before filtering.
    fn row_count(&self) -> u64;

    fn start<'a>(&'a self, storage: &'a Storage, read: Read<'a>) -> BoxFuture<'a, Result<Started>>;
}

/// How to read a share, as far as that was unknown when it was planned.
pub(crate) struct Read<'a> {
    pub(crate) columns: &'a Columns,
    /// In addition to those that it was planned with.
    pub(crate) filters: Vec<Predicate>,
    /// The batch size, memory and limit.
    pub(crate) options: ScanOptions,
    /// After about how many stored rows to stop if possible, because the filters may be tighter by then.
    pub(crate) pause_after: Option<u64>,
}

pub(crate) struct Started {
    pub(crate) batches: Batches,
    /// What a pause leaves to be read.
    pub(crate) rest: Option<Arc<dyn Share>>,
}

/// The size of share that divides `total` stored bytes evenly among the session's partitions.
pub(crate) fn share_bytes(total: u64, config: &ConfigOptions) -> u64 {
    let least = (config.optimizer.repartition_file_min_size as u64).clamp(1, MAX_SHARE_BYTES);
    let partitions =
        if config.optimizer.repartition_file_scans { config.execution.target_partitions } else { 1 };
    let each = total.div_ceil(partitions.max(1) as u64);
    let shares = (each / (least * SPARE_SHARE_FACTOR)).clamp(1, SHARES_PER_PARTITION);
    each.div_ceil(shares).clamp(least, MAX_SHARE_BYTES)
}

/// Gives each share to the partition with the least so far. There is always at least one partition.
pub(super) fn deal(shares: Vec<Arc<dyn Share>>, partitions: usize) -> Vec<Vec<Arc<dyn Share>>> {
    let mut hands = vec![(0_u64, Vec::new()); partitions.min(shares.len()).max(1)];
    for share in shares {
        let (weight, hand) =
            hands.iter_mut().min_by_key(|(weight, _)| *weight).expect("there is a partition");
        *weight = weight.saturating_add(share.stored_bytes().max(1));
        hand.push(share);
    }
    hands.into_iter().map(|(_, hand)| hand).collect()
}
