//! From a URL to the store behind it.

#[cfg(feature = "s3")]
mod aws;
#[cfg(feature = "transport")]
mod call;
#[cfg(feature = "transport")]
mod connection;
#[cfg(feature = "transport")]
mod redirects;
#[cfg(feature = "transport")]
mod settings;
#[cfg(feature = "transport")]
mod transport;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

#[cfg(feature = "web")]
pub(crate) use self::redirects::{MAX_REDIRECTS, is_redirect, is_same_server};
#[cfg(feature = "transport")]
pub(crate) use self::transport::Clients;
use crate::StorageOptions;
use crate::client::Client;
use crate::location::{AZURE_SCHEMES, Url};
use crate::store::{AnyStore, unsupported};

type Settings = BTreeMap<String, String>;

/// The settings that come from a catalog.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct CatalogSettings {
    /// They give way to the storage's own.
    defaults: Settings,
    /// Each wins over the storage's own, and over those before it.
    overrides: Vec<Settings>,
}

impl CatalogSettings {
    pub(crate) fn new(defaults: Settings) -> Self {
        Self { defaults, overrides: Vec::new() }
    }

    pub(crate) fn overridden_by(mut self, settings: Settings) -> Self {
        self.overrides.push(settings);
        self
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Service {
    S3,
    Gcs,
    Azblob,
    Oss,
    Http,
}

impl Service {
    fn of(scheme: &str) -> Option<Self> {
        match scheme {
            "s3" | "s3a" | "s3n" => Some(Self::S3),
            "gs" | "gcs" => Some(Self::Gcs),
            "oss" => Some(Self::Oss),
            "http" | "https" => Some(Self::Http),
            _ => AZURE_SCHEMES.contains(&scheme).then_some(Self::Azblob),
        }
    }

    /// The name of its cargo feature, and whether that is on.
    fn feature(self) -> (&'static str, bool) {
        match self {
            Self::S3 => ("s3", cfg!(feature = "s3")),
            Self::Gcs => ("gcs", cfg!(feature = "gcs")),
            Self::Azblob => ("azblob", cfg!(feature = "azblob")),
            Self::Oss => ("oss", cfg!(feature = "oss")),
            Self::Http => ("http", cfg!(feature = "http")),
        }
    }
}

pub(crate) fn connect(
    url: &Url,
    client: &Client,
    from_catalog: &CatalogSettings,
) -> io::Result<Arc<dyn AnyStore>> {
    let Some(service) = Service::of(&url.scheme) else {
        return Err(unsupported(&format!("the URL scheme {:?}", url.scheme)));
    };
    if url.user.is_some() && !url.is_web() && url.container().is_none() {
        return Err(unsupported("a user or key within the URL"));
    }
    match service.feature() {
        #[cfg(feature = "transport")]
        (_, true) => Ok(Arc::new(connection::Connection::new(service, url, client, from_catalog)?)),
        (feature, _) => {
            let _ = (client, from_catalog);
            Err(unsupported(&format!("without the cargo feature {feature:?}, the scheme {:?}", url.scheme)))
        }
    }
}

/// Warns of the settings that no service has.
#[cfg(feature = "transport")]
pub(crate) fn warn_of_unknown_settings(options: &StorageOptions) {
    for warning in options.settings.keys().filter_map(|name| settings::warning_if_unknown(name)) {
        options.warn(&warning);
    }
}

#[cfg(not(feature = "transport"))]
pub(crate) fn warn_of_unknown_settings(_: &StorageOptions) {}

/// Those of `options` that are settings of a store, and say so by their prefix.
#[cfg(feature = "transport")]
pub(crate) fn prefixed_settings(options: &Settings) -> Settings {
    let mut settings = options.clone();
    settings.retain(|name, _| settings::is_prefixed(name));
    settings
}

#[cfg(not(feature = "transport"))]
pub(crate) fn prefixed_settings(_: &Settings) -> Settings {
    Settings::new()
}
