//! Telling a `DataSplit` from the other things that Java serialises, each of which is refused by its name.
//!
//! `SplitSerializer` puts a frame before a split: `SPLIT_V1`, the frame's version, and a number for the kind.
//! A split's own `serialize` writes no frame, and then only its first and last bytes tell its kind.

use crate::cursor::Cursor;
use crate::{Error, Result};

const FRAME_MAGIC: &[u8] = b"SPLIT_V1";
const FRAME_VERSION: i32 = 1;
const INDEXED_MAGIC: [u8; 8] = [0xF2, 0xF9, 0xE0, 0x54, 0x42, 0x24, 0x2E, 0x31];
const OBJECT_STREAM_MAGIC: [u8; 4] = [0xAC, 0xED, 0x00, 0x05];

const INCREMENTAL: &str = "an incremental split (IncrementalSplit)";
const INDEXED: &str = "a split of rows that an index chose (IndexedSplit)";
const CHAIN: &str = "a split of a chain table (ChainSplit)";
const QUERY_AUTH: &str = "a split with row-level authorisation (QueryAuthSplit)";
const FALLBACK: &str = "a split of a table with a fallback branch (FallbackSplit)";
const INDEX_QUERY: &str = "a split that queries an index (IndexQuerySplit)";

/// How a `DataSplit` is sent.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wrapping {
    Bare,
    Framed,
}

impl Wrapping {
    /// Moves past the frame, if there is one. Fails unless a `DataSplit` may follow.
    pub(super) fn read(cursor: &mut Cursor) -> Result<Self> {
        if cursor.rest().starts_with(FRAME_MAGIC) {
            read_frame(cursor)?;
            return Ok(Self::Framed);
        }
        check_bare_start(cursor.rest())?;
        Ok(Self::Bare)
    }

    /// Fails if anything follows the `DataSplit`. Two kinds of split are one with an addition that changes its rows.
    pub(super) fn check_end(self, rest: &[u8]) -> Result<()> {
        let likely_kind = match (self, rest) {
            (_, []) => return Ok(()),
            (Self::Framed, [0 | 1, ..]) => Some(QUERY_AUTH),
            (Self::Bare, [0 | 1]) => Some(FALLBACK),
            _ => None,
        };
        let error = Error::unsupported(format_args!("a DataSplit with trailing bytes ({})", rest.len()));
        match likely_kind {
            Some(kind) => Err(error.noting(&format!("it looks like {kind}"))),
            None => Err(error),
        }
    }
}

fn read_frame(cursor: &mut Cursor) -> Result<()> {
    cursor.take(FRAME_MAGIC.len())?;
    let version = cursor.i32().map_err(|error| error.within("the frame's version"))?;
    if version != FRAME_VERSION {
        return Err(Error::unsupported(format_args!("SplitSerializer version {version}")));
    }
    let refused = match cursor.i32().map_err(|error| error.within("the frame's type"))? {
        1 => return Ok(()),
        2 => INCREMENTAL,
        3 => INDEXED,
        4 => CHAIN,
        5 => QUERY_AUTH,
        6 | 7 => FALLBACK,
        8 => INDEX_QUERY,
        other => return Err(Error::unsupported(format_args!("SplitSerializer type {other}"))),
    };
    Err(Error::unsupported(refused))
}

fn check_bare_start(bytes: &[u8]) -> Result<()> {
    if bytes.starts_with(&OBJECT_STREAM_MAGIC) {
        let error = Error::unsupported("a Java object stream, as ObjectOutputStream writes,");
        return Err(error.noting("send the bytes of DataSplit.serialize or SplitSerializer.serialize"));
    }
    let Some(start) = bytes.first_chunk::<8>() else {
        return Err(Error::corrupt(format!("{} bytes are too few for a split", bytes.len())));
    };
    let refused = match *start {
        super::MAGIC => return Ok(()),
        // Version 1 has no magic number. It starts with a snapshot id, and no table has had 2^32 commits.
        [0, 0, 0, 0, ..] => return Ok(()),
        INDEXED_MAGIC => INDEXED,
        // Both start with a small version. Then one has a snapshot id, and the other a partition's length.
        [0, 0, 0, _, 0, 0, 0, 0] => INCREMENTAL,
        [0, 0, 0, ..] => CHAIN,
        [0 | 1, ..] if bytes[1..].starts_with(FRAME_MAGIC) => FALLBACK,
        _ => {
            let start = u64::from_be_bytes(*start);
            return Err(Error::corrupt(format!("no kind of split starts with the bytes {start:016X}")));
        }
    };
    Err(Error::unsupported(refused))
}
