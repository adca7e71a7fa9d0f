//! Sets of values, which stand for comparisons, lists, prefixes and any combination of them.

use crate::{Key, Verdict};

/// A set of non-null values, held as the keys at which membership changes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ValueSet {
    /// Whether the values below the first edge belong.
    starts_inside: bool,
    /// Strictly rising. An edge is the first key of the stretch that it opens.
    edges: Vec<Key>,
}

impl ValueSet {
    /// No value.
    pub const EMPTY: Self = Self { starts_inside: false, edges: Vec::new() };
    /// Every value.
    pub const ALL: Self = Self { starts_inside: true, edges: Vec::new() };

    /// The keys from `start` up.
    pub fn at_least(start: Key) -> Self {
        Self { starts_inside: false, edges: vec![start] }
    }

    /// The keys after `key`.
    pub fn above(key: &Key) -> Self {
        key.successor().map_or(Self::EMPTY, Self::at_least)
    }

    /// Just `key`.
    pub(crate) fn only(key: Key) -> Self {
        match key.successor() {
            Some(end) => Self::span(key, end),
            None => Self::at_least(key),
        }
    }

    /// The strings that start with `prefix`.
    pub(crate) fn with_prefix(prefix: &[u8]) -> Self {
        let start = Key::Bytes(prefix.to_vec());
        // The first string past them all: drop any trailing 0xFF bytes, and add one to the last byte left.
        let Some(last) = prefix.iter().rposition(|&byte| byte != u8::MAX) else {
            return Self::at_least(start);
        };
        let mut end = prefix[..=last].to_vec();
        end[last] += 1;
        Self::span(start, Key::Bytes(end))
    }

    fn span(start: Key, end: Key) -> Self {
        Self { starts_inside: false, edges: vec![start, end] }
    }

    /// The values that are not in this set.
    pub fn complement(self) -> Self {
        Self { starts_inside: !self.starts_inside, ..self }
    }

    /// The same set of instants, in ticks of which `factor` make one. Each belongs if it does when rounded down.
    pub fn in_finer_ticks(mut self, factor: i64) -> Self {
        for edge in &mut self.edges {
            if let Key::Int(ticks) = edge {
                // An instant has at most 128 bits, so this cannot overflow.
                *ticks = ticks.wrapping_mul(factor.into());
            }
        }
        self
    }

    /// The values in any of `sets`, found with one sort however many there are.
    pub fn union(sets: impl IntoIterator<Item = Self>) -> Self {
        // A sweep over all edges in order, where `depth` is how many of the sets hold the current key.
        let mut depth = 0;
        let mut changes = Vec::new();
        for set in sets {
            depth += isize::from(set.starts_inside);
            let mut step: isize = if set.starts_inside { -1 } else { 1 };
            for edge in set.edges {
                changes.push((edge, step));
                step = -step;
            }
        }
        // Openings sort before closings at the same key, so that touching spans merge.
        changes.sort_unstable_by(|a, b| a.0.cmp(&b.0).then(b.1.cmp(&a.1)));
        let mut union = Self { starts_inside: depth > 0, edges: Vec::new() };
        for (key, step) in changes {
            if depth == 0 || depth + step == 0 {
                union.edges.push(key);
            }
            depth += step;
        }
        union
    }

    /// Whether values below the first of [`edges`](Self::edges) belong to the set.
    pub fn starts_inside(&self) -> bool {
        self.starts_inside
    }

    /// The rising keys at which membership flips.
    pub fn edges(&self) -> &[Key] {
        &self.edges
    }

    /// Whether `key` belongs to the set.
    pub fn contains(&self, key: &Key) -> bool {
        self.is_inside_after(self.edges_up_to(key))
    }

    /// For a set such as `IN` or `NOT IN` makes: the keys whose membership differs from
    /// [`starts_inside`](Self::starts_inside). `None` if ranges hold too many of them to list.
    pub fn exceptions(&self) -> Option<Vec<Key>> {
        let (spans, []) = self.edges.as_chunks() else { return None };
        // Neighbouring integers of a list merge into one span.
        let limit = 64 + 8 * spans.len();
        let mut keys = Vec::new();
        for [start, end] in spans {
            let mut key = start.clone();
            while key < *end {
                let next = key.successor()?;
                // Between two strings lie endlessly many, unless one directly follows the other.
                let is_endless = matches!(key, Key::Bytes(_)) && next != *end;
                if is_endless || keys.len() == limit {
                    return None;
                }
                keys.push(key);
                key = next;
            }
        }
        Some(keys)
    }

    /// How many of the keys from `min` to `max` belong. An absent end is unbounded.
    pub(crate) fn covers(&self, min: Option<&Key>, max: Option<&Key>) -> Verdict {
        let first = min.map_or(0, |min| self.edges_up_to(min));
        let last = max.map_or(self.edges.len(), |max| self.edges_up_to(max));
        if first == last { Verdict::from(self.is_inside_after(first)) } else { Verdict::Maybe }
    }

    fn edges_up_to(&self, key: &Key) -> usize {
        self.edges.partition_point(|edge| edge <= key)
    }

    fn is_inside_after(&self, edges: usize) -> bool {
        self.starts_inside ^ (edges % 2 == 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unions_agree_with_testing_each_set() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let sets: Vec<_> = (0..random.usize(..5))
                .map(|_| {
                    let key = Key::int(random.i32(0..8));
                    let set = if random.bool() { ValueSet::only(key) } else { ValueSet::at_least(key) };
                    if random.u8(..4) == 0 { set.complement() } else { set }
                })
                .collect();
            let union = ValueSet::union(sets.clone());
            assert!(union.edges.is_sorted_by(|a, b| a < b), "{union:?}");
            for key in (-1..10).map(Key::int) {
                assert_eq!(union.contains(&key), sets.iter().any(|set| set.contains(&key)));
            }
        }
    }

    #[test]
    fn a_prefix_of_top_bytes_still_bounds_its_set() {
        let has =
            |prefix: &[u8], value: &[u8]| ValueSet::with_prefix(prefix).contains(&Key::Bytes(value.to_vec()));
        assert!(has(b"a\xFF", b"a\xFF\xFFz"));
        assert!(!has(b"a\xFF", b"b"));
        assert!(!has(b"a\xFF", b"a\xFE"));
        assert!(has(b"\xFF", b"\xFF\xFF"));
        assert!(has(b"", b""));
    }
}
