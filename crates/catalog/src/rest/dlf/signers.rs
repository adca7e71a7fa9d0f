//! The three ways of signing a request. Each gives the headers to send, `authorization` among them.

use std::collections::BTreeMap;

use md5::{Digest, Md5};
use reqsign_core::hash::{base64_encode, base64_hmac_sha1, hex_hmac_sha256, hex_sha256, hmac_sha256};
use reqsign_core::time::Timestamp;

use super::AccessKey;
use crate::rest::auth::Request;
use crate::rest::endpoint::{form_encoded, percent_encoded};

const JSON: &str = "application/json";
const OPEN_API_VERSION: &str = "2026-01-18";
const UNSIGNED_PAYLOAD: &str = "UNSIGNED-PAYLOAD";

/// By their names in lower case, which is the order in which they are signed.
pub(in crate::rest) type Headers = BTreeMap<&'static str, String>;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Signer {
    /// `DLF4-HMAC-SHA256`.
    Default { region: String },
    /// Alibaba Cloud's older scheme, with HMAC-SHA1.
    OpenApi,
    /// `ACS4-HMAC-SHA256`.
    OpenApiV4 { region: String },
}

/// All that goes into one signature.
pub(super) struct Signing<'a> {
    pub(super) request: &'a Request,
    pub(super) key: &'a AccessKey,
    pub(super) host: &'a str,
    pub(super) time: Timestamp,
    pub(super) nonce: &'a str,
}

impl Signer {
    pub(super) fn sign(&self, signing: &Signing) -> Headers {
        match self {
            Self::Default { region } => signing.by_default(region),
            Self::OpenApi => signing.for_open_api(),
            Self::OpenApiV4 { region } => signing.for_open_api_v4(region),
        }
    }
}

impl Signing<'_> {
    fn by_default(&self, region: &str) -> Headers {
        let Request { method, path, .. } = self.request;
        let time = self.time.format_iso8601();
        let mut headers = self.body_headers();
        headers.insert("x-dlf-content-sha256", UNSIGNED_PAYLOAD.to_owned());
        headers.insert("x-dlf-date", time.clone());
        headers.insert("x-dlf-version", "v1".to_owned());
        self.add_security_token("x-dlf-security-token", &mut headers);

        let query = self.query(|name, value| pair_or_name(name, &form_encoded(value)));
        let canonical = format!("{method}\n{path}\n{query}\n{}{UNSIGNED_PAYLOAD}", lines(&headers));
        let scope = self.scope(region);
        let text =
            format!("DLF4-HMAC-SHA256\n{time}\n{}\n{}", scope.join("/"), hex_sha256(canonical.as_bytes()));
        let signature = self.scoped_signature(&scope, &text);
        let credential = self.credential(&scope);
        headers.insert("authorization", format!("DLF4-HMAC-SHA256 {credential},Signature={signature}"));
        headers
    }

    fn for_open_api(&self) -> Headers {
        let mut headers = self.open_api_headers();
        headers.insert("x-acs-signature-method", "HMAC-SHA1".to_owned());
        headers.insert("x-acs-signature-version", "1.0".to_owned());
        let acs_lines = lines(&headers);
        headers.extend(self.body_headers());
        headers.insert("accept", JSON.to_owned());
        headers.insert("date", self.time.format_http_date());
        headers.insert("host", self.host.to_owned());

        let mut text = format!("{}\n", self.request.method);
        for name in ["accept", "content-md5", "content-type", "date"] {
            text += headers.get(name).map_or("", String::as_str);
            text += "\n";
        }
        text += &acs_lines;
        // This signer alone takes the path and the query as they were before they were encoded.
        text += &pagehop_storage::percent_decoded(&self.request.path.replace('+', " "));
        if !self.request.query.is_empty() {
            text += "?";
            text += &self.query(pair_or_name);
        }
        let signature = base64_hmac_sha1(self.key.access_key_secret.as_bytes(), text.as_bytes());
        headers.insert("authorization", format!("acs {}:{signature}", self.key.access_key_id));
        headers
    }

    fn for_open_api_v4(&self, region: &str) -> Headers {
        let Request { method, path, body, action, .. } = self.request;
        let body_hash = hex_sha256(body.as_bytes());
        let mut headers = self.open_api_headers();
        headers.insert("host", self.host.to_owned());
        headers.insert("x-acs-action", (*action).to_owned());
        headers.insert("x-acs-content-sha256", body_hash.clone());
        headers.insert("x-acs-date", self.time.format_rfc3339_zulu());
        if !body.is_empty() {
            headers.insert("content-type", JSON.to_owned());
        }

        let query = self.query(|name, value| format!("{}={}", percent_encoded(name), percent_encoded(value)));
        let names = headers.keys().copied().collect::<Vec<_>>().join(";");
        let canonical = format!("{method}\n{path}\n{query}\n{}\n{names}\n{body_hash}", lines(&headers));
        let scope = self.scope(region);
        let text = format!("ACS4-HMAC-SHA256\n{}", hex_sha256(canonical.as_bytes()));
        let signature = self.scoped_signature(&scope, &text);
        let credential = self.credential(&scope);
        let authorization =
            format!("ACS4-HMAC-SHA256 {credential},SignedHeaders={names},Signature={signature}");
        headers.insert("authorization", authorization);
        headers
    }

    fn open_api_headers(&self) -> Headers {
        let mut headers = Headers::new();
        headers.insert("x-acs-signature-nonce", self.nonce.to_owned());
        headers.insert("x-acs-version", OPEN_API_VERSION.to_owned());
        self.add_security_token("x-acs-security-token", &mut headers);
        headers
    }

    fn body_headers(&self) -> Headers {
        let mut headers = Headers::new();
        if !self.request.body.is_empty() {
            headers.insert("content-md5", base64_encode(&Md5::digest(&self.request.body)));
            headers.insert("content-type", JSON.to_owned());
        }
        headers
    }

    fn add_security_token(&self, name: &'static str, headers: &mut Headers) {
        if let Some(token) = &self.key.security_token {
            headers.insert(name, token.trim().to_owned());
        }
    }

    /// The parameters in the order of their names, each as `write` has it.
    fn query(&self, write: impl Fn(&str, &str) -> String) -> String {
        let parameters: Vec<_> = self.request.query.iter().map(|(name, value)| write(name, value)).collect();
        parameters.join("&")
    }

    fn scope(&self, region: &str) -> [String; 4] {
        [self.time.format_date(), region.to_owned(), "DlfNext".to_owned(), "aliyun_v4_request".to_owned()]
    }

    fn credential(&self, scope: &[String]) -> String {
        format!("Credential={}/{}", self.key.access_key_id, scope.join("/"))
    }

    /// Signs with a key that is derived from the secret for this scope.
    fn scoped_signature(&self, scope: &[String], text: &str) -> String {
        let mut key = format!("aliyun_v4{}", self.key.access_key_secret).into_bytes();
        for part in scope {
            key = hmac_sha256(&key, part.as_bytes());
        }
        hex_hmac_sha256(&key, text.as_bytes())
    }
}

fn pair_or_name(name: &str, value: &str) -> String {
    if value.is_empty() { name.to_owned() } else { format!("{name}={value}") }
}

fn lines(headers: &Headers) -> String {
    headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect()
}
