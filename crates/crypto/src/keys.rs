//! The keys that a caller gives.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::{fmt, io};

use pagehop_base::{Error, ErrorKind, Result};
use zeroize::Zeroizing;

type Key = Zeroizing<Vec<u8>>;
type Retriever = dyn Fn(&KeyRequest) -> io::Result<Option<Vec<u8>>> + Send + Sync;
type PrefixOfFile = dyn Fn(&str) -> Option<Vec<u8>> + Send + Sync;

/// The keys of encrypted Parquet files: fixed ones, a retriever, or both. A key has 16, 24 or 32 bytes.
///
/// Clones are cheap, and count as the same keys. Nothing prints a key.
#[derive(Clone, Default)]
#[must_use]
pub struct Keys(Option<Arc<Settings>>);

#[derive(Clone, Default)]
struct Settings {
    footer: Option<Key>,
    columns: BTreeMap<String, Key>,
    retriever: Option<Arc<Retriever>>,
    aad_prefix: Option<Arc<PrefixOfFile>>,
    requires_authentication: bool,
}

/// Which key a [retriever](Keys::retriever) is asked for.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct KeyRequest<'a> {
    /// The file, as errors name it.
    pub file: &'a str,
    /// The leaf column's path, with dots. `None` for the footer's key, which may also encrypt columns.
    pub column: Option<&'a str>,
    /// What the writer has stored to identify the key. It may be empty.
    pub metadata: &'a [u8],
}

impl Keys {
    /// No keys.
    pub fn new() -> Self {
        Self::default()
    }

    /// The key that encrypts or signs the footer, and encrypts the columns that have no key of their own.
    pub fn footer(mut self, key: impl Into<Vec<u8>>) -> Self {
        self.settings_mut().footer = Some(Zeroizing::new(key.into()));
        self
    }

    /// The key of the leaf column with this path in Parquet's schema, such as `price` or `tags.list.element`.
    pub fn column(mut self, path: impl Into<String>, key: impl Into<Vec<u8>>) -> Self {
        self.settings_mut().columns.insert(path.into(), Zeroizing::new(key.into()));
        self
    }

    /// Asks `retriever` for each key that is not fixed. It answers `None` for a key that it does not have.
    ///
    /// It is called from any thread, and may block. The footer's key is asked for when a footer is read,
    /// and a column's key when that column is first used.
    pub fn retriever(
        mut self,
        retriever: impl Fn(&KeyRequest) -> io::Result<Option<Vec<u8>>> + Send + Sync + 'static,
    ) -> Self {
        self.settings_mut().retriever = Some(Arc::new(retriever));
        self
    }

    /// The AAD prefix that every encrypted file must have, whether or not the file stores it.
    pub fn aad_prefix(self, prefix: impl Into<Vec<u8>>) -> Self {
        let prefix = prefix.into();
        self.aad_prefix_by_file(move |_| Some(prefix.clone()))
    }

    /// The same for each file by its name. With `None`, the file's own prefix is accepted.
    pub fn aad_prefix_by_file(
        mut self,
        prefix_of: impl Fn(&str) -> Option<Vec<u8>> + Send + Sync + 'static,
    ) -> Self {
        self.settings_mut().aad_prefix = Some(Arc::new(prefix_of));
        self
    }

    /// Refuses whatever someone without keys could have forged: a file or column that is not encrypted, a footer
    /// whose key is missing, the algorithm `AES_GCM_CTR_V1`, and a page whose levels are not encrypted.
    pub fn require_authentication(mut self) -> Self {
        self.settings_mut().requires_authentication = true;
        self
    }

    /// Keys are compared by pointer. A decryptor holds a clone, so a change copies the settings and gives other keys.
    fn settings_mut(&mut self) -> &mut Settings {
        Arc::make_mut(self.0.get_or_insert_default())
    }

    pub(crate) fn is_clone_of(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether [`require_authentication`](Self::require_authentication) is set. No part of the public API.
    #[doc(hidden)]
    pub fn requires_authentication(&self) -> bool {
        self.0.as_ref().is_some_and(|settings| settings.requires_authentication)
    }

    pub(crate) fn expected_prefix(&self, file: &str) -> Option<Vec<u8>> {
        let prefix_of = self.0.as_ref()?.aad_prefix.as_ref()?;
        prefix_of(file)
    }

    pub(crate) fn find(&self, request: &KeyRequest) -> Result<Option<Key>> {
        let Some(settings) = &self.0 else { return Ok(None) };
        let fixed = match request.column {
            Some(path) => settings.columns.get(path),
            None => settings.footer.as_ref(),
        };
        if let Some(key) = fixed {
            return Ok(Some(key.clone()));
        }
        let Some(retriever) = &settings.retriever else { return Ok(None) };
        match retriever(request) {
            Ok(key) => Ok(key.map(Zeroizing::new)),
            Err(error) => {
                // The error's own kind is left out, or a key that is not found would pass for a lost file.
                let cause = format!("the {}'s encryption key cannot be retrieved: {error}", request.owner());
                Err(Error::new(ErrorKind::Io, cause))
            }
        }
    }
}

impl KeyRequest<'_> {
    /// Whose key it is, for messages.
    pub(crate) fn owner(&self) -> &'static str {
        if self.column.is_some() { "column" } else { "footer" }
    }
}

/// Shows which keys there are, but not their bytes.
impl fmt::Debug for Keys {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Keys");
        if let Some(settings) = &self.0 {
            fields.field("has_footer_key", &settings.footer.is_some());
            fields.field("columns", &settings.columns.keys());
            fields.field("has_retriever", &settings.retriever.is_some());
        }
        fields.finish_non_exhaustive()
    }
}

/// Leaves out the metadata, which may hold a wrapped key.
impl fmt::Debug for KeyRequest<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyRequest")
            .field("file", &self.file)
            .field("column", &self.column)
            .finish_non_exhaustive()
    }
}
