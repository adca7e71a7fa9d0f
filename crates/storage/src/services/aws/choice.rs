//! Which source of credentials the settings, the variables and the profile name. Nothing is contacted.

use std::io;

use opendal::Configurator;
use opendal::services::S3Config;
use reqsign_aws_v4::{
    ECSCredentialProvider, EnvCredentialProvider, IMDSv2CredentialProvider, Profile, SSOCredentialProvider,
    StaticCredentialProvider,
};

use super::process::Process;
use super::sts::{AssumedRole, Role, Sts, WebIdentity};
use super::{Environment, Identity};
use crate::operator::errors::{describe, no_credentials};
use crate::services::Settings;
use crate::services::settings::{invalid, is_on};
use crate::store::unsupported;

/// How many profiles may lead from a role to its keys. More are a cycle.
const MAX_SOURCE_PROFILES: usize = 16;
/// What a profile without credentials is likely to have. reqsign does not tell a missing profile from an empty one.
const SIGNS_OF_A_PROFILE: [&str; 4] = ["region", "output", "endpoint_url", "s3"];

pub(super) fn choose(settings: &Settings, environment: &Environment) -> io::Result<Identity> {
    let sts = Sts::new(&settings["region"], settings.get("sts_endpoint"))?;
    let choice = Choice { settings, environment, sts };
    let token_file = settings.get("web_identity_token_file");
    let Some(arn) = settings.get("role_arn") else {
        if token_file.is_some() {
            return Err(invalid("the setting web_identity_token_file needs role_arn"));
        }
        return choice.without_role();
    };
    let config = S3Config::from_iter(settings.clone()).map_err(describe)?;
    let role = Role {
        arn: arn.clone(),
        session_name: config.role_session_name,
        external_id: config.external_id,
        duration_seconds: config.assume_role_duration_seconds,
        tags: config.assume_role_session_tags.into_iter().flatten().collect(),
    };
    match token_file {
        Some(path) => Ok(choice.web_identity(role, path)),
        None => Ok(choice.assume(role, choice.without_role()?)),
    }
}

struct Choice<'a> {
    settings: &'a Settings,
    environment: &'a Environment,
    sts: Sts,
}

