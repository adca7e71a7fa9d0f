//! Roles, whose credentials come from STS. reqsign knows only Amazon's own hosts for it, so requests are readdressed.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response, Uri};
use reqsign_aws_v4::{
    AssumeRoleCredentialProvider, AssumeRoleWithWebIdentityCredentialProvider, Credential, RequestSigner,
};
use reqsign_core::{Context, HttpSend, ProvideCredential, Result, SignRequest, Signer};

use super::Identity;
use crate::services::settings::invalid;

#[derive(Clone, Debug)]
pub(super) struct Sts {
    region: String,
    /// `None` for Amazon's.
    endpoint: Option<Uri>,
}

impl Sts {
    pub(super) fn new(region: &str, endpoint: Option<&String>) -> io::Result<Self> {
        let parse = |text: &String| {
            if text.contains("://") { text.parse() } else { format!("https://{text}").parse() }
        };
        let endpoint = endpoint.map(parse).transpose().map_err(|_| invalid("an endpoint is no URL"))?;
        Ok(Self { region: region.to_owned(), endpoint })
    }

    fn readdress(&self, uri: &mut Uri) -> Result<()> {
        if let Some(endpoint) = &self.endpoint {
            *uri = match uri.query() {
                Some(query) => format!("{endpoint}?{query}").parse()?,
                None => endpoint.clone(),
            };
        }
        Ok(())
    }
}

/// The signature covers the host, so a signed request is readdressed first.
impl SignRequest for Sts {
    type Credential = Credential;

    async fn sign_request<'a>(
        &'a self,
        context: &'a Context,
        request: &'a mut Parts,
        credential: Option<&'a Credential>,
        expires_in: Option<Duration>,
    ) -> Result<()> {
        self.readdress(&mut request.uri)?;
        RequestSigner::new("sts", &self.region).sign_request(context, request, credential, expires_in).await
    }
}

#[derive(Debug, Default)]
pub(super) struct Role {
    pub(super) arn: String,
    pub(super) session_name: Option<String>,
    pub(super) external_id: Option<String>,
    pub(super) duration_seconds: Option<u32>,
    pub(super) tags: Vec<(String, String)>,
}

/// A role that another identity takes on.
#[derive(Debug)]
pub(super) struct AssumedRole {
    pub(super) role: Role,
    pub(super) source: Identity,
    pub(super) sts: Sts,
}

impl ProvideCredential for AssumedRole {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Credential>> {
        let signer = Signer::new(context.clone(), self.source.clone(), self.sts.clone());
        let mut provider = AssumeRoleCredentialProvider::new(self.role.arn.clone(), signer)
            .with_region(self.sts.region.clone())
            .with_regional_sts_endpoint()
            .with_tags(self.role.tags.clone());
        if let Some(name) = &self.role.session_name {
            provider = provider.with_role_session_name(name.clone());
        }
        if let Some(id) = &self.role.external_id {
            provider = provider.with_external_id(id.clone());
        }
        if let Some(seconds) = self.role.duration_seconds {
            provider = provider.with_duration_seconds(seconds);
        }
        provider.provide_credential(context).await
    }
}

/// A role for which a token in a file vouches.
#[derive(Debug)]
pub(super) struct WebIdentity {
    pub(super) role: Role,
    pub(super) token_file: PathBuf,
    pub(super) sts: Sts,
}

impl ProvideCredential for WebIdentity {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Credential>> {
        let arn = self.role.arn.clone();
        let mut provider =
            AssumeRoleWithWebIdentityCredentialProvider::with_config(arn, self.token_file.clone())
                .with_region(self.sts.region.clone());
        if let Some(name) = &self.role.session_name {
            provider = provider.with_role_session_name(name.clone());
        }
        if let Some(seconds) = self.role.duration_seconds {
            provider = provider.with_duration_seconds(seconds);
        }
        let sender = Readdressed { sts: self.sts.clone(), context: context.clone() };
        provider.provide_credential(&context.clone().with_http_send(sender)).await
    }
}

/// Sends requests that are not signed.
#[derive(Debug)]
struct Readdressed {
    sts: Sts,
    context: Context,
}

impl HttpSend for Readdressed {
    async fn http_send(&self, mut request: Request<Bytes>) -> Result<Response<Bytes>> {
        self.sts.readdress(request.uri_mut())?;
        self.context.http_send(request).await
    }
}
