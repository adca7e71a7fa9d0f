//! From the files that Java has planned to the parts that have to be read.

use std::sync::Arc;

use pagehop_base::Result;
use pagehop_paimon_format::JavaSplit;

use super::{Listing, Plan, Pruner, VectorFileSizes};
use crate::data_file::{Bucket, POSTPONED};
use crate::query::FileSchemas;

impl Plan {
    /// Merges the files of `split` where Java's reader would, and prunes them as any others.
    pub(crate) fn of_java_split(
        split: &JavaSplit,
        bucket: &Arc<Bucket>,
        schemas: FileSchemas,
        vector_file_sizes: &VectorFileSizes,
        pruner: &Pruner,
    ) -> Result<Self> {
        let Listing { buckets, schemas, pruned, .. } =
            Listing::of_java_split(split, bucket, schemas, vector_file_sizes, pruner)?;
        let mut plan = Self { schemas, pruned, ..Self::default() };
        let may_need_merge = split.bucket != POSTPONED && !split.is_read_raw();
        for candidates in buckets {
            match &pruner.bound.rules {
                Some(rules) if may_need_merge => plan.add_sections(candidates, rules, pruner),
                _ => plan.add_plain(candidates, pruner),
            }
        }
        if let Some(limit) = pruner.bound.query.limit {
            plan.stop_at(limit);
        }
        Ok(plan)
    }
}
