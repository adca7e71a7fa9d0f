//! The options of a catalog.

use std::collections::BTreeMap;
use std::fmt;

/// How a [`Catalog`](crate::Catalog) is reached, by the names of Paimon's own catalog options.
#[derive(Clone, Default)]
#[must_use]
pub struct CatalogOptions(pub(crate) BTreeMap<String, String>);

impl CatalogOptions {
    /// No options, which is all that a warehouse folder needs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets an option such as `warehouse`, `token.provider`, `token`, `dlf.access-key-id`, `header.NAME` or
    /// `data-token.enabled`, or a store's setting with its prefix, such as `s3.endpoint`. Others are ignored.
    pub fn set(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    /// An empty value counts as not set.
    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

/// Shows the names of options, but not their values.
impl fmt::Debug for CatalogOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CatalogOptions").field(&self.0.keys()).finish()
    }
}
