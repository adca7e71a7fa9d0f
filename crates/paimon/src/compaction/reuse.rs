//! Dividing a compaction into the stored bytes that can stay as they are, and the key ranges between them.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, SchemaRef};
use pagehop_base::Result;
use pagehop_dataset::Layout;
use pagehop_paimon_format::FIELD_ID;
use roaring::RoaringTreemap;

use super::in_written_order;
use crate::data_file::{StoredFile, Tuple};
use crate::plan::{has_dependable_key_order, sections};
use crate::read::{KeySeeker, Reading, deleted_rows};

/// Showing that a row group meets no other key takes a search in each run, which fewer rows than this do not repay.
const MIN_COPIED_ROWS_PER_RUN: u64 = 32;

/// Some of the inputs' records, which are next to each other in the output.
pub(super) struct Segment {
    /// Each narrowed to the segment's rows.
    pub(super) files: Vec<Arc<StoredFile>>,
    /// Its keys lie within these.
    pub(super) keys: RangeInclusive<Tuple>,
    /// If it is one file's rows, and they come out as they are stored.
    pub(super) reuse: Option<Reuse>,
}

#[derive(Clone)]
pub(super) enum Reuse {
    File,
    RowGroups(Range<usize>),
}

/// Finds the segments of one compaction.
pub(super) struct Divider<'a> {
    pub(super) reading: &'a Reading,
    /// The columns of the new files.
    pub(super) layout: &'a SchemaRef,
    /// Whether a record of this file that meets no other comes out as it is stored.
    pub(super) passes_unchanged: &'a (dyn Fn(&StoredFile) -> bool + Sync),
    /// Whether a file with deleted rows may stay.
    pub(super) may_keep_vectors: bool,
    /// By a file's name: the records that a lookup alters.
    pub(super) altered: &'a HashMap<String, RoaringTreemap>,
}

/// A row group that could be copied, unless another run has a key in its range.
struct Candidate {
    run: usize,
    file: usize,
    group: usize,
    rows: Range<u64>,
    keys: RangeInclusive<Tuple>,
}

/// A place between two rows of a run: before this row of this file.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct RunPosition {
    file: usize,
    row: u64,
}

