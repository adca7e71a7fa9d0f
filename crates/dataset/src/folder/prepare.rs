//! From a dataset and a query to the files that the scan may read, and their one schema.

use std::sync::Arc;

use arrow_schema::Fields;
use futures::FutureExt;
use pagehop_base::{Budget, Error, Result};
use pagehop_predicate::{Column, col};
use pagehop_storage::Files;

use super::Shared;
use super::bound::{BoundQuery, text_type};
use super::concurrent::Concurrency;
use super::padding::with_padded_numbers;
use super::part::{Content, Part, PartReader, PlannedFile};
use super::partition::PartitionTypes;
use super::prune::tested_columns;
use super::scan::FolderScan;
use super::tree::ListedFile;
use super::unite::{DatasetSchema, United, Uniter};
use super::walk::{Found, Walk};
use crate::{Projection, Query, ScanContext};

/// With a `planned_limit`, only the first files that have so many rows are kept.
pub(super) async fn prepare(
    dataset: &Shared,
    files: Files,
    query: &Query,
    budget: Budget,
    planned_limit: Option<u64>,
) -> Result<FolderScan> {
    let preparer = Preparer { dataset, files: &files, query, budget };
    let types = PartitionTypes::new(Arc::new(dataset.options.given_types()), text_type(query.types));
    let mut walk = Walk::new(dataset, &files, &budget, query.filter.as_ref(), types)?;
    loop {
        let chosen = match planned_limit {
            None => preparer.all_files(&mut walk).await?,
            Some(limit) => preparer.first_files(&mut walk, limit).await?,
        };
        let Some(schema) = preparer.schema(&mut walk, chosen.len).await? else {
            continue;
        };
        let query = &preparer.query_under(&walk.types);
        let planned = chosen.to_read.iter().map(|&index| plan_file(&walk.found[index])).collect();
        return FolderScan::new(dataset.format.clone(), &files, &schema, query, budget, planned, walk.counts);
    }
}

struct Preparer<'a> {
    dataset: &'a Shared,
    files: &'a Files,
    query: &'a Query,
    budget: Budget,
}

/// The first files of a walk.
#[derive(Default)]
struct Chosen {
    /// How many. They give the schema.
    len: usize,
    /// The positions of those that are not known to have no match.
    to_read: Vec<usize>,
}

impl Chosen {
    /// Takes the files up to `len` as well, to be read.
    fn extend_to(&mut self, len: usize) {
        self.to_read.extend(self.len..len);
        self.len = len;
    }
}

