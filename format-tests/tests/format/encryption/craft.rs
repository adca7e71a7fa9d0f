//! Encrypts a plain file in the ways that `parquet` cannot. One key encrypts the footer and all columns.

use aes_gcm::aes::{Aes128, Aes192, Aes256};
use aes_gcm::{AeadInOut, AesGcm, KeyInit};
use bytes::Bytes;
use ctr::Ctr32BE;
use ctr::cipher::consts::U12;
use ctr::cipher::{KeyIvInit, StreamCipher};
use fastrand::Rng;

use crate::support::thrift::Thrift;

const FILE_ID: &[u8] = b"file id.";

/// The types of module, as the format numbers them.
const FOOTER: u8 = 0;
const DATA_PAGE: u8 = 2;
const DICTIONARY_PAGE: u8 = 3;
const DATA_PAGE_HEADER: u8 = 4;
const DICTIONARY_PAGE_HEADER: u8 = 5;
const COLUMN_INDEX: u8 = 6;
const OFFSET_INDEX: u8 = 7;
const BLOOM_HEADER: u8 = 8;
const BLOOM_BITSET: u8 = 9;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Encryption {
    pub(crate) key: &'static [u8],
    pub(crate) has_ctr_pages: bool,
    /// Whether the levels of V2 pages stay in the clear, as parquet-java leaves them.
    pub(crate) has_plain_levels: bool,
    /// Whether the footer leaves out the lengths of bloom filters, as old writers do.
    pub(crate) omits_bloom_lengths: bool,
}

impl Encryption {
    pub(crate) fn with_key(key: &'static [u8]) -> Self {
        Self { key, ..Self::default() }
    }

    pub(crate) fn apply(self, plain: &Bytes) -> Bytes {
        let (rest, trailer) = plain.split_last_chunk::<8>().unwrap();
        let footer_len = u32::from_le_bytes(*trailer.first_chunk().unwrap()) as usize;
        let mut footer = Thrift::read_struct(&mut &rest[rest.len() - footer_len..]);

        let mut writer = Writer {
            encryption: self,
            plain,
            out: b"PARE".to_vec(),
            nonces: Rng::with_seed(1),
            place: Vec::new(),
        };
        for (group, row_group) in footer[4].items().iter_mut().enumerate() {
            for (leaf, chunk) in row_group[1].items().iter_mut().enumerate() {
                writer.place = [(group as i16).to_le_bytes(), (leaf as i16).to_le_bytes()].concat();
                writer.put_chunk(chunk);
            }
        }
        writer.finish(&footer)
    }
}

struct Writer<'a> {
    encryption: Encryption,
    plain: &'a [u8],
    out: Vec<u8>,
    nonces: Rng,
    /// The ordinals of the current row group and column, as an AAD has them.
    place: Vec<u8>,
}

/// Where a data page has been put.
struct Location {
    offset: usize,
    size: usize,
}

