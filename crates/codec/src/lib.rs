//! Decompression of a block of known length, whole or only as far as asked.
//!
//! A lookup often wants a row near the start of a page, so [`Codec::decompress`] is told how many
//! bytes will do. Snappy, Zstd and Brotli stop soon after those, and the first two can
//! [go on](Codec::resume) from there. Bytes that a codec stored as they are come back without a copy.
//! The length is a claim of the file's: it is checked, and a false one cannot cause a huge allocation.
//!
//! Snappy and Zstd each have a decoder of ours and a library's. Ours stops early. For a whole page it
//! runs only once this process has timed it to be the quicker on pages of that kind.
//!
//! ```
//! use pagehop_codec::Codec;
//!
//! let plain = b"page after page, ".repeat(1000);
//! let stored = snap::raw::Encoder::new().compress_vec(&plain).unwrap().into();
//!
//! let start = Codec::Snappy.decompress(&stored, plain.len(), 100)?;
//! assert!(plain.starts_with(&start) && (100..1000).contains(&start.len()));
//! assert!(Codec::Snappy.decompress(&stored, plain.len() + 1, usize::MAX).is_err());
//! # Ok::<(), pagehop_base::Error>(())
//! ```
//!
//! `format-tests/tests/format/differential.rs` compares whole scans in each codec with arrow-rs.

#[cfg(all(test, unix))]
mod guarded;
mod lz4;
mod race;
mod snappy;
pub mod zstd;

use std::io::Read;

use pagehop_base::{BufferMut, Error, Result, SharedBytes};

use self::race::{Contender, Race};

/// How much output is allocated for the length that a header claims, before any of it has been decoded.
const TRUSTED_LEN: usize = 16 << 20;
/// By what factor the allocation may grow each time that decompression has really filled it.
const TRUST_GROWTH: usize = 8;

/// How a column chunk's pages are compressed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the format's own names")]
pub enum Codec {
    Uncompressed,
    Snappy,
    Gzip,
    Brotli,
    /// The deprecated codec, under which writers used Hadoop's framing, LZ4's own, or none.
    Lz4Legacy,
    Lz4Raw,
    Zstd,
}

/// Where a decompression has stopped. At first, that is before its start.
#[derive(Default)]
pub struct Paused {
    written: SharedBytes,
    position: Option<Position>,
}

enum Position {
    Snappy(snappy::Position),
    Zstd(zstd::PooledDecoder),
}

/// The error says what is wrong with the compressed bytes.
type CodecResult<T> = std::result::Result<T, String>;

impl Codec {
    /// The codec that a footer means by `number`.
    pub fn from_number(number: i64) -> Result<Self> {
        Ok(match number {
            0 => Self::Uncompressed,
            1 => Self::Snappy,
            2 => Self::Gzip,
            3 => return Err(Error::unsupported("the LZO codec")),
            4 => Self::Brotli,
            5 => Self::Lz4Legacy,
            6 => Self::Zstd,
            7 => Self::Lz4Raw,
            _ => return Err(Error::unsupported(format!("codec number {number}"))),
        })
    }

    /// The start of the `len` bytes that `stored` expands to: `at_least` of them, or more, or all.
    pub fn decompress(self, stored: &SharedBytes, len: usize, at_least: usize) -> Result<SharedBytes> {
        self.resume(stored, len, at_least, &mut Paused::default())
    }

    /// The same, going on from where an earlier call on these very bytes has `paused`.
    pub fn resume(
        self,
        stored: &SharedBytes,
        len: usize,
        at_least: usize,
        paused: &mut Paused,
    ) -> Result<SharedBytes> {
        let wanted = at_least.min(len);
        let in_place = match self {
            Self::Uncompressed => return Ok(stored.clone()),
            // Some writers store nothing at all for an empty body, which no codec would accept.
            _ if len == 0 => return Ok(SharedBytes::default()),
            Self::Snappy => snappy::is_one_literal(stored, len).then(|| stored.len() - len..stored.len()),
            Self::Zstd => zstd::raw_start(stored, len, wanted),
            _ => None,
        };
        if let Some(range) = in_place {
            return Ok(stored.slice(range));
        }

        let trusted = TRUSTED_LEN.max(stored.len().saturating_mul(TRUST_GROWTH));
        if len > trusted {
            return self.by_library(stored, len, wanted, trusted);
        }
        let Some(race) = self.race(stored, len) else {
            return self.by_library(stored, len, wanted, trusted);
        };
        let is_begun = paused.position.is_some();
        let mut run = |contender| match contender {
            // Bytes that ours refuses go to the library, which decodes them or says what is wrong.
            Contender::Ours if let Some(bytes) = self.by_own_decoder(stored, len, wanted, paused) => {
                Ok(bytes)
            }
            _ => self.by_library(stored, len, wanted, trusted),
        };
        // Only ours can stop anywhere, so for half a page or less it wins even if it is the slower decoder.
        if is_begun || wanted <= len / 2 { run(Contender::Ours) } else { race.run(run) }
    }

