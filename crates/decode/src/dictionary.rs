//! A column chunk's dictionary, opened as far as its readers need it.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use pagehop_base::{BufferMut, Error, Result, SharedBytes};
use pagehop_page_reader::{Encoding, Page};

use crate::cpu::Cpu;
use crate::encodings::strings::next_plain;
use crate::leaf::Physical;
use crate::limits::{check_array_bytes, check_page_bytes};
use crate::piece::{Span, Strings, Values};

/// The bytes that hold a string's length.
const LENGTH_BYTES: usize = 4;

/// A chunk's dictionary page, decompressed on demand. Clones share all that has been decompressed.
#[derive(Clone)]
pub struct Dictionary(Arc<Shared>);

struct Shared {
    page: Page,
    physical: Physical,
    is_lookup: bool,
    entries: Mutex<Option<Arc<Entries>>>,
    /// Known once the whole page has been opened.
    longest_string: OnceLock<usize>,
}

impl Dictionary {
    /// With `is_lookup`, the page is at first opened only as far as the greatest code asked for.
    pub fn new(page: Page, physical: Physical, is_lookup: bool) -> Result<Self> {
        check_page_bytes(&page)?;
        let header = page.header();
        if !matches!(header.encoding, Encoding::Plain | Encoding::Dictionary) {
            return Err(Error::unsupported(format!("a dictionary page in encoding {}", header.encoding)));
        }
        let least_entry_len = match physical {
            Physical::Boolean => 0,
            other => other.width().unwrap_or(LENGTH_BYTES),
        };
        if header.entries.saturating_mul(least_entry_len) > page.body_len() {
            return Err(too_short());
        }
        let entries = Mutex::new(None);
        Ok(Self(Arc::new(Shared { page, physical, is_lookup, entries, longest_string: OnceLock::new() })))
    }

    /// How many entries the dictionary has.
    pub fn entry_count(&self) -> usize {
        self.0.page.header().entries
    }

    /// How much memory it takes once it is opened whole.
    pub fn max_memory_len(&self) -> usize {
        let Shared { page, physical, .. } = &*self.0;
        let decompressed_len = if page.is_compressed() { page.body_len() } else { 0 };
        let span_count = if *physical == Physical::ByteArray { self.entry_count() } else { 0 };
        page.memory_len() + decompressed_len + span_count * size_of::<Span>()
    }

    pub(crate) fn all_entries(&self) -> Result<Arc<Entries>> {
        self.first(self.entry_count())
    }

    /// A length that no string exceeds. It is exact, unless a lookup has yet to open the whole page.
    pub(crate) fn string_len_bound(&self) -> Result<usize> {
        if self.0.longest_string.get().is_none() && !self.0.is_lookup {
            self.all_entries()?;
        }
        Ok(self.0.longest_string.get().copied().unwrap_or(self.0.page.body_len()))
    }

    /// The first `len` entries, or more.
    fn first(&self, len: usize) -> Result<Arc<Entries>> {
        let total = self.entry_count();
        if len > total {
            let code = len - 1;
            return Err(Error::corrupt(format!("code {code} is beyond the dictionary's {total} entries")));
        }
        let mut held = self.0.entries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(entries) = &*held
            && entries.len >= len
        {
            return Ok(entries.clone());
        }

        // A second attempt starts over, so ask for enough to make it rare, and make it the last.
        let guess = (len + len / 4 + 64).min(total);
        if self.0.is_lookup && held.is_none() && guess < total / 2 {
            let entries = self.decode(guess)?;
            if entries.len >= len {
                return Ok(held.insert(Arc::new(entries)).clone());
            }
        }
        let entries = self.decode(total)?;
        if entries.len < total {
            return Err(too_short());
        }
        self.0.longest_string.get_or_init(|| entries.longest_string());
        Ok(held.insert(Arc::new(entries)).clone())
    }

    /// Up to `len` entries: as many as their share of the page's bytes holds.
    fn decode(&self, len: usize) -> Result<Entries> {
        let page = &self.0.page;
        let share = (page.body_len() as u64 * len as u64).div_ceil(self.entry_count().max(1) as u64);
        let bytes = page.body(share as usize)?;
        if let Some(width) = self.0.physical.width() {
            let len = self.entry_count().min(bytes.len() / width);
            return Ok(Entries { bytes, width: Some(width), spans: Vec::new(), len });
        }
        let data: &[u8] = &bytes;
        let mut at = 0;
        let mut spans = Vec::with_capacity(len);
        spans.extend(std::iter::from_fn(|| next_plain(data, &mut at)).take(len));
        Ok(Entries { len: spans.len(), bytes, width: None, spans })
    }
}

fn too_short() -> Error {
    Error::corrupt("the dictionary page ends before all of its entries")
}

/// The dictionary that a reader of a chunk owns. It never changes once it is set, so whatever the
/// reader has derived from it stays true.
#[derive(Default)]
pub(crate) struct OwnDictionary(Option<Dictionary>);

impl OwnDictionary {
    /// Setting the same dictionary again does nothing.
    pub(crate) fn set(&mut self, dictionary: &Dictionary, physical: Physical) -> Result<()> {
        match &self.0 {
            Some(own) if Arc::ptr_eq(&own.0, &dictionary.0) => Ok(()),
            Some(_) => Err(Error::invalid("a column chunk has only one dictionary")),
            None if dictionary.0.physical != physical => {
                Err(Error::invalid("the dictionary belongs to a column of another type"))
            }
            None => {
                self.0 = Some(dictionary.clone());
                Ok(())
            }
        }
    }

    pub(crate) fn get(&self) -> Option<&Dictionary> {
        self.0.as_ref()
    }

    /// The dictionary, for a page that has codes.
    pub(crate) fn require(&self) -> Result<&Dictionary> {
        let missing = || Error::corrupt("the page is dictionary-encoded, but its chunk has no dictionary");
        self.get().ok_or_else(missing)
    }

    /// The entries up to `greatest_code`, or more.
    pub(crate) fn entries_for(&self, greatest_code: u32) -> Result<Arc<Entries>> {
        self.require()?.first(greatest_code as usize + 1)
    }
}

/// A dictionary's first entries, as stored.
pub(crate) struct Entries {
    bytes: SharedBytes,
    /// `None` for strings.
    width: Option<usize>,
    /// Empty unless the entries are strings.
    spans: Vec<Span>,
    len: usize,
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

    /// Where each entry lies, if they are strings.
    pub(crate) fn spans(&self) -> &[Span] {
        &self.spans
    }

    fn longest_string(&self) -> usize {
        self.spans.iter().fold(0, |longest, span| longest.max(span.len)) as usize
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
        check_array_bytes(codes.len() * width)?;
        picked.bytes.clear();
        let has_all = cpu.gather(width, &self.bytes, codes, picked.bytes.append(codes.len() * width));
        assert!(has_all, "the entries reach to the greatest code");
        Ok(Values::Fixed(&picked.bytes))
    }
}
