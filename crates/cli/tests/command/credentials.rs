//! S3's identity and region from variables and profiles. One mock on loopback is the store and every issuer.

use std::collections::BTreeSet;

use serde_json::json;

use crate::folder::{Folder, assert_mentions};
use crate::server::{Request, Response, Server};

const EXPIRY: &str = "2099-01-01T00:00:00Z";
const ROLE: &str = "arn:minio:iam:::role/reader";
const KEYS_IN_VARIABLES: [(&str, &str); 2] =
    [("AWS_ACCESS_KEY_ID", "variable"), ("AWS_SECRET_ACCESS_KEY", "dummy")];

struct Machine {
    folder: Folder,
    server: Server,
}

impl Machine {
    /// Its issuers answer their first `outages` requests with 503.
    fn new(config: &str, mut outages: usize) -> Self {
        let folder = Folder::with_files();
        folder.write(".aws/config", config.replace("ROLE", ROLE));
        folder.write("keys.json", keys("process").to_string());
        folder.write("token", "dummy");
        let file = folder.read("odd.parquet");
        let server = Server::start(move |request| {
            if request.target == "/lake/f" {
                return Response::of_file(request, &file);
            }
            if outages > 0 {
                outages -= 1;
                return Response::new(503, "");
            }
            Response::new(200, issue(request))
        });
        Self { folder, server }
    }

    /// The key and region by which the file was read, or the error.
    fn signer(&self, flags: &str, variables: &[(&str, &str)]) -> Result<String, String> {
        let mut command = self.folder.command(format!("count s3://lake/f {flags}").trim_end());
        command.env_clear().env("HOME", self.folder.path("")).env("PATH", "/usr/bin:/bin");
        command
            .env("AWS_ENDPOINT_URL", &self.server.url)
            .env("AWS_EC2_METADATA_SERVICE_ENDPOINT", &self.server.url);
        let output = command.envs(variables.iter().copied()).output().unwrap();
        let requests = self.server.take_requests();
        let signers: BTreeSet<_> =
            requests.iter().filter(|request| request.target == "/lake/f").map(signer_of).collect();
        if !output.status.success() {
            assert!(requests.is_empty(), "another identity was tried: {requests:?}");
            return Err(String::from_utf8(output.stderr).unwrap());
        }
        assert_eq!(output.stdout, b"3\n");
        Ok(Vec::from_iter(signers).join(" and "))
    }
}

/// `KEY in REGION`.
fn signer_of(request: &Request) -> String {
    let (_, credential) = request.header("authorization").split_once("Credential=").unwrap();
    let parts: Vec<&str> = credential.split('/').collect();
    format!("{} in {}", parts[0], parts[2])
}

fn keys(id: &str) -> serde_json::Value {
    json!({
        "Version": 1, "Code": "Success", "AccessKeyId": id, "SecretAccessKey": "dummy", "Token": "dummy",
        "Expiration": EXPIRY,
    })
}

/// A role's key tells who took it on.
fn issue(request: &Request) -> String {
    let (action, asker) = match request.target.as_str() {
        "/container" => return keys("container").to_string(),
        "/latest/api/token" | "/latest/meta-data/iam/security-credentials/" => return "dummy".to_owned(),
        "/latest/meta-data/iam/security-credentials/dummy" => return keys("instance").to_string(),
        _ if request.body.contains("WebIdentityToken=dummy") => {
            ("AssumeRoleWithWebIdentity", "token".to_owned())
        }
        _ => ("AssumeRole", signer_of(request).split(' ').next().unwrap().to_owned()),
    };
    format!(
        "<{action}Response><{action}Result><Credentials><AccessKeyId>role_taken_by_{asker}</AccessKeyId>\
         <SecretAccessKey>dummy</SecretAccessKey><SessionToken>dummy</SessionToken>\
         <Expiration>{EXPIRY}</Expiration></Credentials></{action}Result></{action}Response>"
    )
}

