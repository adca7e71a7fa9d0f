//! What a footer says of encryption, and decrypting the footer and its chunks' metadata.
//!
//! The field numbers are those of `parquet.thrift`.

use std::sync::Arc;

use pagehop_base::{Error, Result, SharedBytes};
use pagehop_crypto::{Algorithm, ChunkCipher, ChunkKey, EncryptedChunk, FileDecryptor, Keys};
use pagehop_page_reader::thrift::{Field, Kind, Reader, ThriftError};

use super::{ChunkClaims, FileMetadata};

type ThriftResult<T = ()> = std::result::Result<T, ThriftError>;

/// Who opens a file: with which keys, and under which name.
#[derive(Clone, Copy, Debug)]
pub struct Opener<'a> {
    /// The caller's keys.
    pub keys: &'a Keys,
    /// What a key retriever is told that the file is called.
    pub name: &'a str,
}

/// Whether a column chunk can be read.
#[derive(Debug, Default)]
pub(crate) enum Access {
    #[default]
    Plaintext,
    Encrypted(Arc<ChunkCipher>),
    /// The caller's keys do not let it be read, for this reason.
    Locked(Error),
}

/// A footer in the clear, and what decrypts the rest of its file.
pub(super) struct DecryptedFooter {
    pub(super) bytes: SharedBytes,
    pub(super) decryptor: FileDecryptor,
}

/// Decrypts the footer of a file that ends in `PARE`. It is `stored` after a `FileCryptoMetaData`.
pub(super) fn decrypt_footer(stored: &[u8], opener: Opener) -> Result<DecryptedFooter> {
    const ALGORITHM: i16 = 1;
    let claims = FileClaims::read(stored, ALGORITHM)?;
    let module = &stored[claims.len..];
    let decryptor = claims.into_decryptor(opener)?;
    Ok(DecryptedFooter { bytes: decryptor.decrypt_footer(module)?, decryptor })
}

/// Checks the signature that follows the plaintext footer of an encrypted file.
pub(super) fn verify_footer(stored: &[u8], opener: Opener) -> Result<FileDecryptor> {
    const ALGORITHM: i16 = 8;
    let claims = FileClaims::read(stored, ALGORITHM)?;
    let (footer, signature) = stored.split_at(claims.len);
    let decryptor = claims.into_decryptor(opener)?;
    decryptor.verify_footer(footer, signature)?;
    Ok(decryptor)
}

/// The two fields that `FileCryptoMetaData` and `FileMetaData` have in common.
#[derive(Default)]
struct FileClaims<'a> {
    /// `None` if it is not given, or is unknown.
    algorithm: Option<Algorithm>,
    key_metadata: &'a [u8],
    /// How many bytes the struct takes.
    len: usize,
}

impl<'a> FileClaims<'a> {
    /// In both structs, the key's metadata is the field after the algorithm.
    fn read(bytes: &'a [u8], algorithm_id: i16) -> Result<Self> {
        let mut claims = Self::default();
        let mut reader = Reader::new(bytes);
        let outcome = reader.read_struct(Reader::ROOT, |reader, field| {
            if field.id == algorithm_id {
                claims.algorithm = read_algorithm(reader, field)?;
            } else if field.id == algorithm_id + 1 {
                claims.key_metadata = reader.read_binary(field)?;
            } else {
                reader.skip(field)?;
            }
            Ok(())
        });
        if outcome.is_err() {
            return Err(Error::corrupt("the footer's encryption metadata is not valid Thrift"));
        }
        claims.len = reader.position();
        Ok(claims)
    }

    fn into_decryptor(self, opener: Opener) -> Result<FileDecryptor> {
        let Some(algorithm) = self.algorithm else {
            return Err(Error::unsupported("the footer's encryption algorithm"));
        };
        FileDecryptor::new(opener.keys, opener.name, algorithm, self.key_metadata)
    }
}

