//! Membership of byte strings in a [`ValueSet`].

use ahash::AHashSet;
use pagehop_predicate::{Key, ValueSet};
use pagehop_row_ranges::Mask;

/// Up to this many strings, comparing lengths first beats hashing.
const MAX_COMPARED_STRINGS: usize = 4;

pub(super) struct StringSet {
    starts_inside: bool,
    exceptions: Exceptions,
}

/// The strings whose membership differs from `starts_inside`.
enum Exceptions {
    Few(Vec<Vec<u8>>),
    Many(AHashSet<Vec<u8>>),
    /// Those that reach an odd number of these edges. Each comes with its [`head`].
    Ranges(Vec<(u64, Vec<u8>)>),
}

/// The first eight bytes as a number, which settles most comparisons.
#[inline(always)]
fn head(string: &[u8]) -> u64 {
    if let Some(first) = string.first_chunk() {
        return u64::from_be_bytes(*first);
    }
    let mut head = 0;
    for (&byte, place) in string.iter().zip((0..8).rev()) {
        head |= u64::from(byte) << (8 * place);
    }
    head
}

impl StringSet {
    pub(super) fn new(set: &ValueSet) -> Self {
        let bytes = |key| if let Key::Bytes(bytes) = key { Some(bytes) } else { None };
        let exceptions = match set.exceptions() {
            Some(keys) if keys.len() <= MAX_COMPARED_STRINGS => {
                Exceptions::Few(keys.into_iter().filter_map(bytes).collect())
            }
            Some(keys) => Exceptions::Many(keys.into_iter().filter_map(bytes).collect()),
            None => {
                let edges = set.edges().iter().cloned().filter_map(bytes);
                Exceptions::Ranges(edges.map(|edge| (head(&edge), edge)).collect())
            }
        };
        Self { starts_inside: set.starts_inside(), exceptions }
    }

    /// Replaces `out` with one bit for each of `strings`.
    pub(super) fn test<'a>(&self, strings: impl ExactSizeIterator<Item = &'a [u8]>, out: &mut Mask) {
        match &self.exceptions {
            Exceptions::Few(few) => self.mark(strings, out, |string| {
                // Strings of one column often start alike, so the last byte settles more than the first.
                few.iter().any(|other| {
                    other.len() == string.len() && other.last() == string.last() && other == string
                })
            }),
            Exceptions::Many(many) => self.mark(strings, out, |string| many.contains(string)),
            Exceptions::Ranges(edges) => self.mark(strings, out, |string| {
                let key = (head(string), string);
                edges.partition_point(|(head, edge)| (*head, edge.as_slice()) <= key) % 2 == 1
            }),
        }
    }

    #[inline(always)]
    fn mark<'a>(
        &self,
        mut strings: impl ExactSizeIterator<Item = &'a [u8]>,
        out: &mut Mask,
        is_exception: impl Fn(&[u8]) -> bool,
    ) {
        out.overwrite(strings.len(), |words| {
            for word in words {
                let mut bits = 0;
                for (bit, string) in (0..64).zip(&mut strings) {
                    bits |= u64::from(is_exception(string) ^ self.starts_inside) << bit;
                }
                *word = bits;
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tests::set_of;

    #[test]
    fn strings_are_members_as_the_set_says_in_each_of_its_forms() {
        let strings = ["", "a", "a\0", "ab", "b", "long head 1", "long head 2", "long head 3", "z"];
        let key = |string: &str| Key::Bytes(string.into());
        let few = set_of(["a", "long head 2"].map(key));
        let many = set_of(["", "a", "b", "c", "long head 1"].map(key));
        let ranges = ["a\0", "long head 2"].map(|least| ValueSet::at_least(key(least)));
        for set in [few, many].into_iter().chain(ranges) {
            let mut members = Mask::default();
            StringSet::new(&set).test(strings.iter().map(|string| string.as_bytes()), &mut members);
            assert_eq!(members, strings.iter().map(|string| set.contains(&key(string))).collect(), "{set:?}");
        }
    }
}
