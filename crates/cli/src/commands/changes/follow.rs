//! `changes --follow`.
//!
//! A snapshot's id is reported only once all its changes are flushed, and a signal waits for that. So a restart from
//! the last reported id loses nothing, and repeats nothing unless the command was stopped within a snapshot.

use std::iter;
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use pagehop::{
    Batches, ChangeLayout, ChangeMode, Changes, ErrorKind, Follower, Metrics, Revision, ScanOptions, Table,
};
use serde_json::Value;

use super::ChangesArguments;
use crate::failure::{Failure, Result, inform};
use crate::input::Input;
use crate::output::{OpenOutput, StopRequest, add_stats, stats_as_json};

struct Following<'a> {
    follower: Follower,
    layout: ChangeLayout,
    options: ScanOptions,
    /// The columns that the output has begun with.
    schema: SchemaRef,
    output: OpenOutput<'a>,
    /// The last snapshot whose changes are all written. `None` until the first full read is.
    resume_id: Option<i64>,
    rows_until_limit: Option<u64>,
    stats: Value,
}

pub(super) fn follow(arguments: &ChangesArguments) -> Result<()> {
    let scan = &arguments.scan;
    scan.refuse_outputs_that_end()?;
    let options = scan.options()?;
    let started = Instant::now();
    let (table, layout) = scan.open_table()?;
    let resume_id = start_id(arguments, &table)?;
    let follower = match resume_id {
        Some(id) => table.follow_after(id, arguments.mode()),
        None => table.follow(arguments.mode()),
    };

    // The columns are needed now, so that a wrong flag does not wait for the next commit to fail.
    let no_changes = empty_range(&table, arguments.mode())?.with_layout(layout);
    let schema = no_changes.schema(&options)?;
    let mut outputs = scan.open_outputs(&Input::Changes(no_changes))?;

    let stop = StopRequest::watch()?;
    let mut following = Following {
        follower,
        layout,
        options,
        output: OpenOutput::start(outputs.format, &schema, &mut outputs.main)?,
        schema,
        resume_id,
        rows_until_limit: scan.limit,
        stats: stats_as_json(&Metrics::default(), Duration::ZERO),
    };
    following.run(&stop, arguments.poll_interval)?;

    let Following { output, mut stats, .. } = following;
    output.finish()?;
    add_stats(&mut stats, &stats_as_json(&Metrics::default(), started.elapsed()));
    outputs.commit(&stats)
}

/// The snapshot that the flags say to start after.
fn start_id(arguments: &ChangesArguments, table: &Table) -> Result<Option<i64>> {
    // An id needs no looking up, and stored records can outlast its snapshot.
    if arguments.from.is_some() {
        return Ok(arguments.from);
    }
    let Some(start) = arguments.start() else { return Ok(None) };
    let no_changes = table.changes(&start, &start, ChangeMode::Exact).wait()?;
    Ok(Some(no_changes.from_snapshot()))
}

/// No changes, in the columns that a follower of `table` begins with.
fn empty_range(table: &Table, mode: ChangeMode) -> Result<Changes> {
    // Both stored modes have the same columns, and it is for the follower to warn of a table without a changelog.
    let mode = if mode == ChangeMode::Changelog { ChangeMode::Delta } else { mode };
    let empty_table = Revision::snapshot(0).in_schema(table.schema_id());
    Ok(table.changes(&empty_table, &empty_table, mode).wait()?)
}

impl Following<'_> {
    fn run(&mut self, stop: &StopRequest, poll_interval: Duration) -> Result<()> {
        let mut pause = Duration::ZERO;
        while self.rows_until_limit != Some(0) && !stop.comes_within(pause) {
            match self.follower.poll().wait().map_err(|error| self.failure(error))? {
                Some(changes) => {
                    self.write_snapshot(&changes.with_layout(self.layout))?;
                    pause = Duration::ZERO;
                }
                None => pause = poll_interval,
            }
        }
        Ok(())
    }

    fn write_snapshot(&mut self, changes: &Changes) -> Result<()> {
        let id = changes.to_snapshot();
        // The options were valid for the earlier columns, so an error here also means that the columns have changed.
        if changes.schema(&self.options).ok().as_ref() != Some(&self.schema) {
            let cause = format!("the table's columns change with snapshot {id}");
            return Err(Failure::Data(cause).noting(&self.how_to_resume()));
        }
        let mut options = self.options.clone();
        if let Some(rows) = self.rows_until_limit {
            // One row more tells whether the limit has cut the snapshot short.
            options = options.limit(rows.saturating_add(1));
        }
        let mut batches = changes.scan(&options).map_err(|error| self.failure(error))?;
        let is_whole =
            self.write_batches(&mut batches).map_err(|failure| failure.noting(&self.how_to_resume()))?;

        if is_whole {
            self.resume_id = Some(id);
            inform(&format!("snapshot {id} is written; {}", self.how_to_resume()));
        } else {
            inform(&format!("--limit has cut snapshot {id} short; {}", self.how_to_resume()));
        }
        Ok(())
    }

    /// Writes and flushes them up to the limit. Returns whether that was all of them.
    fn write_batches(&mut self, batches: &mut Batches) -> Result<bool> {
        let limit = self.rows_until_limit.unwrap_or(u64::MAX);
        let mut rows = 0;
        let mut is_whole = true;
        let mut within_limit = |batch: RecordBatch| {
            let kept = (limit - rows).min(batch.num_rows() as u64);
            rows += kept;
            is_whole &= kept == batch.num_rows() as u64;
            batch.slice(0, kept as usize)
        };
        let next_batch = || batches.next_batch().map(|batch| batch.map(&mut within_limit)).transpose();
        self.output.append(&mut iter::from_fn(next_batch))?;

        if let Some(rows_until_limit) = &mut self.rows_until_limit {
            *rows_until_limit -= rows;
        }
        let mut metrics = batches.metrics();
        metrics.rows = rows;
        add_stats(&mut self.stats, &stats_as_json(&metrics, Duration::ZERO));
        Ok(is_whole)
    }

    fn failure(&self, error: pagehop::Error) -> Failure {
        let advice = match (error.kind(), self.resume_id) {
            (ErrorKind::Expired, Some(id)) => {
                format!(
                    "the stream cannot go on with --from {id}, so start again without it, for a full read"
                )
            }
            // The same call would fail again.
            (ErrorKind::InvalidArgument, _) => return error.into(),
            _ => self.how_to_resume(),
        };
        Failure::from(error).noting(&advice)
    }

    fn how_to_resume(&self) -> String {
        match self.resume_id {
            Some(id) => format!("resume with --from {id}"),
            None => "the full read is incomplete, so start again".to_owned(),
        }
    }
}
