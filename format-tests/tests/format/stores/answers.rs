//! Answers with the wrong bytes, too few of them, or another place to ask.

use std::ops::Range;

use opendal_http_transport_reqwest::ReqwestTransport;
use pagehop::opendal::{HttpTransporter, Operator, services};
use pagehop::{ParquetFile, Storage, StorageOptions};

use super::{FILE, SCHEMES, look_up, options, serve, url};
use crate::support::assert_mentions;
use crate::support::server::{Request, Response, Server};

/// A server that answers ranges with `odd`, unless that gives `None`.
fn server_with(mut odd: impl FnMut(Range<usize>) -> Option<Response> + Send + 'static) -> Server {
    Server::start(move |request| {
        request.range(FILE.len()).and_then(&mut odd).unwrap_or_else(|| serve(request))
    })
}

/// Gives the file's first page for any other, and says so.
fn first_page(range: Range<usize>) -> Option<Response> {
    (range.end < FILE.len() / 2).then(|| Response::part(&FILE, 4..4 + range.len()))
}

#[test]
fn another_range_than_was_asked_for_is_an_error() {
    type Odd = fn(Range<usize>) -> Option<Response>;
    let cases: [(Odd, &str); 5] = [
        (first_page, "Content-Range is 4.."),
        (|range| Some(Response::part(&FILE, range.start - 1..range.end - 1)), "Content-Range is"),
        (|range| Some(Response::new(206, &FILE[range])), "no Content-Range"),
        (|_| Some(Response::new(200, &FILE[..])), "ignores the range"),
        (
            |range| {
                let without_size = format!("bytes {}-{}/*", range.start, range.end - 1);
                Some(Response::new(206, &FILE[range]).with("Content-Range", without_size))
            },
            "the file's size",
        ),
    ];
    for scheme in SCHEMES {
        for (odd, cause) in cases {
            let server = server_with(odd);
            assert_mentions(look_up(options(&server), &url(scheme, &server, "f")).unwrap_err(), cause);
        }
    }
}

#[test]
fn the_ranges_of_an_engines_own_operator_are_checked_too() {
    #[allow(deprecated, reason = "the provider that pagehop is built with")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let server = server_with(first_page);
    let operator = Operator::new(services::Http::default().endpoint(&server.url)).unwrap();
    let transport = HttpTransporter::new(ReqwestTransport::default());
    let context = operator.base_context().with_http_transport(transport);
    let options = StorageOptions::new().store(operator.with_context(context));
    assert_mentions(look_up(options, "f").unwrap_err(), "Content-Range");
}

#[test]
fn a_whole_file_is_the_right_answer_to_a_range_that_covers_it() {
    let server = server_with(|_| Some(Response::new(200, &FILE[..])));
    let storage = Storage::new(options(&server).tail_size(8 << 20));
    assert_eq!(ParquetFile::open_in(&storage, "s3://lake/f").wait().unwrap().row_count(), 10_000);
}

#[test]
fn timeouts_and_cut_bodies_are_tried_again() {
    let failures: [fn(Range<usize>) -> Response; 2] =
        [|_| Response::new(408, ""), |range| Response::part(&FILE, range).cut()];
    for scheme in SCHEMES {
        for failure in failures {
            let mut seen = Vec::new();
            let server = server_with(move |range| {
                let is_new = !seen.contains(&range);
                seen.push(range.clone());
                is_new.then(|| failure(range))
            });
            assert_eq!(look_up(options(&server), &url(scheme, &server, "f")).unwrap(), [5500], "{scheme}");
        }
    }
}

fn redirect_to(target: &Server, status: u16) -> impl FnMut(&Request) -> Response + use<> {
    let location = format!("{}/moved", target.url);
    move |_| Response::new(status, "").with("Location", &location)
}

#[test]
fn a_redirect_to_another_server_carries_no_credentials() {
    for (scheme, status) in SCHEMES.into_iter().zip([307, 302, 308, 303, 301]) {
        let target = Server::of_file(FILE.clone());
        let server = Server::start(redirect_to(&target, status));
        let options = options(&server)
            .set("s3.session.token", "dummy")
            .set("fs.oss.securityToken", "dummy")
            .set("username", "dummy");
        let file = ParquetFile::open_in(&Storage::new(options), url(scheme, &server, "f")).wait().unwrap();
        assert_eq!(file.row_count(), 10_000);

        assert_ne!(server.take_requests()[0].header("authorization"), "", "{scheme}");
        for (name, _) in target.take_requests().into_iter().flat_map(|request| request.headers) {
            assert!(matches!(name.as_str(), "host" | "accept" | "range"), "{scheme}: {name}");
        }
    }
}

#[test]
fn a_redirect_within_a_server_keeps_its_credentials_and_a_loop_ends() {
    let server = Server::start(|request| match request.target.as_str() {
        "/old" => Response::new(302, "").with("Location", "new"),
        "/new" if request.header("authorization") == "Bearer dummy" => Response::of_file(request, &FILE),
        _ => Response::new(302, "").with("Location", "/loop"),
    });
    let options = StorageOptions::new().set("token", "dummy");
    assert_eq!(look_up(options.clone(), &url("http", &server, "old")).unwrap(), [5500]);
    assert_mentions(look_up(options, &url("http", &server, "loop")).unwrap_err(), "redirects more than");
}

#[test]
fn s3_is_asked_again_in_the_region_that_it_names() {
    let is_for_frankfurt = |request: &Request| request.header("authorization").contains("/eu-central-1/s3/");
    for status in [301, 307, 400] {
        let server = Server::start(move |request| {
            if is_for_frankfurt(request) {
                return Response::of_file(request, &FILE);
            }
            Response::new(status, "").with("x-amz-bucket-region", "eu-central-1")
        });
        assert_eq!(look_up(options(&server).retries(0), "s3://lake/f").unwrap(), [5500]);
        assert_eq!(server.take_requests().iter().filter(|request| !is_for_frankfurt(request)).count(), 1);
    }

    let server = Server::start(|_| Response::new(301, "").with("x-amz-bucket-region", "eu-central-1"));
    assert_mentions(look_up(options(&server), "s3://lake/f").unwrap_err(), "region eu-central-1");
    assert_eq!(server.take_requests().len(), 2);
}
