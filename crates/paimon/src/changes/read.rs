//! From the planned parts of a feed to its batches.

use std::sync::Arc;

use arrow_array::{BooleanArray, Int8Array, Int64Array, RecordBatch};
use arrow_select::filter::filter_record_batch;
use futures::StreamExt;
use pagehop_base::{Error, Result};
use pagehop_dataset::{Order, Rows, ScanContext, overlapped, read_files, read_parts};
use pagehop_merge::{Folded, RowKind};

use super::{BoundFeed, ChangeLayout, binlog, keyed, unkeyed};
use crate::plan::{ChangePart, Merge, Part, cut_for_threads};
use crate::query::FileSchemas;
use crate::read::{
    DataFileTask, Descriptors, FoldedOutput, Ordered, Purpose, Reading, SequenceNumbers, Versions,
    WantedRows, failed,
};

impl BoundFeed {
    /// The changes in `parts`, read on all the threads of the budget.
    pub(crate) fn rows(
        self,
        mut parts: Vec<ChangePart>,
        schemas: Arc<FileSchemas>,
        context: ScanContext,
        order: Order,
    ) -> Rows {
        // A file that is passed over would read as the deletion of its rows.
        let reading = Reading::new(self.bound.clone(), schemas, context.clone()).strict();
        if reading.divides_among_threads() {
            for part in &mut parts {
                part.allow_cutting();
            }
            parts = cut_for_threads(parts, context.budget.threads, ChangePart::merge);
        }
        let feed = self.clone();
        let read = move |parts: Vec<ChangePart>, context| {
            let reading = reading.within(context);
            let added_columns = 1 + usize::from(feed.feed.has_sequence_numbers);
            match Descriptors::new(&reading, parts.iter().flat_map(ChangePart::files), added_columns) {
                Some(descriptors) => descriptors.followed(feed.raw_rows(&reading, parts)),
                None => feed.raw_rows(&reading, parts),
            }
        };
        let raw = read_parts(parts, context, order, self.bound.query.split_size, read);
        if self.feed.layout == ChangeLayout::Binlog {
            return binlog::rows(self, raw);
        }
        raw.map(move |batch| self.shown(batch?.columns().to_vec())).boxed()
    }

    /// The raw batches of `parts`, one after the other.
    fn raw_rows(&self, reading: &Reading, parts: Vec<ChangePart>) -> Rows {
        let comparisons =
            parts.iter().filter(|part| matches!(part, ChangePart::Keyed(_) | ChangePart::Unkeyed { .. }));
        let mut together = 1;
        if parts.iter().all(|part| reading.is_small(part)) {
            together = reading
                .begun_together_at(parts.iter().flat_map(ChangePart::files).next(), comparisons.count());
        }
        let reading = &reading.within(reading.context.divided(together));

        // Neighbours of one sort are read as one sequence, which fetches ahead across them.
        let mut all_series = Vec::new();
        for part in parts {
            match (all_series.last_mut(), part) {
                (Some(Series::Rows(parts, kind)), ChangePart::Rows(part, its_kind)) if *kind == its_kind => {
                    parts.push(part)
                }
                (Some(Series::Stored(parts)), ChangePart::Records(part @ Part::Plain { .. })) => {
                    parts.push(part)
                }
                (_, ChangePart::Rows(part, kind)) => all_series.push(Series::Rows(vec![part], kind)),
                (_, ChangePart::Records(Part::Merge(merge))) => {
                    all_series.push(Series::Ready(self.merged_records(reading, merge)))
                }
                (_, ChangePart::Records(part)) => all_series.push(Series::Stored(vec![part])),
                (_, ChangePart::Keyed(compared)) => {
                    all_series.push(Series::Ready(keyed::rows(self.clone(), reading.clone(), compared)))
                }
                (_, ChangePart::Unkeyed { before, after }) => {
                    all_series.push(Series::Ready(unkeyed::rows(
                        self.clone(),
                        reading.clone(),
                        before,
                        after,
                    )));
                }
            }
        }
        let feed = self.clone();
        let reading = reading.clone();
        let read = move |series| match series {
            Series::Rows(parts, kind) => feed.rows_of_kind(reading.clone().stored_rows(parts), kind),
            Series::Stored(parts) => feed.stored_records(&reading, parts).unwrap_or_else(failed),
            Series::Ready(rows) => rows,
        };
        overlapped(all_series.into_iter().map(read), together)
    }

    /// The raw batches of a scan's `rows`.
    fn rows_of_kind(&self, rows: Rows, kind: RowKind) -> Rows {
        let feed = self.clone();
        rows.map(move |batch| feed.raw_of_kind(kind, &batch?)).boxed()
    }

    fn stored_records(&self, reading: &Reading, parts: Vec<Part>) -> Result<Rows> {
        let shape =
            reading.shapes.get(Purpose::Records { has_sequence_numbers: self.feed.has_sequence_numbers })?;
        let mut tasks = Vec::with_capacity(parts.len());
        for part in parts {
            let Part::Plain { file, share, .. } = part else { unreachable!("a merge is read by itself") };
            tasks.push(DataFileTask {
                file,
                shape: shape.clone(),
                rows: WantedRows::Live(share),
                limit: None,
            });
        }
        let feed = self.clone();
        Ok(read_files(tasks, reading.context.clone()).map(move |batch| feed.raw_of_stored(&batch?)).boxed())
    }

    /// The result of each key, even if it is a retraction.
    fn merged_records(&self, reading: &Reading, merge: Merge) -> Rows {
        let feed = self.clone();
        reading.clone().merging(merge, async move |reading, runs| {
            let rules = reading.bound.merge_rules()?.clone();
            let numbers = if feed.feed.has_sequence_numbers {
                SequenceNumbers::Exact
            } else {
                SequenceNumbers::InOrder
            };
            let ordered = Ordered::new(&reading, runs, numbers, Versions::Chosen)?;
            let output = FoldedOutput::new(reading.bound.clone(), ordered.shape().clone());
            Ok(ordered.rows(move |values, records| {
                Ok(vec![feed.raw_of_folded(rules.fold(&values, records)?, &output)?])
            }))
        })
    }

    fn raw_of_folded(&self, folded: Folded, output: &FoldedOutput) -> Result<RecordBatch> {
        let kinds = Int8Array::from_iter_values(folded.kinds.iter().map(|&kind| kind as i8));
        let sequence_numbers = Arc::new(Int64Array::from(folded.sequence_numbers));
        let raw = self.raw(kinds, Some(sequence_numbers), &output.columns(&folded.values)?)?;
        match output.passing(&folded.values)? {
            Some(passes) => {
                filter_record_batch(&raw, &BooleanArray::new(passes, None)).map_err(Error::from_arrow)
            }
            None => Ok(raw),
        }
    }
}

/// Parts that are read together.
enum Series {
    Rows(Vec<Part>, RowKind),
    /// Single files.
    Stored(Vec<Part>),
    /// Nothing of it is read before it is polled.
    Ready(Rows),
}
