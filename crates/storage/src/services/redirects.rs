//! Where a redirect leads, and which headers may go there.

use http::header::{IF_MATCH, LOCATION, RANGE};
use http::{HeaderMap, Request, Response, StatusCode, Uri};
use opendal::{Buffer, Error, ErrorKind, HttpBody, Result};
use reqwest::Url;

pub(crate) const MAX_REDIRECTS: usize = 10;

pub(crate) fn is_redirect(status: StatusCode) -> bool {
    matches!(status.as_u16(), 301 | 302 | 303 | 307 | 308)
}

/// Points `request` at the target of a redirect. `false` if `response` is none.
pub(super) fn follow(request: &mut Request<Buffer>, response: &Response<HttpBody>) -> Result<bool> {
    let Some(location) = response.headers().get(LOCATION).filter(|_| is_redirect(response.status())) else {
        return Ok(false);
    };
    let invalid = || Error::new(ErrorKind::Unexpected, "it redirects to what is no HTTP URL");
    let from = Url::parse(&request.uri().to_string()).map_err(|_| invalid())?;
    let to = from.join(&String::from_utf8_lossy(location.as_bytes())).map_err(|_| invalid())?;
    if !matches!(to.scheme(), "http" | "https") {
        return Err(invalid());
    }
    *request.uri_mut() = to.as_str().parse::<Uri>().map_err(|_| invalid())?;
    if !is_same_server(&from, &to) {
        *request.headers_mut() = without_credentials(request.headers());
    }
    Ok(true)
}

/// The usual step from `http://host` to `https://host` stays with the server, though it changes the origin.
pub(crate) fn is_same_server(from: &Url, to: &Url) -> bool {
    let is_upgrade = from.scheme() == "http" && to.scheme() == "https" && from.host() == to.host();
    from.origin() == to.origin() || (is_upgrade && from.port().is_none() && to.port().is_none())
}

/// Services put tokens and encryption keys in headers of their own, so only what is known to be harmless stays.
fn without_credentials(headers: &HeaderMap) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for name in [RANGE, IF_MATCH] {
        if let Some(value) = headers.get(&name) {
            kept.insert(name, value.clone());
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_stay_with_one_origin_or_its_secure_twin() {
        let is_same = |from, to| is_same_server(&Url::parse(from).unwrap(), &Url::parse(to).unwrap());
        assert!(is_same("http://host:81/a", "http://host:81/b"));
        assert!(is_same("http://host/a", "https://host/a"));
        assert!(!is_same("https://host/a", "http://host/a"));
        assert!(!is_same("http://host/a", "https://other/a"));
        assert!(!is_same("http://host/a", "https://host:8443/a"));
        assert!(!is_same("http://host:81/a", "http://host:82/a"));
    }
}
