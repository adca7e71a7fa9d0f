//! Listings in pages that repeat, overlap or are cut.

use std::io;

use pagehop::store::Entry;
use pagehop::{Dataset, DatasetOptions, Storage};

use super::{BUCKET_SCHEMES, options};
use crate::support::assert_mentions;
use crate::support::server::{Request, Response, Server};

const TIME: &str = "2026-01-01T00:00:00Z";

/// A page of the folder `dir` in the service's format. An empty `next` token ends the listing.
fn page(scheme: &str, names: &[&str], next: &str) -> Response {
    let each = |entry: &dyn Fn(&str) -> String| names.iter().map(|name| entry(name)).collect::<Vec<_>>();
    let body = match scheme {
        "gs" => {
            let items =
                each(&|name| format!(r#"{{"name": "dir/{name}", "size": "9", "updated": "{TIME}"}}"#));
            let token =
                if next.is_empty() { String::new() } else { format!(r#""nextPageToken": "{next}","#) };
            format!(r#"{{{token} "items": [{}]}}"#, items.join(","))
        }
        "az" => {
            let blobs = each(&|name| azure_blob(name, 9)).concat();
            format!(
                "<EnumerationResults><Blobs>{blobs}</Blobs><NextMarker>{next}</NextMarker></EnumerationResults>"
            )
        }
        _ => {
            let keys = each(&|name| {
                format!(
                    "<Contents><Key>dir/{name}</Key><Size>9</Size><ETag>1</ETag>\
                     <LastModified>{TIME}</LastModified></Contents>"
                )
            });
            format!(
                "<ListBucketResult><IsTruncated>{}</IsTruncated>\
                 <NextContinuationToken>{next}</NextContinuationToken>{}</ListBucketResult>",
                !next.is_empty(),
                keys.concat()
            )
        }
    };
    Response::new(200, body)
}

fn azure_blob(name: &str, size: u64) -> String {
    format!(
        "<Blob><Name>dir/{name}</Name><Properties><Content-Length>{size}</Content-Length>\
         <Last-Modified>Thu, 01 Jan 2026 00:00:00 GMT</Last-Modified></Properties></Blob>"
    )
}

/// Empty for the first page.
fn token(request: &Request) -> &str {
    let mut pairs = request.target.split(['?', '&']).filter_map(|pair| pair.split_once('='));
    let found = pairs.find(|(name, _)| matches!(*name, "continuation-token" | "pageToken" | "marker"));
    found.map_or("", |(_, token)| token)
}

fn list(scheme: &str, server: &Server) -> io::Result<Vec<Entry>> {
    pollster::block_on(Storage::new(options(server)).list(format!("{scheme}://lake/dir")))
}

#[test]
fn a_listing_that_would_never_end_is_an_error() {
    /// From a request's token to its page's names and next token.
    type Pages = fn(&str) -> (&'static [&'static str], String);
    let endless: [Pages; 3] = [
        |_| (&["a"], "same".to_owned()),
        |token| (&[], if token == "one" { "two" } else { "one" }.to_owned()),
        |token| (&["a", "b"], format!("{token}x")),
    ];
    for scheme in BUCKET_SCHEMES {
        for pages in endless {
            let server = Server::start(move |request| {
                let (names, next) = pages(token(request));
                page(scheme, names, &next)
            });
            assert_mentions(list(scheme, &server).unwrap_err(), "repeats a page");
            assert!(server.take_requests().len() <= 4, "{scheme}");
        }
    }
}

#[test]
fn pages_may_be_empty_overlap_or_be_cut() {
    for scheme in BUCKET_SCHEMES {
        let mut has_cut = false;
        let server = Server::start(move |request| match token(request) {
            "" => page(scheme, &["a", "b"], "one"),
            "one" => page(scheme, &[], "two"),
            _ if std::mem::replace(&mut has_cut, true) => page(scheme, &["b", "c"], ""),
            _ => page(scheme, &["b", "c"], "").cut(),
        });
        assert_eq!(list(scheme, &server).unwrap(), ["a", "b", "c"].map(|name| Entry::file(name, 9)));
    }
}

#[test]
fn azures_marks_of_folders_are_folders() {
    let server = Server::start(|request| {
        if request.method == "HEAD" {
            return Response::new(200, "").with("x-ms-meta-hdi_isfolder", "true");
        }
        let blobs = [azure_blob("empty", 0), azure_blob("full", 0)].concat();
        let prefix = "<BlobPrefix><Name>dir/full/</Name></BlobPrefix>";
        let body =
            format!("<EnumerationResults><Blobs>{blobs}{prefix}</Blobs><NextMarker/></EnumerationResults>");
        Response::new(200, body)
    });
    assert_eq!(list("az", &server).unwrap(), ["empty", "full"].map(Entry::folder));
}

#[test]
fn a_dataset_with_an_empty_name_in_a_key_is_refused() {
    let prefix = "<CommonPrefixes><Prefix>dir//</Prefix></CommonPrefixes>";
    let body = format!("<ListBucketResult><IsTruncated>false</IsTruncated>{prefix}</ListBucketResult>");
    let server = Server::start(move |_| Response::new(200, body.clone()));
    let storage = Storage::new(options(&server));
    let error = Dataset::open_in(&storage, ["s3://lake/dir/"], &DatasetOptions::new()).wait().unwrap_err();
    assert_mentions(error, "keys with \"//\"");
}

#[test]
fn a_page_that_is_no_listing_does_not_end_the_folder() {
    for scheme in ["s3", "az", "oss"] {
        let server = Server::start(move |request| {
            if request.target.contains("=second") {
                Response::new(200, "<Error><Code>InternalError</Code></Error>")
            } else {
                page(scheme, &["a"], "second")
            }
        });
        let storage = Storage::new(options(&server).retries(1));
        let error = pollster::block_on(storage.list(format!("{scheme}://lake/dir"))).unwrap_err();
        assert_mentions(error, "no listing");
    }
}