/// Reads the union `EncryptionAlgorithm`, whose two choices have the same fields.
fn read_algorithm(reader: &mut Reader, union: Field) -> ThriftResult<Option<Algorithm>> {
    const AES_GCM_V1: i16 = 1;
    const AES_GCM_CTR_V1: i16 = 2;
    let mut chosen = None;
    reader.read_struct(union, |reader, choice| {
        if !matches!(choice.id, AES_GCM_V1 | AES_GCM_CTR_V1) {
            return reader.skip(choice);
        }
        let algorithm = chosen.insert(Algorithm::default());
        algorithm.has_ctr_pages = choice.id == AES_GCM_CTR_V1;
        reader.read_struct(choice, |reader, field| {
            match field.id {
                1 => algorithm.aad_prefix = Some(reader.read_binary(field)?.to_vec()),
                2 => algorithm.aad_file_unique = reader.read_binary(field)?.to_vec(),
                3 => algorithm.needs_aad_prefix = reader.read_bool(field)?,
                _ => reader.skip(field)?,
            }
            Ok(())
        })
    })?;
    Ok(chosen)
}

/// The fields of a `ColumnChunk` that speak of encryption.
#[derive(Default)]
struct ChunkEncryption<'a> {
    /// `None` if the chunk is not encrypted.
    key: Option<ChunkKey<'a>>,
    metadata: Option<&'a [u8]>,
}

impl<'a> ChunkEncryption<'a> {
    fn read(bytes: &'a [u8]) -> ThriftResult<Self> {
        let mut encryption = Self::default();
        Reader::new(bytes).read_struct(Reader::ROOT, |reader, field| {
            match field.id {
                8 => encryption.key = Some(read_chunk_key(reader, field)?),
                9 => encryption.metadata = Some(reader.read_binary(field)?),
                _ => reader.skip(field)?,
            }
            Ok(())
        })?;
        Ok(encryption)
    }
}

/// Reads the union `ColumnCryptoMetaData`.
fn read_chunk_key<'a>(reader: &mut Reader<'a>, union: Field) -> ThriftResult<ChunkKey<'a>> {
    const WITH_FOOTER_KEY: i16 = 1;
    const WITH_COLUMN_KEY: i16 = 2;
    let mut key = None;
    reader.read_struct(union, |reader, choice| {
        match choice.id {
            WITH_FOOTER_KEY => {
                reader.skip(choice)?;
                key = Some(ChunkKey::Footer);
            }
            WITH_COLUMN_KEY => key = Some(ChunkKey::Column(read_key_metadata(reader, choice)?)),
            _ => reader.skip(choice)?,
        }
        Ok(())
    })?;
    key.ok_or(ThriftError::Malformed)
}

/// Reads an `EncryptionWithColumnKey`.
fn read_key_metadata<'a>(reader: &mut Reader<'a>, choice: Field) -> ThriftResult<&'a [u8]> {
    let mut metadata: &[u8] = &[];
    reader.read_struct(choice, |reader, field| {
        match (field.id, field.kind) {
            (2, Kind::BINARY) => metadata = reader.read_binary(field)?,
            _ => reader.skip(field)?,
        }
        Ok(())
    })?;
    Ok(metadata)
}

impl FileMetadata {
    /// What is claimed of a chunk of an encrypted file, with its own metadata decrypted if its key is there.
    pub(super) fn decrypted_chunk(
        &self,
        decryptor: &FileDecryptor,
        group: usize,
        leaf: usize,
    ) -> ChunkClaims {
        match self.unlock_chunk(decryptor, group, leaf) {
            Ok(claims) => claims,
            Err(error) => {
                let mut claims = self.footer.chunk(group, leaf);
                // Otherwise a filter on the column could be answered without its key.
                claims.statistics = Default::default();
                claims.access = Access::Locked(error);
                claims
            }
        }
    }

    fn unlock_chunk(&self, decryptor: &FileDecryptor, group: usize, leaf: usize) -> Result<ChunkClaims> {
        let malformed = |_| Error::corrupt("the column chunk's encryption metadata cannot be decoded");
        let bytes = self.footer.chunk_bytes(group, leaf);
        let encryption = ChunkEncryption::read(&bytes).map_err(malformed)?;
        let mut claims = ChunkClaims::read(&bytes);
        let Some(key) = encryption.key else {
            if decryptor.requires_authentication() {
                return Err(Error::invalid("authentication is required, but the column is not encrypted"));
            }
            return Ok(claims);
        };

        let unlocked = decryptor.unlock(&EncryptedChunk {
            row_group: self.footer.groups[group].ordinal,
            column: leaf,
            path: &self.leaves()[leaf].path().string(),
            key,
            metadata: encryption.metadata,
        })?;
        if let Some(metadata) = &unlocked.metadata {
            claims = claims.with_metadata(metadata).map_err(malformed)?;
        }
        claims.access = Access::Encrypted(Arc::new(unlocked.cipher));
        Ok(claims)
    }
}
