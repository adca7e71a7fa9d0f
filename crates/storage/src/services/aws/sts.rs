//! Roles, whose credentials come from STS.
//!
//! reqsign's own providers take only Amazon's hosts, ARNs and keys, and so fail with MinIO's and Ceph's.

use std::io;

use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{Request, Uri};
use reqsign_aws_v4::constants::X_AMZ_CONTENT_SHA_256;
use reqsign_aws_v4::{Credential, RequestSigner};
use reqsign_core::hash::hex_sha256;
use reqsign_core::{Context, Error, ProvideCredential, Result, SignRequest};
use serde::Deserialize;

use super::Identity;
use crate::services::settings::invalid;

#[derive(Clone, Debug)]
pub(super) struct Sts {
    region: String,
    /// `None` for Amazon's.
    endpoint: Option<String>,
}

impl Sts {
    pub(super) fn new(region: &str, endpoint: Option<&String>) -> io::Result<Self> {
        let endpoint =
            endpoint.map(|text| if text.contains("://") { text.clone() } else { format!("https://{text}") });
        if endpoint.as_ref().is_some_and(|url| url.parse::<Uri>().is_err()) {
            return Err(invalid("an endpoint is no URL"));
        }
        Ok(Self { region: region.to_owned(), endpoint })
    }

    fn url(&self) -> String {
        let region = &self.region;
        match &self.endpoint {
            Some(url) => url.clone(),
            None if region.starts_with("cn-") => format!("https://sts.{region}.amazonaws.com.cn"),
            None => format!("https://sts.{region}.amazonaws.com"),
        }
    }

    /// Posts a form, signed by `signer` if there is one, and takes the credentials from the answer.
    async fn request_credentials(
        &self,
        form: String,
        signer: Option<&Credential>,
        context: &Context,
    ) -> Result<Credential> {
        let request = Request::post(self.url())
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(X_AMZ_CONTENT_SHA_256, hex_sha256(form.as_bytes()))
            .body(Bytes::from(form))?;
        let (mut head, body) = request.into_parts();
        if signer.is_some() {
            RequestSigner::new("sts", &self.region).sign_request(context, &mut head, signer, None).await?;
        }
        let response = context.http_send_as_string(Request::from_parts(head, body)).await?;
        if response.status().is_success() {
            parse_credentials(response.body())
        } else if response.body().contains("<Code>Throttling") {
            Err(Error::rate_limited("STS is throttling"))
        } else {
            Err(Error::permission_denied("STS has refused"))
        }
    }
}

fn parse_credentials(xml: &str) -> Result<Credential> {
    #[derive(Deserialize)]
    struct Answer {
        #[serde(rename = "AssumeRoleResult", alias = "AssumeRoleWithWebIdentityResult")]
        result: Outcome,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Outcome {
        credentials: Issued,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Issued {
        access_key_id: String,
        secret_access_key: String,
        session_token: String,
        expiration: String,
    }

    let answer: Answer = quick_xml::de::from_str(xml).map_err(|_| Error::unexpected("no credentials"))?;
    let issued = answer.result.credentials;
    Ok(Credential {
        access_key_id: issued.access_key_id.trim().to_owned(),
        secret_access_key: issued.secret_access_key.trim().to_owned(),
        session_token: Some(issued.session_token.trim().to_owned()),
        expires_in: Some(issued.expiration.trim().parse()?),
    })
}

#[derive(Debug, Default)]
pub(super) struct Role {
    pub(super) arn: String,
    pub(super) session_name: Option<String>,
    pub(super) external_id: Option<String>,
    pub(super) duration_seconds: Option<u32>,
    pub(super) tags: Vec<(String, String)>,
}

impl Role {
    /// The form that asks for this role, with a web identity's token or to be signed.
    fn form(&self, token: Option<&str>) -> String {
        let mut form = form_urlencoded::Serializer::new(String::new());
        form.append_pair("Action", if token.is_some() { "AssumeRoleWithWebIdentity" } else { "AssumeRole" });
        form.append_pair("Version", "2011-06-15");
        form.append_pair("RoleArn", &self.arn);
        form.append_pair("RoleSessionName", self.session_name.as_deref().unwrap_or("pagehop"));
        if let Some(seconds) = self.duration_seconds {
            form.append_pair("DurationSeconds", &seconds.to_string());
        }
        if let Some(token) = token {
            form.append_pair("WebIdentityToken", token);
            return form.finish();
        }
        if let Some(id) = &self.external_id {
            form.append_pair("ExternalId", id);
        }
        for (number, (key, value)) in (1..).zip(&self.tags) {
            form.append_pair(&format!("Tags.member.{number}.Key"), key);
            form.append_pair(&format!("Tags.member.{number}.Value"), value);
        }
        form.finish()
    }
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
        let signer = self.source.credential(context).await?;
        self.sts.request_credentials(self.role.form(None), Some(&signer), context).await.map(Some)
    }
}

/// A role for which a token in a file vouches.
#[derive(Debug)]
pub(super) struct WebIdentity {
    pub(super) role: Role,
    pub(super) token_file: String,
    pub(super) sts: Sts,
}

impl ProvideCredential for WebIdentity {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Credential>> {
        let token = context.file_read_as_string(&self.token_file).await;
        let token = token.map_err(|_| Error::config_invalid("the token's file cannot be read"))?;
        self.sts.request_credentials(self.role.form(Some(token.trim())), None, context).await.map(Some)
    }
}
