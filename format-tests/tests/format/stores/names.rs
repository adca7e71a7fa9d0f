//! The object that is read is the one that was named, under any of its store's schemes.

use std::sync::mpsc;

use pagehop::ErrorKind;

use super::{BUCKET_SCHEMES, look_up, options, serve, url};
use crate::support::assert_mentions;
use crate::support::server::Server;

fn assert_all_ask_for(server: &Server, target: &str) {
    for request in server.take_requests() {
        assert_eq!(request.target, target);
    }
}

#[test]
fn the_path_of_a_web_url_is_sent_as_written() {
    let server = Server::start(serve);
    for (written, sent) in [
        ("refs%2Fconvert/f", "/refs%2Fconvert/f"),
        ("/a//f", "//a//f"),
        ("a=1+2/%FF%2525%20", "/a=1+2/%FF%2525%20"),
        ("é 100%#\\f ", "/%C3%A9%20100%25%23%5Cf%20"),
    ] {
        assert_eq!(look_up(options(&server), &url("http", &server, written)).unwrap(), [5500]);
        assert_all_ask_for(&server, sent);
    }
}

#[test]
fn a_key_that_would_be_tidied_into_another_is_refused() {
    let server = Server::start(serve);
    for scheme in BUCKET_SCHEMES {
        for key in ["a//f", "/f", "a/../f", "../other/f", "./f", " f", "f "] {
            let error = look_up(options(&server), &url(scheme, &server, key)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
            assert_mentions(error, "a key");
        }
    }
    assert!(server.take_requests().is_empty());

    assert_eq!(look_up(options(&server), "s3://lake/a%2F /..f").unwrap(), [5500]);
    assert_all_ask_for(&server, "/lake/a%252F%20/..f");
}

#[test]
fn hadoops_schemes_reach_their_services() {
    let server = Server::start(serve);
    for (origin, signature) in [
        ("s3a://lake", "AWS4"),
        ("s3n://lake", "AWS4"),
        ("abfs://lake", "SharedKey dummy:"),
        ("abfss://lake@dummy.dfs.core.windows.net", "SharedKey dummy:"),
        ("wasb://lake@dummy", "SharedKey dummy:"),
        ("wasbs://lake@dummy.blob.core.windows.net", "SharedKey dummy:"),
    ] {
        assert_eq!(look_up(options(&server), &format!("{origin}/dir/f")).unwrap(), [5500]);
        let request = &server.take_requests()[0];
        assert_eq!(request.target, "/lake/dir/f");
        assert!(request.header("authorization").starts_with(signature), "{origin}");
    }
}

#[test]
fn each_setting_that_is_ignored_gets_one_warning_without_its_value() {
    let server = Server::start(serve);
    let (sender, warnings) = mpsc::channel();
    let options = options(&server)
        .set("s3.sesion.token", "hunter2")
        .set("sas_token", "hunter2")
        .on_warning(move |warning| sender.send(warning.to_owned()).unwrap());
    assert_eq!(look_up(options, "s3://lake/f").unwrap(), [5500]);

    let warnings: Vec<String> = warnings.try_iter().collect();
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert_mentions(&warnings[0], "the nearest name is \"s3.session.token\"");
    assert_mentions(&warnings[1], "\"sas_token\" is ignored for s3");
    assert!(!warnings.concat().contains("hunter2"));
}
