//! Commands on a URL, against a server on loopback.

use crate::folder::Folder;
use crate::server::{Response, Server};

/// Serves `file` as `/a file`, after turning the first request away.
fn serve(file: Vec<u8>) -> Server {
    let mut is_busy = true;
    Server::start(move |request| {
        if std::mem::take(&mut is_busy) {
            Response::new(503, "")
        } else if request.target == "/a%20file" {
            Response::of_file(request, &file).with("ETag", "\"1\"")
        } else {
            Response::new(404, "")
        }
    })
}

#[test]
fn a_url_is_read_by_range_with_retries_and_its_password_is_not_shown() {
    let folder = Folder::with_files();
    let url = serve(folder.read("ids.parquet")).url.replace("//", "//me:hunter2@");
    let rows =
        folder.ok(&format!("scan {url}/a%20file --where id=5 --format jsonl --max-gap 0 --stats stats"));
    assert_eq!(rows, "{\"id\":5}\n");

    let stats = folder.read_json("stats");
    assert_eq!(stats["requests"], 3);
    assert_eq!(stats["retries"], 1);
    assert!(stats["bytes_read"].as_u64().unwrap() < 75_000, "{stats}");

    let message = folder.fails(&format!("scan {url}/other.parquet"), 1, "pagehop: http://127.0.0.1:");
    assert!(!message.contains("hunter2"), "{message}");
}

/// Only on Linux does a variable say which certificates to trust.
#[cfg(target_os = "linux")]
#[test]
fn a_redirect_to_https_is_followed_if_the_certificate_is_trusted() {
    use std::sync::Arc;

    use rustls::pki_types::pem::PemObject;
    use rustls::pki_types::{CertificateDer, PrivateKeyDer};
    use rustls::{ServerConfig, ServerConnection, StreamOwned};

    // It is self-signed, for 127.0.0.1.
    let certificate = include_bytes!("tls/loopback.crt");
    let key = PrivateKeyDer::from_pem_slice(include_bytes!("tls/dummy.key")).unwrap();
    #[allow(deprecated, reason = "the provider that pagehop is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let chain = vec![CertificateDer::from_pem_slice(certificate).unwrap()];
    let config = Arc::new(builder.with_no_client_auth().with_single_cert(chain, key).unwrap());

    let folder = Folder::with_files();
    folder.write("trusted.crt", certificate);
    let file = folder.read("ids.parquet");
    let secure = Server::start_over(
        "https",
        move |client| StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), client),
        move |request| Response::of_file(request, &file),
    );
    let location = format!("{}/ids.parquet", secure.url);
    let plain = Server::start(move |_| Response::new(301, "").with("Location", &location));
    let mut command = folder.command(&format!("count {}/f --store token=hunter2 --where id<5", plain.url));
    command.env_clear();

    assert!(!command.output().unwrap().status.success());
    assert!(secure.take_requests().is_empty());

    let output = command.env("SSL_CERT_FILE", "trusted.crt").output().unwrap();
    assert_eq!(output.stdout, b"5\n", "{output:?}");
    assert!(secure.take_requests().iter().all(|request| request.header("authorization").is_empty()));
}
