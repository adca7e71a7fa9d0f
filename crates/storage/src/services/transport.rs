//! An HTTP client for each operator, which leaves the process's own defaults alone.

use std::sync::{Arc, OnceLock};

use opendal::{Buffer, Error, ErrorKind, HttpBody, HttpTransport, HttpTransporter, Operator};
use opendal_http_transport_reqwest::ReqwestTransport;
use rustls::{ClientConfig, RootCertStore};
use rustls_platform_verifier::BuilderVerifierExt;

pub(super) fn attach(operator: Operator) -> Operator {
    let context = operator.base_context().with_http_transport(HttpTransporter::new(Clients::default()));
    operator.with_context(context)
}

/// Loading the system's certificates takes longer than a request, so plain HTTP does without.
#[derive(Default)]
struct Clients {
    plain: OnceLock<Result<ReqwestTransport, String>>,
    secure: OnceLock<Result<ReqwestTransport, String>>,
}

impl HttpTransport for Clients {
    async fn fetch(&self, request: http::Request<Buffer>) -> opendal::Result<http::Response<HttpBody>> {
        let is_secure = request.uri().scheme_str() == Some("https");
        let slot = if is_secure { &self.secure } else { &self.plain };
        match slot.get_or_init(|| client(is_secure).map_err(|error| error.to_string())) {
            Ok(client) => client.fetch(request).await,
            Err(cause) => Err(Error::new(ErrorKind::ConfigInvalid, format!("no HTTP client: {cause}"))),
        }
    }
}

fn client(is_secure: bool) -> Result<ReqwestTransport, Box<dyn std::error::Error>> {
    #[allow(deprecated, reason = "the provider that rustls prefers takes minutes to build")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let tls = if is_secure {
        tls.with_platform_verifier()?
    } else {
        tls.with_root_certificates(RootCertStore::empty())
    };
    let client = reqwest::Client::builder().tls_backend_preconfigured(tls.with_no_client_auth()).build()?;
    Ok(client.into())
}
