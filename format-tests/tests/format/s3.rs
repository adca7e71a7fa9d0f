//! Against a real S3 server: `.ci/with-s3 cargo test --test format -- --ignored s3`.

use std::io::ErrorKind;
use std::path::Path;

use bytes::Bytes;
use futures::TryStreamExt;
use opendal_http_transport_reqwest::ReqwestTransport;
use pagehop::opendal::{HttpTransporter, Operator, services};
use pagehop::{Input, ParquetFile, Revision, ScanOptions, Storage, StorageOptions};

use crate::paimon::answers::{check_table, interop_folder, tables_in};
use crate::support::oracle::assert_same;
use crate::support::store::scan_in;
use crate::support::{assert_mentions, bulky, ids, matching, pages_of, write};

const BUCKET: &str = "lake";

/// Endpoint and keys come from the variables that the script sets.
fn operator() -> Operator {
    let endpoint = std::env::var("AWS_ENDPOINT_URL").expect("the script sets the endpoint");
    assert!(endpoint.starts_with("http://127.0.0.1:"), "these tests write, so only to a server on loopback");
    #[allow(deprecated, reason = "the provider that pagehop is built with")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let operator = Operator::new(services::S3::default().bucket(BUCKET).disable_ec2_metadata()).unwrap();
    let context =
        operator.base_context().with_http_transport(HttpTransporter::new(ReqwestTransport::default()));
    operator.with_context(context)
}

async fn put(path: &str, bytes: Bytes) -> String {
    operator().write(path, bytes).await.unwrap();
    format!("s3://{BUCKET}/{path}")
}

#[tokio::test]
#[ignore = "needs an S3 server"]
async fn a_url_and_an_operator_give_the_rows_and_fetch_little() {
    let batch = bulky(100_000, 1);
    let path = "odd name/a=%2F é+#?.parquet";
    let file = write(&batch, pages_of(1000).set_dictionary_enabled(false));
    let url = put(path, file.clone()).await;
    for (options, location) in
        [(StorageOptions::new(), &*url), (StorageOptions::new().store(operator()), path)]
    {
        let storage = Storage::new(options.max_gap(0));
        let (rows, metrics) = scan_in(&storage, location, &matching("id = 54321")).await.unwrap();
        assert_eq!(ids(&rows), [54_321]);
        assert!(metrics.bytes_read < 140_000, "{metrics:?}");
        assert_eq!(metrics.requests, 5);

        let (rows, _) = scan_in(&storage, location, &ScanOptions::new().threads(2)).await.unwrap();
        assert_same(&rows, &batch, location);
    }
}

#[tokio::test]
#[ignore = "needs an S3 server"]
async fn a_file_replaced_during_a_scan_is_an_error_and_then_read_anew() {
    let old = bulky(100_000, 1);
    let new = bulky(100_000, 2);
    let storage = Storage::default();
    let url = put("replaced.parquet", write(&old, pages_of(1000))).await;
    let file = ParquetFile::open_in(&storage, &url).await.unwrap();
    let mut stream = file.scan(&ScanOptions::new().memory(1 << 20)).unwrap().into_stream();
    stream.try_next().await.unwrap();
    put("replaced.parquet", write(&new, pages_of(1000))).await;
    let error = stream.try_collect::<Vec<_>>().await.unwrap_err();
    assert_mentions(error, "replaced or changed");
    assert_same(&scan_in(&storage, &url, &ScanOptions::new()).await.unwrap().0, &new, "");
}

#[tokio::test]
#[ignore = "needs an S3 server"]
async fn failures_name_the_object_but_no_key_or_endpoint() {
    let open = async |options, url: &str| {
        Input::open_in(&Storage::new(options), url, &Revision::latest()).await.unwrap_err()
    };
    let empty = put("empty.parquet", Bytes::new()).await;
    assert!(open(StorageOptions::new(), &empty).await.to_string().ends_with("it is empty"));

    let wrong_keys =
        StorageOptions::new().set("access_key_id", "dummy-hunter1").set("secret_access_key", "dummy-hunter2");
    let missing = format!("s3://{BUCKET}/missing");
    for (options, url, kind) in [
        (StorageOptions::new(), &missing, ErrorKind::NotFound),
        (wrong_keys, &empty, ErrorKind::PermissionDenied),
    ] {
        let error = open(options, url).await;
        assert_eq!(error.file(), Some(&**url));
        assert_eq!(error.io_kind(), Some(kind));
        let shown = format!("{error} {error:?}");
        assert!(!shown.contains("hunter"), "{shown}");
        assert!(!shown.contains("127.0.0.1"), "{shown}");
    }
}

#[test]
#[ignore = "needs an S3 server, and tables from Java"]
fn java_tables_read_the_same_from_s3() {
    const CHOSEN: [&str; 8] = [
        "vectors_64",
        "index_bitmap_v2_beside",
        "partitions_string",
        "deduplicate",
        "aggregation_adds",
        "branches",
        "tags",
        "no_snapshot",
    ];
    let folder = interop_folder();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let mut tables = tables_in(&folder);
    tables.retain(|table| CHOSEN.contains(&table["name"].as_str().unwrap()));
    assert_eq!(tables.len(), CHOSEN.len());
    for table in tables {
        let name = table["name"].as_str().unwrap();
        runtime.block_on(upload(&folder.join(name).join("table"), name));
        check_table(&folder, &table, &format!("s3://{BUCKET}/{name}").into());
    }
}

/// Copies all files below `folder` to keys that start with `prefix`.
async fn upload(folder: &Path, prefix: &str) {
    let operator = operator();
    let mut paths_left = vec![folder.to_owned()];
    while let Some(path) = paths_left.pop() {
        if path.is_dir() {
            paths_left.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else {
            let key = format!("{prefix}/{}", path.strip_prefix(folder).unwrap().display());
            operator.write(&key, std::fs::read(&path).unwrap()).await.unwrap();
        }
    }
}
