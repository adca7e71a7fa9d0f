//! What a scan of a dataset does not list, open or read.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use pagehop::{Dataset, DatasetOptions, Metrics, ScanOptions, Storage};

use super::store::Bucket;
use super::{drain, file_of_ids};
use crate::support::{ids, matching};

/// `t/a=0..5/b=0..5/0..4`: 100 files of 10 rows, with ids from 0 to 999 in order.
fn lake() -> Bucket {
    let bucket = Bucket::default();
    for file in 0..100 {
        let path = format!("t/a={}/b={}/{}", file / 20, file / 4 % 5, file % 4);
        bucket.put(&path, file_of_ids(10 * file..10 * file + 10));
    }
    bucket
}

fn open(bucket: &Bucket, location: &str) -> Dataset {
    Dataset::open_in(&bucket.storage(), [location], &DatasetOptions::new()).wait().unwrap()
}

fn scan(bucket: &Bucket, location: &str, options: &ScanOptions) -> (Vec<i64>, Metrics) {
    let (batch, metrics) = drain(open(bucket, location).scan(options).unwrap()).unwrap();
    (ids(&batch), metrics)
}

fn listed(bucket: &Bucket) -> Vec<String> {
    let mut listed = bucket.state().listed.clone();
    listed.sort();
    listed
}

#[test]
fn partitions_are_pruned_before_they_are_listed() {
    let bucket = lake();
    for filter in ["a = 1 AND b = 2 AND id >= 0", "NOT (a <> 1 OR b <> 2 OR id < 0)"] {
        let (ids, metrics) = scan(&bucket, "t", &matching(filter));
        assert_eq!(ids, Vec::from_iter(280..320));
        assert_eq!(listed(&bucket), ["t", "t/a=1", "t/a=1/b=2"]);
        assert_eq!(bucket.state().opened.len(), 4);
        assert_eq!(metrics.files_read, 4);
        assert_eq!(metrics.requests, bucket.state().requests);
        assert_eq!(metrics.rows_passed, 40);
    }
    let (ids, _) = scan(&bucket, "t", &matching("(a = 0 AND b = 0) OR (a = 4 AND b = 4 AND id = 999)"));
    assert_eq!(ids.len(), 41);
    assert_eq!(listed(&bucket), ["t", "t/a=0", "t/a=0/b=0", "t/a=4", "t/a=4/b=4"]);
}

#[test]
fn a_glob_lists_only_what_can_match() {
    let bucket = lake();
    let (ids, _) = scan(&bucket, "t/a={1,3}/b=0/[01]", &ScanOptions::new());
    assert_eq!(ids.len(), 40);
    // The last one shows that no folder has the glob for its name.
    assert_eq!(listed(&bucket), ["t/a=1/b=0", "t/a=3/b=0", "t/a={1,3}/b=0/[01]"]);
}

#[test]
fn a_limit_lists_and_opens_few() {
    let bucket = lake();
    assert_eq!(scan(&bucket, "t", &ScanOptions::new().limit(5).threads(4)).0, [0, 1, 2, 3, 4]);
    assert_eq!(listed(&bucket), ["t", "t/a=0", "t/a=0/b=0"]);
    assert_eq!(bucket.state().opened.len(), 1);

    assert_eq!(scan(&bucket, "t", &matching("id >= 58").limit(3)).0, [58, 59, 60]);
    assert!(listed(&bucket).len() < 12, "{:?}", listed(&bucket));
    assert_eq!(bucket.state().opened.len(), 8);
}

#[test]
fn counting_and_preparing_again_need_only_what_is_known() {
    let bucket = lake();
    let dataset = open(&bucket, "t");
    assert_eq!(dataset.count(&ScanOptions::new()).wait().unwrap(), 1000);
    // A stat, 31 listings and 100 footers.
    assert_eq!(bucket.state().requests, 132);

    bucket.put("t/a=1/b=0/late", file_of_ids(0..10));
    assert_eq!(dataset.count(&matching("a = 1 OR b = 1").limit(999)).wait().unwrap(), 360);
    let prepared = dataset.prepare(&matching("a = 1 AND id < 205")).wait().unwrap();
    assert_eq!(prepared.files().len(), 20);
    assert_eq!(prepared.files()[1].integer_bounds(&pagehop::col("id")), Some(210..=219));
    assert_eq!(prepared.partition_keys(), ["a", "b"]);
    assert_eq!(bucket.state().requests, 132);
    assert_eq!(prepared.count().wait().unwrap(), 5);

    let explanation = prepared.explain().wait().unwrap();
    assert_eq!(explanation.folders_pruned, 4);
    assert_eq!(explanation.files.len(), 20);
}

#[test]
fn a_fixed_schema_plans_without_footers() {
    let bucket = lake();
    let fields = ["id", "a"].map(|name| Field::new(name, DataType::Int64, true));
    let options = DatasetOptions::new().schema(Arc::new(Schema::new(fields.to_vec())));
    let storage = bucket.storage();
    let dataset = Dataset::open_in(&storage, ["t"], &options).wait().unwrap();
    let splits = dataset.plan(&matching("a = 4")).wait().unwrap();
    assert!(bucket.state().opened.is_empty());
    let mut found = Vec::new();
    for split in splits {
        found.extend(ids(&drain(split.read(&storage, &ScanOptions::new()).unwrap()).unwrap().0));
    }
    assert_eq!(found, Vec::from_iter(800..1000));
}

#[tokio::test(start_paused = true)]
async fn footers_load_together_within_the_limit_on_open_files() {
    let bucket = lake();
    let storage = Storage::new(bucket.options().runtime(tokio::runtime::Handle::current()));
    let dataset = Dataset::open_in(&storage, ["t"], &DatasetOptions::new()).inline().await.unwrap();
    dataset.prepare(&ScanOptions::new().open_files(30)).inline().await.unwrap();
    assert_eq!(bucket.state().most_in_flight, 30);
}

#[test]
fn taking_rows_reads_only_their_files() {
    let bucket = lake();
    let fixed = Schema::new(vec![Field::new("id", DataType::Int64, true)]);
    for options in [DatasetOptions::new(), DatasetOptions::new().schema(Arc::new(fixed))] {
        let dataset = Dataset::open_in(&bucket.storage(), ["t"], &options).wait().unwrap();
        let prepared = dataset.prepare(&ScanOptions::new().threads(2)).wait().unwrap();
        let (batch, metrics) = drain(prepared.take([999, 10, 9, 999, 0]).unwrap()).unwrap();
        assert_eq!(ids(&batch), [999, 10, 9, 999, 0]);
        assert_eq!(metrics.files_read, 3);

        let error = drain(prepared.take([1000]).unwrap()).unwrap_err();
        assert!(error.to_string().contains("no row 1000 to take: there are 1000 rows"), "{error}");
    }
}

#[test]
fn a_limit_after_preparing_reads_few_files() {
    let bucket = lake();
    let prepared = open(&bucket, "t").prepare(&ScanOptions::new().threads(4)).wait().unwrap();
    let (batch, metrics) = drain(prepared.with_limit(12).unwrap().scan().unwrap()).unwrap();
    assert_eq!(ids(&batch), Vec::from_iter(0..12));
    // Two have the rows. A third is opened ahead, unless the scan ends first.
    assert!((2..=3).contains(&metrics.files_read), "{} files were read", metrics.files_read);
}
