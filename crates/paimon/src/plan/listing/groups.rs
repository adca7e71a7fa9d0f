//! Sorting the files of a table with data evolution into [groups](Group) by their row ids.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon_format::ManifestEntry;
use pagehop_predicate::{Column, Test, Verdict};

use super::{Candidate, ListedFile, describe};
use crate::data_file::{Bucket, FileRole, Group, Origin, StoredFile};
use crate::plan::Pruner;
use crate::query::{FileSchemas, StoredColumn, schema_of, stored_column};

/// The files of one range of row ids.
pub(super) struct ListedGroup<'a> {
    row_ids: Range<i64>,
    ordinary: Vec<ListedFile<'a>>,
    /// Blob and vector files, which other groups may have too.
    others: Vec<&'a ManifestEntry>,
}

/// The files that share their rows with no other, and the groups of the rest.
///
/// If the files `are_of_one_commit`, blob and vector files may make groups by themselves.
pub(super) fn find(
    files: Vec<ListedFile>,
    are_of_one_commit: bool,
) -> Result<(Vec<ListedFile>, Vec<ListedGroup>)> {
    let mut single = Vec::new();
    let mut ordinary = Vec::new();
    let mut others = Vec::new();
    for file in files {
        let ids = row_ids(file.entry)?;
        if file.entry.row_count == 0 {
            continue;
        }
        match (ids, FileRole::of(&file.entry.name)) {
            (Some(ids), FileRole::Ordinary) => ordinary.push((ids, file)),
            (Some(ids), _) => others.push((ids, file)),
            (None, _) => single.push(file),
        }
    }

    ordinary.sort_by_key(|(ids, _)| ids.start);
    let mut groups: Vec<ListedGroup> = Vec::new();
    for (row_ids, file) in ordinary {
        match groups.last_mut() {
            Some(last) if last.row_ids == row_ids => last.ordinary.push(file),
            Some(last) if last.row_ids.end > row_ids.start => {
                let one = &last.ordinary[0].entry.name;
                let other = &file.entry.name;
                return Err(Error::corrupt(format!(
                    "the data files {one} and {other} share only some of their row ids"
                )));
            }
            _ => groups.push(ListedGroup { row_ids, ordinary: vec![file], others: Vec::new() }),
        }
    }

    let mut alone = Vec::new();
    for (ids, file) in others {
        let first = groups.partition_point(|group| group.row_ids.end <= ids.start);
        let end = groups.partition_point(|group| group.row_ids.start < ids.end);
        if first == end {
            alone.push((ids, file));
            continue;
        }
        for group in &mut groups[first..end] {
            group.others.push(file.entry);
        }
    }
    let of_one_file = groups.extract_if(.., |group| group.ordinary.len() == 1 && group.others.is_empty());
    single.extend(of_one_file.flat_map(|group| group.ordinary));
    if are_of_one_commit {
        groups.extend(without_ordinary_files(alone));
    } else {
        single.extend(alone.into_iter().map(|(_, file)| file));
    }
    Ok((single, groups))
}

/// A group for each stretch of row ids in which `files` overlap.
fn without_ordinary_files(mut files: Vec<(Range<i64>, ListedFile)>) -> Vec<ListedGroup> {
    files.sort_by_key(|(ids, _)| ids.start);
    let mut groups: Vec<ListedGroup> = Vec::new();
    for (row_ids, file) in files {
        match groups.last_mut() {
            Some(last) if last.row_ids.end > row_ids.start => {
                last.row_ids.end = last.row_ids.end.max(row_ids.end);
                last.others.push(file.entry);
            }
            _ => groups.push(ListedGroup { row_ids, ordinary: Vec::new(), others: vec![file.entry] }),
        }
    }
    groups
}

fn row_ids(entry: &ManifestEntry) -> Result<Option<Range<i64>>> {
    let Some(first) = entry.first_row_id else { return Ok(None) };
    match first.checked_add_unsigned(entry.row_count) {
        Some(end) if first >= 0 => Ok(Some(first..end)),
        _ => Err(Error::corrupt(format!("the row ids of {} are out of range", entry.name))),
    }
}

impl ListedGroup<'_> {
    pub(super) fn candidate(
        mut self,
        bucket: &Arc<Bucket>,
        schemas: &FileSchemas,
        pruner: &Pruner,
    ) -> Result<Candidate> {
        let table = &pruner.bound.schema;
        let describe = |entry: &ManifestEntry, vector| {
            describe::file(entry, bucket, vector, schema_of(schemas, entry.schema_id)?, table.options())
        };

        // Of equally new files Java takes the ordinary one that is listed first, and the vector file by its name.
        let mut entries: Vec<_> = self.ordinary.iter().map(|file| file.entry).collect();
        entries.sort_by_key(|entry| Reverse(entry.max_sequence));
        self.others
            .sort_by_key(|entry| (FileRole::of(&entry.name), Reverse(entry.max_sequence), &entry.name));
        entries.extend(self.others);
        let members = entries.iter().map(|entry| describe(entry, None)).collect::<Result<_>>()?;

        let oldest = self.ordinary.into_iter().min_by_key(|file| (file.entry.max_sequence, &file.entry.name));
        let ListedFile { entry, vector } = oldest.unwrap_or(ListedFile { entry: entries[0], vector: None });
        let file = Arc::new(StoredFile {
            group: Some(members),
            first_row_id: Some(self.row_ids.start),
            rows: self.row_ids.end.abs_diff(self.row_ids.start),
            ..Arc::unwrap_or_clone(describe(entry, vector)?)
        });

        let mut verdict = Verdict::Always;
        if !pruner.bound.filter.all.is_empty() {
            let group = Group::new(&file, table, schemas)?;
            // Only the file that wins a column speaks for it.
            let of_test = |test: &Test<Column>| match group.origin(&test.column.path()[0]) {
                Origin::File(at) => {
                    pruner.judge_test(entries[at], group.file(at), &schemas[&entries[at].schema_id], test)
                }
                Origin::Unstored if table.field(&test.column.path()[0]).is_none() => Verdict::Maybe,
                Origin::Unstored => match stored_column(&test.column, table, table) {
                    partition @ StoredColumn::Partition(_) => partition.verdict(test, &bucket.partition),
                    _ => test.passes(None).into(),
                },
                Origin::Fields(_) | Origin::Blobs(_) | Origin::Vectors(_) => Verdict::Maybe,
            };
            verdict = pruner.bound.filter.all.verdict(&of_test);
        }
        Ok(Candidate { file, entry: None, verdict, is_ruled_out_by_index: false })
    }
}