    fn race(self, stored: &[u8], len: usize) -> Option<&'static Race> {
        match self {
            Self::Snappy => Some(snappy::race_of(stored, len)),
            Self::Zstd => zstd::race_of(stored, len),
            _ => None,
        }
    }

    /// `None` if the bytes are damaged, or use a feature that it lacks.
    fn by_own_decoder(
        self,
        stored: &[u8],
        len: usize,
        wanted: usize,
        paused: &mut Paused,
    ) -> Option<SharedBytes> {
        let Paused { written, position } = std::mem::take(paused);
        let mut position = match position {
            Some(position) => position,
            None if self == Self::Zstd => Position::Zstd(zstd::PooledDecoder::new(stored, len)?),
            None => Position::Snappy(snappy::Position::default()),
        };
        // What has been handed out can no longer be written to. Copying it is far quicker than decoding it again.
        let mut buffer = BufferMut::default();
        let out = buffer.spare(len);
        out[..written.len()].copy_from_slice(&written);
        let end = match &mut position {
            Position::Snappy(position) => snappy::resume(stored, &mut out[..len], wanted, position)?,
            Position::Zstd(decoder) => decoder.run(stored, out, wanted)?,
        };
        buffer.advance(end);
        let bytes = buffer.freeze();
        if end < len {
            *paused = Paused { written: bytes.clone(), position: Some(position) };
        }
        Some(bytes)
    }

    /// A length beyond `trusted` is approached in steps, each starting afresh, so that a false one fails early.
    fn by_library(self, stored: &[u8], len: usize, wanted: usize, mut trusted: usize) -> Result<SharedBytes> {
        loop {
            let mut body = BufferMut::default();
            self.expand(stored, len, wanted.min(trusted), &mut body)
                .map_err(|cause| Error::corrupt(format!("the page is not valid {self:?} data: {cause}")))?;
            if body.len() >= wanted {
                return Ok(body.freeze());
            }
            trusted = trusted.saturating_mul(TRUST_GROWTH);
        }
    }

    /// Writes at least `wanted` bytes to `out`.
    fn expand(self, stored: &[u8], len: usize, wanted: usize, out: &mut BufferMut) -> CodecResult<()> {
        match self {
            Self::Snappy => snappy::expand_by_library(stored, len, out),
            Self::Zstd => zstd::expand_by_library(stored, len, wanted, out),
            Self::Lz4Raw => lz4::expand_block(stored, len, out),
            Self::Lz4Legacy => lz4::expand_legacy(stored, len, out),
            Self::Brotli => {
                read_stream(brotli_decompressor::Decompressor::new(stored, 4096), out.append(wanted), len)
            }
            Self::Gzip => {
                // Stopping early would forgo the checksum at the end, so only the steps towards a huge length do.
                let wanted = if len <= TRUSTED_LEN { len } else { wanted };
                read_stream(flate2::bufread::MultiGzDecoder::new(stored), out.append(wanted), len)
            }
            Self::Uncompressed => unreachable!("uncompressed pages are used in place"),
        }
    }
}

/// Fills `out` from a stream of `len` bytes, and checks that it ends there if `out` is all of it.
fn read_stream(mut stream: impl Read, out: &mut [u8], len: usize) -> CodecResult<()> {
    stream.read_exact(out).map_err(|error| error.to_string())?;
    if out.len() == len && stream.read(&mut [0]).map_err(|error| error.to_string())? > 0 {
        return Err(wrong_len(len));
    }
    Ok(())
}

fn expect_len(actual: usize, claimed: usize) -> CodecResult<()> {
    if actual == claimed { Ok(()) } else { Err(wrong_len(claimed)) }
}

