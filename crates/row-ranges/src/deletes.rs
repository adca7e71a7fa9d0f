//! Scattered rows to leave out, kept as Roaring bitmaps.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use roaring::{RoaringBitmap, RoaringTreemap};

use crate::{FileRow, Mask};

/// The rows of a file to leave out, counted from its first row. Cloning is cheap.
#[derive(Clone, Debug, Default)]
pub struct Deletes {
    /// By the upper 32 bits of the position.
    bitmaps: Arc<BTreeMap<u32, RoaringBitmap>>,
}

/// Rows per Roaring container.
const CONTAINER_ROWS: u64 = 1 << 16;
/// A container with more members than this is stored as plain bits, unless it holds runs.
const SPARSE_CONTAINER_MAX: u64 = 4096;
/// In the portable format: what opens a bitmap of one container without runs, and its length.
const ONE_CONTAINER: [u8; 8] = [0x3A, 0x30, 0, 0, 1, 0, 0, 0];
const ONE_CONTAINER_HEADER_LEN: usize = 16;

impl Deletes {
    /// Reads a bitmap in Roaring's portable format, 32-bit or 64-bit.
    pub fn from_portable(bytes: &[u8]) -> io::Result<Self> {
        // Nothing marks which of the two it is.
        let narrow_error = match read_whole(bytes, |bytes| RoaringBitmap::deserialize_from(bytes)) {
            Ok(bitmap) => return Ok(bitmap.into()),
            Err(error) => error,
        };
        match read_whole(bytes, |bytes| RoaringTreemap::deserialize_from(bytes)) {
            Ok(treemap) => Ok(treemap.into()),
            Err(_) => Err(narrow_error),
        }
    }

    /// The rows in either.
    pub(crate) fn union(&self, other: &Self) -> Self {
        let mut bitmaps = BTreeMap::clone(&self.bitmaps);
        for (&high, bitmap) in other.bitmaps.iter() {
            *bitmaps.entry(high).or_default() |= bitmap;
        }
        Self { bitmaps: Arc::new(bitmaps) }
    }

    /// How many of `rows` are deleted.
    pub fn count_in(&self, rows: Range<FileRow>) -> u64 {
        self.parts(rows).map(|(_, bitmap, low)| bitmap.range_cardinality(low)).sum()
    }

    /// Whether all of `rows` are deleted.
    pub fn covers(&self, rows: Range<FileRow>) -> bool {
        let mut covered = 0;
        for (_, bitmap, low) in self.parts(rows.clone()) {
            if !bitmap.contains_range(low.clone()) {
                return false;
            }
            covered += u64::from(low.end() - low.start()) + 1;
        }
        covered == rows.end - rows.start
    }

    /// Clears the deleted rows in `mask`, whose bit 0 is the row `first`.
    pub fn clear_in(&self, first: FileRow, mask: &mut Mask) {
        let end = first.0 + mask.len() as u64;
        for container in first.0 / CONTAINER_ROWS..end.div_ceil(CONTAINER_ROWS) {
            let from = first.0.max(container * CONTAINER_ROWS);
            let to = end.min((container + 1) * CONTAINER_ROWS);
            for (start, bitmap, low) in self.parts(FileRow(from)..FileRow(to)) {
                clear_members(bitmap, low, mask, (start - first) as usize);
            }
        }
    }

    /// Each bitmap that `rows` reach into: the first such row, and the rows' lower 32 bits.
    fn parts(
        &self,
        rows: Range<FileRow>,
    ) -> impl Iterator<Item = (FileRow, &RoaringBitmap, RangeInclusive<u32>)> {
        let first = rows.start.0;
        let last = rows.end.0.saturating_sub(1);
        let bitmaps = if rows.is_empty() {
            self.bitmaps.range(0..0)
        } else {
            self.bitmaps.range((first >> 32) as u32..=(last >> 32) as u32)
        };
        bitmaps.map(move |(&high, bitmap)| {
            let base = u64::from(high) << 32;
            let first = first.max(base);
            let last = last.min(base + u64::from(u32::MAX));
            (FileRow(first), bitmap, first as u32..=last as u32)
        })
    }
}

/// Reads a bitmap that must take all of `bytes`.
fn read_whole<T>(mut bytes: &[u8], read: impl Fn(&mut &[u8]) -> io::Result<T>) -> io::Result<T> {
    let bitmap = read(&mut bytes)?;
    if !bytes.is_empty() {
        return Err(io::Error::new(ErrorKind::InvalidData, "bytes follow the bitmap"));
    }
    Ok(bitmap)
}

