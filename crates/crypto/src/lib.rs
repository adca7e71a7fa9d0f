//! Parquet's modular encryption: keys, and the decryption of modules.
//!
//! A *module* is a part of a file that is encrypted on its own, such as the footer, a page or a page's header.
//! Its tag also covers *additional authenticated data* (AAD), which names the file and the module's place in it.
//! So a module that is moved fails like one that is altered.
//!
//! ```text
//!  Keys            what the caller gives: fixed keys, a retriever and the expected AAD prefix
//!  FileDecryptor   one file's algorithm and AAD, and the keys that have been retrieved for it
//!  ChunkCipher     decrypts the modules of one column chunk
//! ```
//!
//! Nothing here reads Thrift or does I/O. The end-to-end tests are in `format-tests/tests/format/encryption`.
#![forbid(unsafe_code)]

mod chunk;
mod cipher;
mod file;
mod keys;
mod module;

pub use chunk::ChunkCipher;
pub use file::{Algorithm, ChunkKey, EncryptedChunk, FileDecryptor, UnlockedChunk};
pub use keys::{KeyRequest, Keys};
pub use module::{LENGTH_LEN, Module, module_len};
