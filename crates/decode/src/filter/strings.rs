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
    match string.first_chunk() {
        Some(first) => u64::from_be_bytes(*first),
        None => string
            .iter()
            .zip((0..8).rev())
            .fold(0, |head, (&byte, place)| head | u64::from(byte) << (8 * place)),
    }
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
                let block = (0..64).zip(&mut strings);
                *word = block.fold(0, |word, (bit, string)| {
                    word | u64::from(is_exception(string) ^ self.starts_inside) << bit
                });
            }
        });
    }
}
