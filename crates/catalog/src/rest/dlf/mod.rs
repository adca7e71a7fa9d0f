//! Signing in to Alibaba Cloud's Data Lake Formation: which keys and which signer the options choose.

mod signers;
#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use pagehop_base::{Error, Result};
use regex_lite::Regex;
use reqsign_core::time::Timestamp;
use serde::Deserialize;

use self::signers::{Headers, Signer, Signing};
use super::auth::Request;
use crate::CatalogOptions;

/// The first such words in the URL are taken for the region, as Java takes them.
const REGION_PATTERN: &str = r"(?:pre-)?([a-z]+-[a-z]+(?:-\d+)?)";

pub(super) struct Dlf {
    signer: Signer,
    /// With any port.
    host: String,
    source: KeySource,
}

enum KeySource {
    Options(AccessKey),
    /// Another program keeps it fresh, so it is read for each request.
    File(PathBuf),
}

/// It has no `Debug`, so that it cannot be logged.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct AccessKey {
    access_key_id: String,
    access_key_secret: String,
    security_token: Option<String>,
}

impl Dlf {
    pub(super) fn new(url: &str, options: &CatalogOptions) -> Result<Self> {
        let after_scheme = url.split_once("://").map_or(url, |(_, rest)| rest);
        let host = after_scheme.split('/').next().unwrap_or_default().to_owned();
        Ok(Self { source: KeySource::new(options)?, signer: choose_signer(url, options)?, host })
    }

    pub(super) fn sign(&self, request: &Request) -> io::Result<Headers> {
        let key = &self.source.load()?;
        let time = Timestamp::now();
        // A forked child draws the same numbers as its parent.
        let nonce = format!("{:032x}{}{}", fastrand::u128(..), time.subsec_nanosecond(), std::process::id());
        Ok(self.signer.sign(&Signing { request, key, host: &self.host, time, nonce: &nonce }))
    }
}

fn choose_signer(url: &str, options: &CatalogOptions) -> Result<Signer> {
    let region = || {
        let pattern = Regex::new(REGION_PATTERN).expect("the pattern is valid");
        let in_url = || Some(pattern.captures(url)?.get(1)?.as_str());
        let region = options.get("dlf.region").or_else(in_url).map(str::to_owned);
        region.ok_or_else(|| Error::invalid("the URL names no region, so the option dlf.region is needed"))
    };
    let by_url = if url.to_ascii_lowercase().contains("dlfnext") { "openapi" } else { "default" };
    match options.get("dlf.signing-algorithm").unwrap_or(by_url) {
        "default" => Ok(Signer::Default { region: region()? }),
        "openapi" => Ok(Signer::OpenApi),
        "openapi-v4" => Ok(Signer::OpenApiV4 { region: region()? }),
        other => Err(Error::unsupported(format_args!("the dlf.signing-algorithm {other:?}"))),
    }
}

impl KeySource {
    fn new(options: &CatalogOptions) -> Result<Self> {
        match (options.get("dlf.token-loader"), options.get("dlf.token-path")) {
            (Some("local_file") | None, Some(path)) => return Ok(Self::File(path.into())),
            (Some("local_file"), None) => {
                return Err(Error::invalid(
                    "the dlf.token-loader \"local_file\" needs the option dlf.token-path",
                ));
            }
            (Some(other), _) => {
                return Err(Error::unsupported(format_args!("the dlf.token-loader {other:?}")));
            }
            (None, None) => {}
        }
        let (Some(id), Some(secret)) =
            (options.get("dlf.access-key-id"), options.get("dlf.access-key-secret"))
        else {
            let cause = "the token.provider \"dlf\" needs dlf.access-key-id and dlf.access-key-secret, or dlf.token-path";
            return Err(Error::invalid(cause));
        };
        Ok(Self::Options(AccessKey {
            access_key_id: id.to_owned(),
            access_key_secret: secret.to_owned(),
            security_token: options.get("dlf.security-token").map(str::to_owned),
        }))
    }

    fn load(&self) -> io::Result<AccessKey> {
        let path = match self {
            Self::Options(key) => return Ok(key.clone()),
            Self::File(path) => path,
        };
        let failed = |kind, cause: &str| io::Error::new(kind, format!("the file at dlf.token-path {cause}"));
        let bytes = std::fs::read(path).map_err(|error| {
            failed(ErrorKind::PermissionDenied, &format!("cannot be read ({})", error.kind()))
        })?;
        serde_json::from_slice(&bytes).map_err(|error| {
            if error.is_eof() {
                // It is being written, so this is tried again.
                failed(ErrorKind::UnexpectedEof, "is not whole")
            } else {
                failed(ErrorKind::InvalidData, "is no JSON object with AccessKeyId and AccessKeySecret")
            }
        })
    }
}
