//! Spellings, defaults and refusals. Nothing here makes a store, so no host in it is contacted.

use std::cell::RefCell;

use super::*;
use crate::Location;

/// The settings as `name=value` words, or the error, and then any warnings.
fn outcome(url: &str, given: &str, variables: &str) -> String {
    let pairs = |text: &str| -> Settings {
        let split = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        split.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    };
    let location = Location::from(url);
    let url = location.url().unwrap();
    let variable = |name: &str| pairs(variables).remove(name);
    let warnings = RefCell::new(Vec::new());
    let warn = |warning: &str| warnings.borrow_mut().push(warning.to_owned());
    let mut words = match for_url(
        Service::of(&url.scheme).unwrap(),
        &url,
        &pairs(given),
        &CatalogSettings::default(),
        &variable,
        &warn,
    ) {
        Ok(settings) => settings.iter().map(|(name, value)| format!("{name}={value}")).collect(),
        Err(error) => vec![error.to_string()],
    };
    words.extend(warnings.take());
    words.join(" ")
}

#[test]
fn each_dialect_gives_the_same_settings() {
    let expected = "access_key_id=a bucket=lake enable_virtual_host_style=false endpoint=http://e region=r \
                    secret_access_key=s session_token=t";
    for given in [
        "s3.access-key=a s3.secret-key=s s3.session.token=t s3.endpoint=http://e s3.region=r s3.path.style.access=true",
        "fs.s3a.access.key=a fs.s3a.secret.key=s fs.s3a.session.token=t fs.s3a.endpoint=e fs.s3a.endpoint.region=r \
         spark.hadoop.fs.s3a.path.style.access=True fs.s3a.connection.ssl.enabled=false",
        "AWS_ACCESS_KEY_ID=a aws_secret_access_key=s aws_session_token=t aws_endpoint_url=http://e aws_region=r \
         aws_virtual_hosted_style_request=0 aws_allow_http=true",
    ] {
        assert_eq!(outcome("s3n://lake/f", given, ""), expected);
    }
    assert_eq!(
        outcome(
            "oss://lake/f",
            "fs.oss.accessKeyId=a fs.oss.accessKeySecret=s fs.oss.endpoint=e",
            "OSS_ENDPOINT=x"
        ),
        "access_key_id=a access_key_secret=s bucket=lake endpoint=e"
    );
}

#[test]
fn the_closest_name_wins_and_other_stores_settings_are_left_aside() {
    let given = "endpoint=any s3.endpoint=s3 fs.s3a.bucket.my.lake.endpoint=mine fs.oss.endpoint=oss";
    assert_eq!(outcome("s3://my.lake/f", given, ""), "bucket=my.lake endpoint=mine");
    assert_eq!(outcome("s3://lake/f", given, ""), "bucket=lake endpoint=s3");
    assert_eq!(outcome("oss://lake/f", given, ""), "bucket=lake endpoint=oss");
    assert_eq!(outcome("gs://lake/f", given, ""), "bucket=lake endpoint=any");
}

#[test]
fn what_would_mean_another_identity_is_refused_by_name() {
    for (url, given, named) in [
        ("s3://lake", "s3.access-key=hunter2", "needs secret_access_key"),
        ("oss://lake", "fs.oss.accessKeySecret=hunter2", "needs access_key_id"),
        ("s3://lake", "credential_process=hunter2", "\"credential_process\" is not supported"),
        ("s3://lake", "s3.region=hunter2 aws_region=other", "\"aws_region\" and \"s3.region\" disagree"),
        ("s3://lake", "skip_signature=hunter2", "\"skip_signature\" is neither"),
        ("s3://lake", "fs.s3a.aws.credentials.provider=com.hunter2.Own", "fs.s3a.aws.credentials.provider"),
        ("gs://lake", "credential=hunter2!", "credential is neither"),
        ("az://lake", "azure_client_secret=hunter2", "\"azure_client_secret\" is not supported"),
        ("az://lake", "endpoint=http://e account_key=hunter2", "needs account_name"),
        ("abfss://lake@one", "account_name=hunter2", "not the URL's account"),
        ("abfss://lake@one", "endpoint=https://hunter2.blob.core.windows.net", "another account"),
        ("abfss://lake@one.dfs.example.invalid", "sas_token=hunter2", "outside Azure"),
    ] {
        let error = outcome(url, given, "");
        assert!(error.contains(named) && !error.contains("hunter2"), "{given}: {error}");
    }
}

#[test]
fn an_azure_url_names_its_container_account_and_keys() {
    let given = "fs.azure.account.key.one.dfs.core.windows.net=k1 fs.azure.account.key.two.blob.core.windows.net=k2 \
                 fs.azure.sas.lake.two.blob.core.windows.net=?sig";
    let one = "account_key=k1 account_name=one container=lake endpoint=https://one.blob.core.windows.net";
    assert_eq!(
        outcome("abfss://lake@one.dfs.core.windows.net/f", given, "AZURE_STORAGE_ACCOUNT_NAME=two"),
        one
    );
    assert_eq!(outcome("az://lake/f", given, "AZURE_STORAGE_ACCOUNT_NAME=one"), one);
    assert_eq!(
        outcome("wasbs://lake@two.blob.core.chinacloudapi.cn/f", given, ""),
        "account_key=k2 account_name=two container=lake endpoint=https://two.blob.core.chinacloudapi.cn sas_token=sig"
    );
}

#[test]
fn a_named_google_identity_rules_out_the_machines() {
    let rest = "disable_config_load=true disable_vm_metadata=true";
    let from_file = format!("bucket=lake credential_path=/key {rest}");
    assert_eq!(outcome("gs://lake", "google_service_account=/key", ""), from_file);
    assert_eq!(outcome("gs://lake", "", "GOOGLE_APPLICATION_CREDENTIALS=/key"), from_file);
    assert_eq!(
        outcome("gs://lake", "service_account_key={}", ""),
        format!("bucket=lake credential=e30= {rest}")
    );
}

#[test]
fn a_warning_has_the_nearest_name() {
    for (name, nearest) in [
        ("s3.acess-key", "s3.access-key"),
        ("aws_regoin", "aws_region"),
        ("secret_acces_key", "secret_access_key"),
        ("fs.oss.endpont", "fs.oss.endpoint"),
    ] {
        assert!(warning_if_unknown(name).unwrap().ends_with(&format!("{nearest:?}")), "{name}");
    }
    assert_eq!(warning_if_unknown("fs.s3a.bucket.other.access.key"), None);
    let of_another_service = outcome("s3://lake", "account_key=hunter2", "");
    assert!(
        of_another_service.starts_with("bucket=lake the store setting \"account_key\" is ignored for s3")
    );
}
