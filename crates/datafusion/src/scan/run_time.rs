//! The filters that joins, top-k sorts and aggregates work out while a query runs.
//!
//! They are hints: whoever made one still checks every row. What pagehop can express becomes a predicate,
//! and prunes pages. The rest, such as a lookup in a join's hash table, becomes a row filter.

use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::tree_node::TreeNode;
use datafusion::error::Result;
use datafusion::physical_expr::expressions::DynamicFilterPhysicalExpr;
use datafusion::physical_expr::{PhysicalExpr, split_conjunction};
use datafusion::physical_expr_common::physical_expr::{snapshot_generation, snapshot_physical_expr};
use datafusion::physical_plan::metrics::Count;
use pagehop::{LiveFilter, Predicate, ScanOptions};

use super::hint::Hint;
use crate::translate;

/// Making a predicate of one of a join's keys costs about as much as decoding this many rows.
const ROWS_PER_KEY: u64 = 128;
/// However small or large a split is, the number of keys listed for it stays within these.
const MIN_KEYS: u64 = 64;
const MAX_KEYS: u64 = 1 << 14;

pub(super) fn is_run_time(filter: &Arc<dyn PhysicalExpr>) -> bool {
    has_dynamic_part(filter, |_| true)
}

fn has_dynamic_part(
    filter: &Arc<dyn PhysicalExpr>,
    matches: impl Fn(&DynamicFilterPhysicalExpr) -> bool,
) -> bool {
    filter.exists(|node| Ok(node.downcast_ref().is_some_and(&matches))).unwrap_or(false)
}

/// One partition's view of a scan's run-time filters.
pub(super) struct RunTimeFilters {
    filters: Vec<RunTimeFilter>,
    table_schema: SchemaRef,
    /// An estimate.
    partition_rows: u64,
    dropped_rows: Count,
    /// How many keys of a join are worth listing for the split that is being read.
    max_keys: usize,
    /// Has what that split did not get at its start.
    live: Option<LiveFilter>,
}

struct RunTimeFilter {
    expression: Arc<dyn PhysicalExpr>,
    /// The version of the expression that the parts were made from.
    generation: Option<u64>,
    parts: Vec<Part>,
}

struct Part {
    predicate: Predicate,
    /// Whether a split gets it at its start, which lets it skip whole files, or else in the live filter.
    is_given_at_start: bool,
}

impl RunTimeFilters {
    pub(super) fn new(
        expressions: &[Arc<dyn PhysicalExpr>],
        table_schema: &SchemaRef,
        partition_rows: u64,
        dropped_rows: Count,
    ) -> Self {
        let mut filters = Vec::new();
        for expression in expressions {
            filters.push(RunTimeFilter {
                expression: expression.clone(),
                generation: None,
                parts: Vec::new(),
            });
        }
        Self {
            filters,
            table_schema: table_schema.clone(),
            partition_rows,
            dropped_rows,
            max_keys: 0,
            live: None,
        }
    }

    pub(super) fn may_tighten(&self) -> bool {
        self.filters.iter().any(RunTimeFilter::may_tighten)
    }

    /// Adds the filters to the options for a split of about `split_rows` rows.
    pub(super) fn start_split(&mut self, mut options: ScanOptions, split_rows: u64) -> Result<ScanOptions> {
        // Asked first, so that a filter which is completed in between still gets its last state through.
        let mut needs_live_filter = self.may_tighten();
        self.max_keys = (split_rows / ROWS_PER_KEY).clamp(MIN_KEYS, MAX_KEYS) as usize;
        self.translate_changed()?;
        let live = LiveFilter::new();
        for part in self.filters.iter().flat_map(|filter| &filter.parts) {
            if part.is_given_at_start {
                options = options.filter(part.predicate.clone());
            } else {
                live.tighten(part.predicate.clone());
                needs_live_filter = true;
            }
        }
        self.live = None;
        if needs_live_filter {
            options = options.live_filter(&live);
            self.live = Some(live);
        }
        Ok(options)
    }

    /// Hands any change to the split that is being read.
    pub(super) fn refresh(&mut self) -> Result<()> {
        if let Some(live) = self.live.clone()
            && self.translate_changed()?
        {
            let parts = self.filters.iter().flat_map(|filter| &filter.parts);
            live.replace(Predicate::And(parts.map(|part| part.predicate.clone()).collect()));
        }
        Ok(())
    }

    /// Whether any filter had changed.
    fn translate_changed(&mut self) -> Result<bool> {
        let mut has_changed = false;
        for filter in &mut self.filters {
            let generation = Some(snapshot_generation(&filter.expression));
            if filter.generation != generation {
                filter.generation = generation;
                let row_filter =
                    |hint: &Hint| hint.row_filter(self.partition_rows, self.dropped_rows.clone()).into();
                filter.parts = filter.translate(&self.table_schema, self.max_keys, row_filter)?;
                has_changed = true;
            }
        }
        Ok(has_changed)
    }
}

impl RunTimeFilter {
    fn may_tighten(&self) -> bool {
        has_dynamic_part(&self.expression, |part| !part.is_complete())
    }

    fn translate(
        &self,
        table: &Schema,
        max_keys: usize,
        row_filter: impl Fn(&Hint) -> Predicate,
    ) -> Result<Vec<Part>> {
        let may_tighten = self.may_tighten();
        let snapshot = snapshot_physical_expr(self.expression.clone())?;
        let mut parts = Vec::new();
        for part in split_conjunction(&snapshot) {
            if let Some(translation) = translate::run_time(part, table, max_keys) {
                parts.push(Part { predicate: translation.predicate, is_given_at_start: true });
                if translation.is_exact {
                    continue;
                }
            }
            if let Some(hint) = Hint::new(part, table)? {
                // The live filter can be replaced, and tests only the fields of a struct that are returned.
                let is_given_at_start = !may_tighten && !hint.is_nested();
                parts.push(Part { predicate: row_filter(&hint), is_given_at_start });
            }
        }
        Ok(parts)
    }
}
