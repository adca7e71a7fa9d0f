//! Finding the keys that leave level 0 in the levels above the output level.

use std::collections::HashMap;
use std::sync::Arc;

use pagehop_base::Result;
use pagehop_merge::Record;
use roaring::RoaringTreemap;

use super::expiry::Expiry;
use super::pick::Pick;
use crate::DataFile;
use crate::data_file::StoredFile;
use crate::plan::{KeyCover, runs_by_level};
use crate::read::{Marks, Reading, deleted_rows};

/// What a compaction has looked up.
#[derive(Default)]
pub(super) struct Lookups {
    /// The higher files, each narrowed to the records that have to be merged.
    pub(super) found: Vec<Arc<StoredFile>>,
    /// By the name of an input: the records whose result depends on one of those.
    pub(super) altered: HashMap<String, RoaringTreemap>,
    /// The whole new deletion vector of each higher file that loses a record.
    pub(super) vectors: Vec<(DataFile, RoaringTreemap)>,
}

impl Lookups {
    /// `inputs` are those of `pick` without their expired records.
    pub(super) async fn new(
        reading: &Reading,
        pick: &Pick,
        inputs: &[Arc<StoredFile>],
        output_level: i32,
        expiry: &Expiry,
        has_changelog: bool,
    ) -> Result<Self> {
        let rules = reading.bound.merge_rules()?;
        let has_vectors = reading.bound.schema.options().deletion_vectors;
        let needs_values = has_changelog || !rules.level_0_wins();
        let (sought, mut searched): (Vec<_>, Vec<_>) =
            inputs.iter().cloned().partition(|file| file.level == 0);
        let cover = KeyCover::new(&sought);
        let is_searched = |file: &&DataFile| file.level() > output_level && cover.overlaps(file.stored());
        let higher: HashMap<_, _> =
            pick.others.iter().filter(is_searched).map(|file| (file.name(), file)).collect();
        if higher.is_empty() || !(needs_values || has_vectors) {
            return Ok(Self::default());
        }

        // An expired record is no "before", but a vector must still hide it, and it is still a key's first row.
        let finds_expired = has_vectors || rules.is_first_row();
        searched.retain(|file| cover.overlaps(file));
        for file in higher.values() {
            searched.push(if finds_expired {
                file.stored().clone()
            } else {
                expiry.applied_to(file.stored()).await?
            });
        }
        let mut runs = runs_by_level(sought);
        let sought_runs = runs.len();
        runs.extend(runs_by_level(searched));

        let levels: Vec<_> = runs.iter().map(|run| run[0].level).collect();
        let level_of = |record: &Record| levels[record.run as usize];
        let mut marks = Marks::new(&runs);
        let mark = |of_key: &[Record]| {
            let nearest =
                of_key.iter().filter(|record| level_of(record) > 0).min_by_key(|record| level_of(record));
            if let Some(found) = nearest.filter(|record| level_of(record) > output_level) {
                marks.add(found);
                for record in of_key.iter().filter(|record| level_of(record) == 0) {
                    marks.add(record);
                }
            }
        };
        reading.probe(&runs, sought_runs, mark).await?;

        let mut lookups = Self::default();
        for (file, rows) in marks.files(&runs) {
            if file.level == 0 {
                if !rules.level_0_wins() {
                    lookups.altered.insert(file.name.clone(), rows.clone());
                }
                continue;
            }
            if has_vectors && !rules.is_first_row() {
                let deleted = deleted_rows(file, &reading.context.files).await?;
                lookups.vectors.push((higher[file.name.as_str()].clone(), &*deleted | rows));
            }
            if needs_values {
                let found = file.only(rows);
                lookups.found.push(if has_vectors { expiry.applied_to(&found).await? } else { found });
            }
        }
        Ok(lookups)
    }
}
