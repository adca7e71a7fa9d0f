//! A schema that shows a data file's records as they are stored.

use std::collections::BTreeMap;

use serde_json::json;

use crate::{Field, Result, TableSchema};

/// The schema of an append table without partitions, whose columns are these atomic `fields`, all nullable.
///
/// It keeps only the options that say how a file is read: those for ORC that the file was written under, in `stored`,
/// and those for finding columns and for ORC's time zone that the table has now.
pub fn flat_schema(fields: &[Field], stored: &TableSchema, current: &TableSchema) -> Result<TableSchema> {
    let written_under = stored.raw_options().iter().filter(|(name, _)| name.starts_with("orc."));
    let read_under = current.raw_options().iter().filter(|(name, _)| name.starts_with("pagehop.orc."));
    let mut options: BTreeMap<&str, String> =
        written_under.chain(read_under).map(|(name, value)| (name.as_str(), value.clone())).collect();
    options.insert("case-sensitive", current.options().case_sensitive.to_string());

    let mut columns = Vec::with_capacity(fields.len());
    for field in fields {
        columns.push(json!({"id": field.id, "name": field.name, "type": field.ty.kind.to_string()}));
    }
    let schema = json!({
        "version": 3,
        "id": stored.id,
        "fields": columns,
        "partitionKeys": [],
        "primaryKeys": [],
        "options": options,
    });
    TableSchema::parse(schema.to_string().as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn table_with(options: serde_json::Value) -> TableSchema {
        let fields = json!([{"id": 0, "name": "a", "type": "INT"}]);
        let schema = json!({"version": 3, "id": 0, "fields": fields, "partitionKeys": [], "primaryKeys": [], "options": options});
        TableSchema::parse(schema.to_string().as_bytes()).unwrap()
    }

    #[test]
    fn orc_files_are_read_as_a_scan_reads_them() {
        let stored = table_with(json!({"orc.proleptic.gregorian": "true", "scan.ignore-lost-files": "true"}));
        let current =
            table_with(json!({"orc.proleptic.gregorian": "false", "pagehop.orc.time-zone": "Asia/Tokyo"}));
        let flat = flat_schema(&stored.fields, &stored, &current).unwrap();
        assert_eq!(flat.raw_options()["orc.proleptic.gregorian"], "true");
        assert_eq!(flat.raw_options()["pagehop.orc.time-zone"], "Asia/Tokyo");
        assert!(!flat.options().ignores_files());
    }
}
