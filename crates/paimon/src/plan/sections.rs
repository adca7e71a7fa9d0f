//! Sorting a bucket's files into the fewest runs that have to be merged.
//!
//! A *run* is a list of files in key order that share no key. A *section* is a list of runs whose keys overlap.
//! Sections share no key, so each is read by itself.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::Runs;
use crate::data_file::{StoredFile, Tuple};

/// The sections of `files`, in key order. `keys` gives a file's first and last key.
pub(crate) fn sections<F, K: Ord>(
    mut files: Vec<F>,
    keys: impl Fn(&F) -> &RangeInclusive<K>,
) -> Vec<Vec<Vec<F>>> {
    files.sort_by(|a, b| (keys(a).start(), keys(a).end()).cmp(&(keys(b).start(), keys(b).end())));
    let slots = assign_slots(files.iter().map(keys));

    let mut sections: Vec<Vec<Vec<F>>> = Vec::new();
    for (file, slot) in files.into_iter().zip(slots) {
        if slot.section == sections.len() {
            sections.push(vec![vec![file]]);
            continue;
        }
        let runs = &mut sections[slot.section];
        match runs.get_mut(slot.run) {
            Some(run) => run.push(file),
            None => runs.push(vec![file]),
        }
    }
    sections
}

/// `files` as runs that each lie in one level. Those that overlap are in the order in which a scan merges them.
pub(crate) fn runs_by_level(files: Vec<Arc<StoredFile>>) -> Runs {
    let mut runs: BTreeMap<(usize, i32), Vec<_>> = BTreeMap::new();
    for section in sections(files, |file| file.keys()) {
        for (number, run) in section.into_iter().enumerate() {
            for file in run {
                runs.entry((number, file.level)).or_default().push(file);
            }
        }
    }
    runs.into_values().collect()
}

/// The keys that lie in the range of any of some files.
pub(crate) struct KeyCover<'a>(Vec<RangeInclusive<&'a Tuple>>);

impl<'a> KeyCover<'a> {
    pub(crate) fn new(files: impl IntoIterator<Item = &'a Arc<StoredFile>>) -> Self {
        let mut ranges: Vec<_> = files.into_iter().map(|file| file.keys()).collect();
        ranges.sort_by_key(|range| range.start());
        let mut disjoint: Vec<RangeInclusive<&Tuple>> = Vec::new();
        for range in ranges {
            match disjoint.last_mut() {
                Some(last) if range.start() <= *last.end() => {
                    *last = *last.start()..=range.end().max(last.end())
                }
                _ => disjoint.push(range.start()..=range.end()),
            }
        }
        Self(disjoint)
    }

    pub(crate) fn overlaps(&self, file: &StoredFile) -> bool {
        let keys = file.keys();
        let next = self.0.partition_point(|range| *range.end() < keys.start());
        self.0.get(next).is_some_and(|range| *range.start() <= keys.end())
    }
}

/// Where a file goes. Sections, and the runs of each, are numbered as they first appear.
struct Slot {
    section: usize,
    run: usize,
}

/// Gives each range the first run that ends before it, or else a new one. The ranges are sorted by their starts.
///
/// A run that ends before one range also ends before all later ones. So each run moves from one heap to the other
/// once for each of its files, and the runs are never searched.
fn assign_slots<'a, K: Ord + 'a>(ranges: impl ExactSizeIterator<Item = &'a RangeInclusive<K>>) -> Vec<Slot> {
    // The runs that reach the current range, with the lowest last key on top.
    let mut overlapping_runs: BinaryHeap<Reverse<(&K, usize)>> = BinaryHeap::new();
    // The section's other runs, with the lowest number on top.
    let mut ended_runs: BinaryHeap<Reverse<usize>> = BinaryHeap::new();
    let mut section_count = 0;
    let mut slots = Vec::with_capacity(ranges.len());
    for range in ranges {
        while let Some(&Reverse((last_key, run))) = overlapping_runs.peek()
            && last_key < range.start()
        {
            overlapping_runs.pop();
            ended_runs.push(Reverse(run));
        }
        if overlapping_runs.is_empty() {
            section_count += 1;
            ended_runs.clear();
        }
        let run = match ended_runs.pop() {
            Some(Reverse(run)) => run,
            None => overlapping_runs.len(),
        };
        overlapping_runs.push(Reverse((range.end(), run)));
        slots.push(Slot { section: section_count - 1, run });
    }
    slots
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// A file's keys, and a number that tells it from others with the same keys.
    type File = (RangeInclusive<u32>, usize);

    fn sections_by_searching(mut files: Vec<File>) -> Vec<Vec<Vec<File>>> {
        files.sort_by_key(|(keys, _)| (*keys.start(), *keys.end()));
        let mut sections: Vec<Vec<Vec<File>>> = Vec::new();
        for file in files {
            let ends_before = |run: &[File]| run.iter().all(|(keys, _)| keys.end() < file.0.start());
            if sections.last().is_none_or(|runs| runs.iter().all(|run| ends_before(run))) {
                sections.push(Vec::new());
            }
            let runs = sections.last_mut().unwrap();
            match runs.iter().position(|run| ends_before(run)) {
                Some(run) => runs[run].push(file),
                None => runs.push(vec![file]),
            }
        }
        sections
    }

    #[test]
    fn files_that_touch_share_a_section_but_not_a_run() {
        let found = sections(vec![20..=30, 5..=9, 0..=10, 10..=12, 13..=13, 1..=4], |keys| keys);
        let expected =
            [vec![vec![0..=10], vec![1..=4, 5..=9, 10..=12]], vec![vec![13..=13]], vec![vec![20..=30]]];
        assert_eq!(found, expected);
    }

    #[test]
    fn sections_equal_those_found_by_searching_the_runs() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let widest = random.u32(1..40);
            let mut files = Vec::new();
            for number in 0..random.usize(..60) {
                let first = random.u32(..100);
                files.push((first..=first + random.u32(..widest), number));
            }
            assert_eq!(sections(files.clone(), |file| &file.0), sections_by_searching(files), "seed {seed}");
        }
    }

    thread_local!(static COMPARISONS: Cell<usize> = const { Cell::new(0) });

    /// A key that equals all others, and counts how often it is compared.
    #[derive(Clone, PartialEq, Eq)]
    struct CountedKey;

    impl Ord for CountedKey {
        fn cmp(&self, _: &Self) -> std::cmp::Ordering {
            COMPARISONS.set(COMPARISONS.get() + 1);
            std::cmp::Ordering::Equal
        }
    }

    impl PartialOrd for CountedKey {
        fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
            Some(self.cmp(other))
        }
    }

    #[test]
    fn overlapping_files_are_not_compared_in_pairs() {
        const FILES: usize = 2000;
        let found = sections(vec![CountedKey..=CountedKey; FILES], |keys| keys);
        assert_eq!(found[0].len(), FILES);
        assert!(COMPARISONS.get() < 50 * FILES, "{} comparisons", COMPARISONS.get());
    }
}
