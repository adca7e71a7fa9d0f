//! Decrypting the modules of one column chunk.

use std::fmt;
use std::sync::Arc;

use pagehop_base::SharedBytes;

use crate::Module;
use crate::cipher::Cipher;

/// A column chunk's key, and its place in its file.
pub struct ChunkCipher {
    pub(crate) cipher: Arc<Cipher>,
    /// The AAD prefix and the file's unique id, with which every module's AAD begins.
    pub(crate) file_aad: Arc<[u8]>,
    pub(crate) row_group: i16,
    pub(crate) column: i16,
    pub(crate) has_ctr_pages: bool,
    pub(crate) requires_authentication: bool,
}

impl ChunkCipher {
    /// The plaintext of `bytes`, which are exactly one module.
    ///
    /// `None` if they have been altered, or are another module than this one. Neither shows in a page in CTR.
    pub fn decrypt(&self, module: Module, bytes: &[u8]) -> Option<SharedBytes> {
        if self.has_ctr_pages && module.is_page() {
            return self.cipher.decrypt_ctr(bytes);
        }
        self.cipher.decrypt_gcm(bytes, &self.aad(module)?)
    }

    /// Whether the caller refuses whatever no tag covers.
    pub fn requires_authentication(&self) -> bool {
        self.requires_authentication
    }

    /// `None` for a page whose ordinal the format cannot express.
    fn aad(&self, module: Module) -> Option<Vec<u8>> {
        const MAX_SUFFIX_LEN: usize = 7;
        let mut aad = Vec::with_capacity(self.file_aad.len() + MAX_SUFFIX_LEN);
        aad.extend_from_slice(&self.file_aad);
        aad.push(module.type_number());
        aad.extend(self.row_group.to_le_bytes());
        aad.extend(self.column.to_le_bytes());
        if let Some(ordinal) = module.page_ordinal() {
            aad.extend(i16::try_from(ordinal).ok()?.to_le_bytes());
        }
        Some(aad)
    }
}

impl fmt::Debug for ChunkCipher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChunkCipher")
            .field("row_group", &self.row_group)
            .field("column", &self.column)
            .finish_non_exhaustive()
    }
}
