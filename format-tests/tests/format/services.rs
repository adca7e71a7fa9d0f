//! The URLs of Google's, Azure's and Alibaba's stores, against a loopback server that answers as they do.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use pagehop::{ParquetFile, ScanOptions, Storage, StorageOptions};

use crate::support::oracle::assert_same;
use crate::support::store::scan_in;
use crate::support::{bulky, ids, matching, pages_of, write};

struct Service {
    scheme: &'static str,
    /// Dummy keys, which come before any that the machine has.
    settings: &'static [(&'static str, &'static str)],
    /// Where it asks for `dir/a b` in `lake`, and how its signature starts.
    path: &'static str,
    signature: &'static str,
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

/// The one file, and how often it has been replaced.
type Content = Arc<Mutex<(Bytes, u32)>>;

impl Service {
    fn start(&'static self, file: &Bytes) -> (Storage, Content) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let options =
            StorageOptions::new().set("endpoint", format!("http://{}", listener.local_addr().unwrap()));
        let content = Content::new((file.clone(), 0).into());
        let served = content.clone();
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|client| self.answer(client, &served))
        });
        (
            Storage::new(
                self.settings.iter().fold(options, |options, &(name, value)| options.set(name, value)),
            ),
            content,
        )
    }

    fn answer(&self, mut client: TcpStream, content: &Content) {
        let lines = BufReader::new(&client).lines().map_while(Result::ok);
        let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
        let Some((method, target)) = head.first().and_then(|line| line.rsplit_once(' ')?.0.split_once(' '))
        else {
            return;
        };
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let (file, version) = content.lock().unwrap().clone();
        let (size, etag) =
            (file.len(), if self.scheme == "gs" { format!("v{version}") } else { format!("\"v{version}\"") });
        let part = |start: usize, end: usize| {
            (206, format!("Content-Range: bytes {start}-{}/{size}\r\n", end - 1), file.slice(start..end))
        };
        let whole = |status, body| (status, String::new(), body);
        let (status, headers, body) =
            match header("range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-')) {
                _ if !header("authorization").is_some_and(|given| given.starts_with(self.signature)) => {
                    whole(403, Bytes::new())
                }
                _ if target.split('?').next() != Some(self.path) => whole(404, Bytes::new()),
                _ if header("if-match").is_some_and(|wanted| wanted != etag) => whole(412, Bytes::new()),
                Some(("", len)) if self.reads_from_end => part(size - len.parse::<usize>().unwrap(), size),
                Some((first, last)) => part(first.parse().unwrap(), last.parse::<usize>().unwrap() + 1),
                None if self.scheme == "gs" => {
                    whole(200, format!(r#"{{"size": "{size}", "etag": "{etag}"}}"#).into())
                }
                None => whole(200, file.clone()),
            };
        let len = body.len();
        let head = format!(
            "HTTP/1.1 {status} X\r\nConnection: close\r\nETag: {etag}\r\nContent-Length: {len}\r\n{headers}\r\n"
        );
        drop(client.write_all(&[head.as_bytes(), if method == "HEAD" { &[] } else { &body }].concat()));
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
        for (most_bytes, requests) in [(130_000, 5 + u64::from(!service.reads_from_end)), (65_000, 5)] {
            let (rows, metrics) = scan_in(&storage, service.url(), &matching("id = 5432")).await.unwrap();
            assert_eq!((ids(&rows), metrics.requests), (vec![5432], requests), "{}", service.scheme);
            assert!(metrics.bytes_read < most_bytes, "{}: {metrics:?}", service.scheme);
        }
    }
}

#[tokio::test]
async fn a_replaced_file_is_an_error_and_then_read_anew() {
    let [old, new] = [1, 2].map(|seed| bulky(5000, seed));
    for service in &SERVICES {
        let (storage, content) = service.start(&write(&old, pages_of(1000)));
        let opened = ParquetFile::open_in(&storage, service.url()).await.unwrap();
        *content.lock().unwrap() = (write(&new, pages_of(1000)), 1);
        let error = opened.scan(&ScanOptions::new()).unwrap().next_batch().unwrap_err();
        assert!(error.to_string().contains("replaced or changed"), "{error}");
        assert_same(
            &scan_in(&storage, service.url(), &ScanOptions::new()).await.unwrap().0,
            &new,
            service.scheme,
        );
    }
}

#[tokio::test]
async fn a_missing_file_is_named() {
    for service in &SERVICES {
        let url = service.url() + "c";
        let error = ParquetFile::open_in(&service.start(&Bytes::new()).0, &url).await.unwrap_err();
        assert_eq!((error.file(), error.io_kind()), (Some(&*url), Some(ErrorKind::NotFound)));
    }
}