const PROFILES: &str = "
[default]
region = eu-west-1
[profile keys]
region = eu-north-1
aws_access_key_id = profile
aws_secret_access_key = dummy
[profile process]
credential_process = cat keys.json
[profile role]
role_arn = ROLE
source_profile = process
[profile chain]
role_arn = ROLE
source_profile = role
[profile machine]
role_arn = ROLE
credential_source = Ec2InstanceMetadata
[profile web]
role_arn = ROLE
web_identity_token_file = token
[profile slow]
credential_process = sh -c \"echo >> runs; sleep 11; cat keys.json\"
[profile failing]
credential_process = sh -c \"echo hunter2; echo hunter2 >&2; exit 3\"
[profile absent]
credential_process = ./hunter2
[profile garbled]
credential_process = echo hunter2
[profile mfa]
role_arn = ROLE
source_profile = keys
mfa_serial = hunter2
[profile cycle]
role_arn = ROLE
source_profile = cycle
[profile lost]
role_arn = ROLE
web_identity_token_file = hunter2
";

#[test]
fn a_profile_gives_its_region_keys_process_or_role() {
    let machine = Machine::new(PROFILES, 0);
    for (profile, signer) in [
        ("default", "instance in eu-west-1"),
        ("keys", "profile in eu-north-1"),
        ("process", "process in us-east-1"),
        ("role", "role_taken_by_process in us-east-1"),
        ("chain", "role_taken_by_role_taken_by_process in us-east-1"),
        ("machine", "role_taken_by_instance in us-east-1"),
        ("web", "role_taken_by_token in us-east-1"),
    ] {
        assert_eq!(machine.signer("", &[("AWS_PROFILE", profile)]).unwrap(), signer);
    }
}

#[test]
fn a_process_that_outlasts_a_request_is_run_once() {
    let machine = Machine::new(PROFILES, 0);
    assert_eq!(machine.signer("--store profile=slow", &[]).unwrap(), "process in us-east-1");
    assert_eq!(machine.folder.read("runs").len(), 1);
}

#[test]
fn settings_come_before_variables_and_those_before_the_profile() {
    let machine = Machine::new(PROFILES, 0);
    let variables =
        [&KEYS_IN_VARIABLES[..], &[("AWS_PROFILE", "keys"), ("AWS_REGION", "sa-east-1")]].concat();
    for (flags, signer) in [
        ("", "variable in sa-east-1"),
        ("--store profile=process", "process in sa-east-1"),
        ("--store s3.access-key=given --store s3.secret-key=dummy --store aws_region=r", "given in r"),
        (&format!("--store role_arn={ROLE}"), "role_taken_by_variable in sa-east-1"),
        ("--store access_key_id= --store role_arn=", "variable in sa-east-1"),
        (
            "--store fs.s3a.aws.credentials.provider=a.InstanceProfileCredentialsProvider",
            "instance in sa-east-1",
        ),
    ] {
        assert_eq!(machine.signer(flags, &variables).unwrap(), signer);
    }
}

#[test]
fn an_identity_that_fails_is_named_and_no_other_takes_its_place() {
    let machine = Machine::new(PROFILES, 0);
    for (profile, cause) in [
        ("failing", "credential_process (it ended with the status 3)"),
        ("absent", "credential_process (it cannot be run"),
        ("garbled", "credential_process (its answer cannot be used)"),
        ("mfa", "role_arn with mfa_serial is not supported"),
        ("cycle", "is its own source"),
        ("lost", "role_arn with a web identity"),
        ("misspelt", "the AWS profile \"misspelt\" is missing"),
    ] {
        let error = machine.signer(&format!("--store profile={profile}"), &KEYS_IN_VARIABLES).unwrap_err();
        assert_mentions(&error, cause);
        assert!(!error.contains("hunter2"), "{error}");
    }
    let error = machine.signer("", &[("AWS_EC2_METADATA_DISABLED", "true")]).unwrap_err();
    assert_mentions(&error, "no usable credentials");
}

#[test]
fn the_issuer_of_a_container_or_an_instance_is_asked_again() {
    let machine = Machine::new("", 2);
    let url = format!("{}/container", machine.server.url);
    assert_eq!(
        machine.signer("", &[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &url)]).unwrap(),
        "container in us-east-1"
    );
    assert_eq!(Machine::new("", 2).signer("", &[]).unwrap(), "instance in us-east-1");
}
