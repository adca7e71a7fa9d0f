//! One encrypted file: its footer, and finding the keys of its columns.
//!
//! A key that does not fit is never reported as `Corrupt`, since a table may be set to pass over corrupt files.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pagehop_base::{Error, ErrorKind, Result, SharedBytes};

use crate::cipher::Cipher;
use crate::module::FOOTER_TYPE;
use crate::{ChunkCipher, KeyRequest, Keys, Module};

/// A tag that does not match cannot tell these apart.
const LIKELY_CAUSES: &str = "the encryption key or the AAD prefix is wrong, or the file has been altered";

/// What a file says of its encryption: Thrift's `EncryptionAlgorithm`.
#[derive(Debug, Default)]
pub struct Algorithm {
    /// Whether it is `AES_GCM_CTR_V1`, and not `AES_GCM_V1`.
    pub has_ctr_pages: bool,
    /// The AAD prefix, if the file stores it.
    pub aad_prefix: Option<Vec<u8>>,
    /// The file's unique id.
    pub aad_file_unique: Vec<u8>,
    /// Whether the file has an AAD prefix that it does not store.
    pub needs_aad_prefix: bool,
}

/// Which key encrypts a column chunk.
#[derive(Clone, Copy)]
pub enum ChunkKey<'a> {
    /// The footer's.
    Footer,
    /// The column's own, with this key metadata.
    Column(&'a [u8]),
}

/// What a footer says of an encrypted column chunk.
pub struct EncryptedChunk<'a> {
    /// The ordinal that its writer gave its row group.
    pub row_group: i64,
    /// Its position in the row group.
    pub column: usize,
    /// Its leaf's path, with dots.
    pub path: &'a str,
    /// Which key encrypts it.
    pub key: ChunkKey<'a>,
    /// Its `ColumnMetaData`, if that is a module of its own.
    pub metadata: Option<&'a [u8]>,
}

/// A column chunk whose key has been found.
pub struct UnlockedChunk {
    /// Decrypts its other modules.
    pub cipher: ChunkCipher,
    /// The plaintext of [`EncryptedChunk::metadata`].
    pub metadata: Option<SharedBytes>,
}

/// One file as one caller's keys open it.
pub struct FileDecryptor {
    keys: Keys,
    name: String,
    has_ctr_pages: bool,
    /// `None` if the prefix is neither stored nor given. Only plaintext columns can then be read.
    file_aad: Option<Arc<[u8]>>,
    footer_cipher: Option<Arc<Cipher>>,
    /// The keys that have fitted. A failure is not kept, so the next scan asks the retriever again.
    column_ciphers: Mutex<HashMap<ColumnKeyId, Arc<Cipher>>>,
}

/// The format lets a column have another key in each row group.
#[derive(PartialEq, Eq, Hash)]
struct ColumnKeyId {
    column: usize,
    key_metadata: Vec<u8>,
}

impl FileDecryptor {
    /// Checks the AAD prefix of the file called `name`, and looks for its footer's key.
    pub fn new(keys: &Keys, name: &str, algorithm: Algorithm, footer_key_metadata: &[u8]) -> Result<Self> {
        // An encrypted footer does not cover the name of its algorithm, so anyone can turn GCM into CTR.
        if algorithm.has_ctr_pages && keys.requires_authentication() {
            return Err(Error::invalid(
                "authentication is required, but the encryption algorithm AES_GCM_CTR_V1 has none for pages",
            ));
        }
        let file_aad = file_aad(&algorithm, keys.expected_prefix(name))?;
        let request = KeyRequest { file: name, column: None, metadata: footer_key_metadata };
        Ok(Self {
            keys: keys.clone(),
            name: name.to_owned(),
            has_ctr_pages: algorithm.has_ctr_pages,
            file_aad,
            footer_cipher: find_cipher(keys, &request)?,
            column_ciphers: Mutex::default(),
        })
    }

    /// Whether it was made with these very keys, for a file of this name.
    pub fn is_for(&self, keys: &Keys, name: &str) -> bool {
        self.keys.is_clone_of(keys) && self.name == name
    }

    /// Whether the caller refuses whatever no tag covers.
    pub fn requires_authentication(&self) -> bool {
        self.keys.requires_authentication()
    }

    /// The plaintext of an encrypted footer.
    pub fn decrypt_footer(&self, module: &[u8]) -> Result<SharedBytes> {
        let Some(cipher) = &self.footer_cipher else {
            return Err(self.missing_key("the footer is encrypted"));
        };
        match cipher.decrypt_gcm(module, &self.footer_aad()?) {
            Some(footer) => Ok(footer),
            None => Err(Error::invalid(format!("the footer cannot be decrypted: {LIKELY_CAUSES}"))),
        }
    }