impl Divider<'_> {
    /// The segments of a primary-key table's `inputs`, in key order.
    pub(super) async fn segments(&self, inputs: Vec<Arc<StoredFile>>) -> Result<Vec<Segment>> {
        let mut segments = Segments::default();
        for runs in sections(inputs, |file| file.keys()) {
            if let [run] = &runs[..]
                && let [file] = &run[..]
                && self.can_stay(file)
            {
                segments.add(Segment {
                    files: run.clone(),
                    keys: file.keys().clone(),
                    reuse: Some(Reuse::File),
                });
            } else {
                self.divide_section(&runs, &mut segments).await?;
            }
        }
        // A file all of whose row groups meet no other key can stay as a whole.
        for segment in &mut segments.0 {
            if segment.reuse.is_some() && self.can_stay(&segment.files[0]) {
                segment.reuse = Some(Reuse::File);
            }
        }
        Ok(segments.0)
    }

    /// The segments of an append table's `inputs`, in the order in which they were written.
    pub(super) async fn appended_segments(&self, inputs: Vec<Arc<StoredFile>>) -> Result<Vec<Segment>> {
        let mut segments = Segments::default();
        for file in in_written_order(inputs) {
            let mut add = |rows, reuse| {
                segments.add(Segment { files: vec![file.within(rows)], keys: file.keys().clone(), reuse });
            };
            let mut next_row = 0;
            for (group, rows) in self.intact_groups(&file).await? {
                add(next_row..rows.start, None);
                next_row = rows.end;
                add(rows, Some(Reuse::RowGroups(group..group + 1)));
            }
            add(next_row..file.rows, None);
        }
        Ok(segments.0)
    }

    fn can_stay(&self, file: &StoredFile) -> bool {
        (self.passes_unchanged)(file)
            && file.wanted_rows() == file.rows
            && !self.altered.contains_key(&file.name)
            && (file.vector.is_none() || self.may_keep_vectors)
    }

    async fn divide_section(&self, runs: &[Vec<Arc<StoredFile>>], segments: &mut Segments) -> Result<()> {
        let ranges = runs.iter().flatten().map(|file| file.keys());
        let last_key = ranges.clone().map(RangeInclusive::end).max().expect("a section has a file");
        let mut first_key = ranges.map(RangeInclusive::start).min().expect("a section has a file").clone();
        let mut done = vec![RunPosition::default(); runs.len()];

        let seeker = KeySeeker::new(self.reading)?;
        for candidate in self.candidates(runs, &seeker).await? {
            let Some(places) = places_if_alone(&candidate, runs, &seeker).await? else { continue };
            let keys = first_key..=candidate.keys.start().clone();
            segments.add(Segment { files: between(runs, &done, &places), keys, reuse: None });

            first_key = candidate.keys.end().clone();
            done = places;
            done[candidate.run].row = candidate.rows.end;
            segments.add(Segment {
                files: vec![runs[candidate.run][candidate.file].within(candidate.rows)],
                keys: candidate.keys,
                reuse: Some(Reuse::RowGroups(candidate.group..candidate.group + 1)),
            });
        }
        let ends: Vec<_> = runs.iter().map(|run| RunPosition { file: run.len(), row: 0 }).collect();
        segments.add(Segment {
            files: between(runs, &done, &ends),
            keys: first_key..=last_key.clone(),
            reuse: None,
        });
        Ok(())
    }

    /// In the order of their first keys.
    async fn candidates(&self, runs: &[Vec<Arc<StoredFile>>], seeker: &KeySeeker) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        if !has_dependable_key_order(&self.reading.bound.schema, self.reading.shapes.file_schemas()) {
            return Ok(candidates);
        }
        let min_rows = MIN_COPIED_ROWS_PER_RUN * runs.len() as u64;
        for (run, files) in runs.iter().enumerate() {
            for (position, file) in files.iter().enumerate() {
                if !(self.passes_unchanged)(file) || file.rows < min_rows {
                    continue;
                }
                let mut groups = self.intact_groups(file).await?;
                groups.retain(|(_, rows)| rows.end - rows.start >= min_rows);
                if groups.is_empty() {
                    continue;
                }
                let ends = groups.iter().flat_map(|(_, rows)| [rows.start, rows.end - 1]).collect();
                let keys = seeker.keys_at(file, &ends).await?;
                for ((group, rows), keys) in groups.into_iter().zip(keys.chunks_exact(2)) {
                    candidates.push(Candidate {
                        run,
                        file: position,
                        group,
                        rows,
                        keys: keys[0].clone()..=keys[1].clone(),
                    });
                }
            }
        }
        candidates.sort_by(|a, b| a.keys.start().cmp(b.keys.start()));
        Ok(candidates)
    }

    /// The row groups that fit a new file, and of which no record is deleted, expired or altered. Each has its rows.
    async fn intact_groups(&self, file: &Arc<StoredFile>) -> Result<Vec<(usize, Range<u64>)>> {
        let Some(layout) = self.copyable_layout(file).await? else { return Ok(Vec::new()) };
        let deleted = deleted_rows(file, &self.reading.context.files).await?;
        let mut intact = file.without(&deleted);
        if let Some(altered) = self.altered.get(&file.name) {
            intact = intact.without(altered);
        }

        let mut groups = Vec::new();
        let mut start = 0;
        for (group, &end) in layout.group_ends.iter().enumerate() {
            if start < end && intact.within(start..end).wanted_rows() == end - start {
                groups.push((group, start..end));
            }
            start = end;
        }
        Ok(groups)
    }

    /// `None` unless the file has the very columns of a new one, and its bytes mean the same anywhere.
    async fn copyable_layout(&self, file: &Arc<StoredFile>) -> Result<Option<Layout>> {
        if file.schema_id != self.reading.bound.schema.id {
            return Ok(None);
        }
        let opened = self.reading.open(file).await?;
        let stored = opened.schema_key().fields;
        // A migrated file has no ids, and may hold its values in other types.
        let is_alike = |(stored, new): (&FieldRef, &FieldRef)| {
            stored.name() == new.name()
                && stored.metadata().get(FIELD_ID) == new.metadata().get(FIELD_ID)
                && has_same_fields(stored.data_type(), new.data_type())
        };
        let has_same_columns = stored.len() == self.layout.fields().len()
            && stored.iter().zip(self.layout.fields()).all(is_alike);
        Ok((has_same_columns && !opened.is_encrypted()).then(|| opened.layout()))
    }
}

