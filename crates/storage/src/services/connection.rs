//! One bucket, container or web server as a store.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use http::Uri;
use opendal::Operator;
use opendal::raw::{normalize_root, percent_encode_path};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};

use super::call::with_notes;
use super::transport::{Clients, Transport};
use super::{CatalogSettings, Service, Settings, settings};
use crate::client::Client;
use crate::location::Url;
use crate::operator::errors::describe;
use crate::operator::with_transport;
use crate::store::{not_a_file, unsupported};
use crate::{Entry, Reply, Stat, Store};

/// What cannot stand for itself in the path of a URL.
const NOT_IN_PATHS: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'#')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');

pub(super) struct Connection {
    service: Service,
    /// By OpenDAL's names.
    settings: Settings,
    #[cfg(feature = "s3")]
    identity: Option<super::aws::Identity>,
    clients: Arc<Clients>,
    /// It is replaced when S3 tells of another region.
    target: Mutex<Option<Target>>,
}

#[derive(Clone)]
struct Target {
    operator: Operator,
    /// Only S3 has one.
    region: Option<String>,
}

impl Connection {
    pub(super) fn new(
        service: Service,
        url: &Url,
        client: &Client,
        from_catalog: &CatalogSettings,
    ) -> io::Result<Self> {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let warn = |warning: &str| client.warn_once(warning);
        #[cfg_attr(not(feature = "s3"), allow(unused_mut))]
        let mut settings =
            settings::for_url(service, url, &client.options.settings, from_catalog, &variable, &warn)?;
        let connection = Self {
            service,
            #[cfg(feature = "s3")]
            identity: match service {
                Service::S3 => super::aws::set_up(&mut settings)?,
                _ => None,
            },
            settings,
            clients: client.http().clone(),
            target: Mutex::default(),
        };
        connection.target(None)?;
        Ok(connection)
    }

    /// Where calls go, after moving to `new_region` if there is one.
    fn target(&self, new_region: Option<String>) -> io::Result<Target> {
        let mut current = self.target.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(target) = &*current
            && (new_region.is_none() || new_region == target.region)
        {
            return Ok(target.clone());
        }
        let mut settings = self.settings.clone();
        if let Some(region) = new_region {
            settings.insert("region".to_owned(), region);
        }
        let region = settings.get("region").cloned();
        let operator = self.operator(settings).map_err(describe)?;
        Ok(current.insert(Target { operator, region }).clone())
    }

    #[allow(unused_variables, reason = "a build for REST catalogs alone has no service")]
    fn operator(&self, settings: Settings) -> opendal::Result<Operator> {
        match self.service {
            #[cfg(feature = "s3")]
            Service::S3 => super::aws::operator(settings, self.identity.as_ref()),
            #[cfg(feature = "gcs")]
            Service::Gcs => Operator::from_iter::<opendal::services::Gcs>(settings),
            #[cfg(feature = "azblob")]
            Service::Azblob => Operator::from_iter::<opendal::services::Azblob>(settings),
            #[cfg(feature = "oss")]
            Service::Oss => Operator::from_iter::<opendal::services::Oss>(settings),
            #[cfg(feature = "http")]
            Service::Http => Operator::from_iter::<opendal::services::Http>(settings),
            #[allow(unreachable_patterns, reason = "it is reachable unless all features are on")]
            other => unreachable!("{other:?} is refused without its feature"),
        }
    }

    /// Makes a call about `path`, and once more if S3 answers that the bucket is in another region.
    async fn call<T, F: Future<Output = io::Result<T>>>(
        &self,
        path: &str,
        call: impl Fn(Operator) -> F,
    ) -> io::Result<T> {
        let exact_url = match self.service {
            Service::Http => Some(self.web_url(path)?),
            // OpenDAL would drop the slash.
            _ if path.starts_with('/') => return Err(unsupported("a key with \"//\"")),
            _ => None,
        };
        let mut new_region = None;
        loop {
            let has_moved = new_region.is_some();
            let Target { operator, region } = self.target(new_region)?;
            let transport = Transport { clients: self.clients.clone(), region, exact_url: exact_url.clone() };
            let (outcome, notes) = with_notes(call(with_transport(&operator, |_| transport))).await;
            let Err(error) = outcome else {
                return outcome;
            };
            if has_moved || notes.bucket_region.is_none() {
                return Err(notes.credentials_error().unwrap_or(error));
            }
            new_region = notes.bucket_region;
        }
    }

    /// The escapes of `path` stay as they are, since a server may tell `%2F` from `/`.
    fn web_url(&self, path: &str) -> io::Result<Uri> {
        if path.is_empty() || path.ends_with('/') {
            return Err(not_a_file());
        }
        let root = normalize_root(self.settings.get("root").map_or("", String::as_str));
        let mut url = self.settings["endpoint"].clone() + &percent_encode_path(&root);
        for (number, piece) in path.split('%').enumerate() {
            if number > 0 {
                let is_escape =
                    piece.as_bytes().get(..2).is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit));
                url += if is_escape { "%" } else { "%25" };
            }
            url.extend(utf8_percent_encode(piece, NOT_IN_PATHS));
        }
        url.parse().map_err(|_| io::Error::new(ErrorKind::InvalidInput, "the URL is not valid"))
    }
}

impl Store for Connection {
    async fn stat(&self, path: &str) -> io::Result<Stat> {
        self.call(path, |operator| async move { Store::stat(&operator, path).await }).await
    }

    async fn read(&self, path: &str, range: Range<u64>, version: Option<&str>) -> io::Result<Reply> {
        let range = &range;
        self.call(path, |operator| async move { Store::read(&operator, path, range.clone(), version).await })
            .await
    }

    async fn read_tail(&self, path: &str, len: u64) -> io::Result<Option<Reply>> {
        self.call(path, |operator| async move { Store::read_tail(&operator, path, len).await }).await
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        if self.service == Service::Http {
            return Err(unsupported("listing a folder on a web server"));
        }
        self.call(folder, |operator| async move { Store::list(&operator, folder).await }).await
    }
}
