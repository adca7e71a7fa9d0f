//! Tables with variants, blobs, vectors and data evolution: what is pushed down must not change an answer.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field};
use datafusion::datasource::MemTable;
use datafusion::prelude::SessionContext;
use pagehop::{ScanOptions, Table};
use pagehop_datafusion::PaimonTable;

use crate::paimon::fixture;
use crate::support::{partitions, run};

fn queries_on(field: &Field) -> Vec<String> {
    let column = format!("\"{}\"", field.name());
    let mut queries = vec![
        format!("SELECT count({column}) FROM t"),
        format!("SELECT count(*) FROM t WHERE {column} IS NULL"),
    ];
    match field.data_type() {
        DataType::Struct(fields) => {
            let inner = format!("get_field({column}, '{}')", fields[0].name());
            queries.push(format!("SELECT {inner} FROM t WHERE {inner} IS NOT NULL"));
        }
        DataType::BinaryView => {
            queries.push(format!("SELECT count(*) FROM t WHERE {column} > X'40'"));
            queries.push(format!("SELECT {column} FROM t ORDER BY 1 LIMIT 3"));
        }
        data_type if data_type.is_integer() => {
            queries.push(format!("SELECT min({column}), max({column}) FROM t"))
        }
        _ => {}
    }
    queries
}

#[tokio::test]
async fn queries_agree_with_those_on_the_rows_in_memory() {
    let mut variants = 0;
    for entry in fixture("../newer-tables").read_dir().unwrap() {
        let folder = entry.unwrap().path().join("table");
        if !folder.is_dir() {
            continue;
        }
        let table = Table::open(&*folder).unwrap();
        let schema = table.schema(&ScanOptions::new()).unwrap();
        let batches = table.scan(&ScanOptions::new()).unwrap().map(Result::unwrap).collect();
        let memory = SessionContext::new();
        memory
            .register_table("t", Arc::new(MemTable::try_new(schema.clone(), vec![batches]).unwrap()))
            .unwrap();
        let pagehop = SessionContext::new_with_config(partitions(2));
        pagehop.register_table("t", Arc::new(PaimonTable::new(table).unwrap())).unwrap();

        let queries = schema.fields().iter().flat_map(|field| queries_on(field));
        for sql in queries.chain(["SELECT * FROM t".to_owned()]) {
            assert_eq!(run(&pagehop, &sql).await.rows, run(&memory, &sql).await.rows, "{folder:?}: {sql}");
        }
        variants += schema.fields().iter().filter(|field| field.extension_type_name().is_some()).count();
    }
    assert!(variants > 0);
}
