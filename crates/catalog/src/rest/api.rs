//! Sending a request, and turning its answer into a value or an error.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind};
use std::sync::Arc;

use http::header::USER_AGENT;
use http::{HeaderMap, HeaderName, HeaderValue};
use pagehop_base::{Error, Result};
use pagehop_storage::{Answer, Location, Storage, Web};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::auth::{Auth, Request, secret};
use super::endpoint::{Endpoint, percent_encoded};
use crate::CatalogOptions;

/// A listing that goes beyond either of these is refused, since a server could otherwise send pages without end.
const MAX_PAGES: usize = 100_000;
const MAX_LISTED_BYTES: usize = 256 << 20;
/// How much of a server's message an error quotes.
const MAX_MESSAGE_CHARS: usize = 300;

#[derive(Clone)]
pub(super) struct Api {
    web: Web,
    /// Without a slash at its end.
    url: String,
    prefix: Option<String>,
    headers: HeaderMap,
    auth: Arc<Auth>,
}

/// An answer that is not an error in itself.
pub(super) enum Outcome<T> {
    Found(T),
    /// With the kind of thing that is missing, such as `TABLE`, if the server says.
    NotFound(Option<String>),
    NotImplemented,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Failure {
    message: Option<String>,
    resource_type: Option<String>,
}

/// One page of either listing.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    /// It may be null, but an answer without it is no listing.
    #[serde(alias = "databases", alias = "tables", deserialize_with = "Option::deserialize")]
    names: Option<Vec<String>>,
    next_page_token: Option<String>,
}

impl Api {
    pub(super) fn new(storage: &Storage, location: &Location, options: &CatalogOptions) -> Result<Self> {
        let url = location.as_str().trim_end_matches('/');
        if url.contains(['@', '?', '#']) {
            let cause =
                "a catalog's URL has no user and no query; give the options token and warehouse instead";
            return Err(Error::invalid(cause));
        }
        Ok(Self {
            web: Web::new(storage),
            url: url.to_owned(),
            prefix: None,
            headers: headers_of(options)?,
            auth: Arc::new(Auth::new(url, options)?),
        })
    }

    /// The same with what the server's configuration has made of the options.
    pub(super) fn configured(self, options: &CatalogOptions) -> Result<Self> {
        Ok(Self { prefix: options.get("prefix").map(str::to_owned), headers: headers_of(options)?, ..self })
    }

    /// Errors are those of I/O, since the storage asks for tokens too.
    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        endpoint: Endpoint<'_>,
        parameter: Option<(&str, &str)>,
    ) -> io::Result<Outcome<T>> {
        let outcome = self.send(endpoint, parameter).await.and_then(|answer| interpret(endpoint, &answer));
        outcome.map_err(|error| failure(endpoint, error.kind(), &error.to_string()))
    }

    /// All pages of a listing.
    pub(super) async fn list(&self, endpoint: Endpoint<'_>) -> io::Result<Outcome<Vec<String>>> {
        let mut names = Vec::new();
        let mut tokens = HashSet::new();
        let mut token: Option<String> = None;
        let mut bytes = 0;
        loop {
            let parameter = token.as_deref().map(|token| ("pageToken", token));
            let page: Page = match self.get(endpoint, parameter).await? {
                Outcome::Found(page) => page,
                Outcome::NotFound(kind) => return Ok(Outcome::NotFound(kind)),
                Outcome::NotImplemented => return Ok(Outcome::NotImplemented),
            };
            let listed = page.names.unwrap_or_default();
            // Servers send a token with the empty page after the last, at which Java stops too.
            let next = page.next_page_token.filter(|next| !next.is_empty() && !listed.is_empty());
            bytes += listed.iter().chain(&next).map(|text| text.len() + size_of::<String>()).sum::<usize>();
            names.extend(listed);
            let Some(next) = next else { return Ok(Outcome::Found(names)) };
            if !tokens.insert(next.clone()) {
                return Err(failure(endpoint, ErrorKind::InvalidData, "the server repeats a page token"));
            }
            if tokens.len() >= MAX_PAGES || bytes > MAX_LISTED_BYTES {
                let cause = format!("it has more than {MAX_PAGES} pages or {} MiB", MAX_LISTED_BYTES >> 20);
                return Err(failure(endpoint, ErrorKind::FileTooLarge, &cause));
            }
            token = Some(next);
        }
    }

    async fn send(&self, endpoint: Endpoint<'_>, parameter: Option<(&str, &str)>) -> io::Result<Answer> {
        let path = endpoint.path(self.prefix.as_deref());
        let mut url = format!("{}{path}", self.url);
        let mut query = BTreeMap::new();
        if let Some((name, value)) = parameter {
            url += &format!("?{name}={}", percent_encoded(value));
            query.insert(name.to_owned(), value.to_owned());
        }
        let request = Request { method: "GET", path, query, body: String::new(), action: endpoint.action() };
        let fixed_headers = self.headers.clone();
        let auth = self.auth.clone();
        let headers = move || {
            let mut headers = fixed_headers.clone();
            auth.add_headers(&request, &mut headers)?;
            Ok(headers)
        };
        self.web.get(&url, headers).await
    }
}

