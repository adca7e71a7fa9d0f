//! The kinds of module, and how one is framed.
//!
//! A module is its length in four bytes, a nonce, the ciphertext and a tag. A page in CTR has no tag.

/// The size of the length with which a module begins. The length does not count itself.
pub const LENGTH_LEN: usize = 4;

/// A module of a column chunk. A data page goes by its position among the chunk's data pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the format's own names")]
pub enum Module {
    ColumnMetadata,
    DataPage(usize),
    DictionaryPage,
    DataPageHeader(usize),
    DictionaryPageHeader,
    ColumnIndex,
    OffsetIndex,
    BloomFilterHeader,
    BloomFilterBitset,
}

/// What stands for the footer in its AAD.
pub(crate) const FOOTER_TYPE: u8 = 0;

impl Module {
    /// What stands for this kind of module in its AAD.
    pub(crate) fn type_number(self) -> u8 {
        match self {
            Self::ColumnMetadata => 1,
            Self::DataPage(_) => 2,
            Self::DictionaryPage => 3,
            Self::DataPageHeader(_) => 4,
            Self::DictionaryPageHeader => 5,
            Self::ColumnIndex => 6,
            Self::OffsetIndex => 7,
            Self::BloomFilterHeader => 8,
            Self::BloomFilterBitset => 9,
        }
    }

    pub(crate) fn page_ordinal(self) -> Option<usize> {
        match self {
            Self::DataPage(ordinal) | Self::DataPageHeader(ordinal) => Some(ordinal),
            _ => None,
        }
    }

    pub(crate) fn is_page(self) -> bool {
        matches!(self, Self::DataPage(_) | Self::DictionaryPage)
    }
}

/// How many bytes the module that opens `bytes` claims to take in all. `None` if they are too few to tell.
pub fn module_len(bytes: &[u8]) -> Option<u64> {
    let length = u32::from_le_bytes(*bytes.first_chunk()?);
    Some(LENGTH_LEN as u64 + u64::from(length))
}

/// What follows the length, if `module` is exactly one module.
pub(crate) fn contents(module: &[u8]) -> Option<&[u8]> {
    if module_len(module)? != module.len() as u64 {
        return None;
    }
    Some(&module[LENGTH_LEN..])
}