    /// Checks the signature of a plaintext footer, if the footer's key is there.
    pub fn verify_footer(&self, footer: &[u8], signature: &[u8]) -> Result<()> {
        let Some(cipher) = &self.footer_cipher else {
            if self.keys.requires_authentication() {
                return Err(self.missing_key("authentication is required, but the footer is signed"));
            }
            return Ok(());
        };
        if !cipher.has_signed(footer, &self.footer_aad()?, signature) {
            return Err(Error::invalid(format!("the footer's signature does not match: {LIKELY_CAUSES}")));
        }
        Ok(())
    }

    /// Finds a chunk's key, and decrypts its metadata.
    pub fn unlock(&self, chunk: &EncryptedChunk) -> Result<UnlockedChunk> {
        let ChunkKey::Column(key_metadata) = chunk.key else {
            let Some(cipher) = &self.footer_cipher else {
                return Err(self.missing_key("the column is encrypted like the footer"));
            };
            return self.unlock_with(cipher, chunk);
        };
        let id = ColumnKeyId { column: chunk.column, key_metadata: key_metadata.to_vec() };
        let known = self.column_ciphers().get(&id).cloned();
        if let Some(cipher) = known {
            return self.unlock_with(&cipher, chunk);
        }
        // No lock is held meanwhile, since the retriever may wait for a network.
        let request = KeyRequest { file: &self.name, column: Some(chunk.path), metadata: key_metadata };
        let Some(cipher) = find_cipher(&self.keys, &request)? else {
            return Err(self.missing_key("the column is encrypted"));
        };
        let unlocked = self.unlock_with(&cipher, chunk)?;
        self.column_ciphers().insert(id, cipher);
        Ok(unlocked)
    }

    fn unlock_with(&self, cipher: &Arc<Cipher>, chunk: &EncryptedChunk) -> Result<UnlockedChunk> {
        let out_of_range = |_| Error::corrupt("the encrypted column chunk's ordinals exceed 16 bits");
        let cipher = ChunkCipher {
            cipher: cipher.clone(),
            file_aad: self.file_aad()?.clone(),
            row_group: chunk.row_group.try_into().map_err(out_of_range)?,
            column: chunk.column.try_into().map_err(out_of_range)?,
            has_ctr_pages: self.has_ctr_pages,
            requires_authentication: self.keys.requires_authentication(),
        };
        let Some(module) = chunk.metadata else {
            return Ok(UnlockedChunk { cipher, metadata: None });
        };
        let Some(metadata) = cipher.decrypt(Module::ColumnMetadata, module) else {
            return Err(Error::invalid(format!("the column cannot be decrypted: {LIKELY_CAUSES}")));
        };
        Ok(UnlockedChunk { cipher, metadata: Some(metadata) })
    }

    fn file_aad(&self) -> Result<&Arc<[u8]>> {
        self.file_aad.as_ref().ok_or_else(|| {
            Error::invalid(
                "the file is encrypted with an AAD prefix that it does not store, and none is given",
            )
        })
    }

    fn footer_aad(&self) -> Result<Vec<u8>> {
        let mut aad = self.file_aad()?.to_vec();
        aad.push(FOOTER_TYPE);
        Ok(aad)
    }

    fn missing_key(&self, what: &str) -> Error {
        if self.keys.is_empty() {
            // A program that knows nothing of keys tells by this kind that it cannot read the file.
            return Error::new(ErrorKind::Unsupported, format!("{what}, and no encryption keys are given"));
        }
        Error::invalid(format!("{what}, and its key is missing"))
    }

    fn column_ciphers(&self) -> MutexGuard<'_, HashMap<ColumnKeyId, Arc<Cipher>>> {
        self.column_ciphers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Debug for FileDecryptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FileDecryptor").field("name", &self.name).finish_non_exhaustive()
    }
}

fn find_cipher(keys: &Keys, request: &KeyRequest) -> Result<Option<Arc<Cipher>>> {
    let Some(key) = keys.find(request)? else { return Ok(None) };
    let Some(cipher) = Cipher::new(&key) else {
        let owner = request.owner();
        let len = key.len();
        return Err(Error::invalid(format!(
            "the {owner}'s encryption key has {len} bytes, not 16, 24 or 32"
        )));
    };
    Ok(Some(Arc::new(cipher)))
}

/// What every module's AAD begins with. `None` if that needs a prefix which the caller has not given.
fn file_aad(algorithm: &Algorithm, expected_prefix: Option<Vec<u8>>) -> Result<Option<Arc<[u8]>>> {
    let mut aad = if algorithm.needs_aad_prefix && algorithm.aad_prefix.is_none() {
        let Some(prefix) = expected_prefix else { return Ok(None) };
        prefix
    } else {
        let stored = algorithm.aad_prefix.clone().unwrap_or_default();
        if expected_prefix.is_some_and(|expected| expected != stored) {
            return Err(Error::invalid("the encrypted file does not have the AAD prefix that is expected"));
        }
        stored
    };
    aad.extend_from_slice(&algorithm.aad_file_unique);
    Ok(Some(aad.into()))
}
