//! Planning a compaction to a level: all that Java's would do, short of writing.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow_schema::SchemaRef;
use pagehop_base::{Error, Result};
use pagehop_dataset::{ScanOptions, Task, pack};
use pagehop_merge::{ChangelogRules, RewriteKind};
use pagehop_paimon_format::ChangelogProducer;
use roaring::RoaringTreemap;

use super::expiry::Expiry;
use super::layout::FileLayout;
use super::lookups::Lookups;
use super::part::{CompactionBatches, CompactionPart, Job, Output, Reusable};
use super::pick::{Pick, check_files};
use super::reuse::{Divider, Reuse, Segment};
use super::trial::TriedPick;
use super::{Retractions, check_query};
use crate::data_file::StoredFile;
use crate::plan::{Merge, has_dependable_key_order, runs_by_level};
use crate::read::{KeySeeker, Reading};
use crate::{DataFile, Table};

/// Where a compaction goes, and what it may do.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct CompactionOptions {
    /// `None` is the bucket's top level.
    level: Option<i32>,
    now_millis: Option<i64>,
    allows_changed_rows: bool,
}

impl CompactionOptions {
    /// A compaction whose new files are at this level. An append table has only level 0.
    pub fn to_level(level: i32) -> Self {
        Self { level: Some(level), ..Self::to_top_level() }
    }

    /// A compaction to the [top level](Table::top_level), or to that of the bucket's highest file if it lies above.
    pub fn to_top_level() -> Self {
        Self { level: None, now_millis: None, allows_changed_rows: false }
    }

    /// The time by which records expire, in milliseconds since 1970. By default it is the time of planning.
    pub fn now(self, millis: i64) -> Self {
        Self { now_millis: Some(millis), ..self }
    }

    /// With `true`, adjacent runs are compacted even if a row then reads differently, as Java does it.
    pub fn allow_changed_rows(self, allow: bool) -> Self {
        Self { allows_changed_rows: allow, ..self }
    }
}

/// A planned compaction of some files of one bucket.
///
/// To carry it out, write its [`parts`](Self::parts) in their order. Then commit, as one change: the deletion of the
/// [`inputs`](Self::inputs), the new and the reused files at its [`level`](Self::level), the changelog, and the
/// [`deletion_vectors`](Self::deletion_vectors). An input that stays [unchanged](Reusable::Unchanged) is neither
/// deleted nor added.
#[derive(Clone)]
pub struct Compaction {
    job: Arc<Job>,
    inputs: Vec<DataFile>,
    parts: Vec<CompactionPart>,
    vectors: Vec<(DataFile, RoaringTreemap)>,
}

impl Table {
    /// The highest level that its options allow. Files from before a change of those may lie above it.
    pub fn top_level(&self) -> Result<i32> {
        if self.primary_keys().is_empty() { Ok(0) } else { self.0.schema.top_level() }
    }

    /// Plans the compaction of some [`files`](Self::files) of one bucket. A pick that would change what the table
    /// reads, or leave its levels out of order, is refused.
    ///
    /// Planning reads keys: it looks those of level 0 up in the higher levels, if the table asks for that, and finds
    /// what can be reused. `options` give the string types and the [size](ScanOptions::split_size) of the parts.
    pub fn plan_compaction(
        &self,
        files: &[DataFile],
        compaction: &CompactionOptions,
        options: &ScanOptions,
    ) -> Task<Compaction> {
        let table = self.clone();
        let files = files.to_vec();
        let compaction = compaction.clone();
        self.metered(options, async move |bound, context| {
            check_query(&bound.query)?;
            check_files(&files, &bound.schema)?;
            if files.is_empty() {
                return Err(Error::invalid("a compaction needs at least one file"));
            }
            let pick = Pick::new(&table.0, &files, &context.files).await?;
            let schemas = table.0.file_schemas(&context.files, pick.schema_ids()).await?;
            let reading = Reading::new(bound, Arc::new(schemas), context).strict();
            Compaction::plan(table, &reading, pick, &compaction).await
        })
    }
}

impl Compaction {
    /// The level of the new files, and of those that are reused.
    pub fn level(&self) -> i32 {
        self.job.level
    }

    /// The schema of the records and of the changelog: that of a data file, with Paimon's field ids.
    pub fn schema(&self) -> SchemaRef {
        self.job.layout.arrow.clone()
    }