impl Preparer<'_> {
    async fn all_files(&self, walk: &mut Walk<'_>) -> Result<Chosen> {
        walk.advance(usize::MAX).await?;
        if self.dataset.options.schema.is_some() {
            self.load_sizes(&walk.found).await?;
        } else {
            self.load_footers(&walk.found).await?;
        }
        let mut chosen = Chosen::default();
        chosen.extend_to(walk.found.len());
        Ok(chosen)
    }

    /// The first files that have `limit` matching rows between them.
    ///
    /// Each round lists twice as many files as there are so far, and loads their footers. Where the partitions
    /// decide the filter, those tell the matches. Otherwise the round's matches are counted, unless no file
    /// follows. All begins anew if the walk does, which is when a key in the filter gets another type.
    async fn first_files(&self, walk: &mut Walk<'_>, limit: u64) -> Result<Chosen> {
        let mut chosen = Chosen::default();
        let mut matches = 0_u64;
        let mut pass = walk.passes;
        loop {
            let wanted = (2 * chosen.len).max(1);
            walk.advance(wanted).await?;
            if walk.passes != pass {
                pass = walk.passes;
                chosen = Chosen::default();
                matches = 0;
                continue;
            }
            let end = wanted.min(walk.found.len());
            self.load_footers(&walk.found[chosen.len..end]).await?;

            // Every row of such a file matches, so its footer gives the count.
            while matches < limit && chosen.len < end && walk.found[chosen.len].passes_whole {
                matches = matches.saturating_add(walk.found[chosen.len].file.loaded_footer().rows);
                chosen.extend_to(chosen.len + 1);
            }
            if matches >= limit {
                // A limit of 0 reads nothing, but its schema is that of the first file.
                chosen.len = chosen.len.max(end.min(1));
                return Ok(chosen);
            }
            if end == walk.found.len() && walk.is_complete() {
                chosen.extend_to(end);
                return Ok(chosen);
            }
            if chosen.len == end {
                continue;
            }

            let Some(schema) = self.schema(walk, end).await? else {
                continue;
            };
            let counted =
                self.count(&schema, &walk.types, &walk.found[chosen.len..end], limit - matches).await?;
            if counted == 0 {
                chosen.len = end;
                continue;
            }
            chosen.extend_to(end);
            matches += counted;
            if matches >= limit {
                return Ok(chosen);
            }
        }
    }

    /// The query as it applies to partitions of these types.
    fn query_under(&self, types: &PartitionTypes) -> Query {
        let filter = self.query.filter.as_ref().map(|filter| with_padded_numbers(filter, types));
        Query { filter, ..self.query.clone() }
    }

    /// Lists every folder if that may change the meaning of a value. Which rows match must not depend on which
    /// folders a filter or limit leaves unlisted. True if the walk has had to start again.
    async fn settle_types(&self, walk: &mut Walk<'_>) -> Result<bool> {
        if walk.has_seen_all_types || !walk.types.is_ambiguous() {
            return Ok(false);
        }
        let mut everywhere = Walk::new(self.dataset, self.files, &self.budget, None, walk.types.clone())?;
        everywhere.advance(usize::MAX).await?;
        walk.has_seen_all_types = true;
        Ok(walk.adopt(everywhere.types))
    }

    /// How many rows of these files match, up to `limit`.
    async fn count(
        &self,
        schema: &Arc<DatasetSchema>,
        types: &PartitionTypes,
        found: &[Found],
        limit: u64,
    ) -> Result<u64> {
        let query = Query { limit: Some(limit), ..counting(&self.query_under(types)) };
        let query = Arc::new(BoundQuery::new(schema, &query)?);
        let reader = PartReader { format: self.dataset.format.clone(), query };
        let parts = found.iter().map(|found| Part::whole(&plan_file(found))).collect();
        // A round has no more files than all before it, so reading them on all threads wastes little.
        reader.count(parts, ScanContext::new(self.files.clone(), self.budget, None)).await
    }

    /// The schema of the first `len` files of the walk, and of as many others as it takes to find every name.
    ///
    /// `None` if those others have changed the type of a key in the filter, so that the walk has started again.
    async fn schema(&self, walk: &mut Walk<'_>, len: usize) -> Result<Option<Arc<DatasetSchema>>> {
        let fixed = self.dataset.options.schema.as_ref();
        if let Some(schema) = fixed {
            return Ok(Some(Arc::new(DatasetSchema::fixed(schema, &walk.types))));
        }
        if self.settle_types(walk).await? {
            return Ok(None);
        }
        let mut uniter = Uniter::new(self.query.types);
        for found in &walk.found[..len] {
            uniter.add(&found.file.location, found.file.loaded_footer())?;
        }
        let mut united = uniter.finish(&walk.types);
        if uniter.is_empty() || self.used_columns(&united, &walk.types).is_err() {
            let types = self.search_others(&mut uniter, walk.types.clone()).await?;
            if walk.adopt(types) {
                return Ok(None);
            }
            united = uniter.finish(&walk.types);
        }
        let used = self.used_columns(&united, &walk.types)?;
        let mut schema = united.usable(used.iter().map(|column| column.path()[0].as_str()))?;
        // What a writer says of a whole file, such as pandas' index, does not hold for several.
        if let [only] = &walk.found[..]
            && walk.is_complete()
            && schema.partition_keys.is_empty()
        {
            schema.metadata =
                only.file.loaded_footer().same_schema.schema(self.query.types)?.metadata().clone();
        }
        Ok(Some(Arc::new(schema)))
    }

    /// Adds the dataset's files from its start, whatever the filter, until every name is found or none is left.
    async fn search_others(&self, uniter: &mut Uniter, types: PartitionTypes) -> Result<PartitionTypes> {
        let mut walk = Walk::new(self.dataset, self.files, &self.budget, None, types)?;
        let mut added = 0;
        loop {
            let wanted = (2 * added).max(1);
            walk.advance(wanted).await?;
            let round = &walk.found[added..wanted.min(walk.found.len())];
            self.load_footers(round).await?;
            for found in round {
                uniter.add(&found.file.location, found.file.loaded_footer())?;
            }
            added += round.len();
            if round.is_empty() || self.used_columns(&uniter.finish(&walk.types), &walk.types).is_ok() {
                return Ok(walk.types);
            }
        }
    }

    /// The columns that the query returns or tests. It fails if one of them, or a key with a set type, is unknown.
    fn used_columns(&self, united: &United, types: &PartitionTypes) -> Result<Vec<Column>> {
        let options = &self.dataset.options;
        if options.partitions
            && let Some(key) = options.partition_types.keys().find(|key| types.get(key).is_none())
        {
            return Err(Error::invalid(format!(
                "a type is set for {key:?}, but there is no partition of that name"
            )));
        }
        let fields = &united.schema.fields;
        let mut used = match &self.query.columns {
            Some(projection) => projection.resolve(fields)?,
            None => all_columns(fields),
        };
        let tested = tested_columns(self.query.filter.as_ref());
        used.extend(Projection::Paths(tested.into_iter().cloned().collect()).resolve(fields)?);
        Ok(used)
    }

    async fn load_footers(&self, found: &[Found]) -> Result<()> {
        let unloaded = files_where(found, |file| file.footer.get().is_none());
        let load = |index: usize| self.load_footer(unloaded[index]).boxed();
        Concurrency::new(self.dataset.is_local, &self.budget).run(unloaded.len(), &load).await
    }

    async fn load_footer(&self, listed: &ListedFile) -> Result<()> {
        let mut location = listed.location.clone();
        // With its size, a file is opened without a `stat` in a store that cannot read from the end.
        if let Some(&size) = listed.size.get() {
            location = location.with_size(size);
        }
        let file = self.dataset.format.open(self.files, &location).await?;
        let footer = listed
            .footer
            .get_or_init(|| Arc::new(self.dataset.footers.summarise(&*file, self.budget.memory())));
        listed.size.get_or_init(|| footer.size);
        Ok(())
    }

    /// Without footers, files are cut and packed by their sizes, which a local listing does not give.
    async fn load_sizes(&self, found: &[Found]) -> Result<()> {
        let unsized_files = files_where(found, |file| file.size.get().is_none());
        let load = |index: usize| self.load_size(unsized_files[index]).boxed();
        Concurrency::new(self.dataset.is_local, &self.budget).run(unsized_files.len(), &load).await
    }

    async fn load_size(&self, listed: &ListedFile) -> Result<()> {
        let size = self.files.size(&listed.location).await;
        let size = size.map_err(|error| Error::from(error).in_file(&listed.location.to_string()))?;
        listed.size.get_or_init(|| size);
        Ok(())
    }
}

fn files_where(found: &[Found], is_such: fn(&ListedFile) -> bool) -> Vec<&ListedFile> {
    found.iter().map(|found| &*found.file).filter(|file| is_such(file)).collect()
}

fn all_columns(fields: &Fields) -> Vec<Column> {
    fields.iter().map(|field| col(field.name())).collect()
}

/// The same rows without any column.
pub(super) fn counting(query: &Query) -> Query {
    Query {
        columns: Some(Projection::Paths(Vec::new())),
        file_names: None,
        row_numbers: None,
        ..query.clone()
    }
}

/// Its footer or its size must have been loaded.
fn plan_file(found: &Found) -> Arc<PlannedFile> {
    let listed = &found.file;
    let footer = listed.footer.get().cloned();
    let size = footer.as_ref().map(|footer| footer.size).or(listed.size.get().copied());
    Arc::new(PlannedFile {
        location: listed.location.clone(),
        size: size.expect("the footer or the size has been loaded"),
        partitions: listed.partitions.clone(),
        passes_whole: found.passes_whole,
        content: footer.as_ref().map(|footer| Content { rows: footer.rows, fingerprint: footer.fingerprint }),
        footer,
    })
}
