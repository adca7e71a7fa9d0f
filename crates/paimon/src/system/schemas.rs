//! `$schemas` and `$options`.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use pagehop_base::{Error, Result};
use pagehop_paimon_format::{Field, TableSchema, Type, TypeKind};
use pagehop_predicate::Key;
use serde::Serialize;
use serde_json::Value as Json;

use super::definition::ColumnType::{BigInt, Text, Timestamp};
use super::definition::{Cell, Column, Definition, Records, Source, once_read};
use crate::history::CONCURRENT_READS;

pub(super) static SCHEMAS: Definition<StoredSchema> = Definition {
    name: "schemas",
    columns: &[
        Column::required("schema_id", BigInt, |row| Ok(row.schema.id.into())),
        Column::required("fields", Text, |row| json(&fields_json(&row.schema.fields, &row.file["fields"]))),
        Column::required("partition_keys", Text, |row| json(&row.schema.partition_keys)),
        Column::required("primary_keys", Text, |row| json(&row.schema.primary_keys)),
        Column::required("options", Text, |row| json(row.schema.raw_options())),
        Column::nullable("comment", Text, |row| Ok(row.file["comment"].as_str().into())),
        Column::required("update_time", Timestamp, |row| {
            Ok(row.file["timeMillis"].as_i64().unwrap_or(0).into())
        }),
    ],
    records: schemas,
};

pub(super) static OPTIONS: Definition<(String, String)> = Definition {
    name: "options",
    columns: &[
        Column::required("key", Text, |(key, _)| Ok(key.as_str().into())),
        Column::required("value", Text, |(_, value)| Ok(value.as_str().into())),
    ],
    records: |source| once_read(options(source)),
};

pub(super) struct StoredSchema {
    schema: TableSchema,
    /// It also has what no scan needs: comments, default values and the time.
    file: Json,
}

fn schemas(source: Arc<Source>) -> Records<StoredSchema> {
    let listing = source.clone();
    let ids = once_read(async move {
        let mut ids = listing.history().ids("schema").await?;
        ids.retain(|&id| listing.may_want("schema_id", &Key::int(id)));
        Ok(ids)
    });
    let read = move |id| {
        let source = source.clone();
        async move {
            let schema = source.history().schema(id).await?;
            let file = serde_json::from_str(&schema.json).map_err(Error::corrupt)?;
            Ok(StoredSchema { schema, file })
        }
    };
    ids.map_ok(read).try_buffered(CONCURRENT_READS).boxed()
}

/// As in Java, they are the newest, whichever snapshot was opened.
async fn options(source: Arc<Source>) -> Result<Vec<(String, String)>> {
    let newest = source.history().current_schema().await?;
    let newest = newest.ok_or_else(|| Error::corrupt("the table has no schema any more"))?;
    Ok(newest.raw_options().clone().into_iter().collect())
}

fn json(value: &impl Serialize) -> Result<Cell> {
    Ok(serde_json::to_string(value).map_err(Error::corrupt)?.into())
}

/// A field as Java writes it, whichever writer's spelling the file has.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FieldJson<'a> {
    id: i32,
    name: &'a str,
    r#type: TypeJson<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    default_value: Option<&'a str>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum TypeJson<'a> {
    Atomic(String),
    Collection { r#type: String, element: Box<Self> },
    Vector { r#type: String, element: Box<Self>, length: u32 },
    Map { r#type: String, key: Box<Self>, value: Box<Self> },
    Row { r#type: String, fields: Vec<FieldJson<'a>> },
    Unknown(&'a Json),
}

/// `stored` is what `fields` were parsed from.
fn fields_json<'a>(fields: &'a [Field], stored: &'a Json) -> Vec<FieldJson<'a>> {
    let mut all = Vec::with_capacity(fields.len());
    for (position, field) in fields.iter().enumerate() {
        let stored = &stored[position];
        all.push(FieldJson {
            id: field.id,
            name: &field.name,
            r#type: type_json(&field.ty, &stored["type"]),
            description: stored["description"].as_str(),
            default_value: stored["defaultValue"].as_str(),
        });
    }
    all
}

fn type_json<'a>(ty: &'a Type, stored: &'a Json) -> TypeJson<'a> {
    let named = |keyword: &str| if ty.nullable { keyword.to_owned() } else { format!("{keyword} NOT NULL") };
    let child = |ty, key: &str| Box::new(type_json(ty, &stored[key]));
    match &ty.kind {
        TypeKind::Array(element) => {
            TypeJson::Collection { r#type: named("ARRAY"), element: child(element, "element") }
        }
        TypeKind::Multiset(element) => {
            TypeJson::Collection { r#type: named("MULTISET"), element: child(element, "element") }
        }
        TypeKind::Vector(element, length) => {
            TypeJson::Vector { r#type: named("VECTOR"), element: child(element, "element"), length: *length }
        }
        TypeKind::Map(key, value) => {
            TypeJson::Map { r#type: named("MAP"), key: child(key, "key"), value: child(value, "value") }
        }
        TypeKind::Row(fields) => {
            TypeJson::Row { r#type: named("ROW"), fields: fields_json(fields, &stored["fields"]) }
        }
        TypeKind::Unsupported(_) => TypeJson::Unknown(stored),
        _ => TypeJson::Atomic(ty.to_string()),
    }
}
