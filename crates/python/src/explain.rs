//! A scan's plan, summed up for `pagehop.Explanation`.

use pagehop::report::{DatasetExplanation, RowGroupExplanation, TableExplanation};
use pyo3::prelude::*;

/// Becomes a `dict`.
#[derive(Default, IntoPyObject)]
pub(crate) struct Explanation {
    files: Vec<String>,
    /// What was ruled out above the level of row groups, and how many of each.
    skipped: Vec<(&'static str, u64)>,
    row_groups: u64,
    planned_row_groups: u64,
    columns: Vec<ColumnPlan>,
}

#[derive(Default, IntoPyObject)]
struct ColumnPlan {
    name: String,
    stored_bytes: u64,
    planned_bytes: u64,
    planned_pages: u64,
}

impl Explanation {
    pub(crate) fn of_file(name: String, row_groups: &[RowGroupExplanation]) -> Self {
        let mut explanation = Self::default();
        explanation.add_file(name, row_groups);
        explanation
    }

    pub(crate) fn of_dataset(plan: &DatasetExplanation) -> Self {
        let skipped = vec![("folders in other partitions", plan.folders_pruned as u64)];
        let mut explanation = Self { skipped, ..Self::default() };
        for file in &plan.files {
            explanation.add_file(file.location.to_string(), &file.row_groups);
        }
        explanation
    }

    pub(crate) fn of_table(plan: &TableExplanation) -> Self {
        let pruned = &plan.pruned;
        let skipped = vec![
            ("manifests ruled out by their statistics", pruned.manifests_skipped),
            ("files in other partitions", pruned.files_by_partition),
            ("files not visible until compacted", pruned.files_not_yet_visible),
            ("files in other buckets", pruned.files_by_bucket),
            ("files ruled out by their statistics", pruned.files_by_statistics),
            ("files ruled out by a file index", pruned.files_by_index),
            ("files beyond the limit", pruned.files_by_limit),
        ];
        let mut explanation = Self { skipped, ..Self::default() };
        for file in &plan.files {
            explanation.add_file(file.path.clone(), &file.row_groups);
        }
        explanation
    }

    /// There is one entry in `columns` for each chunk. Python sums them by name.
    fn add_file(&mut self, name: String, row_groups: &[RowGroupExplanation]) {
        self.files.push(name);
        for group in row_groups {
            self.row_groups += 1;
            self.planned_row_groups += u64::from(group.skipped.is_none());
            for chunk in &group.chunks {
                self.columns.push(ColumnPlan {
                    name: chunk.column.clone(),
                    stored_bytes: chunk.bytes,
                    planned_bytes: chunk.planned_bytes,
                    planned_pages: chunk.pages.iter().filter(|page| page.skipped.is_none()).count() as u64,
                });
            }
        }
    }
}
