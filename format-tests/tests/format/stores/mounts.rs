//! An engine's own stores, mounted for schemes and hosts.

use std::collections::BTreeMap;
use std::path::Path;

use apache_avro::types::Value as Avro;
use pagehop::opendal::{Operator, services};
use pagehop::{
    Batches, Dataset, DatasetOptions, DatasetSplit, Result, Revision, ScanOptions, Split, Storage,
    StorageOptions, Table,
};

use super::{FILE, look_up};
use crate::support::{assert_mentions, collect_batches};

fn memory() -> Operator {
    Operator::new(services::Memory::default()).unwrap()
}

fn with_file(path: &str) -> Operator {
    let store = memory();
    pollster::block_on(store.write(path, FILE.clone())).unwrap();
    store
}

fn count(scan: Result<Batches>) -> Result<usize> {
    Ok(collect_batches(&mut scan?)?.iter().map(|batch| batch.num_rows()).sum())
}

#[test]
fn the_longest_prefix_chooses_the_store_and_the_rest_is_the_path() {
    let options = StorageOptions::new()
        .mount("hdfs://one:8020/", with_file("a"))
        .mount("hdfs", with_file("one:80200/b"))
        .mount("hdfs://one:8020/deep", with_file("c"))
        .mount("my-fs://", with_file("d"))
        .mount("file", with_file("e"));
    for url in ["HDFS://one:8020/a", "hdfs://one:80200/b", "hdfs://one:8020/deep/c", "my-fs:/d", "file:///e"]
    {
        assert_eq!(look_up(options.clone(), url).unwrap(), [5500], "{url}");
    }
    assert_mentions(look_up(options.clone(), "hdfs://two/a").unwrap_err(), "not found");
    assert_mentions(look_up(options, "viewfs:/a").unwrap_err(), "the URL scheme \"viewfs\"");
}

#[test]
fn a_mounted_folder_is_a_dataset_whose_splits_find_it_again() {
    let storage =
        Storage::new(StorageOptions::new().mount("hdfs://node", with_file("sales/day=1/f.parquet")));
    let all = ScanOptions::new();
    for url in ["hdfs://node/sales", "hdfs://node/sales/*/*.parquet"] {
        let dataset = Dataset::open_in(&storage, [url], &DatasetOptions::new()).wait().unwrap();
        let bytes = dataset.plan(&all).wait().unwrap()[0].to_bytes().unwrap();
        assert_eq!(count(DatasetSplit::from_bytes(&bytes).unwrap().read(&storage, &all)).unwrap(), 10_000);
    }
}

#[test]
fn a_table_and_its_splits_find_external_files_in_another_mount() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tables/accounts/table");
    let mut files = BTreeMap::new();
    read_all(&folder, "", &mut files);
    point_at_external_files(&mut files, "cold:/");
    let metadata = memory();
    let data = memory();
    for (path, bytes) in files {
        let written = match path.rsplit_once("/data-") {
            Some((_, name)) => pollster::block_on(data.write(&format!("data-{name}"), bytes)),
            None => pollster::block_on(metadata.write(&format!("node/t/{path}"), bytes)),
        };
        written.unwrap();
    }

    let all = ScanOptions::new();
    let expected = count(Table::open(folder.as_path()).unwrap().scan(&all)).unwrap();
    let storage = Storage::new(StorageOptions::new().mount("hdfs", metadata).mount("cold", data.clone()));
    let table = Table::open_in(&storage, "hdfs://node/t", &Revision::latest()).wait().unwrap();
    assert_eq!(count(table.scan(&all)).unwrap(), expected);

    let workers_storage = Storage::new(StorageOptions::new().mount("cold", data));
    let mut rows = 0;
    for split in table.plan(&all).wait().unwrap() {
        let received = Split::from_bytes(&split.to_bytes().unwrap()).unwrap();
        rows += count(received.read(&workers_storage, &all)).unwrap();
    }
    assert_eq!(rows, expected);
}

type Contents = BTreeMap<String, Vec<u8>>;

fn read_all(folder: &Path, prefix: &str, files: &mut Contents) {
    for entry in folder.read_dir().unwrap().map(|entry| entry.unwrap()) {
        let path = format!("{prefix}{}", entry.file_name().display());
        if entry.path().is_dir() {
            read_all(&entry.path(), &format!("{path}/"), files);
        } else {
            files.insert(path, std::fs::read(entry.path()).unwrap());
        }
    }
}

/// Gives each data file an external path below `root`, and corrects the sizes that this changes.
fn point_at_external_files(files: &mut Contents, root: &str) {
    let is_list = |path: &str| path.starts_with("manifest/manifest-list-");
    let mut sizes = BTreeMap::new();
    for (path, bytes) in files.iter_mut() {
        if path.starts_with("manifest/manifest-") && !is_list(path) {
            edit_records(bytes, |entry| {
                let file = field(entry, "_FILE");
                let external = format!("{root}{}", file_name(file));
                *field(file, "_EXTERNAL_PATH") = Avro::Union(1, Box::new(external.into()));
            });
            sizes.insert(path.clone(), bytes.len() as i64);
        }
    }
    for (path, bytes) in files {
        if is_list(path) {
            edit_records(bytes, |manifest| {
                let size = sizes[&format!("manifest/{}", file_name(manifest))];
                *field(manifest, "_FILE_SIZE") = size.into();
            });
        } else if path.starts_with("snapshot/snapshot-") {
            let mut snapshot: serde_json::Value = serde_json::from_slice(bytes).unwrap();
            snapshot.as_object_mut().unwrap().retain(|name, _| !name.ends_with("ListSize"));
            *bytes = snapshot.to_string().into();
        }
    }
}

fn edit_records(file: &mut Vec<u8>, edit: impl Fn(&mut Avro)) {
    let reader = apache_avro::Reader::new(&file[..]).unwrap();
    let schema = reader.writer_schema().clone();
    let mut writer = apache_avro::Writer::new(&schema, Vec::new()).unwrap();
    for record in reader {
        let mut record = record.unwrap();
        edit(&mut record);
        writer.append_value(record).unwrap();
    }
    *file = writer.into_inner().unwrap();
}

fn field<'a>(record: &'a mut Avro, name: &str) -> &'a mut Avro {
    match record {
        Avro::Union(_, inner) => field(inner, name),
        Avro::Record(fields) => &mut fields.iter_mut().find(|(known, _)| known == name).unwrap().1,
        other => panic!("{other:?} is no record"),
    }
}

fn file_name(record: &mut Avro) -> String {
    apache_avro::from_value(field(record, "_FILE_NAME")).unwrap()
}