    /// The files that it replaces. Each loses its deletion vector, unless it is reused as a whole.
    pub fn inputs(&self) -> &[DataFile] {
        &self.inputs
    }

    /// Whether a key without a live row is left out. It is once no older record can be left for it to hide.
    pub fn drops_retractions(&self) -> bool {
        self.job.retractions == Retractions::Drop
    }

    /// The whole new deletion vector of each file outside the compaction that loses a row to it.
    pub fn deletion_vectors(&self) -> &[(DataFile, RoaringTreemap)] {
        &self.vectors
    }

    /// Its ranges of keys, in their order. They can be read at once, by threads that each write files of their own.
    pub fn parts(&self) -> &[CompactionPart] {
        &self.parts
    }

    /// Reads all parts in their order, reusing nothing.
    pub fn read(&self, options: &ScanOptions) -> Result<CompactionBatches> {
        self.job.read(self.parts.clone(), Output::All, options)
    }

    async fn plan(table: Table, reading: &Reading, pick: Pick, options: &CompactionOptions) -> Result<Self> {
        let job = Arc::new(Job::new(table, reading, &pick, options.level)?);
        let mut lookups = Lookups::default();
        let mut inputs = pick.input_files();
        if reading.bound.rules.is_some() {
            let looks_up = matches!(job.rewrite, Some(RewriteKind::Lookup { .. }));
            if !options.allows_changed_rows {
                let mut tried = TriedPick::of(&pick, job.retractions);
                if looks_up {
                    tried = tried.with_lookups(job.level, reading);
                }
                tried.check_rows_stay(reading).await?;
            }
            let expiry = Expiry::new(reading, options.now_millis.unwrap_or_else(now_millis))?;
            for file in &mut inputs {
                *file = expiry.applied_to(file).await?;
            }
            if looks_up {
                lookups = Lookups::new(reading, &pick, &inputs, job.level, &expiry, job.changelog.is_some())
                    .await?;
            }
        }

        let segments = segments(reading, &job, inputs, &lookups).await?;
        let by_name: HashMap<_, _> = pick.inputs.iter().map(|file| (file.name(), file)).collect();
        let is_whole = segments.len() == 1;
        let mut parts = Vec::new();
        for segment in segments {
            let file = by_name[segment.files[0].name.as_str()].clone();
            let reusable = match segment.reuse.clone() {
                Some(Reuse::File) if file.level() == job.level => Some(Reusable::Unchanged(file)),
                Some(Reuse::File) => Some(Reusable::File(file)),
                Some(Reuse::RowGroups(row_groups)) => Some(Reusable::RowGroups { file, row_groups }),
                None => None,
            };
            let found = if is_whole {
                lookups.found.clone()
            } else {
                found_within(reading, &lookups, &segment).await?
            };
            for merge in merges(reading, segment, found) {
                parts.push(CompactionPart { job: job.clone(), merge, reusable: reusable.clone() });
            }
        }
        Ok(Self { job, inputs: pick.inputs, parts, vectors: lookups.vectors })
    }
}

impl Job {
    fn new(table: Table, reading: &Reading, pick: &Pick, level: Option<i32>) -> Result<Self> {
        let bound = reading.bound.clone();
        let top_level = table.top_level()?;
        let highest_level = pick.highest_level().max(top_level);
        let level = level.unwrap_or(highest_level);
        pick.check_output_level(level, highest_level)?;
        let (rewrite, changelog) = rewrite(reading, pick, level, top_level)?;
        // With deletion vectors, the older records that a retraction would hide are hidden by those.
        let is_oldest =
            bound.schema.options().deletion_vectors || pick.others.iter().all(|file| file.level() <= level);
        Ok(Self {
            layout: Arc::new(FileLayout::new(&bound.schema, bound.query.types.strings)?),
            schemas: reading.shapes.file_schemas().clone(),
            retractions: if level > 0 && is_oldest { Retractions::Drop } else { Retractions::Keep },
            table,
            bound,
            level,
            top_level,
            rewrite,
            changelog,
        })
    }

    /// Whether a record of `file` that meets no other of its key comes out as it is stored.
    fn passes_unchanged(&self, file: &StoredFile) -> bool {
        let Some(rules) = &self.bound.rules else { return true };
        if file.may_retract && self.retractions == Retractions::Drop {
            return false;
        }
        if file.level > 0 || !matches!(self.rewrite, Some(RewriteKind::Lookup { .. })) || rules.level_0_wins()
        {
            return true;
        }
        // A lookup sends even a lone record through the engine. Java spares one that goes to the top level.
        !file.may_retract && (rules.picks_whole_records() || self.level == self.top_level)
    }
}

