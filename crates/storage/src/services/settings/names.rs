//! The names of each service's settings, as OpenDAL, Paimon, Hadoop and Polars spell them.
//!
//! A name is one of the service's prefixes, or none, and then a spelling. Neither the letter case of a spelling
//! matters, nor the dots, dashes and underscores in it.

use super::Service;

/// What a setting's value means.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    /// It is the value of the setting that the first spelling names.
    Text,
    /// The same, and it is true or false.
    Flag,
    /// It is true or false, and this setting has the other value.
    Opposite(&'static str),
    /// It chooses how to sign in.
    AuthType,
    /// It chooses an identity in a way that pagehop lacks. Ignoring it would mean using another identity.
    Refused,
    /// It has no bearing on pagehop's reads.
    Ignored,
}

use Meaning::{AuthType, Flag, Ignored, Opposite, Refused, Text};

/// A meaning with its spellings.
pub(super) type Setting = (Meaning, &'static [&'static str]);

pub(super) struct Names {
    pub(super) service: Service,
    /// The first that matches is taken, so a prefix comes before any shorter one that it begins with.
    pub(super) prefixes: &'static [&'static str],
    own: &'static [Setting],
}

impl Names {
    pub(super) fn settings(&self) -> impl Iterator<Item = &'static Setting> + use<> {
        self.own.iter().chain(COMMON)
    }
}

pub(super) const SERVICES: [Names; 5] = [
    Names {
        service: Service::S3,
        prefixes: &["s3.", "fs.s3a.", "aws_", "s3a.", "fs.s3.", "fs.s3n."],
        own: S3,
    },
    Names {
        service: Service::Gcs,
        prefixes: &["fs.gs.", "gs.", "gcs.", "google_", "google.cloud."],
        own: GCS,
    },
    Names {
        service: Service::Azblob,
        prefixes: &["fs.azure.", "azure.", "azure_storage_", "azure_"],
        own: AZURE,
    },
    Names { service: Service::Oss, prefixes: &["fs.oss.", "oss.", "oss_"], own: OSS },
    Names { service: Service::Http, prefixes: &[], own: HTTP },
];

const COMMON: &[Setting] = &[
    (Text, &["endpoint", "endpoint_url", "endpoint_override"]),
    (Text, &["root"]),
    (Ignored, &["allow_http", "impl", "bucket", "bucket_name"]),
];

const ANONYMOUS: Setting = (Flag, &["skip_signature", "allow_anonymous", "anonymous", "anon"]);

/// OpenDAL's, for writing and deleting.
const FOR_WRITING: Setting = (
    Ignored,
    &[
        "batch_max_operations",
        "checksum_algorithm",
        "default_acl",
        "default_storage_class",
        "delete_max_size",
        "disable_stat_with_override",
        "disable_write_with_if_match",
        "enable_versioning",
        "enable_write_with_append",
        "predefined_acl",
        "presign_addressing_style",
        "presign_endpoint",
        "server_side_encryption",
        "server_side_encryption_aws_kms_key_id",
        "server_side_encryption_key_id",
        "sse_kms_key_id",
    ],
);

const S3: &[Setting] = &[
    (Text, &["access_key_id", "access-key", "access.key", "awsAccessKeyId", "key"]),
    (
        Text,
        &["secret_access_key", "secret-key", "secret.key", "awsSecretAccessKey", "accessKeySecret", "secret"],
    ),
    (Text, &["session_token", "session.token", "securityToken", "token"]),
    (Text, &["region", "endpoint.region", "region_name"]),
    (Text, &["default_region"]),
    (Text, &["endpoint", "endpoint_url_s3"]),
    (Text, &["profile", "profile_name"]),
    (Text, &["role_arn", "assumed.role.arn"]),
    (Text, &["role_session_name", "assumed.role.session.name", "session_name"]),
    (Text, &["external_id", "assumed.role.external.id"]),
    (Text, &["assume_role_duration_seconds"]),
    (Text, &["assume_role_session_tags"]),
    (Text, &["sts_endpoint", "assumed.role.sts.endpoint", "endpoint_url_sts"]),
    (Text, &["web_identity_token_file"]),
    (Text, &["server_side_encryption_customer_algorithm"]),
    (Text, &["server_side_encryption_customer_key", "sse_customer_key_base64"]),
    (Text, &["server_side_encryption_customer_key_md5"]),
    (Flag, &["enable_virtual_host_style", "virtual_hosted_style_request", "force_virtual_addressing"]),
    (Opposite("enable_virtual_host_style"), &["path.style.access"]),
    (Flag, &["use_ssl", "connection.ssl.enabled"]),
    (Flag, &["enable_request_payer", "request_payer", "requester.pays.enabled"]),
    (Flag, &["disable_config_load"]),
    (Flag, &["disable_ec2_metadata", "ec2_metadata_disabled"]),
    (Flag, &["disable_list_objects_v2"]),
    (AuthType, &["aws.credentials.provider"]),
    // Settings may come from a catalog, and so must not be able to run a program.
    (Refused, &["credential_process"]),
    (
        Refused,
        &["container_credentials_full_uri", "container_credentials_relative_uri", "assumed.role.policy"],
    ),
    ANONYMOUS,
    FOR_WRITING,
];

