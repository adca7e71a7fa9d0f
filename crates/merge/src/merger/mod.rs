//! Merges sorted runs of keys into records.
//!
//! Each key becomes a [`Head`], an integer that also names its run. Where runs interleave, a loser
//! tree over the heads yields one row at a time without unpredictable branches, and [`versions`]
//! then resolves each key. Where one run keeps winning, its rows up to the runner-up's key are
//! emitted as one stretch.
//!
//! A [`Merger`] is in one of four states:
//!
//! - **Starting.** Some run has had no rows yet and has not ended. There is no tree, and `merge` asks for the first
//!   such run.
//! - **Merging.** The tree's winner is a row, and `merge` emits records.
//! - **Waiting.** The winner marks the end of a batch, and `merge` asks for that run's next one.
//! - **Finished.** Every run has ended, or the merge has failed. `merge` gives the same answer from then on.

mod batch;
mod head;
mod keys;
mod run;
mod search;
mod tree;
mod versions;

use arrow_schema::DataType;
use pagehop_base::{Error, Result};

use self::batch::BatchEncoder;
pub use self::batch::KeyBatch;
use self::head::Head;
use self::run::{Run, head_order};
pub use self::search::{FoundVersion, KeyBlock, KeySearch, SortKey, SortKeys};
use self::tree::LoserTree;
use self::versions::Version;
use crate::error::{SavedError, refusal};
use crate::{Record, RowKind, Rules};

/// After this many wins in a row, a run is searched for a stretch. A search costs several single
/// steps, so runs that interleave closely should seldom start one.
const WINS_BEFORE_STRETCH: u32 = 12;

/// Versions are resolved in chunks of about this many, which stay in the first-level cache.
const VERSIONS_PER_CHUNK: usize = 1024;

/// Why [`Merger::merge`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The output holds enough records.
    Full,
    /// The merge cannot go on until this run is given a batch, or is ended.
    Needs(usize),
    /// Every run has ended, and every record has been emitted.
    Done,
}

/// Merges the sorted runs of one bucket. It holds one batch of keys for each run, and asks for more.
///
/// Under `deduplicate` and `first-row` it emits each key's winner, even one that is a retraction.
/// Under the other engines it emits every record that [`Rules::fold`] needs.
pub struct Merger {
    rules: Rules,
    emits_every_version: bool,
    encoder: BatchEncoder,
    runs: Vec<Run>,
    /// How many of the first runs are known to have a head. Only used until the tree is built.
    started_runs: usize,
    /// Built once every run has a head.
    tree: Option<LoserTree>,
    /// Scratch space for one chunk.
    versions: Vec<Version>,
    /// A failed merge has lost records, so it must not resume.
    failure: Option<SavedError>,
}

impl Merger {
    /// Starts a merge of `runs` runs. `sequence_types` are the types of [`Rules::sequence_fields`].
    pub fn new(
        rules: &Rules,
        key_types: &[DataType],
        sequence_types: &[DataType],
        runs: usize,
    ) -> Result<Self> {
        if u16::try_from(runs).is_err() {
            return Err(refusal(format!("{runs} runs overlap; at most {} can be merged", u16::MAX)));
        }
        Ok(Self {
            rules: rules.clone(),
            emits_every_version: false,
            encoder: BatchEncoder::new(rules, key_types, sequence_types)?,
            runs: (0..runs).map(|_| Run::default()).collect(),
            started_runs: 0,
            tree: None,
            versions: Vec::new(),
            failure: None,
        })
    }

    /// The same merge, which emits every version of each key, whatever the engine.
    #[must_use]
    pub fn with_every_version(self) -> Self {
        Self { emits_every_version: true, ..self }
    }

    /// Gives a run its next batch, which may be empty, or with `None` ends it.
    ///
    /// A run's first rows may come unasked. Later ones must answer a [`Step::Needs`]. Keys that repeat
    /// or fall, null or unknown kinds, and null sequence numbers are errors.
    pub fn supply(&mut self, run: usize, batch: Option<KeyBatch>) -> Result<()> {
        if !self.awaits(run) {
            return Err(Error::corrupt(format!(
                "run {run} was given a batch that the merge did not ask for"
            )));
        }
        self.runs[run] = match batch {
            None => Run::ended(),
            Some(batch) => match self.encoder.encode(batch, run as u16, &self.runs[run].batch)? {
                Some(batch) => Run::at_start_of(batch),
                // The batch was empty, so the run still needs one.
                None => return Ok(()),
            },
        };
        if let Some(tree) = &mut self.tree {
            tree.replace_winner(self.runs[run].head(), head_order::<false>(&self.runs));
        }
        Ok(())
    }

    /// Whether all the records of `run` have been emitted.
    pub fn has_ended(&self, run: usize) -> bool {
        self.runs[run].has_ended
    }

