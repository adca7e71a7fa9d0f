//! One bit for each row of a window, page or batch.
//!
//! The decoders' inner loops call these, so most work on whole words and are inlined.

use std::ops::Range;

/// A word with its `count` lowest bits set, for counts from 0 up.
#[inline(always)]
pub fn low_bits(count: usize) -> u64 {
    if count >= 64 { u64::MAX } else { (1 << count) - 1 }
}

/// The positions of a word's set bits, lowest first.
#[inline(always)]
pub fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (word != 0).then(|| word.trailing_zeros() as usize);
        word &= word.wrapping_sub(1);
        position
    })
}

/// A growable row of bits, lowest first. Bits past the length are always clear.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Mask {
    words: Vec<u64>,
    len: usize,
}

impl Mask {
    /// `len` copies of `bit`.
    pub fn filled(bit: bool, len: usize) -> Self {
        let mut mask = Self::default();
        mask.push_repeated(bit, len);
        mask
    }

    /// The number of bits.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bits, set or clear.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bits, 64 to a word.
    #[inline]
    pub fn words(&self) -> &[u64] {
        &self.words
    }

    /// Gives up the bits, 64 to a word.
    pub fn into_words(self) -> Vec<u64> {
        self.words
    }

    /// Drops all bits and keeps the allocation.
    #[inline]
    pub fn clear(&mut self) {
        self.words.clear();
        self.len = 0;
    }

    /// Replaces the contents with `len` bits that `write` stores over cleared words.
    #[inline]
    pub fn overwrite<T>(&mut self, len: usize, write: impl FnOnce(&mut [u64]) -> T) -> T {
        self.words.clear();
        self.words.resize(len.div_ceil(64), 0);
        self.len = len;
        self.edit(write)
    }

    /// Lets `edit` change the words in place. What it sets past the length is cleared again.
    #[inline]
    pub fn edit<T>(&mut self, edit: impl FnOnce(&mut [u64]) -> T) -> T {
        let result = edit(&mut self.words);
        self.clear_past_len();
        result
    }

    #[inline]
    fn clear_past_len(&mut self) {
        if let Some(last) = self.words.last_mut() {
            *last &= low_bits((self.len - 1) % 64 + 1);
        }
    }

    /// Replaces the contents with the first `len` bits of `words`, which must have so many.
    #[inline(always)]
    pub fn set_words(&mut self, words: impl Iterator<Item = u64>, len: usize) {
        self.words.clear();
        self.words.extend(words.take(len.div_ceil(64)));
        assert_eq!(self.words.len(), len.div_ceil(64));
        self.len = len;
        self.clear_past_len();
    }

    /// Replaces the contents with the bits of `source` in `range`.
    #[inline]
    pub fn copy_from(&mut self, source: &Self, range: Range<usize>) {
        debug_assert!(range.end <= source.len);
        let from = &source.words[range.start / 64..];
        let shift = range.start % 64;
        // Each word is made of two neighbours. Shifting in two steps allows for a shift of 0.
        let pairs = from.iter().zip(from.get(1..).unwrap_or_default());
        self.words.clear();
        self.words.extend(
            pairs.take(range.len().div_ceil(64)).map(|(low, high)| low >> shift | high << 1 << (63 - shift)),
        );
        // The source's last word has no neighbour above it.
        if self.words.len() * 64 < range.len()
            && let Some(last) = from.last()
        {
            self.words.push(last >> shift);
        }
        self.len = range.len();
        self.clear_past_len();
    }

    /// Appends the `count` lowest bits of `word`, at most 64.
    #[inline(always)]
    pub fn push_word(&mut self, word: u64, count: usize) {
        let word = word & low_bits(count);
        let used = self.len % 64;
        match self.words.last_mut() {
            Some(last) if used != 0 => {
                *last |= word << used;
                if used + count > 64 {
                    self.words.push(word >> (64 - used));
                }
            }
            _ if count != 0 => self.words.push(word),
            _ => {}
        }
        self.len += count;
    }

