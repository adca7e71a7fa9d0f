//! The account and the endpoint of an Azure URL.

use std::io;

use super::{Settings, Variables, invalid, set_default};
use crate::location::Url;

const PUBLIC_CLOUD: &str = "core.windows.net";
/// Only under these does a URL's host become the endpoint. A table's metadata can name any URL, and the
/// endpoint gets the credentials.
const DOMAINS: [&str; 4] =
    [PUBLIC_CLOUD, "core.chinacloudapi.cn", "core.usgovcloudapi.net", "fabric.microsoft.com"];

/// The account of `scheme://container@account.dfs.core.windows.net`.
pub(super) fn account_in<'a>(url: &Url<'a>) -> Option<&'a str> {
    url.container()?;
    url.host.split('.').next()
}

pub(super) fn complete(settings: &mut Settings, url: &Url, variable: Variables) -> io::Result<()> {
    set_default(settings, "account_name", account_in(url).map(str::to_owned));
    set_default(settings, "account_name", variable("AZURE_STORAGE_ACCOUNT_NAME"));
    set_default(settings, "endpoint", variable("AZURE_STORAGE_ENDPOINT"));
    if let Some(token) = settings.get_mut("sas_token") {
        *token = token.trim_start_matches('?').to_owned();
    }
    if !settings.contains_key("endpoint") {
        let endpoint = usual_endpoint(url, settings.get("account_name"))?;
        settings.insert("endpoint".to_owned(), endpoint);
    }

    let host = settings["endpoint"].rsplit("://").next().unwrap_or_default().trim_end_matches('/');
    let served = account_and_domain(host).map(|(account, _)| account);
    if let Some(named) = account_in(url) {
        if !settings["account_name"].eq_ignore_ascii_case(named) {
            return Err(invalid("the setting account_name is not the URL's account"));
        }
        if served.is_some_and(|served| !served.eq_ignore_ascii_case(named)) {
            return Err(invalid("the endpoint belongs to another account than the URL's"));
        }
    }
    if settings.contains_key("account_key") && !settings.contains_key("account_name") && served.is_none() {
        return Err(invalid("the setting account_key needs account_name"));
    }
    Ok(())
}

/// Data Lake accounts serve their files as blobs too, so `dfs` hosts become `blob` hosts.
fn usual_endpoint(url: &Url, account: Option<&String>) -> io::Result<String> {
    let (account, domain) = if url.container().is_some() && url.host.contains('.') {
        account_and_domain(url.host)
            .ok_or_else(|| invalid("a host outside Azure needs the setting endpoint"))?
    } else {
        let account = account.ok_or_else(|| invalid("it needs the setting account_name or endpoint"))?;
        (account.as_str(), PUBLIC_CLOUD)
    };
    if !account.chars().all(|c| c.is_ascii_alphanumeric() || c == '-') {
        return Err(invalid("the account's name is not valid"));
    }
    Ok(format!("https://{account}.blob.{domain}"))
}

/// Takes `account.blob.domain` or `account.dfs.domain` apart, if the domain is Azure's.
fn account_and_domain(host: &str) -> Option<(&str, &str)> {
    let (account, rest) = host.split_once('.')?;
    let domain = rest.strip_prefix("blob.").or_else(|| rest.strip_prefix("dfs."))?;
    DOMAINS.contains(&domain).then_some((account, domain))
}
