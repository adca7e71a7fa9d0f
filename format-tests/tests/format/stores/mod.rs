//! Stores that misbehave, and the ways to name and reach one. Every server is a mock on loopback.

mod answers;
mod issuers;
mod lifetimes;
mod listings;
mod mounts;
mod names;

use std::sync::LazyLock;

use bytes::Bytes;
use pagehop::{ParquetFile, Result, ScanOptions, Storage, StorageOptions};

use crate::support::server::{Request, Response, Server};
use crate::support::{bulky, ids, pages_of, try_scan, write};

const BUCKET_SCHEMES: [&str; 4] = ["s3", "gs", "az", "oss"];
const SCHEMES: [&str; 5] = ["s3", "gs", "az", "oss", "http"];

/// Far longer than the tail, with pages of `id` that are alike in all but their values.
static FILE: LazyLock<Bytes> =
    LazyLock::new(|| write(&bulky(10_000, 1), pages_of(1000).set_dictionary_enabled(false)));

/// The mock as every service's endpoint, and dummy keys, which come before any that the machine has.
fn options(server: &Server) -> StorageOptions {
    let settings = [
        ("s3.access-key", "dummy"),
        ("s3.secret-key", "dummy"),
        ("s3.region", "us-east-1"),
        ("aws_disable_ec2_metadata", "true"),
        ("gcs.token", "dummy"),
        ("azure_storage_account_name", "dummy"),
        ("azure_storage_account_key", "ZHVtbXk="),
        ("fs.oss.accessKeyId", "dummy"),
        ("fs.oss.accessKeySecret", "dummy"),
        ("fs.oss.addressing_style", "path"),
    ];
    let mut options = StorageOptions::new().set("endpoint", &server.url).retries(3);
    for (name, value) in settings {
        options = options.set(name, value);
    }
    options
}

/// The right answer to a request for [`FILE`], from any service.
fn serve(request: &Request) -> Response {
    // Google's store describes a file in JSON, and the others in the answer to a HEAD.
    if request.method == "GET" && request.header("range").is_empty() {
        return Response::new(200, format!(r#"{{"size": "{}"}}"#, FILE.len()));
    }
    Response::of_file(request, &FILE)
}

fn url(scheme: &str, server: &Server, path: &str) -> String {
    match scheme {
        "http" => format!("{}/{path}", server.url),
        _ => format!("{scheme}://lake/{path}"),
    }
}

fn row_5500() -> ScanOptions {
    ScanOptions::new().columns(["id"]).rows(std::iter::once(5500..5501))
}

/// The `id` in row 5,500 of the file at `url`.
fn look_up(options: StorageOptions, url: &str) -> Result<Vec<i64>> {
    let file = ParquetFile::open_in(&Storage::new(options), url).wait()?;
    Ok(ids(&try_scan(&file, &row_5500())?.0))
}
