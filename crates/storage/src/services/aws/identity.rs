//! One source of credentials, whose failure is noted under its name.

use std::fmt;
use std::sync::Arc;

use reqsign_aws_v4::Credential;
use reqsign_core::{Context, Error, ErrorKind, ProvideCredential, ProvideCredentialDyn, Result};

use crate::services::call::{note_failure, notes};

#[derive(Clone)]
pub(in crate::services) struct Identity {
    /// What errors call it.
    name: &'static str,
    provider: Arc<dyn ProvideCredentialDyn<Credential = Credential>>,
}

impl Identity {
    pub(super) fn new(name: &'static str, provider: impl ProvideCredential<Credential = Credential>) -> Self {
        Self { name, provider: Arc::new(provider) }
    }

    pub(super) async fn credential(&self, context: &Context) -> Result<Credential> {
        let error = match (*self.provider).provide_credential_dyn(context).await {
            Ok(Some(credential)) => return Ok(credential),
            Ok(None) => Error::config_invalid("there are no credentials"),
            Err(error) => error,
        };
        // reqsign's message may quote an answer that holds secrets, so only its kind is shown.
        let detail = match error.kind() {
            ErrorKind::Unexpected => "its answer cannot be used".to_owned(),
            kind => kind.to_string(),
        };
        note_failure(detail, false);
        notes(|notes| {
            // The source of a role has noted its own name.
            notes.issuer.get_or_insert(self.name);
            // STS throttles with the status 400, which the transport takes for final.
            if let Some(failure) = &mut notes.failure {
                failure.is_temporary |= error.kind() == ErrorKind::RateLimited;
            }
        });
        Err(error)
    }
}

impl ProvideCredential for Identity {
    type Credential = Credential;

    async fn provide_credential(&self, context: &Context) -> Result<Option<Credential>> {
        self.credential(context).await.map(Some)
    }
}

/// reqsign logs its providers, some of which hold keys.
impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Identity").field(&self.name).finish()
    }
}