    /// Whether `run` may be given a batch now.
    fn awaits(&self, run: usize) -> bool {
        // Only the winner of a loser tree can be replaced.
        let is_its_turn = self.tree.as_ref().is_none_or(|tree| usize::from(tree.winner().run()) == run);
        is_its_turn && self.runs.get(run).is_some_and(Run::needs_batch)
    }

    /// Appends records until `out` has at least `enough`, a run needs a batch, or all have ended.
    ///
    /// Records come in key order, each key's oldest first, and a key is never split between calls.
    pub fn merge(&mut self, out: &mut Vec<Record>, enough: usize) -> Result<Step> {
        if let Some(failure) = &self.failure {
            return Err(failure.to_error());
        }
        if self.tree.is_none()
            && let Some(run) = self.first_run_without_head()
        {
            return Ok(Step::Needs(run));
        }
        let tree = self.tree.get_or_insert_with(|| build_tree(&self.runs));
        let interleave = if self.encoder.packs_keys() { interleave::<true> } else { interleave::<false> };
        loop {
            let winner = tree.winner();
            if winner == Head::ENDED {
                return Ok(Step::Done);
            }
            if out.len() >= enough {
                return Ok(Step::Full);
            }
            if !winner.is_row() {
                return Ok(Step::Needs(winner.run().into()));
            }

            self.versions.clear();
            let chunk_len = (enough - out.len()).min(VERSIONS_PER_CHUNK);
            let found_streak = interleave(tree, &mut self.runs, &mut self.versions, chunk_len);
            if self.emits_every_version {
                versions::emit_all(&self.runs, &mut self.versions, out);
            } else if let Err(error) = versions::resolve(&self.rules, &self.runs, &mut self.versions, out) {
                self.failure = Some(SavedError::new(&error));
                return Err(error);
            }
            if found_streak {
                emit_stretch(tree, &mut self.runs, out, enough);
            }
        }
    }

    /// Goes on from where the last call stopped, so that starting all runs takes linear time.
    fn first_run_without_head(&mut self) -> Option<usize> {
        while self.started_runs < self.runs.len() {
            if self.runs[self.started_runs].needs_batch() {
                return Some(self.started_runs);
            }
            self.started_runs += 1;
        }
        None
    }
}

fn build_tree(runs: &[Run]) -> LoserTree {
    let heads: Vec<_> = runs.iter().map(Run::head).collect();
    LoserTree::new(&heads, head_order::<false>(runs))
}

/// Takes whole keys from the tree until there are `enough` versions, the winner is not a row, or
/// one run keeps winning. Returns whether it was the last of these.
///
/// `PACKED` says that heads hold whole keys, so that equal key bits mean equal keys.
fn interleave<const PACKED: bool>(
    tree: &mut LoserTree,
    runs: &mut [Run],
    versions: &mut Vec<Version>,
    enough: usize,
) -> bool {
    let mut previous = Head::ENDED;
    // The index of the previous row in its batch.
    let mut previous_index = 0;
    // How many times in a row the same run has won again.
    let mut streak = 0;
    while tree.winner().is_row() {
        let head = tree.winner();
        let number = usize::from(head.run());
        let starts_key = head.key() != previous.key()
            || !PACKED
                && runs[number].tie_breaker()
                    != runs[usize::from(previous.run())].batch.keys.tie_breaker(previous_index);
        // The product resets the streak without a branch. A run holds each key once, so a streak always stops
        // between keys.
        streak = (streak + 1) * u32::from(head.run() == previous.run());
        if streak == WINS_BEFORE_STRETCH {
            return true;
        }
        if versions.len() >= enough && starts_key {
            break;
        }

        let run = &mut runs[number];
        let index = run.position;
        versions.push(Version {
            sequence_number: run.batch.sequence_numbers[index],
            index: index as u32,
            run: head.run(),
            kind: RowKind::from_checked(run.batch.kinds[index]),
            starts_key,
        });
        run.position += 1;
        tree.replace_winner(run.batch.keys.heads[index + 1], head_order::<PACKED>(runs));
        previous = head;
        previous_index = index;
    }
    false
}

/// Emits the winning run's rows up to the next key that another run may hold.
fn emit_stretch(tree: &mut LoserTree, runs: &mut [Run], out: &mut Vec<Record>, enough: usize) {
    let run = tree.winner().run();
    let number = usize::from(run);
    let runner_up = tree.runner_up(head_order::<false>(runs));
    let mut count = runs[number].rows_left().min(enough.saturating_sub(out.len()));
    if runner_up != Head::ENDED {
        count = runs[number].count_below(&runs[usize::from(runner_up.run())], count);
    }
    runs[number].emit_stretch(run, count, out);
    tree.replace_winner(runs[number].head(), head_order::<false>(runs));
}