const GCS: &[Setting] = &[
    (Text, &["credential", "service_account_key"]),
    (Text, &["credential_path", "application_credentials", "auth.service.account.json.keyfile"]),
    (Text, &["service_account", "service_account_path"]),
    (Text, &["token", "bearer_token"]),
    (Text, &["scope"]),
    (Text, &["endpoint", "storage.root.url", "base_url"]),
    (Flag, &["disable_config_load"]),
    (Flag, &["disable_vm_metadata"]),
    (AuthType, &["auth.type"]),
    (
        Refused,
        &["auth.service.account.private.key", "auth.impersonation.service.account", "auth.refresh.token"],
    ),
    (Ignored, &["project.id"]),
    ANONYMOUS,
    FOR_WRITING,
];

const AZURE: &[Setting] = &[
    (Text, &["account_name"]),
    (Text, &["account_key", "access_key", "master_key"]),
    (Text, &["sas_token", "sas_key", "sas.fixed.token"]),
    (Text, &["encryption_key"]),
    (Text, &["encryption_key_sha256"]),
    (Text, &["encryption_algorithm"]),
    (AuthType, &["account.auth.type"]),
    (Refused, &["client_id", "client_secret", "tenant_id", "bearer_token", "connection_string"]),
    (Refused, &["account.oauth2.client.id", "account.oauth2.client.secret", "federated_token_file"]),
    (Ignored, &["container", "container_name"]),
    ANONYMOUS,
    FOR_WRITING,
];

const OSS: &[Setting] = &[
    (Text, &["access_key_id", "accessKeyId"]),
    (Text, &["access_key_secret", "accessKeySecret", "secret_access_key"]),
    (Text, &["security_token", "securityToken", "session_token"]),
    (Text, &["addressing_style"]),
    (Text, &["role_arn"]),
    (Text, &["role_session_name"]),
    (Text, &["external_id"]),
    (Text, &["sts_endpoint"]),
    (Text, &["oidc_provider_arn"]),
    (Text, &["oidc_token_file"]),
    (Flag, &["use_ssl", "connection.secure.enabled"]),
    (AuthType, &["credentials.provider"]),
    (Ignored, &["region"]),
    ANONYMOUS,
    FOR_WRITING,
];

const HTTP: &[Setting] = &[(Text, &["username"]), (Text, &["password"]), (Text, &["token"])];

/// The values of an [`AuthType`] that mean signing nothing. Hadoop's classes are without their package.
pub(super) const ANONYMOUS_AUTH_TYPES: [&str; 2] = ["AnonymousAWSCredentialsProvider", "UNAUTHENTICATED"];

/// Those that mean the other settings, or sources in the usual chain.
pub(super) const USUAL_AUTH_TYPES: [&str; 18] = [
    "AliyunCredentialsProvider",
    "APPLICATION_DEFAULT",
    "AssumedRoleCredentialProvider",
    "COMPUTE_ENGINE",
    "ContainerCredentialsProvider",
    "DefaultAWSCredentialsProviderChain",
    "DefaultCredentialsProvider",
    "EnvironmentVariableCredentialsProvider",
    "IAMInstanceCredentialsProvider",
    "InstanceProfileCredentialsProvider",
    "ProfileCredentialsProvider",
    "SAS",
    "SERVICE_ACCOUNT_JSON_KEYFILE",
    "SharedKey",
    "SimpleAWSCredentialsProvider",
    "TemporaryAWSCredentialsProvider",
    "WebIdentityTokenCredentialsProvider",
    "WebIdentityTokenFileCredentialsProvider",
];
