//! Finding the files that a filter's partitions leave, in order, with as few listings as possible.
//!
//! A walk has a queue of files and folders in the order of their paths. Each step lists the first folders in
//! the queue, all at once, and puts what the filter leaves of their contents in their place. Files that reach
//! the front are found. Asked for all files, it lists a whole level in each step; asked for a few, it goes
//! straight down.
//!
//! A key's type is inferred from the values met so far. When the type of a key in the filter changes, what
//! was pruned before may have been pruned wrongly, so the walk starts again over the listings that it has.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use futures::FutureExt;
use pagehop_base::{Budget, Result};
use pagehop_predicate::{Predicate, Verdict};
use pagehop_storage::Files;

use super::Shared;
use super::concurrent::Concurrency;
use super::partition::PartitionTypes;
use super::prune::{Pruner, tested_columns};
use super::tree::{Folder, ListedFile, Node};

/// A step lists at least this fraction of the folders listed before it, so that a search for a few files
/// through many empty or pruned folders takes few steps.
const GROWTH_DIVISOR: usize = 2;

/// A file that the partitions leave.
#[derive(Clone)]
pub(super) struct Found {
    pub(super) file: Arc<ListedFile>,
    /// Whether its partitions alone prove that every row passes the filter.
    pub(super) passes_whole: bool,
}

/// How much a walk has looked at and ruled out.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct WalkCounts {
    pub(super) folders_visited: usize,
    /// Folders and given locations, each with all that is below it.
    pub(super) pruned: usize,
}

struct Queued {
    node: Node,
    verdict: Verdict,
    /// Which of the given locations it belongs to.
    root: usize,
}