impl Writer<'_> {
    /// Writes all that belongs to a `ColumnChunk`, and points that at it.
    fn put_chunk(&mut self, chunk: &mut Thrift) {
        let locations = self.put_pages(&mut chunk[3]);
        if chunk[3].has(14) {
            self.put_bloom_filter(&mut chunk[3]);
        }
        if chunk.has(4) {
            let mut index = Thrift::read_struct(&mut &self.plain[chunk[4].number()..]);
            for (entry, location) in index[1].items().iter_mut().zip(locations) {
                entry.set(1, Thrift::I64(location.offset as i64));
                entry.set(2, Thrift::I32(location.size as i64));
            }
            self.put_index(chunk, 4, OFFSET_INDEX, &index.to_bytes());
        }
        if chunk.has(6) {
            let index = &self.plain[chunk[6].number()..][..chunk[7].number()];
            self.put_index(chunk, 6, COLUMN_INDEX, index);
        }
        let with_footer_key = Thrift::of([(1, Thrift::of([]))]);
        chunk.set(8, with_footer_key);
    }

    fn put_pages(&mut self, metadata: &mut Thrift) -> Vec<Location> {
        let first_offset = if metadata.has(11) { 11 } else { 9 };
        let mut rest = &self.plain[metadata[first_offset].number()..][..metadata[7].number()];
        let start = self.out.len();
        let mut locations = Vec::new();
        while !rest.is_empty() {
            let header = Thrift::read_struct(&mut rest);
            let body = rest.split_off(..header[3].number()).unwrap();
            let offset = self.out.len();
            let is_dictionary = header.has(7);
            if is_dictionary {
                self.put_page(header, body, None);
            } else {
                self.put_page(header, body, Some(locations.len()));
                locations.push(Location { offset, size: self.out.len() - offset });
            }
        }
        metadata.set(first_offset, Thrift::I64(start as i64));
        metadata.set(9, Thrift::I64(locations[0].offset as i64));
        metadata.set(7, Thrift::I64((self.out.len() - start) as i64));
        locations
    }

    /// Only a data page has an `ordinal`.
    fn put_page(&mut self, mut header: Thrift, body: &[u8], ordinal: Option<usize>) {
        let page_type = if ordinal.is_some() { DATA_PAGE } else { DICTIONARY_PAGE };
        let header_type = if ordinal.is_some() { DATA_PAGE_HEADER } else { DICTIONARY_PAGE_HEADER };
        let mut levels_len = 0;
        if self.encryption.has_plain_levels && header.has(8) {
            levels_len = header[8][5].number() + header[8][6].number();
        }
        let (levels, values) = body.split_at(levels_len);
        let module = if self.encryption.has_ctr_pages {
            self.ctr(values)
        } else {
            self.gcm(values, page_type, ordinal)
        };
        let stored = [levels, &module].concat();

        header.set(3, Thrift::I32(stored.len() as i64));
        header.set(4, Thrift::I32(crc32fast::hash(&stored).cast_signed().into()));
        // Some writers pad a header.
        let padded = [header.to_bytes(), vec![0; 5]].concat();
        let header_module = self.gcm(&padded, header_type, ordinal);
        self.out.extend(header_module);
        self.out.extend(stored);
    }

    fn put_bloom_filter(&mut self, metadata: &mut Thrift) {
        let mut rest = &self.plain[metadata[14].number()..];
        let header = Thrift::read_struct(&mut rest);
        let bitset = &rest[..header[1].number()];
        let modules =
            [self.gcm(&header.to_bytes(), BLOOM_HEADER, None), self.gcm(bitset, BLOOM_BITSET, None)].concat();
        metadata.set(14, Thrift::I64(self.out.len() as i64));
        metadata.set(15, Thrift::I32(modules.len() as i64));
        if self.encryption.omits_bloom_lengths {
            metadata.remove(15);
        }
        self.out.extend(modules);
    }

    /// The index's length is the field after its offset.
    fn put_index(&mut self, chunk: &mut Thrift, offset_field: usize, module_type: u8, index: &[u8]) {
        let module = self.gcm(index, module_type, None);
        chunk.set(offset_field, Thrift::I64(self.out.len() as i64));
        chunk.set(offset_field + 1, Thrift::I32(module.len() as i64));
        self.out.extend(module);
    }

    fn finish(mut self, footer: &Thrift) -> Bytes {
        let choice = if self.encryption.has_ctr_pages { 2 } else { 1 };
        let algorithm = Thrift::of([(choice, Thrift::of([(2, Thrift::Binary(FILE_ID.to_vec()))]))]);
        let mut stored = Thrift::of([(1, algorithm)]).to_bytes();
        self.place.clear();
        stored.extend(self.gcm(&footer.to_bytes(), FOOTER, None));
        [&self.out[..], &stored, &(stored.len() as u32).to_le_bytes(), b"PARE"].concat().into()
    }

    fn gcm(&mut self, plaintext: &[u8], module_type: u8, ordinal: Option<usize>) -> Vec<u8> {
        let mut aad = [FILE_ID, &[module_type], &self.place].concat();
        if let Some(ordinal) = ordinal {
            aad.extend((ordinal as i16).to_le_bytes());
        }
        let nonce = self.next_nonce();
        let key = self.encryption.key;
        let mut text = plaintext.to_vec();
        let tag = match key.len() {
            16 => seal::<AesGcm<Aes128, U12>>(key, &nonce, &aad, &mut text),
            24 => seal::<AesGcm<Aes192, U12>>(key, &nonce, &aad, &mut text),
            _ => seal::<AesGcm<Aes256, U12>>(key, &nonce, &aad, &mut text),
        };
        framed(&[&nonce, &text, &tag])
    }

    fn ctr(&mut self, plaintext: &[u8]) -> Vec<u8> {
        let nonce = self.next_nonce();
        let first_block = [&nonce[..], &[0, 0, 0, 1]].concat();
        let key = self.encryption.key;
        let mut text = plaintext.to_vec();
        match key.len() {
            16 => mask::<Ctr32BE<Aes128>>(key, &first_block, &mut text),
            24 => mask::<Ctr32BE<Aes192>>(key, &first_block, &mut text),
            _ => mask::<Ctr32BE<Aes256>>(key, &first_block, &mut text),
        }
        framed(&[&nonce, &text])
    }

    fn next_nonce(&mut self) -> [u8; 12] {
        std::array::from_fn(|_| self.nonces.u8(..))
    }
}

/// Encrypts `text`, and returns its tag.
fn seal<Gcm: AeadInOut + KeyInit>(key: &[u8], nonce: &[u8], aad: &[u8], text: &mut [u8]) -> Vec<u8> {
    let cipher = Gcm::new_from_slice(key).unwrap();
    cipher.encrypt_inout_detached(nonce.try_into().unwrap(), aad, text.into()).unwrap().to_vec()
}

fn mask<Ctr: KeyIvInit + StreamCipher>(key: &[u8], first_block: &[u8], text: &mut [u8]) {
    Ctr::new_from_slices(key, first_block).unwrap().apply_keystream(text);
}

fn framed(parts: &[&[u8]]) -> Vec<u8> {
    let contents = parts.concat();
    [&(contents.len() as u32).to_le_bytes(), &contents[..]].concat()
}
