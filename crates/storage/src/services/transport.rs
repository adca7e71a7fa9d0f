//! How requests are sent, to a store and to the issuers of its credentials. The process's own defaults are left alone.

use std::sync::{Arc, OnceLock};

use futures::stream;
use http::header::{CONTENT_LENGTH, LOCATION, TRANSFER_ENCODING};
use http::{Method, Request, Response, Uri};
use opendal::raw::Operation;
use opendal::{Buffer, Error, ErrorKind, HttpBody, HttpTransport, Result};
use opendal_http_transport_reqwest::ReqwestTransport;
use reqwest::redirect::Policy;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

use super::call::{note_failure, notes};
use super::redirects::{self, MAX_REDIRECTS};
use crate::operator::errors::{cause_of_type, message_and_io_kind};

/// Where the clouds' machines get their credentials. Elsewhere nothing answers there.
const METADATA_HOSTS: [&str; 4] =
    ["169.254.169.254", "[fd00:ec2::254]", "metadata.google.internal", "100.100.100.200"];

/// The transport of one call.
pub(super) struct Transport {
    pub(super) clients: Arc<Clients>,
    /// On S3, the region for which requests are signed.
    pub(super) region: Option<String>,
    /// On a web server, the file's URL as it was written, which replaces OpenDAL's tidied one.
    pub(super) exact_url: Option<Uri>,
}

impl HttpTransport for Transport {
    async fn fetch(&self, request: Request<Buffer>) -> Result<Response<HttpBody>> {
        if notes(|notes| notes.failure.is_some()) {
            return Err(Error::new(ErrorKind::PermissionDenied, "an issuer of credentials has failed"));
        }
        notes(|notes| notes.may_be_cut = false);
        // OpenDAL marks its own requests. The others are the signer's.
        if request.extensions().get::<Operation>().is_some() {
            self.send_to_store(request).await
        } else {
            self.send_to_issuer(request).await
        }
    }
}

impl Transport {
    async fn send_to_store(&self, mut request: Request<Buffer>) -> Result<Response<HttpBody>> {
        if let Some(url) = &self.exact_url {
            *request.uri_mut() = url.clone();
        }
        for _ in 0..=MAX_REDIRECTS {
            let response = self.clients.send(request.clone()).await?;
            self.check_region(&response)?;
            if !redirects::follow(&mut request, &response)? {
                return Ok(response);
            }
        }
        Err(Error::new(ErrorKind::Unexpected, format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    /// A request for a bucket in another region must be signed anew, and so cannot simply be redirected.
    fn check_region(&self, response: &Response<HttpBody>) -> Result<()> {
        let named = response.headers().get("x-amz-bucket-region").and_then(|value| value.to_str().ok());
        let (Some(ours), Some(named)) = (&self.region, named.filter(|named| is_region(named))) else {
            return Ok(());
        };
        let status = response.status().as_u16();
        let is_other_region = named != ours && matches!(status, 301 | 307 | 400);
        let is_redirect_without_target = status == 301 && !response.headers().contains_key(LOCATION);
        if !is_other_region && !is_redirect_without_target {
            return Ok(());
        }
        if is_other_region {
            notes(|notes| notes.bucket_region = Some(named.to_owned()));
        }
        let cause = format!("the bucket is in the region {named}, which the endpoint does not serve");
        Err(Error::new(ErrorKind::ConfigInvalid, cause))
    }

    /// Notes a failure, which ends the call. No redirect is followed, since the request may hold a secret.
    async fn send_to_issuer(&self, request: Request<Buffer>) -> Result<Response<HttpBody>> {
        let is_metadata_service = request.uri().host().is_some_and(|host| METADATA_HOSTS.contains(&host));
        // A metadata service that has no session tokens refuses this, and may then be asked without one.
        let asks_for_session = request.method() == Method::PUT;
        let response = self.clients.send_and_receive(request).await.inspect_err(|error| {
            let is_unreachable = cause_of_type(error).is_some_and(reqwest::Error::is_connect);
            if is_metadata_service && is_unreachable {
                note_failure("none are set, and no metadata service answers".to_owned(), false);
            } else {
                note_failure(message_and_io_kind(error), error.is_temporary());
            }
        })?;
        let status = response.status();
        let is_temporary = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
        if status.is_success() {
            let headers = response.headers();
            let has_length = headers.contains_key(CONTENT_LENGTH) || headers.contains_key(TRANSFER_ENCODING);
            notes(|notes| notes.may_be_cut = !has_length);
        } else if is_temporary || !asks_for_session {
            note_failure(format!("HTTP {}", status.as_u16()), is_temporary);
        }
        Ok(response.map(|body| HttpBody::new(stream::iter([Ok(body)]), None)))
    }
}

/// It becomes part of a host's name.
fn is_region(text: &str) -> bool {
    (1..=64).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// Loading the system's certificates takes longer than a request, so plain HTTP does without.
#[derive(Default)]
pub(crate) struct Clients {
    plain: OnceLock<Result<reqwest::Client, String>>,
    secure: OnceLock<Result<reqwest::Client, String>>,
}

impl Clients {
    pub(crate) fn for_scheme(&self, scheme: &str) -> Result<reqwest::Client, String> {
        let is_secure = scheme == "https";
        let slot = if is_secure { &self.secure } else { &self.plain };
        slot.get_or_init(|| client(is_secure).map_err(|error| format!("no HTTP client: {error}"))).clone()
    }

    async fn send(&self, request: Request<Buffer>) -> Result<Response<HttpBody>> {
        match self.for_scheme(request.uri().scheme_str().unwrap_or_default()) {
            Ok(client) => ReqwestTransport::new(client).fetch(request).await,
            Err(cause) => Err(Error::new(ErrorKind::ConfigInvalid, cause)),
        }
    }

    async fn send_and_receive(&self, request: Request<Buffer>) -> Result<Response<Buffer>> {
        let (head, mut body) = self.send(request).await?.into_parts();
        Ok(Response::from_parts(head, body.to_buffer().await?))
    }
}

fn client(is_secure: bool) -> Result<reqwest::Client, Box<dyn std::error::Error>> {
    #[allow(deprecated, reason = "the provider that rustls prefers takes minutes to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let tls = if is_secure {
        tls.with_platform_verifier()?
    } else {
        tls.with_root_certificates(RootCertStore::empty())
    };
    // A redirect may need the other client, and reqwest would carry S3's session token to any host.
    let builder = reqwest::Client::builder().redirect(Policy::none());
    Ok(builder.tls_backend_preconfigured(tls.with_no_client_auth()).build()?)
}