pub(super) struct Walk<'a> {
    dataset: &'a Shared,
    files: &'a Files,
    concurrency: Concurrency,
    predicate: Option<&'a Predicate>,
    tested: HashSet<&'a str>,
    /// An error if the predicate does not suit the types so far. Values still to be met may change that.
    pruner: Result<Pruner>,
    queue: VecDeque<Queued>,
    /// For each given location, whether a file was found in it or something was pruned.
    has_match: Vec<bool>,
    pub(super) types: PartitionTypes,
    /// Whether `types` come from all folders of the dataset, pruned ones too.
    pub(super) has_seen_all_types: bool,
    pub(super) found: Vec<Found>,
    pub(super) counts: WalkCounts,
    /// How often it has started. What was found in an earlier pass no longer holds.
    pub(super) passes: usize,
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        dataset: &'a Shared,
        files: &'a Files,
        budget: &Budget,
        predicate: Option<&'a Predicate>,
        mut types: PartitionTypes,
    ) -> Result<Self> {
        for root in &dataset.roots {
            for partition in root.partitions.iter() {
                types.observe(partition).map_err(|error| error.in_file(&root.location.to_string()))?;
            }
        }
        let tested = tested_columns(predicate).into_iter().filter_map(|column| column.path().first());
        let mut walk = Self {
            dataset,
            files,
            concurrency: Concurrency::new(dataset.is_local, budget),
            predicate,
            tested: tested.map(String::as_str).collect(),
            pruner: Pruner::new(None, &types),
            queue: VecDeque::new(),
            has_match: Vec::new(),
            types,
            has_seen_all_types: false,
            found: Vec::new(),
            counts: WalkCounts::default(),
            passes: 0,
        };
        walk.start();
        Ok(walk)
    }

    /// Whether there is nothing more to find.
    pub(super) fn is_complete(&self) -> bool {
        self.queue.is_empty()
    }

    /// Goes on until `wanted` files are found, or there are no more.
    pub(super) async fn advance(&mut self, wanted: usize) -> Result<()> {
        loop {
            self.take_leading_files();
            // Only all of a key's values can show that the predicate does not suit its type.
            let wanted = if self.pruner.is_ok() { wanted } else { usize::MAX };
            if self.found.len() >= wanted || self.queue.is_empty() {
                break;
            }
            let missing = wanted - self.found.len();
            self.step(missing.max(self.counts.folders_visited / GROWTH_DIVISOR)).await?;
        }
        if self.pruner.is_err() {
            let advice = "a partition's type follows from the folders' names, unless it is set (partition_type, or --partition-type)";
            Pruner::new(self.predicate, &self.types).map_err(|error| error.noting(advice))?;
        }
        self.check_matches()
    }

    /// Takes on what another walk has learnt of the types. True if it had to start again for that.
    pub(super) fn adopt(&mut self, types: PartitionTypes) -> bool {
        let affects_filter = self.tested.iter().any(|key| !self.types.binds_alike(&types, key));
        self.types = types;
        if affects_filter {
            self.start();
        }
        affects_filter
    }

    fn start(&mut self) {
        self.passes += 1;
        self.pruner = Pruner::new(self.predicate, &self.types);
        self.found.clear();
        self.queue.clear();
        self.counts = WalkCounts::default();
        self.has_match = vec![false; self.dataset.roots.len()];
        for (root, folder) in self.dataset.roots.iter().enumerate() {
            if let Some(queued) = self.judge(Node::Folder(folder.clone()), root) {
                self.queue.push_back(queued);
            }
        }
    }

    fn take_leading_files(&mut self) {
        while let Some(Queued { node: Node::File(file), verdict, root }) = self.queue.front() {
            self.has_match[*root] = true;
            self.found.push(Found { file: file.clone(), passes_whole: *verdict == Verdict::Always });
            self.queue.pop_front();
        }
    }

    /// Replaces the first `width` entries of the queue by what is in them.
    async fn step(&mut self, width: usize) -> Result<()> {
        let taken: Vec<Queued> = self.queue.drain(..width.min(self.queue.len())).collect();
        let mut folders = Vec::new();
        for queued in &taken {
            if let Node::Folder(folder) = &queued.node {
                folders.push(&**folder);
            }
        }
        self.list(&folders).await?;
        if self.observe(&folders)? {
            self.start();
            return Ok(());
        }
        self.counts.folders_visited += folders.iter().filter(|folder| !folder.is_given()).count();

        for parent in taken.into_iter().rev() {
            let Node::Folder(folder) = &parent.node else {
                self.queue.push_front(parent);
                continue;
            };
            for node in folder.nodes().unwrap_or_default().iter().rev().cloned() {
                let adds_no_key = node.partitions().len() == folder.partitions.len();
                if adds_no_key || parent.verdict == Verdict::Always {
                    self.queue.push_front(Queued { node, ..parent });
                } else if let Some(queued) = self.judge(node, parent.root) {
                    self.queue.push_front(queued);
                }
            }
        }
        Ok(())
    }

    async fn list(&self, folders: &[&Folder]) -> Result<()> {
        let unlisted: Vec<&Folder> =
            folders.iter().copied().filter(|folder| folder.nodes().is_none()).collect();
        let list = |index: usize| unlisted[index].list(self.files, &self.dataset.options).boxed();
        self.concurrency.run(unlisted.len(), &list).await
    }

    /// Learns the partitions within these folders, and tells whether the filter has to be bound again.
    fn observe(&mut self, folders: &[&Folder]) -> Result<bool> {
        let mut affects_filter = false;
        for folder in folders {
            for node in folder.nodes().unwrap_or_default() {
                for partition in node.partitions().iter().skip(folder.partitions.len()) {
                    let observed = self.types.observe(partition);
                    let has_changed =
                        observed.map_err(|error| error.in_file(&node.location().to_string()))?;
                    affects_filter |= has_changed && self.tested.contains(&*partition.key);
                }
            }
        }
        Ok(affects_filter)
    }

    /// `None` if the filter rules it out.
    fn judge(&mut self, node: Node, root: usize) -> Option<Queued> {
        let verdict = match &self.pruner {
            Ok(pruner) => pruner.verdict(node.partitions()),
            Err(_) => Verdict::Maybe,
        };
        if verdict == Verdict::Never {
            self.has_match[root] = true;
            self.counts.pruned += 1;
            return None;
        }
        Some(Queued { node, verdict, root })
    }

    /// Fails if a given location has been searched to its end and has no file.
    fn check_matches(&self) -> Result<()> {
        let searched = self.queue.front().map_or(self.has_match.len(), |queued| queued.root);
        match self.has_match[..searched].iter().position(|has_match| !has_match) {
            Some(root) => Err(self.dataset.roots[root].no_match()),
            None => Ok(()),
        }
    }
}
