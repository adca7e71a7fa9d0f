//! AES with one key, in the two modes that Parquet uses.

use aes_gcm::aead::inout::InOutBuf;
use aes_gcm::aes::{Aes128, Aes192, Aes256};
use aes_gcm::{AeadInOut, AesGcm, KeyInit};
use ctr::CtrCore;
use ctr::cipher::consts::{U12, U16};
use ctr::cipher::{BlockCipherEncrypt, BlockSizeUser, InnerIvInit, StreamCipherCore};
use ctr::flavors::Ctr32BE;
use pagehop_base::{BufferMut, SharedBytes};

use crate::module::contents;

const NONCE_LEN: usize = 12;
const TAG_LEN: usize = 16;

type Nonce = [u8; NONCE_LEN];
type Tag = [u8; TAG_LEN];

/// An expanded key, which is wiped when it is dropped. It has no `Debug`, so that nothing can print it.
pub(crate) struct Cipher(Box<dyn Modes>);

impl Cipher {
    /// `None` unless `key` has 16, 24 or 32 bytes.
    pub(crate) fn new(key: &[u8]) -> Option<Self> {
        let modes: Box<dyn Modes> = match key.len() {
            16 => Box::new(AesModes::new(Aes128::new_from_slice(key).ok()?)),
            24 => Box::new(AesModes::new(Aes192::new_from_slice(key).ok()?)),
            32 => Box::new(AesModes::new(Aes256::new_from_slice(key).ok()?)),
            _ => return None,
        };
        Some(Self(modes))
    }

    /// The plaintext of a module. `None` unless it was made with this key and `aad`, and is unaltered.
    pub(crate) fn decrypt_gcm(&self, module: &[u8], aad: &[u8]) -> Option<SharedBytes> {
        let (nonce, rest) = contents(module)?.split_first_chunk()?;
        let (ciphertext, tag) = rest.split_last_chunk()?;
        let mut plaintext = BufferMut::default();
        let buffer = InOutBuf::new(ciphertext, plaintext.append(ciphertext.len())).ok()?;
        self.0.decrypt_gcm(nonce, aad, buffer, tag).ok()?;
        Some(plaintext.freeze())
    }

    /// The plaintext of a module that has no tag. `None` if its length is wrong.
    pub(crate) fn decrypt_ctr(&self, module: &[u8]) -> Option<SharedBytes> {
        let (nonce, ciphertext) = contents(module)?.split_first_chunk()?;
        let mut plaintext = BufferMut::default();
        let buffer = InOutBuf::new(ciphertext, plaintext.append(ciphertext.len())).ok()?;
        self.0.decrypt_ctr(nonce, buffer);
        Some(plaintext.freeze())
    }

    /// Whether `signature` is a nonce and the tag that encrypting `plaintext` with that nonce gives.
    pub(crate) fn has_signed(&self, plaintext: &[u8], aad: &[u8], signature: &[u8]) -> bool {
        let Some((nonce, tag)) = signature.split_first_chunk() else { return false };
        let Ok(tag) = tag.try_into() else { return false };
        let mut text = plaintext.to_vec();
        if self.0.encrypt_gcm(nonce, aad, &mut text).is_err() {
            return false;
        }
        // Decrypting it again leaves the comparison of tags to the library, which does it in constant time.
        self.0.decrypt_gcm(nonce, aad, text.as_mut_slice().into(), tag).is_ok()
    }
}

/// Hides the length of the key, of which each has its own type.
trait Modes: Send + Sync {
    fn encrypt_gcm(&self, nonce: &Nonce, aad: &[u8], text: &mut [u8]) -> Outcome;
    fn decrypt_gcm(&self, nonce: &Nonce, aad: &[u8], buffer: InOutBuf<u8>, tag: &Tag) -> Outcome;
    fn decrypt_ctr(&self, nonce: &Nonce, buffer: InOutBuf<u8>);
}

type Outcome = Result<(), aes_gcm::Error>;

struct AesModes<Aes> {
    aes: Aes,
    gcm: AesGcm<Aes, U12>,
}

impl<Aes: BlockCipherEncrypt + BlockSizeUser<BlockSize = U16> + Clone> AesModes<Aes> {
    fn new(aes: Aes) -> Self {
        Self { gcm: aes.clone().into(), aes }
    }
}

impl<Aes: BlockCipherEncrypt + BlockSizeUser<BlockSize = U16> + Send + Sync> Modes for AesModes<Aes> {
    fn encrypt_gcm(&self, nonce: &Nonce, aad: &[u8], text: &mut [u8]) -> Outcome {
        self.gcm.encrypt_inout_detached(nonce.into(), aad, text.into())?;
        Ok(())
    }

    fn decrypt_gcm(&self, nonce: &Nonce, aad: &[u8], buffer: InOutBuf<u8>, tag: &Tag) -> Outcome {
        self.gcm.decrypt_inout_detached(nonce.into(), aad, buffer, tag.into())
    }

    fn decrypt_ctr(&self, nonce: &Nonce, buffer: InOutBuf<u8>) {
        // The counter follows the nonce, and starts at 1. No page is long enough for it to wrap.
        let mut first_block = [0; 16];
        first_block[..NONCE_LEN].copy_from_slice(nonce);
        first_block[15] = 1;
        let stream = CtrCore::<&Aes, Ctr32BE>::inner_iv_init(&self.aes, &first_block.into());
        stream.apply_keystream_partial(buffer);
    }
}
