//! The types in which Paimon's rows and file indexes are read.

use std::sync::LazyLock;

use pagehop_paimon_format::{TableSchema, Type};

/// One for each way to store a value. `seed.py` knows how many there are.
const SPELLINGS: [&str; 15] = [
    "BOOLEAN",
    "TINYINT",
    "SMALLINT",
    "INT",
    "BIGINT",
    "FLOAT",
    "DOUBLE",
    "DECIMAL(10, 2)",
    "DECIMAL(38, 10)",
    "DATE",
    "TIMESTAMP(3)",
    "TIMESTAMP(6)",
    "TIMESTAMP(9)",
    "STRING",
    "BYTES",
];

pub static PAIMON_TYPES: LazyLock<Vec<Type>> = LazyLock::new(|| SPELLINGS.map(parse).into());

fn parse(spelling: &str) -> Type {
    let json = format!(
        r#"{{"version": 3, "id": 0, "fields": [{{"id": 0, "name": "c", "type": "{spelling}"}}],
            "highestFieldId": 0, "partitionKeys": [], "primaryKeys": [], "options": {{}}, "timeMillis": 0}}"#
    );
    TableSchema::parse(json.as_bytes()).unwrap().fields.remove(0).ty
}