/// Clears the members among `rows`, which lie in one container and start at bit `offset` of `mask`.
fn clear_members(bitmap: &RoaringBitmap, rows: RangeInclusive<u32>, mask: &mut Mask, offset: usize) {
    let first = *rows.start();
    if bitmap.range_cardinality(rows.clone()) > SPARSE_CONTAINER_MAX
        && let Some(bits) = plain_bits(bitmap, rows.clone())
    {
        let skipped = first as usize % bits.len();
        for at in (0..rows.count()).step_by(64) {
            mask.clear_word_at(offset + at, bits.word_at(skipped + at));
        }
    } else {
        bitmap.range(rows).for_each(|row| mask.clear_word_at(offset + (row - first) as usize, 1));
    }
}

/// The members in `rows`, which lie in one dense container, as that container's 65,536 bits.
///
/// `roaring` shows its words only through the portable format. Going that way is many times
/// quicker than visiting tens of thousands of members.
fn plain_bits(bitmap: &RoaringBitmap, rows: RangeInclusive<u32>) -> Option<Mask> {
    let mut container = RoaringBitmap::new();
    container.insert_range(rows);
    container &= bitmap;
    container.remove_run_compression();
    let mut bytes = Vec::with_capacity(container.serialized_size());
    container.serialize_into(&mut bytes).ok()?;
    let (words, _) = bytes.get(ONE_CONTAINER_HEADER_LEN..)?.as_chunks();
    if !bytes.starts_with(&ONE_CONTAINER) || words.len() as u64 * 64 != CONTAINER_ROWS {
        return None;
    }
    let mut bits = Mask::default();
    bits.set_words(words.iter().map(|word| u64::from_le_bytes(*word)), CONTAINER_ROWS as usize);
    Some(bits)
}

impl From<RoaringBitmap> for Deletes {
    fn from(bitmap: RoaringBitmap) -> Self {
        Self { bitmaps: Arc::new(BTreeMap::from([(0, bitmap)])) }
    }
}

impl From<RoaringTreemap> for Deletes {
    fn from(treemap: RoaringTreemap) -> Self {
        Self { bitmaps: Arc::new(treemap.bitmaps().map(|(high, bitmap)| (high, bitmap.clone())).collect()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_dense_and_run_containers_clear_the_same_rows_across_the_32_bit_edge() {
        let mut random = fastrand::Rng::with_seed(3);
        let base = (1 << 32) - 2 * CONTAINER_ROWS;
        let mut treemap: RoaringTreemap = (0..4 * CONTAINER_ROWS)
            .filter(|row| match row / CONTAINER_ROWS {
                0 => random.u8(..) < 3,
                3 => row % 10_000 < 7000,
                _ => random.bool(),
            })
            .map(|row| base + row)
            .collect();
        treemap.optimize();
        let mut bytes = Vec::new();
        treemap.serialize_into(&mut bytes).unwrap();
        let deletes = Deletes::from_portable(&bytes).unwrap();

        for _ in 0..12 {
            let first = base + random.u64(..3 * CONTAINER_ROWS);
            let rows = first..first + random.u64(..2 * CONTAINER_ROWS);
            let live: Mask = rows.clone().map(|row| !treemap.contains(row)).collect();
            let mut mask = Mask::filled(true, live.len());
            deletes.clear_in(FileRow(first), &mut mask);
            assert!(mask == live, "{rows:?}");
            assert_eq!(
                deletes.count_in(FileRow(first)..FileRow(rows.end)),
                (live.len() - live.count()) as u64
            );
        }
        assert!(deletes.covers(FileRow(base + 200_000)..FileRow(base + 207_000)));
        assert!(!deletes.covers(FileRow(base + 200_000)..FileRow(base + 207_001)));
    }

    #[test]
    fn cut_or_padded_bitmaps_are_errors() {
        let mut bytes = Vec::new();
        RoaringBitmap::from_iter([1, 2, 70_000]).serialize_into(&mut bytes).unwrap();
        assert_eq!(Deletes::from_portable(&bytes).unwrap().count_in(FileRow(0)..FileRow(u64::MAX)), 3);
        assert!((0..bytes.len()).all(|len| Deletes::from_portable(&bytes[..len]).is_err()));
        bytes.push(0);
        assert!(Deletes::from_portable(&bytes).is_err());
    }
}
