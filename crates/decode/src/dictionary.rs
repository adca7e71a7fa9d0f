use std::sync::{Arc, Mutex, PoisonError};

use pagehop_base::{BufferMut, Error, Result, SharedBytes};
use pagehop_page_reader::{Encoding, Page};

use crate::encodings::strings::next_plain;
use crate::piece::{Span, Strings, Values};
use crate::{Cpu, Physical};

/// A chunk's dictionary page, decompressed on demand and shared by all who read the chunk.
pub struct Dictionary {
    page: Page,
    /// `None` for strings.
    width: Option<usize>,
    is_lookup: bool,
    entries: Mutex<Option<Arc<Entries>>>,
}

/// A dictionary's first entries, as stored.
pub(crate) struct Entries {
    bytes: SharedBytes,
    width: Option<usize>,
    spans: Vec<Span>,
    len: usize,
}

impl Dictionary {
    /// With `is_lookup`, the page is at first opened only as far as the greatest code asked for.
    pub fn new(page: Page, physical: Physical, is_lookup: bool) -> Result<Self> {
        let header = page.header();
        if !matches!(header.encoding, Encoding::Plain | Encoding::Dictionary) {
            return Err(Error::unsupported(format!("a dictionary page in encoding {}", header.encoding)));
        }
        let least_entry_len = if physical == Physical::Boolean { 0 } else { physical.width().unwrap_or(4) };
        if header.entries.saturating_mul(least_entry_len) > page.body_len() {
            return Err(too_short());
        }
        Ok(Self { page, width: physical.width(), is_lookup, entries: Mutex::default() })
    }

    /// How many entries the dictionary has.
    pub fn entry_count(&self) -> usize {
        self.page.header().entries
    }

    /// The first `len` entries, or more.
    pub(crate) fn first(&self, len: usize) -> Result<Arc<Entries>> {
        let total = self.entry_count();
        if len > total {
            return Err(Error::corrupt(format!(
                "code {} is beyond the dictionary's {total} entries",
                len - 1
            )));
        }
        let mut held = self.entries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(entries) = held.as_ref().filter(|entries| entries.len >= len) {
            return Ok(entries.clone());
        }
        // A second attempt starts over, so ask for enough to make it rare, and make it the last.
        let guess = (len + len / 4 + 64).min(total);
        let partial = (self.is_lookup && held.is_none() && guess < total / 2).then(|| self.decode(guess));
        let entries = match partial.transpose()?.filter(|entries| entries.len >= len) {
            Some(entries) => entries,
            None => Some(self.decode(total)?).filter(|entries| entries.len == total).ok_or_else(too_short)?,
        };
        Ok(held.insert(Arc::new(entries)).clone())
    }

    /// Up to `len` entries: as many as their share of the page's bytes holds.
    fn decode(&self, len: usize) -> Result<Entries> {
        let share = (self.page.body_len() as u64 * len as u64).div_ceil(self.entry_count().max(1) as u64);
        let bytes = self.page.body(share as usize)?;
        let (mut at, width) = (0, self.width);
        let mut spans = Vec::new();
        if width.is_none() {
            let bytes: &[u8] = &bytes;
            spans.reserve(len);
            spans.extend(std::iter::from_fn(|| next_plain(bytes, &mut at)).take(len));
        }
        let len = width.map_or(spans.len(), |width| self.entry_count().min(bytes.len() / width));
        Ok(Entries { bytes, width, spans, len })
    }
}

fn too_short() -> Error {
    Error::corrupt("the dictionary page ends before all of its entries")
}

/// The entries of the chunk's dictionary up to `greatest_code`, or more.
pub(crate) fn entries_for(greatest_code: u32, dictionary: Option<&Dictionary>) -> Result<Arc<Entries>> {
    let missing = || Error::corrupt("the page is dictionary-encoded, but its chunk has no dictionary");
    dictionary.ok_or_else(missing)?.first(greatest_code as usize + 1)
}

/// Room for entries picked out of a dictionary.
#[derive(Default)]
pub(crate) struct Picked {
    bytes: BufferMut,
    spans: Vec<Span>,
}

impl Entries {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// Whether to prepare all entries at once, now that `codes_seen` have been looked up singly.
    /// Either way costs about the same for each, so this is never much worse than the better.
    pub(crate) fn deserves_table(&self, codes_seen: usize) -> bool {
        codes_seen * 4 >= self.len
    }

    pub(crate) fn all(&self) -> Values<'_> {
        match self.width {
            Some(width) => Values::Fixed(&self.bytes[..self.len * width]),
            None => {
                Values::Strings(Strings { bytes: &self.bytes, spans: &self.spans, owner: Some(&self.bytes) })
            }
        }
    }

    /// The entries for `codes`, which must all be below [`len`](Self::len).
    pub(crate) fn pick<'a>(&'a self, cpu: Cpu, codes: &[u32], picked: &'a mut Picked) -> Result<Values<'a>> {
        let Some(width) = self.width else {
            picked.spans.clear();
            picked.spans.extend(codes.iter().map(|&code| self.spans[code as usize]));
            return Ok(Values::Strings(Strings { bytes: &self.bytes, spans: &picked.spans, owner: None }));
        };
        crate::collect::check_array_bytes(codes.len() * width)?;
        picked.bytes.clear();
        assert!(cpu.gather(width, &self.bytes, codes, picked.bytes.append(codes.len() * width)));
        Ok(Values::Fixed(&picked.bytes))
    }
}