    /// Appends `count` copies of `bit`.
    #[inline]
    pub fn push_repeated(&mut self, bit: bool, count: usize) {
        let word = if bit { u64::MAX } else { 0 };
        // First the free bits of the last word, then whole words, then the rest.
        let head = count.min(self.len.wrapping_neg() % 64);
        self.push_word(word, head);
        let whole = (count - head) / 64;
        let tail = (count - head) % 64;
        self.words.resize(self.words.len() + whole, word);
        self.len += whole * 64;
        self.push_word(word, tail);
    }

    /// Appends all of `other`.
    pub fn extend(&mut self, other: &Self) {
        for (index, &word) in other.words.iter().enumerate() {
            self.push_word(word, (other.len - index * 64).min(64));
        }
    }

    /// The 64 bits from `start` on, with zeros past the end.
    #[inline(always)]
    pub fn word_at(&self, start: usize) -> u64 {
        let word = |index: usize| u128::from(self.words.get(index).copied().unwrap_or(0));
        ((word(start / 64) | word(start / 64 + 1) << 64) >> (start % 64)) as u64
    }

    /// One bit.
    #[inline]
    pub fn get(&self, position: usize) -> bool {
        self.words[position / 64] >> (position % 64) & 1 == 1
    }

    /// Sets the bits in `range` to `bit`.
    pub fn fill(&mut self, range: Range<usize>, bit: bool) {
        assert!(range.end <= self.len);
        let whole = range.start.div_ceil(64)..(range.end / 64).max(range.start.div_ceil(64));
        self.words[whole.clone()].fill(if bit { u64::MAX } else { 0 });
        let edges = [range.start..range.end.min(whole.start * 64), whole.end * 64..range.end];
        for (index, bits) in edges.into_iter().flat_map(word_spans) {
            self.words[index] = if bit { self.words[index] | bits } else { self.words[index] & !bits };
        }
    }

    /// Clears each bit from `start` on whose counterpart in `keep` is clear.
    pub fn retain_at(&mut self, start: usize, keep: &Self) {
        let Some((&last, whole)) = keep.words.split_last() else { return };
        let words = &mut self.words[start / 64..];
        let shift = start % 64;
        // Each word of `keep` lies across two of these. A loop for each part lets both be vectorised.
        for (word, keep) in words.iter_mut().zip(whole) {
            *word &= !(!keep << shift);
        }
        for (word, keep) in words[1..].iter_mut().zip(whole) {
            *word &= !(!keep >> 1 >> (63 - shift));
        }
        self.clear_word_at(start + whole.len() * 64, !last & low_bits(keep.len - whole.len() * 64));
    }

    /// Clears the bits from `start` on that are set in `word`.
    #[inline(always)]
    pub(crate) fn clear_word_at(&mut self, start: usize, word: u64) {
        let shifted = u128::from(word) << (start % 64);
        self.words[start / 64] &= !(shifted as u64);
        if let Some(next) = self.words.get_mut(start / 64 + 1) {
            *next &= !((shifted >> 64) as u64);
        }
    }

    /// Replaces each word with `combine` of it and its counterpart in a mask of the same length.
    #[inline]
    pub fn combine(&mut self, other: &Self, combine: impl Fn(u64, u64) -> u64) {
        assert_eq!(self.len, other.len);
        for (word, &other) in self.words.iter_mut().zip(&other.words) {
            *word = combine(*word, other);
        }
        self.clear_past_len();
    }

    /// The number of set bits.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The first set bit in `range`.
    #[inline]
    pub fn first_in(&self, range: Range<usize>) -> Option<usize> {
        let (&head, rest) = self.words.get(range.start / 64..range.end.div_ceil(64))?.split_first()?;
        let (index, word) = match head & !low_bits(range.start % 64) {
            0 => rest.iter().position(|&word| word != 0).map(|at| (at + 1, rest[at]))?,
            head => (0, head),
        };
        let bit = (range.start / 64 + index) * 64 + word.trailing_zeros() as usize;
        if bit < range.end { Some(bit) } else { None }
    }

