//! The rows of a data file that were deleted after it was written.
//!
//! ```text
//! | payload size | magic, bitmap | CRC-32 of the payload |
//! ```

use roaring::{RoaringBitmap, RoaringTreemap};

use crate::cursor::Cursor;
use crate::{Error, Result};

/// The bytes around a payload: its size and its checksum.
pub(crate) const FRAME_LEN: u64 = 8;

const MAGIC_32: [u8; 4] = 1_581_511_376_u32.to_be_bytes();
const MAGIC_64: [u8; 4] = 1_681_511_377_u32.to_le_bytes();

/// The deleted positions, counted from the data file's first physical row.
///
/// `bytes` are those of [`DeletionEntry::byte_range`](crate::DeletionEntry::byte_range), and
/// `length` is that entry's.
pub fn read_deletion_vector(bytes: &[u8], length: u64) -> Result<RoaringTreemap> {
    read(Cursor::new(bytes), length).map_err(|error| error.within("deletion vector"))
}

fn read(mut frame: Cursor, length: u64) -> Result<RoaringTreemap> {
    let size = frame.size()?;
    let payload = frame.take(size)?;
    if frame.i32()? as u32 != crc32fast::hash(payload) {
        return Err(Error::corrupt("the checksum does not match"));
    }
    let mut payload = Cursor::new(payload);
    // The manifest counts the frame for one form and not for the other.
    let (rows, found_length) = match payload.array()? {
        MAGIC_32 => (from_bitmaps(vec![(0, payload.bitmap()?)]), size as u64),
        MAGIC_64 => (read_64_bit_form(&mut payload)?, size as u64 + FRAME_LEN),
        magic => return Err(Error::unsupported(format_args!("the magic number {magic:02x?}"))),
    };
    if found_length != length {
        return Err(Error::corrupt(format!("its length is {found_length}, but the manifest says {length}")));
    }
    let extra = payload.rest().len();
    if extra > 0 {
        return Err(Error::corrupt(format!("{extra} bytes follow the bitmap")));
    }
    Ok(rows)
}

/// A count of bitmaps, then each bitmap after the high 32 bits that its rows share.
fn read_64_bit_form(payload: &mut Cursor) -> Result<RoaringTreemap> {
    let count = u64::from_le_bytes(payload.array()?);
    let mut bitmaps = Vec::new();
    for _ in 0..count {
        let high_bits = u32::from_le_bytes(payload.array()?);
        bitmaps.push((high_bits, payload.bitmap()?));
    }
    if !bitmaps.is_sorted_by(|(a, _), (b, _)| a < b) {
        return Err(Error::corrupt("its bitmaps are out of order"));
    }
    Ok(from_bitmaps(bitmaps))
}

fn from_bitmaps(mut bitmaps: Vec<(u32, RoaringBitmap)>) -> RoaringTreemap {
    // A treemap with an empty bitmap inside would not know its own maximum.
    bitmaps.retain(|(_, bitmap)| !bitmap.is_empty());
    RoaringTreemap::from_bitmaps(bitmaps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{damage, hex};

    fn framed(payload: &[u8]) -> Vec<u8> {
        [&(payload.len() as u32).to_be_bytes(), payload, &crc32fast::hash(payload).to_be_bytes()].concat()
    }

    fn wide_payload(rows: &RoaringTreemap) -> Vec<u8> {
        let mut payload = MAGIC_64.to_vec();
        rows.serialize_into(&mut payload).unwrap();
        payload
    }

    #[test]
    fn a_vector_that_java_wrote() {
        let bytes = hex("00000018 5e43f2d0 3a300000 01000000 00000100 10000000 00000400 2dd0a871");
        assert_eq!(read_deletion_vector(&bytes, 24).unwrap(), RoaringTreemap::from([0, 4]));
        assert!(read_deletion_vector(&bytes, 32).is_err());
        for bit in 0..bytes.len() * 8 {
            let mut flipped = bytes.clone();
            flipped[bit / 8] ^= 1 << (bit % 8);
            assert!(read_deletion_vector(&flipped, 24).is_err());
            assert!(read_deletion_vector(&bytes[..bit / 8], 24).is_err());
        }
    }

    #[test]
    fn the_wide_form_counts_its_frame() {
        let rows = RoaringTreemap::from([3, 70_000, 5 << 32]);
        let blob = framed(&wide_payload(&rows));
        let with_next_blob = [blob.as_slice(), &[9; 8]].concat();
        assert_eq!(read_deletion_vector(&with_next_blob, blob.len() as u64).unwrap(), rows);
    }

    #[test]
    fn damage_under_a_valid_checksum_never_panics() {
        let payload = wide_payload(&(0..40).map(|row| row * row * row * 99_991).collect());
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let blob = framed(&damage(&payload, &mut random));
            let _ = read_deletion_vector(&blob, blob.len() as u64).map(|rows| rows.max());
        }
    }
}
