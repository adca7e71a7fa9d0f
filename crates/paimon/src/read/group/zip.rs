//! Streams of the same rows in different columns, side by side.

use arrow_array::RecordBatch;
use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use pagehop_base::{Error, Result};
use pagehop_dataset::Rows;

struct Input {
    batches: Rows,
    /// What is left of its last batch.
    rest: Option<RecordBatch>,
}

impl Input {
    /// How many rows it has ready, which is 0 only at its end.
    async fn fill(&mut self) -> Result<usize> {
        while self.rest.as_ref().is_none_or(|rest| rest.num_rows() == 0) {
            let Some(batch) = self.batches.try_next().await? else { return Ok(0) };
            self.rest = Some(batch);
        }
        Ok(self.rest.as_ref().map_or(0, RecordBatch::num_rows))
    }

    fn take(&mut self, rows: usize) -> RecordBatch {
        let ready = self.rest.take().expect("it has been filled");
        self.rest = Some(ready.slice(rows, ready.num_rows() - rows));
        ready.slice(0, rows)
    }
}

/// What `join` makes of equally long batches of all `inputs`, which have `row_count` rows each. It is told their length.
///
/// With `in_turns`, no two inputs are waited for at once.
pub(super) fn zip(
    inputs: Vec<Rows>,
    row_count: u64,
    batch_rows: usize,
    in_turns: bool,
    join: impl Fn(&[RecordBatch], usize) -> Result<RecordBatch> + Send + 'static,
) -> Rows {
    let inputs: Vec<_> = inputs.into_iter().map(|batches| Input { batches, rest: None }).collect();
    let next = move |(mut inputs, left): (Vec<Input>, u64)| async move {
        let together = if in_turns { 1 } else { inputs.len().max(1) };
        let mut ready = Vec::with_capacity(inputs.len());
        for some in inputs.chunks_mut(together) {
            ready.extend(try_join_all(some.iter_mut().map(Input::fill)).await?);
        }
        if ready.iter().any(|&rows| rows as u64 > left || (rows == 0 && left > 0)) {
            return Err(Error::corrupt("the files that share its rows do not give equally many"));
        }
        if left == 0 {
            return Ok(None);
        }
        let rows = ready.into_iter().fold(left.min(batch_rows as u64) as usize, usize::min);
        let batches: Vec<_> = inputs.iter_mut().map(|input| input.take(rows)).collect();
        Ok(Some(((batches, rows), (inputs, left - rows as u64))))
    };
    let side_by_side = stream::try_unfold((inputs, row_count), next);
    side_by_side.map(move |next| next.and_then(|(batches, rows)| join(&batches, rows))).boxed()
}
