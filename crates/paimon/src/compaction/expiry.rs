//! Record-level expiry: the records that a compaction leaves out for their age, before it merges.

use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon_format::{RecordExpiry, TableSchema, TypeKind};
use pagehop_predicate::{Literal, Predicate, col};

use crate::data_file::StoredFile;
use crate::read::Reading;

/// Java takes a `BIGINT` from this number on for milliseconds, and a smaller one for seconds.
const FIRST_MILLISECONDS: i64 = 1_000_000_000_000;

/// Finds the expired records of files.
pub(super) struct Expiry(Option<Reading>);

impl Expiry {
    pub(super) fn new(reading: &Reading, now_millis: i64) -> Result<Self> {
        let schema = &reading.bound.schema;
        let Some(expiry) = schema.record_expiry()? else { return Ok(Self(None)) };
        let query = reading.position_query(is_expired(&expiry, schema, now_millis)?);
        Ok(Self(Some(reading.for_query(&query)?)))
    }

    /// `file` without them. Statistics spare the pages that have none.
    pub(super) async fn applied_to(&self, file: &Arc<StoredFile>) -> Result<Arc<StoredFile>> {
        let Some(reading) = &self.0 else { return Ok(file.clone()) };
        Ok(file.without(&reading.positions(file.clone(), None).await?))
    }
}

/// A record expires once its time, in whole seconds, is more than the table's limit ago. One without a time never does.
fn is_expired(expiry: &RecordExpiry, schema: &TableSchema, now_millis: i64) -> Result<Predicate> {
    let name = &expiry.time_field;
    let Some(field) = schema.field(name) else {
        return Err(Error::corrupt(format!(
            "`record-level.time-field` names `{name}`, which is not a column"
        )));
    };
    let first_kept = (now_millis / 1000).saturating_sub(expiry.seconds);
    let first_kept_millis = i128::from(first_kept) * 1000;
    match &field.ty.kind {
        TypeKind::Int => Ok(col(name).lt(first_kept)),
        TypeKind::BigInt => {
            let in_millis = col(name).gt_eq(FIRST_MILLISECONDS).and(col(name).lt(first_kept_millis));
            Ok(col(name).lt(first_kept.min(FIRST_MILLISECONDS)).or(in_millis))
        }
        TypeKind::Timestamp { .. } => {
            // Java rounds towards 1970.
            let millis = if first_kept > 0 { first_kept_millis } else { first_kept_millis - 999 };
            Ok(col(name).lt(Literal::Timestamp(millis * 1_000_000)))
        }
        other => Err(Error::unsupported(format!("a `record-level.time-field` of the type {other}"))),
    }
}
