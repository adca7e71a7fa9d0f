//! Sorting a bucket's files into the fewest runs that have to be merged.

use std::ops::RangeInclusive;

/// Sections in key order, which share no key. Each is a list of runs, and the files of a run are in
/// key order and share no key either.
pub(crate) fn sections<F, K: Ord + Clone>(
    mut files: Vec<F>,
    keys: impl Fn(&F) -> &RangeInclusive<K>,
) -> Vec<Vec<Vec<F>>> {
    files.sort_by(|a, b| (keys(a).start(), keys(a).end()).cmp(&(keys(b).start(), keys(b).end())));
    let (mut sections, mut reach) = (Vec::<Vec<Vec<F>>>::new(), None::<K>);
    for file in files {
        let (first, last) = (keys(&file).start(), keys(&file).end().clone());
        match sections.last_mut().filter(|_| reach.as_ref() >= Some(first)) {
            None => sections.push(vec![vec![file]]),
            Some(runs) => {
                match runs.iter_mut().find(|run| run.last().is_some_and(|end| keys(end).end() < first)) {
                    Some(run) => run.push(file),
                    None => runs.push(vec![file]),
                }
            }
        }
        reach = reach.max(Some(last));
    }
    sections
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_touch_share_a_section_but_not_a_run() {
        let found = sections(vec![20..=30, 5..=9, 0..=10, 10..=12, 13..=13, 1..=4], |keys| keys);
        let expected =
            [vec![vec![0..=10], vec![1..=4, 5..=9, 10..=12]], vec![vec![13..=13]], vec![vec![20..=30]]];
        assert_eq!(found, expected);
    }
}
