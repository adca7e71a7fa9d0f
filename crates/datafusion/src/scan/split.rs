//! The units of a scan's work: what size to ask pagehop for, and which partition gets which.

use datafusion::config::ConfigOptions;
use pagehop::{Batches, Column, DatasetSplit, ScanOptions, Split, Storage};

/// The same as pagehop's default split size.
pub(crate) const MAX_SPLIT_BYTES: u64 = 128 << 20;
/// With several splits each, partitions stay level when a filter leaves only one end of a table.
const MAX_SPLITS_PER_PARTITION: u64 = 4;
/// Each split decodes dictionaries anew, and the pages at its edges are decoded twice. So a partition gets
/// several splits only if each is this many times DataFusion's `repartition_file_min_size`.
const EXTRA_SPLIT_SIZE_FACTOR: u64 = 32;

/// A split of either kind of table.
#[derive(Clone, Debug)]
pub(crate) enum ScanSplit {
    Table(Split),
    Dataset(DatasetSplit),
}

impl ScanSplit {
    /// About how many stored bytes it covers.
    fn estimated_bytes(&self) -> u64 {
        match self {
            Self::Table(split) => split.estimated_bytes(),
            Self::Dataset(split) => split.estimated_bytes(),
        }
    }

    /// About how many rows it has before filtering.
    pub(super) fn estimated_rows(&self) -> u64 {
        match self {
            Self::Table(split) => split.estimated_rows(),
            Self::Dataset(split) => split.estimated_rows(),
        }
    }

    /// Filters among the `options` hold in addition to those that it was planned with.
    pub(super) fn read(
        &self,
        storage: &Storage,
        columns: &[Column],
        options: &ScanOptions,
    ) -> pagehop::Result<Batches> {
        let columns = columns.iter().cloned();
        match self {
            Self::Table(split) => split.with_column_paths(columns).read(storage, options),
            Self::Dataset(split) => split.with_column_paths(columns).read(storage, options),
        }
    }
}

/// The split size that divides `total_bytes` evenly among the session's partitions.
pub(crate) fn even_split_size(total_bytes: u64, config: &ConfigOptions) -> u64 {
    let min_size = (config.optimizer.repartition_file_min_size as u64).clamp(1, MAX_SPLIT_BYTES);
    let partitions =
        if config.optimizer.repartition_file_scans { config.execution.target_partitions.max(1) } else { 1 };
    let partition_bytes = total_bytes.div_ceil(partitions as u64);
    let splits_per_partition =
        (partition_bytes / (min_size * EXTRA_SPLIT_SIZE_FACTOR)).clamp(1, MAX_SPLITS_PER_PARTITION);
    partition_bytes.div_ceil(splits_per_partition).clamp(min_size, MAX_SPLIT_BYTES)
}

/// Gives each split to the partition with the fewest bytes so far. There is always at least one partition.
pub(super) fn assign_to_partitions(splits: Vec<ScanSplit>, max_partitions: usize) -> Vec<Vec<ScanSplit>> {
    let count = max_partitions.min(splits.len()).max(1);
    let mut partitions = vec![Vec::new(); count];
    let mut bytes = vec![0_u64; count];
    for split in splits {
        let smallest = (0..count).min_by_key(|&partition| bytes[partition]).expect("there is a partition");
        bytes[smallest] = bytes[smallest].saturating_add(split.estimated_bytes().max(1));
        partitions[smallest].push(split);
    }
    partitions
}
