//! The settings of one store: those given, and those from the URL and from variables that OpenDAL does not read.

mod azure;
mod layers;
mod names;
mod spelling;
#[cfg(test)]
mod tests;

use std::io::{self, ErrorKind};

use base64::prelude::{BASE64_STANDARD, Engine};

use self::spelling::Scope;
pub(super) use self::spelling::{is_prefixed, warning_if_unknown};
use super::{CatalogSettings, Service, Settings};
use crate::location::{Url, percent_decoded};

/// Reads an environment variable. An empty one is not set.
type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The settings of the store behind `url`, by OpenDAL's names.
pub(super) fn for_url(
    service: Service,
    url: &Url,
    given: &Settings,
    from_catalog: &CatalogSettings,
    variable: Variables,
    warn: &dyn Fn(&str),
) -> io::Result<Settings> {
    let bucket = url.container().unwrap_or(url.host);
    let translate =
        |account: &str| layers::translate_all(service, &Scope { bucket, account }, given, from_catalog, warn);
    let mut settings = translate("")?;
    match service {
        Service::S3 => check_keys(&settings, "secret_access_key")?,
        Service::Gcs => complete_gcs(&mut settings, variable)?,
        Service::Oss => {
            check_keys(&settings, "access_key_secret")?;
            set_default(&mut settings, "endpoint", variable("OSS_ENDPOINT"));
        }
        Service::Azblob => {
            // Which of Hadoop's settings apply depends on the account, which may itself be a setting.
            let account = (azure::account_in(url).map(str::to_owned))
                .or_else(|| settings.remove("account_name"))
                .or_else(|| variable("AZURE_STORAGE_ACCOUNT_NAME"))
                .unwrap_or_default();
            settings = translate(&account)?;
            azure::complete(&mut settings, url, variable)?;
        }
        Service::Http => {
            if let Some(user) = url.user {
                let (name, password) = user.split_once(':').unwrap_or((user, ""));
                set_default(&mut settings, "username", Some(percent_decoded(name)));
                set_default(&mut settings, "password", Some(percent_decoded(password)));
            }
        }
    }
    // Hadoop's endpoints are bare hosts, which OpenDAL reaches by https.
    if settings.remove("use_ssl").is_some_and(|value| value == "false")
        && let Some(endpoint) = settings.get_mut("endpoint")
        && !endpoint.contains("://")
    {
        endpoint.insert_str(0, "http://");
    }
    let (name, value) = match service {
        Service::Http => ("endpoint", format!("{}://{}", url.scheme, url.host)),
        Service::Azblob => ("container", bucket.to_owned()),
        _ => ("bucket", bucket.to_owned()),
    };
    settings.insert(name.to_owned(), value);
    Ok(settings)
}

/// OpenDAL passes over half a pair of keys, and uses the environment's identity.
fn check_keys(settings: &Settings, secret: &str) -> io::Result<()> {
    match (settings.contains_key("access_key_id"), settings.contains_key(secret)) {
        (true, false) => Err(invalid(&format!("the setting access_key_id needs {secret}"))),
        (false, true) => Err(invalid(&format!("the setting {secret} needs access_key_id"))),
        _ => Ok(()),
    }
}

fn complete_gcs(settings: &mut Settings, variable: Variables) -> io::Result<()> {
    // To OpenDAL this is an account on the machine's metadata service, and to Polars a file of keys.
    if settings.get("service_account").is_some_and(|value| value.contains('/') || value.ends_with(".json")) {
        let path = settings.remove("service_account");
        set_default(settings, "credential_path", path);
    }
    if let Some(credential) = settings.get_mut("credential") {
        // Polars takes the JSON itself. OpenDAL takes base64, and passes over anything else.
        if credential.trim_start().starts_with('{') {
            *credential = BASE64_STANDARD.encode(&credential);
        } else if BASE64_STANDARD.decode(&credential).is_err() {
            return Err(invalid("the setting credential is neither JSON nor base64"));
        }
    }
    if let Some(endpoint) = settings.get_mut("endpoint") {
        endpoint.truncate(endpoint.trim_end_matches('/').len());
    }
    let names_identity = |settings: &Settings| {
        ["token", "credential", "credential_path"].iter().any(|key| settings.contains_key(*key))
    };
    if !names_identity(settings) && !is_on(settings, "disable_config_load") {
        set_default(settings, "credential_path", variable("GOOGLE_APPLICATION_CREDENTIALS"));
    }
    // If the identity that was named cannot be loaded, the machine's must not take its place.
    if names_identity(settings) {
        settings.insert("disable_config_load".to_owned(), "true".to_owned());
        settings.insert("disable_vm_metadata".to_owned(), "true".to_owned());
    }
    Ok(())
}

pub(super) fn set_default(settings: &mut Settings, name: &str, value: Option<String>) {
    if let Some(value) = value {
        settings.entry(name.to_owned()).or_insert(value);
    }
}

pub(super) fn is_on(settings: &Settings, flag: &str) -> bool {
    settings.get(flag).is_some_and(|value| value == "true")
}

pub(super) fn invalid(cause: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, format!("the store is not set up right: {cause}"))
}
