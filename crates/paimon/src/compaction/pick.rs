//! The files that a compaction takes, beside those of their bucket that it leaves.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon_format::TableSchema;
use pagehop_storage::Files;

use crate::DataFile;
use crate::data_file::{POSTPONED, StoredFile};
use crate::history::id_of;
use crate::plan::KeyCover;
use crate::state::State;

/// All the live files of one bucket, as the table's own snapshot has them.
#[derive(Default)]
pub(super) struct Pick {
    pub(super) inputs: Vec<DataFile>,
    pub(super) others: Vec<DataFile>,
}

/// What is wrong with these files in any table.
pub(super) fn check_files(files: &[DataFile], schema: &TableSchema) -> Result<()> {
    if !files.iter().all(|file| file.shares_bucket_with(&files[0])) {
        return Err(Error::invalid("the files of a compaction must be in one bucket of one partition"));
    }
    let names: HashSet<_> = files.iter().map(DataFile::name).collect();
    if names.len() < files.len() {
        return Err(Error::invalid("a file is given twice"));
    }
    if files.iter().any(|file| file.bucket() == POSTPONED) {
        return Err(Error::unsupported(
            "compacting postponed files, which are neither sorted nor in their buckets,",
        ));
    }
    if schema.options().overrides_key_order {
        return Err(Error::unsupported("compacting a table with `pk-clustering-override`"));
    }
    if let Some(column) = schema.fields.iter().find(|column| column.ty.kind.holds_blobs()) {
        return Err(Error::unsupported("compacting a table with blobs").in_column(&column.name));
    }
    if schema.options().row_tracking || schema.options().data_evolution {
        let error = Error::unsupported("compacting a table with row tracking");
        return Err(error.noting("its rows would lose their ids"));
    }
    Ok(())
}

impl Pick {
    /// `files` have passed [`check_files`]. Those of another listing are accepted if `table` has them unchanged.
    pub(super) async fn new(table: &State, files: &[DataFile], storage: &Files) -> Result<Self> {
        let Some(first) = files.first() else { return Ok(Self::default()) };
        let mut bucket: Vec<DataFile> = Vec::new();
        if first.listed.is_of(table) {
            bucket.extend(first.listed.files());
        } else {
            bucket.extend(
                table.data_files(storage).await?.into_iter().filter(|file| file.shares_bucket_with(first)),
            );
        }

        let by_name: HashMap<_, _> = bucket.iter().map(|file| (file.name(), file)).collect();
        let mut inputs = Vec::with_capacity(files.len());
        for file in files {
            let live = by_name.get(file.name()).copied();
            inputs.push(if_unchanged(file, live, table)?.clone());
        }
        let names: HashSet<_> = files.iter().map(DataFile::name).collect();
        bucket.retain(|file| !names.contains(file.name()));
        Ok(Self { inputs, others: bucket })
    }

    pub(super) fn input_files(&self) -> Vec<Arc<StoredFile>> {
        self.inputs.iter().map(|file| file.stored().clone()).collect()
    }

    /// Those of the others whose key range meets that of an input.
    pub(super) fn overlapped_files(&self) -> Vec<Arc<StoredFile>> {
        let cover = KeyCover::new(self.inputs.iter().map(DataFile::stored));
        self.others.iter().map(DataFile::stored).filter(|file| cover.overlaps(file)).cloned().collect()
    }

    pub(super) fn schema_ids(&self) -> BTreeSet<i64> {
        self.inputs.iter().chain(&self.others).map(DataFile::schema_id).collect()
    }

    pub(super) fn highest_level(&self) -> i32 {
        self.inputs.iter().chain(&self.others).map(DataFile::level).max().unwrap_or(0)
    }

    /// Fails unless the bucket is still a sound tree once the inputs are at `level`: each level above 0 is one sorted
    /// run, and no file lies above an older one that shares keys with it.
    pub(super) fn check_output_level(&self, level: i32, highest: i32) -> Result<()> {
        if !(0..=highest).contains(&level) {
            return Err(Error::invalid(format!(
                "there is no level {level}: the table has levels 0 to {highest}"
            )));
        }
        if let Some(input) = self.inputs.iter().find(|input| input.level() > level) {
            let cause = format!(
                "{} is at level {}, and cannot move down to level {level}",
                input.name(),
                input.level()
            );
            return Err(Error::invalid(cause));
        }
        if level == 0 {
            return Ok(());
        }
        let input_levels: BTreeSet<_> = self.inputs.iter().map(DataFile::level).collect();
        for input_level in input_levels {
            self.check_passes_no_older_file(input_level, level)?;
        }
        self.check_has_room_at(level)
    }

    fn check_passes_no_older_file(&self, from: i32, to: i32) -> Result<()> {
        let moved = self.inputs.iter().map(DataFile::stored).filter(|file| file.level == from);
        let newest = moved.clone().map(|file| *file.sequence_numbers.end()).max();
        let cover = KeyCover::new(moved);
        for other in self.others.iter().map(DataFile::stored) {
            let is_older_at_level_0 =
                from == 0 && other.level == 0 && Some(*other.sequence_numbers.start()) < newest;
            let is_passed = is_older_at_level_0 || (from < other.level && other.level <= to);
            if is_passed && cover.overlaps(other) {
                return Err(Error::invalid(format!(
                    "the runs of a compaction must be adjacent, but {} is left out at level {}; newer records of its \
                     keys would move past it, from level {from} to level {to}",
                    other.name, other.level
                )));
            }
        }
        Ok(())
    }

    /// A new file may span the gaps between the inputs.
    fn check_has_room_at(&self, level: i32) -> Result<()> {
        let first = self.inputs.iter().map(|file| file.stored().keys().start()).min();
        let last = self.inputs.iter().map(|file| file.stored().keys().end()).max();
        for other in self.others.iter().map(DataFile::stored).filter(|file| file.level == level) {
            if first <= Some(other.keys().end()) && Some(other.keys().start()) <= last {
                return Err(Error::invalid(format!(
                    "level {level} must stay one sorted run, but {} is left there, within the key range of the compaction",
                    other.name
                )));
            }
        }
        Ok(())
    }
}

/// `live`, which is the table's file of that name, if it is still as `given` says.
fn if_unchanged<'a>(given: &DataFile, live: Option<&'a DataFile>, table: &State) -> Result<&'a DataFile> {
    let snapshot = id_of(table.snapshot.as_ref());
    let refuse = |cause: &str| {
        let error = Error::invalid(format!("{} {cause} snapshot {snapshot} of this table", given.location()));
        Err(error.noting("a compaction takes the files that the same `Table` lists"))
    };
    let is_same_file = |live: &&DataFile| live.size() == given.size() && live.rows() == given.rows();
    let Some(live) = live.filter(is_same_file) else { return refuse("is no file of") };
    if live.level() != given.level() {
        return refuse("is at another level in");
    }
    // A vector is written anew whenever another of its bucket changes, and it only ever grows.
    let has_same_deletes = match (live.deleted_rows(), given.deleted_rows()) {
        (Some(now), Some(then)) => now == then,
        _ => live.stored().vector == given.stored().vector,
    };
    if !has_same_deletes {
        return refuse("has other deleted rows in");
    }
    Ok(live)
}