    /// The last set bit in `range`.
    #[inline]
    pub fn last_in(&self, range: Range<usize>) -> Option<usize> {
        let (&tail, rest) = self.words.get(range.start / 64..range.end.div_ceil(64))?.split_last()?;
        let (index, word) = match tail & low_bits((range.end - 1) % 64 + 1) {
            0 => rest.iter().rposition(|&word| word != 0).map(|at| (at, rest[at]))?,
            tail => (rest.len(), tail),
        };
        let bit = (range.start / 64 + index) * 64 + word.ilog2() as usize;
        if bit >= range.start { Some(bit) } else { None }
    }

    /// Whether any bit is set.
    pub fn any(&self) -> bool {
        self.words.iter().any(|&word| word != 0)
    }

    /// The position of the set bit that has `skipped` set bits between `start` and itself.
    #[inline(always)]
    pub fn nth_from(&self, start: usize, mut skipped: usize) -> Option<usize> {
        for (index, bits) in word_spans(start..self.len) {
            let word = self.words[index] & bits;
            match skipped.checked_sub(word.count_ones() as usize) {
                Some(left) => skipped = left,
                None => return ones(word).nth(skipped).map(|bit| index * 64 + bit),
            }
        }
        None
    }

    /// The positions of the set bits.
    #[inline]
    pub fn ones(&self) -> impl Iterator<Item = usize> {
        let words = self.words.iter().enumerate();
        words.flat_map(|(index, &word)| ones(word).map(move |bit| index * 64 + bit))
    }
}

/// Written out because a derived `clone_from` would not reuse the allocation.
impl Clone for Mask {
    fn clone(&self) -> Self {
        Self { words: self.words.clone(), len: self.len }
    }

    fn clone_from(&mut self, source: &Self) {
        self.words.clone_from(&source.words);
        self.len = source.len;
    }
}

impl FromIterator<bool> for Mask {
    fn from_iter<I: IntoIterator<Item = bool>>(bits: I) -> Self {
        let mut mask = Self::default();
        for bit in bits {
            mask.push_word(bit.into(), 1);
        }
        mask
    }
}

/// Each word that `range` touches, with the bits of it that are in the range.
#[inline(always)]
fn word_spans(range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let indexes = if range.is_empty() { 0..0 } else { range.start / 64..range.end.div_ceil(64) };
    indexes.map(move |index| {
        (index, low_bits(range.end - index * 64) & !low_bits(range.start.saturating_sub(index * 64)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask(bits: &[bool]) -> Mask {
        bits.iter().copied().collect()
    }

    #[test]
    fn masks_agree_with_vectors_of_booleans() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..2000 {
            let density = random.u8(..);
            let mut bits: Vec<_> = (0..random.usize(..300)).map(|_| random.u8(..) < density).collect();
            let start = random.usize(..=bits.len());
            let range = start..random.usize(start..=bits.len());
            let mut whole = mask(&bits);

            let set = || range.clone().filter(|&position| bits[position]);
            assert_eq!(whole.first_in(range.clone()), set().next());
            assert_eq!(whole.last_in(range.clone()), set().next_back());
            assert_eq!(whole.nth_from(start, 3), (start..bits.len()).filter(|&at| bits[at]).nth(3));

            let mut part = Mask::default();
            part.copy_from(&whole, range.clone());
            assert_eq!(part, mask(&bits[range.clone()]));
            part.extend(&whole);
            part.push_repeated(true, start);
            assert_eq!(part, mask(&[&bits[range.clone()], &bits, &vec![true; start]].concat()));

            let keep: Vec<_> = range.clone().map(|_| random.bool()).collect();
            whole.retain_at(start, &mask(&keep));
            for (bit, keep) in bits[range.clone()].iter_mut().zip(&keep) {
                *bit &= keep;
            }
            assert_eq!(whole, mask(&bits));
            whole.fill(range.clone(), density > 128);
            bits[range].fill(density > 128);
            assert_eq!(whole, mask(&bits));
        }
    }
}
