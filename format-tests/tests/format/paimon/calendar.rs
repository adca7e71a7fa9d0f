//! Data files that Spark marks as written in its legacy calendar.

use std::fs;

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use bytes::Bytes;
use pagehop::ScanOptions;
use serde_json::Value;

use super::drain;
use super::writer::{File, Written};
use crate::support::craft::with_footer_bytes;
use crate::support::scan;
use crate::support::thrift::{Thrift, with_footer, with_key_values};

/// The Julian 0001-01-01.
const STORED_MICROS: i64 = -62_135_769_600_000_000;

/// The file as Spark 2 would mark it, with timestamps in its last column. It keeps the size in its manifest.
fn as_from_spark(file: &Bytes) -> Bytes {
    const TIMESTAMP_MICROS: Thrift = Thrift::I32(10);
    let marked = with_key_values(file, &[("org.apache.spark.version", "2.4.8")]);
    let marked =
        with_footer(&marked, |footer| footer[2].items().last_mut().unwrap().set(6, TIMESTAMP_MICROS));
    with_footer_bytes(&marked, |footer| footer.extend(vec![0; file.len() - marked.len()]))
}

#[test]
fn a_table_takes_timestamps_as_stored_as_java_does() {
    let mut file = File::of_keys([1], 0, 5);
    file.records[0].values[2] = Some(STORED_MICROS);
    let table = Written::new(&[], &[file]);
    let schema_path = table.path("schema/schema-0");
    let mut schema: Value = serde_json::from_slice(&fs::read(&schema_path).unwrap()).unwrap();
    schema["fields"][2]["type"] = "TIMESTAMP(6) WITH LOCAL TIME ZONE".into();
    fs::write(schema_path, schema.to_string()).unwrap();
    let data_path = fs::read_dir(table.path("bucket-0")).unwrap().next().unwrap().unwrap().path();
    let data = as_from_spark(&fs::read(&data_path).unwrap().into());
    fs::write(data_path, &data).unwrap();

    let (in_table, _) = drain(table.open().scan(&ScanOptions::new())).unwrap();
    let (alone, _) = scan(&data, &ScanOptions::new());
    let micros = [in_table, alone].map(|rows| rows["b"].as_primitive::<TimestampMicrosecondType>().value(0));
    assert_eq!(micros, [STORED_MICROS, STORED_MICROS + 2 * 86_400_000_000]);
}
