//! S3's region, endpoint and identity, from settings, variables and the AWS profile.
//!
//! reqsign's own chain runs no `credential_process`, and when one source of credentials fails it tries the
//! next. So one source is chosen here, and its failure is the call's.

mod choice;
mod identity;
mod process;
mod sts;

use std::io;

use futures::FutureExt;
use opendal::services::S3Config;
use opendal::{Configurator, Operator};
use reqsign_aws_v4::{Profile, SharedConfig};
use reqsign_core::{Context, FileRead, OsEnv, ProvideCredentialChain};

pub(super) use self::identity::Identity;
use super::Settings;
use super::settings::{invalid, is_on, set_default};

/// Where a request goes first if nothing names a region. S3 then answers with the bucket's own.
const FIRST_REGION: &str = "us-east-1";

/// Adds to `settings` what they leave open, and chooses who signs. `None` if nothing is signed.
pub(super) fn set_up(settings: &mut Settings) -> io::Result<Option<Identity>> {
    let environment = Environment(Context::new().with_env(OsEnv).with_file_read(BlockingRead));
    complete(settings, &environment);
    if is_on(settings, "skip_signature") {
        return Ok(None);
    }
    choice::choose(settings, &environment).map(Some)
}

pub(super) fn operator(settings: Settings, identity: Option<&Identity>) -> opendal::Result<Operator> {
    let mut builder = S3Config::from_iter(settings)?.into_builder();
    if let Some(identity) = identity {
        builder = builder.credential_provider_chain(ProvideCredentialChain::new().push(identity.clone()));
    }
    Operator::new(builder)
}

fn complete(settings: &mut Settings, environment: &Environment) {
    // A broken file is reported only if the identity depends on it.
    let profile = environment.profile_name(settings).and_then(|name| environment.profile(&name).ok());
    let in_profile = |key| Some(profile.as_ref()?.get(key)?.to_owned());

    let default_region = settings.remove("default_region");
    let region = default_region
        .or_else(|| environment.variable("AWS_REGION"))
        .or_else(|| environment.variable("AWS_DEFAULT_REGION"))
        .or_else(|| in_profile("region"))
        .unwrap_or_else(|| FIRST_REGION.to_owned());
    set_default(settings, "region", Some(region));

    let for_all_services = environment.variable("AWS_ENDPOINT_URL");
    set_default(settings, "endpoint", environment.variable("AWS_ENDPOINT_URL_S3"));
    set_default(settings, "endpoint", for_all_services.clone());
    if !is_on(settings, "disable_config_load") {
        set_default(settings, "endpoint", environment.variable("AWS_ENDPOINT"));
        set_default(settings, "endpoint", environment.variable("AWS_S3_ENDPOINT"));
    }
    set_default(settings, "endpoint", in_profile("endpoint_url"));

    // A store that is not Amazon's issues its own credentials, and Amazon's has STS on other hosts.
    let of_store = settings.get("endpoint").filter(|_| settings.contains_key("role_arn")).cloned();
    let shared = for_all_services.or_else(|| in_profile("endpoint_url")).or(of_store);
    set_default(settings, "sts_endpoint", environment.variable("AWS_ENDPOINT_URL_STS"));
    set_default(settings, "sts_endpoint", shared.filter(|endpoint| !endpoint.contains(".amazonaws.")));
}

/// The variables and the files of profiles.
struct Environment(Context);

impl Environment {
    fn variable(&self, name: &str) -> Option<String> {
        self.0.env_var(name).filter(|value| !value.is_empty())
    }

    /// `None` if profiles are switched off.
    fn profile_name(&self, settings: &Settings) -> Option<String> {
        if is_on(settings, "disable_config_load") {
            return None;
        }
        let given = settings.get("profile").cloned();
        Some(given.or_else(|| self.variable("AWS_PROFILE")).unwrap_or_else(|| "default".to_owned()))
    }

    /// A profile that is missing is empty.
    fn profile(&self, name: &str) -> io::Result<Profile> {
        let config = SharedConfig::new().with_profile(name);
        let loaded = config.load(&self.0).now_or_never().expect("reading the files does not wait");
        loaded.map_err(|_| invalid("the AWS config or credentials file cannot be parsed"))
    }
}

/// A store is set up on the caller's thread, which may have no runtime.
#[derive(Debug)]
struct BlockingRead;

impl FileRead for BlockingRead {
    async fn file_read(&self, path: &str) -> reqsign_core::Result<Vec<u8>> {
        Ok(std::fs::read(path)?)
    }
}
