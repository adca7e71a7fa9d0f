//! A binlog: each value in a list, and an update's two rows as one.

use std::sync::Arc;

use arrow_array::{ArrayRef, ListArray, RecordBatch, UInt32Array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use arrow_select::take::take;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Result};
use pagehop_dataset::Rows;
use pagehop_merge::{RowComparer, RowKind};

use super::BoundFeed;
use super::feed::kinds_of;

struct Pairing {
    feed: BoundFeed,
    raw: stream::Fuse<Rows>,
    /// A `-U` that ended the last batch, whose `+U` may begin the next.
    held: Option<RecordBatch>,
}

/// The binlog of `raw` batches.
pub(super) fn rows(feed: BoundFeed, raw: Rows) -> Rows {
    let next = async |mut pairing: Pairing| {
        let batch = pairing.next_batch().await?;
        Ok(batch.map(|batch| (batch, pairing)))
    };
    stream::try_unfold(Pairing { feed, raw: raw.fuse(), held: None }, next).boxed()
}

impl Pairing {
    async fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let held = self.held.take();
        let Some(mut raw) = self.raw.try_next().await? else {
            return held.map(|raw| self.paired(&raw)).transpose();
        };
        if let Some(held) = held {
            raw = concat_batches(raw.schema_ref(), [&held, &raw]).map_err(Error::from_arrow)?;
        }
        if kinds_of(&raw).values().last() == Some(&(RowKind::UpdateBefore as i8)) {
            let last = raw.num_rows() - 1;
            self.held = Some(raw.slice(last, 1));
            raw = raw.slice(0, last);
        }
        self.paired(&raw).map(Some)
    }

    /// Java joins a `-U` with whatever follows it. Here that has to be the `+U` of the same key.
    fn paired(&self, raw: &RecordBatch) -> Result<RecordBatch> {
        let fields = self.feed.arrow.fields();
        let keys = &raw.columns()[fields.len()..];
        let keys = RowComparer::new(keys.iter().zip(keys))?;
        let kinds = kinds_of(raw).values();
        let is_update = |row: usize| {
            kinds[row..].starts_with(&[RowKind::UpdateBefore as i8, RowKind::UpdateAfter as i8])
                && keys.are_equal(row, row + 1)
        };
        let mut offsets = vec![0];
        let mut last_rows = Vec::new();
        let mut row = 0;
        while row < raw.num_rows() {
            row += if is_update(row) { 2 } else { 1 };
            offsets.push(row as i32);
            last_rows.push(row as u32 - 1);
        }

        let offsets = OffsetBuffer::new(offsets.into());
        let last_rows = UInt32Array::from(last_rows);
        let mut columns: Vec<ArrayRef> = Vec::with_capacity(fields.len());
        for (field, column) in fields.iter().zip(raw.columns()) {
            columns.push(match field.data_type() {
                DataType::List(element) => Arc::new(
                    ListArray::try_new(element.clone(), offsets.clone(), column.clone(), None)
                        .map_err(Error::from_arrow)?,
                ),
                _ => take(column, &last_rows, None).map_err(Error::from_arrow)?,
            });
        }
        self.feed.shown(columns)
    }
}
