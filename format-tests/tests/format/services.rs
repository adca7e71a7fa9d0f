//! The URLs of Google's, Azure's and Alibaba's stores, against a loopback server that answers as they do.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use pagehop::{ParquetFile, ScanOptions, Storage, StorageOptions};

use crate::support::oracle::assert_same;
use crate::support::store::scan_in;
use crate::support::{assert_mentions, bulky, ids, matching, pages_of, write};

struct Service {
    scheme: &'static str,
    /// Dummy keys, which come before any that the machine has.
    settings: &'static [(&'static str, &'static str)],
    /// Where it asks for `dir/a b` in `lake`, and how its signature starts.
    path: &'static str,
    signature: &'static str,
    /// Whether it takes a range that counts from the file's end.
    reads_from_end: bool,
}

const SERVICES: [Service; 3] = [
    Service {
        scheme: "gs",
        settings: &[("token", "dummy"), ("disable_vm_metadata", "true"), ("disable_config_load", "true")],
        path: "/storage/v1/b/lake/o/dir%2Fa%20b",
        signature: "Bearer dummy",
        reads_from_end: true,
    },
    Service {
        scheme: "az",
        settings: &[("account_name", "dummy"), ("account_key", "ZHVtbXk=")],
        path: "/lake/dir/a%20b",
        signature: "SharedKey dummy:",
        reads_from_end: false,
    },
    Service {
        scheme: "oss",
        settings: &[("access_key_id", "dummy"), ("access_key_secret", "dummy"), ("addressing_style", "path")],
        path: "/lake/dir/a%20b",
        signature: "OSS dummy:",
        reads_from_end: true,
    },
];

/// The one file that a server has.
#[derive(Clone)]
struct Object {
    bytes: Bytes,
    version: u32,
}

struct Request {
    method: String,
    /// Without the query.
    path: String,
    header_lines: Vec<String>,
}

impl Request {
    /// `None` if the client hung up without one.
    fn read(client: &TcpStream) -> Option<Self> {
        let mut lines = BufReader::new(client).lines().map_while(Result::ok);
        let first_line = lines.next()?;
        let mut words = first_line.split([' ', '?']);
        let method = words.next()?.to_owned();
        let path = words.next()?.to_owned();
        let header_lines = lines.take_while(|line| !line.is_empty()).collect();
        Some(Self { method, path, header_lines })
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.header_lines.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }
}

struct Response {
    status: u16,
    content_range: Option<String>,
    body: Bytes,
}

impl Response {
    fn error(status: u16) -> Self {
        Self { status, content_range: None, body: Bytes::new() }
    }

    fn whole(body: Bytes) -> Self {
        Self { status: 200, content_range: None, body }
    }

    fn part(file: &Bytes, start: usize, end: usize) -> Self {
        let content_range = format!("bytes {start}-{}/{}", end - 1, file.len());
        Self { status: 206, content_range: Some(content_range), body: file.slice(start..end) }
    }
}

impl Service {
    /// Starts a server. Returns a storage that reaches it, and its file, which a test may replace.
    fn start(&'static self, file: &Bytes) -> (Storage, Arc<Mutex<Object>>) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let mut options = StorageOptions::new().set("endpoint", endpoint);
        for &(name, value) in self.settings {
            options = options.set(name, value);
        }

        let object = Arc::new(Mutex::new(Object { bytes: file.clone(), version: 0 }));
        let served = object.clone();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                self.serve(client, &served);
            }
        });
        (Storage::new(options), object)
    }

    fn serve(&self, mut client: TcpStream, object: &Mutex<Object>) {
        let Some(request) = Request::read(&client) else {
            return;
        };
        let Object { bytes, version } = object.lock().unwrap().clone();
        let etag = if self.scheme == "gs" { format!("v{version}") } else { format!("\"v{version}\"") };
        let response = self.respond(&request, &bytes, &etag);

        let mut head = format!("HTTP/1.1 {} X\r\nConnection: close\r\nETag: {etag}\r\n", response.status);
        if let Some(range) = response.content_range {
            head += &format!("Content-Range: {range}\r\n");
        }
        head += &format!("Content-Length: {}\r\n\r\n", response.body.len());
        let mut message = head.into_bytes();
        if request.method != "HEAD" {
            message.extend(&response.body);
        }
        // A client whose scan has failed may have hung up.
        let _ = client.write_all(&message);
    }

    fn respond(&self, request: &Request, file: &Bytes, etag: &str) -> Response {
        if !request.header("authorization").is_some_and(|given| given.starts_with(self.signature)) {
            return Response::error(403);
        }
        if request.path != self.path {
            return Response::error(404);
        }
        if request.header("if-match").is_some_and(|wanted| wanted != etag) {
            return Response::error(412);
        }
        let size = file.len();
        let number = |text: &str| text.parse::<usize>().unwrap();
        match request.header("range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-')) {
            Some(("", len)) if self.reads_from_end => Response::part(file, size - number(len), size),
            Some((first, last)) => Response::part(file, number(first), number(last) + 1),
            // Google's store describes a file in JSON, and the others in the answer to a HEAD.
            None if self.scheme == "gs" => {
                Response::whole(format!(r#"{{"size": "{size}", "etag": "{etag}"}}"#).into())
            }
            None => Response::whole(file.clone()),
        }
    }

    fn url(&self) -> String {
        format!("{}://lake/dir/a b", self.scheme)
    }
}

#[tokio::test]
async fn a_lookup_fetches_little_and_then_uses_the_cache() {
    let file = write(&bulky(20_000, 1), pages_of(1000).set_dictionary_enabled(false));
    for service in &SERVICES {
        let (storage, _) = service.start(&file);
        // Without reads from the end, opening a file for the first time takes one more request, for its size.
        let cold_requests = if service.reads_from_end { 5 } else { 6 };
        for (most_bytes, requests) in [(130_000, cold_requests), (1, 1)] {
            let (rows, metrics) = scan_in(&storage, service.url(), &matching("id = 5432")).await.unwrap();
            assert_eq!(ids(&rows), [5432], "{}", service.scheme);
            assert_eq!(metrics.requests, requests, "{}", service.scheme);
            assert!(metrics.bytes_read < most_bytes, "{}: {metrics:?}", service.scheme);
        }
    }
}

#[tokio::test]
async fn a_replaced_file_is_an_error_and_then_read_anew() {
    let old = bulky(5000, 1);
    let new = bulky(5000, 2);
    for service in &SERVICES {
        let (storage, object) = service.start(&write(&old, pages_of(1000)));
        let opened = ParquetFile::open_in(&storage, service.url()).await.unwrap();
        *object.lock().unwrap() = Object { bytes: write(&new, pages_of(1000)), version: 1 };
        let error = opened.scan(&ScanOptions::new()).unwrap().next_batch().unwrap_err();
        assert_mentions(error, "replaced or changed");
        let (rows, _) = scan_in(&storage, service.url(), &ScanOptions::new()).await.unwrap();
        assert_same(&rows, &new, service.scheme);
    }
}

#[tokio::test]
async fn a_missing_file_is_named() {
    for service in &SERVICES {
        let url = service.url() + "c";
        let (storage, _) = service.start(&Bytes::new());
        let error = ParquetFile::open_in(&storage, &url).await.unwrap_err();
        assert_eq!(error.file(), Some(&*url));
        assert_eq!(error.io_kind(), Some(ErrorKind::NotFound));
    }
}