impl<T> Outcome<T> {
    /// The value, for an endpoint whose absence means nothing else.
    pub(super) fn required(self, endpoint: Endpoint) -> io::Result<T> {
        match self {
            Self::Found(value) => Ok(value),
            Self::NotFound(_) => Err(failure(endpoint, ErrorKind::NotFound, "not found (HTTP 404)")),
            Self::NotImplemented => {
                Err(failure(endpoint, ErrorKind::Unsupported, "the server does not implement it (HTTP 501)"))
            }
        }
    }
}

fn failure(endpoint: Endpoint, kind: ErrorKind, cause: &str) -> io::Error {
    io::Error::new(kind, format!("cannot get {}: {cause}", endpoint.subject()))
}

fn headers_of(options: &CatalogOptions) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    headers.insert(USER_AGENT, HeaderValue::from_static(concat!("pagehop/", env!("CARGO_PKG_VERSION"))));
    for (option, value) in &options.0 {
        let Some(name) = option.strip_prefix("header.") else { continue };
        let name = HeaderName::try_from(name)
            .map_err(|_| Error::invalid(format!("the option {option:?} names no valid HTTP header")))?;
        headers.try_insert(name, secret(option, value)?).map_err(Error::limit)?;
    }
    Ok(headers)
}

fn interpret<T: DeserializeOwned>(endpoint: Endpoint, answer: &Answer) -> io::Result<Outcome<T>> {
    if answer.status.is_success() {
        // The parser's own message quotes values.
        return serde_json::from_slice(&answer.body).map(Outcome::Found).map_err(|error| {
            let place = format!("line {}, column {}", error.line(), error.column());
            io::Error::new(
                ErrorKind::InvalidData,
                format!("the answer is not what a Paimon catalog sends ({place})"),
            )
        });
    }
    let Failure { message, resource_type } = serde_json::from_slice(&answer.body).unwrap_or_default();
    let status = answer.status.as_u16();
    let (kind, cause) = match status {
        404 => return Ok(Outcome::NotFound(resource_type)),
        501 => return Ok(Outcome::NotImplemented),
        401 => (ErrorKind::PermissionDenied, "the server does not accept the credentials"),
        403 => (ErrorKind::PermissionDenied, "permission denied"),
        _ => (ErrorKind::Other, "the server refuses the request"),
    };
    // The message for a bad signature or token is likely to quote it, perhaps in part or encoded.
    let may_quote = status != 401 && !endpoint.is_confidential();
    let detail = match message {
        Some(message) if may_quote => format!(", {:?}", without_secrets(message, &answer.sent)),
        _ => String::new(),
    };
    Err(io::Error::new(kind, format!("{cause} (HTTP {status}{detail})")))
}

fn without_secrets(mut message: String, sent: &HeaderMap) -> String {
    for value in sent.values().filter(|value| value.is_sensitive()) {
        let value = String::from_utf8_lossy(value.as_bytes());
        // What follows the scheme, in the case of `Authorization`.
        if let Some(secret) = value.split_whitespace().last() {
            message = message.replace(secret, "***");
        }
    }
    message.chars().take(MAX_MESSAGE_CHARS).collect()
}