/// What the compaction does beyond a merge, and the rules of its changelog if it writes one.
fn rewrite(
    reading: &Reading,
    pick: &Pick,
    level: i32,
    top_level: i32,
) -> Result<(Option<RewriteKind>, Option<ChangelogRules>)> {
    let schema = &reading.bound.schema;
    let Some(rules) = &reading.bound.rules else { return Ok((None, None)) };
    let producer = schema.changelog_producer()?;
    let leaves_level_0 = level > 0 && pick.inputs.iter().any(|file| file.level() == 0);
    if (rules.is_lookup() || rules.is_first_row()) && leaves_level_0 {
        if producer == ChangelogProducer::FullCompaction {
            return Err(Error::unsupported(
                "a table that both looks keys up and has the `full-compaction` producer",
            ));
        }
        let changelog = (producer == ChangelogProducer::Lookup).then(|| schema.changelog_rules());
        return Ok((Some(RewriteKind::Lookup { output_level: level }), changelog));
    }
    if producer == ChangelogProducer::FullCompaction && level == top_level {
        return Ok((Some(RewriteKind::Full { top_level }), Some(schema.changelog_rules())));
    }
    Ok((None, None))
}

async fn segments(
    reading: &Reading,
    job: &Job,
    inputs: Vec<Arc<StoredFile>>,
    lookups: &Lookups,
) -> Result<Vec<Segment>> {
    // Files that are all at their level already can have been picked only to be rid of their deleted rows.
    let only_purges = inputs.iter().all(|file| file.level == job.level);
    let divider = Divider {
        reading,
        layout: &job.layout.arrow,
        passes_unchanged: &|file| job.passes_unchanged(file),
        may_keep_vectors: !only_purges,
        altered: &lookups.altered,
    };
    if reading.bound.rules.is_some() {
        divider.segments(inputs).await
    } else {
        divider.appended_segments(inputs).await
    }
}

/// The looked-up records that may belong to `segment`.
async fn found_within(
    reading: &Reading,
    lookups: &Lookups,
    segment: &Segment,
) -> Result<Vec<Arc<StoredFile>>> {
    if segment.files.iter().all(|file| file.level > 0) {
        return Ok(Vec::new());
    }
    let first = segment.keys.start();
    let last = segment.keys.end();
    let mut found = Vec::new();
    for file in &lookups.found {
        if first <= file.keys().end() && file.keys().start() <= last {
            found.push(file.clone());
        }
    }
    if found.is_empty() || !has_dependable_key_order(&reading.bound.schema, reading.shapes.file_schemas()) {
        return Ok(found);
    }
    let seeker = KeySeeker::new(reading)?;
    let first = seeker.sought(first)?;
    let last = seeker.sought(last)?;
    for file in &mut found {
        *file = file.within(first.rows_below(file).await?..last.rows_below(file).await? + 1);
    }
    found.retain(|file| file.wanted_rows() > 0);
    Ok(found)
}

/// A segment with the records that were `found` for it, cut to the size of a part unless it can be reused.
fn merges(reading: &Reading, segment: Segment, found: Vec<Arc<StoredFile>>) -> Vec<Merge> {
    let size = reading.bound.query.split_size;
    if reading.bound.rules.is_none() {
        let files = segment.files.into_iter().map(|file| Merge::new(vec![vec![file]])).collect();
        let joined =
            |files: Vec<Merge>| Merge::new(vec![files.iter().flat_map(Merge::files).cloned().collect()]);
        return pack(files, size).into_iter().map(joined).collect();
    }
    let mut runs = runs_by_level(segment.files);
    let input_runs = runs.len();
    runs.extend(runs_by_level(found));
    let mut merge = Merge::new(runs);
    if segment.reuse.is_none() && reading.may_divide() {
        merge.allow_cutting(|run| run < input_runs);
    }
    pack(vec![merge], size).into_iter().flatten().collect()
}

fn now_millis() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

impl fmt::Debug for Compaction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Compaction")
            .field("level", &self.level())
            .field("parts", &self.parts)
            .finish_non_exhaustive()
    }
}
