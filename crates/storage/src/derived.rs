//! The storages that a catalog makes from its caller's.
//!
//! They keep its connections, limits and mounts. These are functions and not methods, since [`Storage`] is public API.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

use crate::storage::{Shared, new_cache};
use crate::stores::Stores;
use crate::vending::{Issuer, Vending};
use crate::{Storage, services};

/// `storage` with the settings of stores that are among a catalog's options. `defaults` give way to its own
/// settings, and `overrides` do not.
///
/// Only names with a service's prefix count, since a catalog's own `token` is for no store. If the identity may be
/// another than that of `storage`, the result has a cache of its own.
pub fn with_catalog_options(
    storage: &Storage,
    defaults: &BTreeMap<String, String>,
    overrides: &BTreeMap<String, String>,
    will_vend_keys: bool,
) -> Storage {
    let defaults = services::prefixed_settings(defaults);
    let overrides = services::prefixed_settings(overrides);
    if defaults.is_empty() && overrides.is_empty() && !will_vend_keys {
        return storage.clone();
    }
    let settings = services::CatalogSettings::new(defaults).overridden_by(overrides);
    Storage(Arc::new(Shared {
        cache: new_cache(storage.options()),
        stores: Arc::new(Stores::new(settings)),
        ..Shared::clone(&storage.0)
    }))
}

/// `storage` with keys that are renewed as it is used. What it caches is served only under the same `scope`.
pub fn with_vended_keys(storage: &Storage, scope: &str, issuer: impl Issuer + 'static) -> Storage {
    let vending = Vending::new(Box::new(issuer), storage.0.stores.from_catalog.clone());
    Storage(Arc::new(Shared {
        vending: Some(Arc::new(vending)),
        cache_scope: scope.into(),
        ..Shared::clone(&storage.0)
    }))
}

/// `storage` with a value that [`Files::attachment`](crate::Files::attachment) gives to whatever reads through it.
pub fn with_attachment(storage: &Storage, attachment: impl Any + Send + Sync) -> Storage {
    Storage(Arc::new(Shared { attachment: Some(Arc::new(attachment)), ..Shared::clone(&storage.0) }))
}