fn wrong_len(claimed: usize) -> String {
    format!("it does not expand to the {claimed} bytes in its header")
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Literals, near and far repeats, and runs.
    pub(crate) fn sample(random: &mut fastrand::Rng, len: usize) -> Vec<u8> {
        let mut bytes = vec![random.u8(..)];
        while bytes.len() < len {
            let count_bits = random.u8(1..9);
            let count = random.usize(1..1 << count_bits);
            let reach = 1 << random.u8(..17);
            let back = random.usize(1..=bytes.len().min(reach));
            let is_literal = random.u8(..3) == 0;
            for _ in 0..count {
                bytes.push(if is_literal { random.u8(..) } else { bytes[bytes.len() - back] });
            }
        }
        bytes.truncate(len);
        bytes
    }

    fn compressions(plain: &[u8]) -> Vec<(Codec, Vec<u8>)> {
        let mut zstd = vec![0; zstd_safe::compress_bound(plain.len())];
        let zstd_len = zstd_safe::compress(&mut zstd[..], plain, 1).unwrap();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(plain).unwrap();
        let mut frame = lz4_flex::frame::FrameEncoder::new(Vec::new());
        frame.write_all(plain).unwrap();
        let mut hadoop = Vec::new();
        for chunk in plain.chunks(100_000) {
            let block = lz4_flex::block::compress(chunk);
            hadoop.extend((chunk.len() as u32).to_be_bytes());
            hadoop.extend((block.len() as u32).to_be_bytes());
            hadoop.extend(block);
        }
        vec![
            (Codec::Snappy, snap::raw::Encoder::new().compress_vec(plain).unwrap()),
            (Codec::Zstd, zstd[..zstd_len].to_vec()),
            (Codec::Gzip, gzip.finish().unwrap()),
            (Codec::Lz4Raw, lz4_flex::block::compress(plain)),
            (Codec::Lz4Legacy, lz4_flex::block::compress(plain)),
            (Codec::Lz4Legacy, frame.finish().unwrap()),
            (Codec::Lz4Legacy, hadoop),
        ]
    }

    #[test]
    fn every_codec_gives_a_true_prefix_and_refuses_a_false_length() {
        let plain = sample(&mut fastrand::Rng::with_seed(5), 300_000);
        for (codec, stored) in compressions(&plain) {
            let stored = stored.into();
            for at_least in [1, 140_000, usize::MAX] {
                let body = codec.decompress(&stored, plain.len(), at_least).unwrap();
                assert!(body.len() >= at_least.min(plain.len()) && plain.starts_with(&body), "{codec:?}");
                let stops_early = matches!(codec, Codec::Snappy | Codec::Zstd) && at_least < plain.len();
                assert_eq!(body.len() < plain.len(), stops_early, "{codec:?}");
            }
            for false_len in [plain.len() - 1, plain.len() + 1, i32::MAX as usize] {
                assert!(codec.decompress(&stored, false_len, usize::MAX).is_err(), "{codec:?}");
            }
        }
    }

    #[test]
    fn going_on_does_not_read_the_start_again() {
        let plain = sample(&mut fastrand::Rng::with_seed(8), 300_000);
        for (codec, mut stored) in compressions(&plain).into_iter().take(2) {
            let mut paused = Paused::default();
            let start = codec.resume(&stored.clone().into(), plain.len(), 140_000, &mut paused).unwrap();
            assert!((140_000..141_000).contains(&start.len()), "{codec:?}");
            stored[1000..2000].fill(0xFF);
            let all = codec.resume(&stored.into(), plain.len(), usize::MAX, &mut paused).unwrap();
            assert!(*all == plain, "{codec:?}");
        }
    }

    #[test]
    fn the_first_of_several_raw_blocks_is_used_in_place() {
        let mut plain = vec![0; 200_000];
        fastrand::Rng::with_seed(6).fill(&mut plain);
        let stored = SharedBytes::from(compressions(&plain).remove(1).1);
        let start = Codec::Zstd.decompress(&stored, plain.len(), 100_000).unwrap();
        assert!(plain.starts_with(&start) && stored.as_ptr_range().contains(&start.as_ptr()));
    }

    #[test]
    fn incompressible_pages_are_used_in_place() {
        let mut plain = vec![0; 20_000];
        fastrand::Rng::with_seed(6).fill(&mut plain);
        for (codec, stored) in compressions(&plain).into_iter().take(2) {
            let stored = SharedBytes::from(stored);
            let body = codec.decompress(&stored, plain.len(), usize::MAX).unwrap();
            assert!(*body == plain && stored.as_ptr_range().contains(&body.as_ptr()), "{codec:?}");
        }
    }
}
