//! From a URL to the store behind it.

#[cfg(feature = "transport")]
mod settings;
#[cfg(feature = "transport")]
mod transport;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::sync::Arc;

use crate::location::Url;
use crate::store::AnyStore;

pub(crate) fn unsupported(what: &str) -> io::Error {
    io::Error::new(ErrorKind::Unsupported, format!("{what} is not supported"))
}

pub(crate) fn connect(url: &Url, settings: &BTreeMap<String, String>) -> io::Result<Arc<dyn AnyStore>> {
    let service = match url.scheme.as_str() {
        "s3" | "s3a" | "s3n" => "s3",
        "gs" | "gcs" => "gcs",
        "az" | "azblob" => "azblob",
        "oss" => "oss",
        "http" | "https" => "http",
        other => return Err(unsupported(&format!("the URL scheme {other:?}"))),
    };
    if url.user.is_some() && !url.is_web() {
        return Err(unsupported("a user or key within the URL"));
    }
    match open(service, url, settings) {
        Some(store) => store,
        None => {
            Err(unsupported(&format!("without the cargo feature {service:?}, the scheme {:?}", url.scheme)))
        }
    }
}

/// `None` if the service was not compiled in.
#[cfg(feature = "transport")]
fn open(service: &str, url: &Url, given: &BTreeMap<String, String>) -> Option<io::Result<Arc<dyn AnyStore>>> {
    use opendal::{Operator, services};
    let settings = settings::complete(service, url, given.clone(), |name| std::env::var(name).ok());
    let operator = match service {
        #[cfg(feature = "s3")]
        "s3" => Operator::from_iter::<services::S3>(settings),
        #[cfg(feature = "gcs")]
        "gcs" => Operator::from_iter::<services::Gcs>(settings),
        #[cfg(feature = "azblob")]
        "azblob" => Operator::from_iter::<services::Azblob>(settings),
        #[cfg(feature = "oss")]
        "oss" => Operator::from_iter::<services::Oss>(settings),
        #[cfg(feature = "http")]
        "http" => Operator::from_iter::<services::Http>(settings),
        _ => return None,
    };
    match operator {
        Ok(operator) => Some(Ok(Arc::new(transport::attach(operator)))),
        Err(error) => Some(Err(crate::operator::describe(error))),
    }
}

#[cfg(not(feature = "transport"))]
fn open(_: &str, _: &Url, _: &BTreeMap<String, String>) -> Option<io::Result<Arc<dyn AnyStore>>> {
    None
}
