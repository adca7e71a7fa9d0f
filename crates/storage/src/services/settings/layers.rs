//! A catalog's settings, laid under and over the caller's own.

use std::io;

use super::spelling::{Scope, translate};
use crate::services::{CatalogSettings, Service, Settings};
use crate::store::unsupported;

/// The settings that make up the keys of one identity. They are valid only together.
const KEYS: [&str; 10] = [
    "access_key_id",
    "access_key_secret",
    "account_key",
    "auth_type",
    "credential",
    "sas_token",
    "secret_access_key",
    "security_token",
    "session_token",
    "token",
];

/// The settings that take an identity from this machine's files or roles. A catalog may not give them, since it could
/// then have those credentials sent to any endpoint.
const LOCAL_IDENTITY: [&str; 12] = [
    "assume_role_duration_seconds",
    "assume_role_session_tags",
    "credential_path",
    "external_id",
    "oidc_provider_arn",
    "oidc_token_file",
    "profile",
    "role_arn",
    "role_session_name",
    "service_account",
    "sts_endpoint",
    "web_identity_token_file",
];

/// The settings that apply within `scope`. Each layer is translated by itself, since each has its own spelling.
pub(super) fn translate_all(
    service: Service,
    scope: &Scope,
    own: &Settings,
    from_catalog: &CatalogSettings,
    warn: &dyn Fn(&str),
) -> io::Result<Settings> {
    let own = translate(service, scope, own, warn)?;
    // A table may name any web server, which must not get the token that was issued for a bucket.
    if service == Service::Http {
        return Ok(own);
    }
    let mut settings = translate_layer(service, scope, &from_catalog.defaults)?;
    lay_over(&mut settings, own);
    for layer in &from_catalog.overrides {
        lay_over(&mut settings, translate_layer(service, scope, layer)?);
    }
    Ok(settings)
}

fn translate_layer(service: Service, scope: &Scope, layer: &Settings) -> io::Result<Settings> {
    // Catalogs send much that is meant for Hadoop alone, which deserves no warning.
    let settings = translate(service, scope, layer, &|_| {})?;
    match LOCAL_IDENTITY.into_iter().find(|name| settings.contains_key(*name)) {
        Some(name) => Err(unsupported(&format!("among a catalog's options, the store setting {name}"))),
        None => Ok(settings),
    }
}

/// An identity replaces the one below it whole. Else new keys would be sent with an old session, or assume a role.
fn lay_over(settings: &mut Settings, layer: Settings) {
    let is_identity = |name: &str| KEYS.contains(&name) || LOCAL_IDENTITY.contains(&name);
    if layer.keys().any(|name| is_identity(name) && name != "auth_type") {
        settings.retain(|name, _| !is_identity(name) && name != "skip_signature");
    }
    settings.extend(layer);
}