impl Choice<'_> {
    /// The first source that is set up, whether or not it will work.
    fn without_role(&self) -> io::Result<Identity> {
        let setting = |name| self.settings.get(name).map(String::as_str);
        if let (Some(id), Some(secret)) = (setting("access_key_id"), setting("secret_access_key")) {
            return Ok(keys(id, secret, setting("session_token")));
        }
        if let Some(name) = self.environment.profile_name(self.settings) {
            let identity = if setting("profile").is_some() {
                match self.of_named_profile(&name)? {
                    None => self.allowed_keys_in_variables()?,
                    found => found,
                }
            } else {
                match self.allowed_keys_in_variables()? {
                    None => self.of_named_profile(&name)?,
                    found => found,
                }
            };
            if let Some(identity) = identity {
                return Ok(identity);
            }
        }
        let variable = |name| self.environment.variable(name);
        if let (Some(arn), Some(path)) = (variable("AWS_ROLE_ARN"), variable("AWS_WEB_IDENTITY_TOKEN_FILE"))
            && self.allows(&["WebIdentity"])
        {
            return Ok(self.web_identity(Role { arn, ..Role::default() }, &path));
        }
        let container = self.container().filter(|_| self.allows(&["Container", "IAMInstance"]));
        let instance = self.instance().filter(|_| self.allows(&["InstanceProfile", "IAMInstance"]));
        container.or(instance).ok_or_else(no_credentials)
    }

    /// Whether Hadoop's list of providers, if one is given, has a class whose name begins with one of these.
    fn allows(&self, prefixes: &[&str]) -> bool {
        let Some(classes) = self.settings.get("auth_type") else { return true };
        classes.split([',', '.']).any(|class| {
            prefixes.iter().chain(&["Default", "AssumedRole"]).any(|prefix| class.trim().starts_with(prefix))
        })
    }

    fn of_named_profile(&self, name: &str) -> io::Result<Option<Identity>> {
        if !self.allows(&["Profile"]) {
            return Ok(None);
        }
        let profile = self.environment.profile(name)?;
        let identity = self.of_profile(&profile, 0)?;
        let exists = name == "default" || SIGNS_OF_A_PROFILE.iter().any(|key| profile.get(key).is_some());
        if identity.is_none() && !exists {
            return Err(invalid(&format!("the AWS profile {name:?} is missing, or has no credentials")));
        }
        Ok(identity)
    }

    fn allowed_keys_in_variables(&self) -> io::Result<Option<Identity>> {
        if self.allows(&["EnvironmentVariable"]) { self.keys_in_variables() } else { Ok(None) }
    }

    fn keys_in_variables(&self) -> io::Result<Option<Identity>> {
        let is_set = |name| self.environment.variable(name).is_some();
        match (is_set("AWS_ACCESS_KEY_ID"), is_set("AWS_SECRET_ACCESS_KEY")) {
            (true, true) => Ok(Some(Identity::new("AWS_ACCESS_KEY_ID", EnvCredentialProvider::new()))),
            (true, false) => Err(invalid("AWS_ACCESS_KEY_ID needs AWS_SECRET_ACCESS_KEY")),
            (false, _) => Ok(None),
        }
    }

    /// `depth` counts the roles that have led to this profile.
    fn of_profile(&self, profile: &Profile, depth: usize) -> io::Result<Option<Identity>> {
        let own_keys = keys_in(profile)?;
        // A source profile gives its keys, even if it has a role as well. So a role may be its own source.
        if depth > 0 && own_keys.is_some() {
            return Ok(own_keys);
        }
        if let Some(arn) = profile.get("role_arn") {
            return self.role_of_profile(profile, arn, depth).map(Some);
        }
        if own_keys.is_some() {
            return Ok(own_keys);
        }
        if profile.get("sso_session").or(profile.get("sso_start_url")).is_some() {
            let provider = SSOCredentialProvider::new().with_profile(profile.name());
            return Ok(Some(Identity::new("the profile's SSO session", provider)));
        }
        Ok(profile
            .get("credential_process")
            .map(|line| Identity::new("credential_process", Process::new(line))))
    }

    fn role_of_profile(&self, profile: &Profile, arn: &str, depth: usize) -> io::Result<Identity> {
        let wrong =
            |cause: &str| invalid(&format!("role_arn in the AWS profile {:?} {cause}", profile.name()));
        if profile.get("mfa_serial").is_some() {
            return Err(unsupported("role_arn with mfa_serial"));
        }
        if depth > MAX_SOURCE_PROFILES {
            return Err(wrong("is its own source"));
        }
        let duration = profile.get("duration_seconds").map(str::parse).transpose();
        let role = Role {
            arn: arn.to_owned(),
            session_name: profile.get("role_session_name").map(str::to_owned),
            external_id: profile.get("external_id").map(str::to_owned),
            duration_seconds: duration.map_err(|_| wrong("has a duration_seconds that is no number"))?,
            tags: Vec::new(),
        };
        if let Some(path) = profile.get("web_identity_token_file") {
            return Ok(self.web_identity(role, path));
        }
        let source = match (profile.get("source_profile"), profile.get("credential_source")) {
            (Some(name), None) => self.of_profile(&self.environment.profile(name)?, depth + 1)?,
            (None, Some("Environment")) => self.keys_in_variables()?,
            (None, Some("EcsContainer")) => self.container(),
            (None, Some("Ec2InstanceMetadata")) => self.instance(),
            _ => return Err(wrong("needs either a source_profile or a known credential_source")),
        };
        Ok(self.assume(role, source.ok_or_else(|| wrong("has a source without credentials"))?))
    }

    fn assume(&self, role: Role, source: Identity) -> Identity {
        Identity::new("role_arn", AssumedRole { role, source, sts: self.sts.clone() })
    }

    fn web_identity(&self, role: Role, token_file: &str) -> Identity {
        let provider = WebIdentity { role, token_file: token_file.into(), sts: self.sts.clone() };
        Identity::new("role_arn with a web identity", provider)
    }

    fn container(&self) -> Option<Identity> {
        let names = ["AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"];
        let name = names.into_iter().find(|name| self.environment.variable(name).is_some())?;
        Some(Identity::new(name, ECSCredentialProvider::new()))
    }

    fn instance(&self) -> Option<Identity> {
        let variable = self.environment.variable("AWS_EC2_METADATA_DISABLED");
        let is_disabled = is_on(self.settings, "disable_ec2_metadata")
            || variable.is_some_and(|value| value.eq_ignore_ascii_case("true"));
        (!is_disabled).then(|| Identity::new("the EC2 instance", IMDSv2CredentialProvider::new()))
    }
}

fn keys_in(profile: &Profile) -> io::Result<Option<Identity>> {
    match (profile.get("aws_access_key_id"), profile.get("aws_secret_access_key")) {
        (Some(id), Some(secret)) => Ok(Some(keys(id, secret, profile.get("aws_session_token")))),
        (None, None) => Ok(None),
        _ => Err(invalid(&format!("the AWS profile {:?} has only one of its two keys", profile.name()))),
    }
}

fn keys(id: &str, secret: &str, session_token: Option<&str>) -> Identity {
    let mut provider = StaticCredentialProvider::new(id, secret);
    if let Some(token) = session_token {
        provider = provider.with_session_token(token);
    }
    Identity::new("access_key_id", provider)
}