/// Whether the rows within both types have equally many fields. A shredded variant has more than a plain one.
fn has_same_fields(stored: &DataType, new: &DataType) -> bool {
    match (stored, new) {
        (DataType::Struct(stored), DataType::Struct(new)) => {
            let is_alike =
                |(stored, new): (&FieldRef, &FieldRef)| has_same_fields(stored.data_type(), new.data_type());
            stored.len() == new.len() && stored.iter().zip(new).all(is_alike)
        }
        (DataType::List(stored), DataType::List(new)) | (DataType::Map(stored, _), DataType::Map(new, _)) => {
            has_same_fields(stored.data_type(), new.data_type())
        }
        _ => true,
    }
}

/// Where each run reaches the candidate's first key. `None` if another run has a key in its range.
async fn places_if_alone(
    candidate: &Candidate,
    runs: &[Vec<Arc<StoredFile>>],
    seeker: &KeySeeker,
) -> Result<Option<Vec<RunPosition>>> {
    let sought = seeker.sought(candidate.keys.start())?;
    let mut places = Vec::with_capacity(runs.len());
    for (run, files) in runs.iter().enumerate() {
        if run == candidate.run {
            places.push(RunPosition { file: candidate.file, row: candidate.rows.start });
            continue;
        }
        let file = files.partition_point(|file| file.keys().end() < candidate.keys.start());
        let Some(next) = files.get(file) else {
            places.push(RunPosition { file, row: 0 });
            continue;
        };
        match sought.find(next).await? {
            Some(found) if found.key > *candidate.keys.end() => {
                places.push(RunPosition { file, row: found.row })
            }
            _ => return Ok(None),
        }
    }
    Ok(Some(places))
}

/// The files of each run, narrowed to the rows between two places.
fn between(
    runs: &[Vec<Arc<StoredFile>>],
    starts: &[RunPosition],
    ends: &[RunPosition],
) -> Vec<Arc<StoredFile>> {
    let mut files = Vec::new();
    for ((run, start), end) in runs.iter().zip(starts).zip(ends) {
        for (position, file) in run.iter().enumerate().take(end.file + 1).skip(start.file) {
            let first_row = if position == start.file { start.row } else { 0 };
            let end_row = if position == end.file { end.row } else { file.rows };
            files.push(file.within(first_row..end_row));
        }
    }
    files
}

/// Joins neighbours that are treated alike.
#[derive(Default)]
struct Segments(Vec<Segment>);

impl Segments {
    fn add(&mut self, mut next: Segment) {
        next.files.retain(|file| !file.span().is_empty());
        if next.files.is_empty() {
            return;
        }
        let Some(last) = self.0.last_mut() else {
            self.0.push(next);
            return;
        };
        match (&mut last.reuse, &next.reuse) {
            (None, None) => last.files.extend(next.files),
            (Some(Reuse::RowGroups(groups)), Some(Reuse::RowGroups(more)))
                if last.files[0].name == next.files[0].name && groups.end == more.start =>
            {
                groups.end = more.end;
                last.files[0] = last.files[0].widened_to(next.files[0].span().end);
            }
            _ => {
                self.0.push(next);
                return;
            }
        }
        last.keys = last.keys.start().clone()..=next.keys.end().clone();
    }
}
