//! What `--stats` writes.

use std::time::Duration;

use pagehop::{Metrics, SkipReason, Skipped};
use serde_json::{Map, Value, json};

pub(crate) fn stats_as_json(metrics: &Metrics, elapsed: Duration) -> Value {
    json!({
        "rows": metrics.rows,
        "elapsed_ms": elapsed.as_micros() as f64 / 1e3,
        "bytes_read": metrics.bytes_read,
        "requests": metrics.requests,
        "retries": metrics.retries,
        "peak_fetched_bytes": metrics.peak_fetched_bytes,
        "files_read": metrics.files_read,
        "files_ignored": metrics.files_ignored,
        "row_groups_read": metrics.row_groups_read,
        "row_groups_skipped": metrics.row_groups_skipped.total(),
        "row_groups_skipped_by": by_reason(&metrics.row_groups_skipped),
        "pages_read": metrics.pages_read,
        "pages_skipped": metrics.pages_skipped.total(),
        "pages_skipped_by": by_reason(&metrics.pages_skipped),
        "dictionaries_read": metrics.dictionaries_read,
        "cache_hits": metrics.cache_hits,
        "cache_misses": metrics.cache_misses,
        "rows_skipped": metrics.rows_skipped.total(),
        "rows_skipped_by": by_reason(&metrics.rows_skipped),
        "indexes_rejected": metrics.indexes_rejected,
    })
}

/// Adds the stats of a later scan to `total`.
pub(crate) fn add_stats(total: &mut Value, later: &Value) {
    let Some(later) = later.as_object() else { return };
    for (name, value) in later {
        let sum = &mut total[name];
        match (sum.as_u64(), value.as_u64()) {
            (Some(old), Some(new)) if name == "peak_fetched_bytes" => *sum = old.max(new).into(),
            (Some(old), Some(new)) => *sum = old.saturating_add(new).into(),
            _ if value.is_object() => add_stats(sum, value),
            // The elapsed time, which counts from the command's start.
            _ => *sum = value.clone(),
        }
    }
}

fn by_reason(skipped: &Skipped) -> Map<String, Value> {
    let mut counts = Map::new();
    for &reason in SkipReason::ALL {
        counts.insert(reason.name().to_owned(), skipped.by(reason).into());
    }
    counts
}
