//! The headers that say who is asking.

use std::collections::BTreeMap;
use std::io;

use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue};
use pagehop_base::{Error, Result};

use super::dlf::Dlf;
use crate::CatalogOptions;

/// The options that say who signs.
const DLF_IDENTITIES: [&str; 3] = ["dlf.access-key-id", "dlf.token-loader", "dlf.token-path"];

/// What a signature covers.
pub(super) struct Request {
    pub(super) method: &'static str,
    /// Encoded, and without any path of the catalog's own URL.
    pub(super) path: String,
    /// Not encoded.
    pub(super) query: BTreeMap<String, String>,
    pub(super) body: String,
    pub(super) action: &'static str,
}

pub(super) enum Auth {
    Anonymous,
    Bearer(HeaderValue),
    Dlf(Dlf),
}

impl Auth {
    /// `options` are the caller's alone, so that a server cannot have a local file sent to it as a token.
    pub(super) fn new(url: &str, options: &CatalogOptions) -> Result<Self> {
        match (options.get("token.provider"), options.get("token")) {
            (Some("dlf"), _) => Dlf::new(url, options).map(Self::Dlf),
            // Paimon spells it so.
            (Some("bear") | None, Some(token)) => {
                Ok(Self::Bearer(secret("token", &format!("Bearer {token}"))?))
            }
            (Some("bear"), None) => Err(Error::invalid("the token.provider \"bear\" needs the option token")),
            (Some(_), _) => Err(Error::unsupported("a token.provider other than \"bear\" and \"dlf\"")),
            (None, None) if DLF_IDENTITIES.iter().any(|name| options.get(name).is_some()) => {
                Err(Error::invalid("keys for DLF need token.provider=dlf"))
            }
            (None, None) => Ok(Self::Anonymous),
        }
    }

    pub(super) fn add_headers(&self, request: &Request, headers: &mut HeaderMap) -> io::Result<()> {
        match self {
            Self::Anonymous => {}
            Self::Bearer(value) => {
                headers.insert(AUTHORIZATION, value.clone());
            }
            Self::Dlf(dlf) => {
                for (name, text) in dlf.sign(request)? {
                    let mut value = secret(name, &text)?;
                    value.set_sensitive(name == "authorization" || name.ends_with("-security-token"));
                    headers.insert(HeaderName::from_static(name), value);
                }
            }
        }
        Ok(())
    }
}

/// The value of a header, which is never shown. `name` is where it comes from.
pub(super) fn secret(name: &str, text: &str) -> io::Result<HeaderValue> {
    // A token that was read from a file often ends in a line break.
    let Ok(mut value) = HeaderValue::from_str(text.trim()) else {
        let cause = format!("{name} has a character that no HTTP header may have");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, cause));
    };
    value.set_sensitive(true);
    Ok(value)
}
