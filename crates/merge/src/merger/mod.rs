//! Merges sorted runs of keys into records.
//!
//! Each key becomes a [`Head`], an integer that also names its run. Where runs interleave, a loser
//! tree over the heads yields one row at a time without unpredictable branches, and [`versions`]
//! then settles each key. Where one run keeps winning, its rows up to the runner-up's key are
//! emitted as one stretch.

mod batch;
mod head;
mod keys;
mod run;
mod tree;
mod versions;

use arrow_schema::DataType;

use self::batch::BatchEncoder;
pub use self::batch::KeyBatch;
use self::head::Head;
use self::run::{Run, head_order};
use self::tree::LoserTree;
use self::versions::Version;
use crate::{Error, Record, Result, RowKind, Rules};

/// After this many wins in a row, a run is searched for a stretch. A search costs several single
/// steps, so runs that interleave closely should seldom start one.
const WINS_BEFORE_STRETCH: u32 = 12;

/// Versions are settled in lots of about this many, which stay in the first-level cache.
const VERSIONS_PER_LOT: usize = 1024;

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
    encoder: BatchEncoder,
    runs: Vec<Run>,
    /// Built once every run has a head.
    tree: Option<LoserTree>,
    versions: Vec<Version>,
    /// A failed merge has lost records, so it must not resume.
    failure: Option<Error>,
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
            return Err(Error::unsupported(format!(
                "{runs} runs overlap; at most {} can be merged",
                u16::MAX
            )));
        }
        Ok(Self {
            rules: rules.clone(),
            encoder: BatchEncoder::new(rules, key_types, sequence_types)?,
            runs: (0..runs).map(|_| Run::default()).collect(),
            tree: None,
            versions: Vec::new(),
            failure: None,
        })
    }

    /// Gives a run its next batch, which may be empty, or with `None` ends it.
    ///
    /// A run's first rows may come unasked. Later ones must answer a [`Step::Needs`]. Keys that repeat
    /// or fall, null or unknown kinds, and null sequence numbers are errors.
    pub fn supply(&mut self, run: usize, batch: Option<KeyBatch>) -> Result<()> {
        let is_next = self.tree.as_ref().is_none_or(|tree| usize::from(tree.winner().run()) == run);
        let Some(supplied) = self.runs.get_mut(run).filter(|run| is_next && run.needs_batch()) else {
            return Err(Error::corrupt(format!(
                "run {run} was given a batch that the merge did not ask for"
            )));
        };
        match batch {
            None => *supplied = Run { ended: true, ..Run::default() },
            Some(batch) => match self.encoder.encode(batch, run as u16, &supplied.batch)? {
                Some(batch) => *supplied = Run { batch, ..Run::default() },
                None => return Ok(()),
            },
        }
        if let Some(tree) = &mut self.tree {
            tree.replace_winner(self.runs[run].head(), head_order::<false>(&self.runs));
        }
        Ok(())
    }

    /// Appends records until `out` has at least `enough`, a run needs a batch, or all have ended.
    ///
    /// Records come in key order, each key's oldest first, and a key is never split between calls.
    pub fn merge(&mut self, out: &mut Vec<Record>, enough: usize) -> Result<Step> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let tree = match &mut self.tree {
            Some(tree) => tree,
            unbuilt => {
                if let Some(run) = self.runs.iter().position(Run::needs_batch) {
                    return Ok(Step::Needs(run));
                }
                let heads: Vec<_> = self.runs.iter().map(Run::head).collect();
                unbuilt.insert(LoserTree::new(&heads, head_order::<false>(&self.runs)))
            }
        };
        let interleave = if self.encoder.packs_keys() { interleave::<true> } else { interleave::<false> };
        loop {
            match tree.winner() {
                Head::ENDED => return Ok(Step::Done),
                _ if out.len() >= enough => return Ok(Step::Full),
                drained if !drained.is_row() => return Ok(Step::Needs(drained.run().into())),
                _ => {}
            }
            self.versions.clear();
            let lot = (enough - out.len()).min(VERSIONS_PER_LOT);
            let found_streak = interleave(tree, &mut self.runs, &mut self.versions, lot);
            versions::resolve(&self.rules, &self.runs, &mut self.versions, out)
                .inspect_err(|error| self.failure = Some(error.clone()))?;
            if found_streak {
                emit_stretch(tree, &mut self.runs, out, enough);
            }
        }
    }
}

/// Takes whole keys from the tree until there are `enough` versions, the winner is not a row, or
/// one run keeps winning. Returns whether it was the last of these.
fn interleave<const PACKED: bool>(
    tree: &mut LoserTree,
    runs: &mut [Run],
    versions: &mut Vec<Version>,
    enough: usize,
) -> bool {
    let (mut previous, mut previous_index, mut streak) = (Head::ENDED, 0, 0);
    while tree.winner().is_row() {
        let head = tree.winner();
        let number = usize::from(head.run());
        let starts_key = head.key() != previous.key()
            || !PACKED
                && runs[number].tie_breaker()
                    != runs[usize::from(previous.run())].batch.keys.tie_breaker(previous_index);
        // A run holds each key once, so a streak always stops between keys.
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
        (previous, previous_index) = (head, index);
    }
    false
}

/// Emits the winning run's rows up to the next key that another run may hold.
fn emit_stretch(tree: &mut LoserTree, runs: &mut [Run], out: &mut Vec<Record>, enough: usize) {
    let run = tree.winner().run();
    let number = usize::from(run);
    let runner_up = tree.runner_up(head_order::<false>(runs));
    let rival = (runner_up != Head::ENDED).then(|| &runs[usize::from(runner_up.run())]);
    let count = runs[number].count_below(rival, enough.saturating_sub(out.len()));
    runs[number].emit_stretch(run, count, out);
    tree.replace_winner(runs[number].head(), head_order::<false>(runs));
}
