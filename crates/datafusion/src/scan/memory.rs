//! A partition's reservation in DataFusion's memory pool.

use std::sync::Arc;

use datafusion::error::Result;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryLimit, MemoryPool, MemoryReservation};

/// Enough to keep an object store's connections busy.
const MAX_BUDGET: usize = 64 << 20;
/// About one page.
const MIN_BUDGET: usize = 256 << 10;
/// A scan takes at most one part in this many of a pool. Other scans, joins and sorts need the rest.
const POOL_PARTS: usize = 16;

/// Reserves the budget of one of a scan's `partitions`, and settles for less when the pool is short.
pub(super) fn reserve(
    pool: &Arc<dyn MemoryPool>,
    partition: usize,
    partitions: usize,
) -> Result<MemoryReservation> {
    let reservation = MemoryConsumer::new(format!("PagehopScan[{partition}]")).register(pool);
    let mut budget = match pool.memory_limit() {
        MemoryLimit::Finite(limit) => (limit / POOL_PARTS / partitions).clamp(MIN_BUDGET, MAX_BUDGET),
        _ => MAX_BUDGET,
    };
    while budget > MIN_BUDGET {
        if reservation.try_grow(budget).is_ok() {
            return Ok(reservation);
        }
        budget /= 2;
    }
    reservation.try_grow(MIN_BUDGET)?;
    Ok(reservation)
}
