//! The settings that come from the URL, and from variables that OpenDAL does not read itself.

use std::collections::BTreeMap;

use crate::location::{Url, percent_decoded};

/// Adds to `settings` what they leave open. `variable` reads an environment variable.
pub(super) fn complete(
    service: &str,
    url: &Url,
    mut settings: BTreeMap<String, String>,
    variable: impl Fn(&str) -> Option<String>,
) -> BTreeMap<String, String> {
    let first_set =
        |names: &[&str]| names.iter().find_map(|name| variable(name).filter(|value| !value.is_empty()));
    let defaults = match service {
        "s3" => {
            let endpoint = first_set(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
            // A store that is not Amazon's seldom has regions, but signing needs one.
            let any_region =
                (endpoint.is_some() || settings.contains_key("endpoint")).then(|| "us-east-1".to_owned());
            let is_disabled =
                first_set(&["AWS_EC2_METADATA_DISABLED"]).filter(|value| value.eq_ignore_ascii_case("true"));
            vec![
                ("endpoint", endpoint),
                ("region", first_set(&["AWS_REGION", "AWS_DEFAULT_REGION"]).or(any_region)),
                ("disable_ec2_metadata", is_disabled.map(|_| "true".to_owned())),
            ]
        }
        "azblob" => {
            let account =
                settings.get("account_name").cloned().or_else(|| first_set(&["AZURE_STORAGE_ACCOUNT_NAME"]));
            let usual = account.map(|account| format!("https://{account}.blob.core.windows.net"));
            vec![("endpoint", first_set(&["AZURE_STORAGE_ENDPOINT"]).or(usual))]
        }
        "oss" => vec![("endpoint", first_set(&["OSS_ENDPOINT"]))],
        "http" if let Some(user) = url.user => {
            let (name, password) = user.split_once(':').unwrap_or((user, ""));
            vec![("username", Some(percent_decoded(name))), ("password", Some(percent_decoded(password)))]
        }
        _ => Vec::new(),
    };
    for (name, value) in defaults {
        if let Some(value) = value {
            settings.entry(name.to_owned()).or_insert(value);
        }
    }
    let (name, host) = match service {
        "http" => ("endpoint", format!("{}://{}", url.scheme, url.host)),
        "azblob" => ("container", url.host.to_owned()),
        _ => ("bucket", url.host.to_owned()),
    };
    settings.insert(name.to_owned(), host);
    settings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Location;

    #[test]
    fn explicit_settings_come_before_variables() {
        let variable = |name: &str| {
            matches!(name, "AWS_ENDPOINT_URL" | "AWS_EC2_METADATA_DISABLED").then(|| "TRUE".to_owned())
        };
        let given = BTreeMap::from([("endpoint".to_owned(), "mine".to_owned())]);
        let settings = complete("s3", &Location::from("s3://lake/file").url().unwrap(), given, variable);
        let expected = r#"{"bucket": "lake", "disable_ec2_metadata": "true", "endpoint": "mine", "region": "us-east-1"}"#;
        assert_eq!(format!("{settings:?}"), expected);
    }
}
