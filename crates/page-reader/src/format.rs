//! How a column chunk stores its pages: their codec, and their cipher if they are encrypted.
//!
//! An encrypted page is two modules, its header and its body. Its [`PageHeader`] counts the bytes that they take
//! in the file, so offset indexes and skipping work as for any other page.

use std::sync::Arc;

use pagehop_base::{Error, Result, SharedBytes};
use pagehop_codec::Codec;
use pagehop_crypto::{ChunkCipher, Module, module_len};

use crate::header::MAX_HEADER_LEN;
use crate::page::StoredBody;
use crate::{Page, PageHeader, PageKind};

/// Turns the bytes of one column chunk into headers and pages.
///
/// Its methods take an `ordinal`, which is the number of the chunk's data pages that come before those bytes.
#[derive(Clone, Debug)]
pub struct PageFormat {
    /// What the pages are compressed with.
    pub codec: Codec,
    /// `None` if they are not encrypted.
    pub cipher: Option<Arc<ChunkCipher>>,
}

impl From<Codec> for PageFormat {
    fn from(codec: Codec) -> Self {
        Self { codec, cipher: None }
    }
}

impl PageFormat {
    /// Reads the header that opens `bytes`, or returns `None` if it runs past them.
    pub fn peek(&self, bytes: &[u8], ordinal: usize) -> Result<Option<PageHeader>> {
        match &self.cipher {
            None => PageHeader::peek(bytes),
            Some(cipher) => decrypt_header(cipher, bytes, ordinal),
        }
    }

    /// The page that `header` describes. `bytes` must begin with that header and the page's body.
    pub(crate) fn page(&self, header: PageHeader, bytes: &SharedBytes, ordinal: usize) -> Result<Page> {
        let Some(cipher) = &self.cipher else {
            return Page::new(header, bytes, self.codec);
        };
        // The checksum is that of the ciphertext.
        let stored = Page::checked_bytes(&header, bytes)?;
        let body = decrypt_body(cipher, &header, &stored, ordinal)?;
        let page = Page::from_body(header, body, self.codec);
        // This shows a file in GCM that is passed off as one in CTR, whose tags would be taken for values.
        if !page.is_compressed() && page.plain_levels().len() + page.body_len() != header.uncompressed_len {
            return Err(altered("the page"));
        }
        Ok(page)
    }
}

fn decrypt_header(cipher: &ChunkCipher, bytes: &[u8], ordinal: usize) -> Result<Option<PageHeader>> {
    let Some(len) = module_len(bytes) else { return Ok(None) };
    if len > MAX_HEADER_LEN as u64 {
        return Err(altered("the page header"));
    }
    let Some(module) = bytes.get(..len as usize) else { return Ok(None) };

    let mut plaintext = cipher.decrypt(Module::DataPageHeader(ordinal), module);
    let is_data = plaintext.is_some();
    // Not every writer's footer tells whether a chunk has a dictionary, but the tag does.
    if !is_data && ordinal == 0 {
        plaintext = cipher.decrypt(Module::DictionaryPageHeader, module);
    }
    let Some(plaintext) = plaintext else { return Err(altered("the page header")) };

    match PageHeader::peek(&plaintext)? {
        Some(header) if header.kind != PageKind::Index && header.is_data() == is_data => {
            Ok(Some(PageHeader { header_len: module.len(), ..header }))
        }
        _ => Err(Error::corrupt("the page header is malformed")),
    }
}

fn decrypt_body(
    cipher: &ChunkCipher,
    header: &PageHeader,
    stored: &SharedBytes,
    ordinal: usize,
) -> Result<StoredBody> {
    let module = if header.is_data() { Module::DataPage(ordinal) } else { Module::DictionaryPage };
    let levels_len = header.plain_levels_len();
    if let Some(plaintext) = cipher.decrypt(module, stored) {
        if plaintext.len() < levels_len {
            return Err(Error::corrupt("the page's levels are longer than the page"));
        }
        return Ok(StoredBody::split(&plaintext, levels_len));
    }
    // parquet-java leaves the levels of a V2 page before the module, where other writers put them inside it.
    let body = StoredBody::split(stored, levels_len);
    let Some(values) = cipher.decrypt(module, &body.rest) else { return Err(altered("the page")) };
    if cipher.requires_authentication() {
        return Err(Error::invalid("authentication is required, but the page's levels are not encrypted"));
    }
    Ok(StoredBody { plain_levels: body.plain_levels, rest: values })
}

/// By now the key has decrypted the chunk's metadata, so it is not at fault.
fn altered(what: &str) -> Error {
    Error::corrupt(format!("{what} cannot be decrypted: it has been altered or moved"))
}
