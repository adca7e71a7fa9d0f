//! The options under which an earlier snapshot is read.

use std::collections::BTreeMap;

use pagehop_paimon_format::TableSchema;

const VECTORS: &str = "deletion-vectors.enabled";

/// `old` with the options of `newest`, as Java reads it, except where those cannot fit.
///
/// Options name columns, and a rename rewrites them. So one that names a column which was called otherwise, or did
/// not exist, keeps its old form. Deletion vectors that were on stay on.
pub(crate) fn with_later_options(old: TableSchema, newest: &TableSchema) -> TableSchema {
    let id_in = |schema: &TableSchema, name: &str| schema.field(name).map(|field| field.id);
    let names = old.fields.iter().chain(&newest.fields).map(|field| &field.name);
    let changed: Vec<_> =
        names.filter(|name| id_in(&old, name) != id_in(newest, name)).map(|name| as_list(name)).collect();
    let is_affected = |key: &str, value: &str| {
        let names = as_list(&column_names(key, value));
        changed.iter().any(|name| names.contains(name))
    };
    let (dropped, mut options): (BTreeMap<_, _>, _) =
        newest.options.clone().into_iter().partition(|(key, value)| is_affected(key, value));
    let restored =
        old.options.iter().filter(|(key, value)| dropped.contains_key(*key) || is_affected(key, value));
    options.extend(restored.map(|(key, value)| (key.clone(), value.clone())));
    options.extend(old.flag(VECTORS).then(|| (VECTORS.to_owned(), "true".to_owned())));
    TableSchema { options, ..old }
}

/// The part of an option that names columns.
fn column_names(key: &str, value: &str) -> String {
    match key.strip_prefix("fields.") {
        Some(rest) if key.ends_with(".sequence-group") => format!("{rest},{value}"),
        Some(rest) => rest.to_owned(),
        None if matches!(
            key,
            "sequence.field" | "bucket-key" | "partial-update.remove-record-on-sequence-group"
        ) =>
        {
            value.to_owned()
        }
        None => String::new(),
    }
}

/// With a comma around every word, so that a name is found only whole.
fn as_list(text: &str) -> String {
    format!(",{},", text.replace('.', ",").replace(' ', ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn schema(names: &[&str], options: &str) -> TableSchema {
        let fields: Vec<_> = names
            .iter()
            .enumerate()
            .map(|(id, name)| format!(r#"{{"id":{id},"name":"{name}","type":"INT"}}"#))
            .collect();
        let keys = r#""version":3,"id":0,"highestFieldId":9,"partitionKeys":[],"primaryKeys":[]"#;
        TableSchema::parse(
            format!(r#"{{{keys},"fields":[{}],"options":{{{options}}}}}"#, fields.join(",")).as_bytes(),
        )
        .unwrap()
    }

    #[test]
    fn options_on_renamed_or_added_columns_keep_their_old_form() {
        let old = r#""fields.n.aggregate-function":"sum","fields.g.sequence-group":"a","deletion-vectors.enabled":"true""#;
        let newest = r#""fields.total.aggregate-function":"sum","fields.g.sequence-group":"a, b","sequence.field":"b""#;
        let later = r#""ignore-delete":"true","fields.a.ignore-retract":"true""#;
        let newest = schema(&["total", "g", "a", "b"], &format!("{newest},{later}"));
        let read = with_later_options(schema(&["n", "g", "a"], old), &newest);
        assert_eq!(read.options, schema(&[], &format!("{old},{later}")).options);
    }
}
