//! Which columns, and which fields within them, to read.

use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Field as ArrowField, Fields};
use pagehop_base::{Error, Result, unknown_column};
use pagehop_dataset::Projection;
use pagehop_paimon_format::{Field, TableSchema, Type, TypeKind};
use pagehop_predicate::{Column, col};

/// The projected columns. Paths into one column give that column once, with only those fields.
/// A column that is named whole several times comes as often.
pub(super) fn project(schema: &TableSchema, projection: Option<&Projection>) -> Result<Vec<Field>> {
    if projection.is_none() {
        return Ok(schema.fields.clone());
    }
    let paths = resolve_paths(schema, projection)?;
    let by_column = group_by_first_name(paths.iter().map(Column::path));
    let mut placed = HashSet::new();
    let mut named_whole = HashSet::new();
    let mut columns = Vec::new();
    for path in &paths {
        let name = path.path()[0].as_str();
        let is_first_mention = placed.insert(name);
        let is_whole_again = path.path().len() == 1 && !named_whole.insert(name);
        if is_first_mention || is_whole_again {
            let field = schema.field(name).expect("a resolved path names a column of the table");
            columns.push(keep(field, &by_column[name]));
        }
    }
    Ok(columns)
}

/// The path of each projected column, or without a projection of each of the table's.
pub(crate) fn resolve_paths(schema: &TableSchema, projection: Option<&Projection>) -> Result<Vec<Column>> {
    let Some(projection) = projection else {
        return Ok(schema.fields.iter().map(|field| col(&field.name)).collect());
    };
    let refusal = match projection {
        Projection::Names(names) => names.iter().find_map(|name| refuse_row_tracking(schema, name)),
        Projection::Paths(paths) => {
            paths.iter().find_map(|path| refuse_row_tracking(schema, &path.path().join(".")))
        }
    };
    match refusal {
        Some(error) => Err(error),
        None => projection.resolve(&outline(&schema.fields)),
    }
}

pub(super) fn unknown(schema: &TableSchema, name: &str) -> Error {
    fn list(fields: &[Field], prefix: &str, paths: &mut Vec<String>) {
        for field in fields {
            paths.push(format!("{prefix}{}", field.name));
            list(fields_within(&field.ty), &format!("{prefix}{}.", field.name), paths);
        }
    }
    if let Some(refusal) = refuse_row_tracking(schema, name) {
        return refusal;
    }
    let mut paths = Vec::new();
    list(&schema.fields, "", &mut paths);
    unknown_column(name, &paths)
}

fn refuse_row_tracking(schema: &TableSchema, name: &str) -> Option<Error> {
    let is_tracked = schema.options().row_tracking && matches!(name, "_ROW_ID" | "_SEQUENCE_NUMBER");
    (is_tracked && schema.field(name).is_none())
        .then(|| Error::unsupported(format!("the row tracking column {name}")))
}

/// The names that a path can go through. Types are left out, since some have no Arrow form.
fn outline(fields: &[Field]) -> Fields {
    let outline_of = |field: &Field| {
        let inner = fields_within(&field.ty);
        let data_type = if inner.is_empty() { DataType::Null } else { DataType::Struct(outline(inner)) };
        ArrowField::new(&field.name, data_type, true)
    };
    fields.iter().map(outline_of).collect()
}

/// The fields of a row, or of the rows in an array.
fn fields_within(ty: &Type) -> &[Field] {
    match &ty.kind {
        TypeKind::Row(fields) => fields,
        TypeKind::Array(element) => fields_within(element),
        _ => &[],
    }
}

fn with_fields_within(ty: &Type, fields: Vec<Field>) -> Type {
    let kind = match &ty.kind {
        TypeKind::Array(element) => TypeKind::Array(Box::new(with_fields_within(element, fields))),
        _ => TypeKind::Row(fields),
    };
    Type { kind, nullable: ty.nullable }
}

/// The rest of each path, by its first name.
fn group_by_first_name<'a>(paths: impl Iterator<Item = &'a [String]>) -> HashMap<&'a str, Vec<&'a [String]>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::new();
    for path in paths {
        groups.entry(path[0].as_str()).or_default().push(&path[1..]);
    }
    groups
}

/// As much of `field` as the paths below it lead to. An empty path keeps all of it.
fn keep(field: &Field, paths_below: &[&[String]]) -> Field {
    if paths_below.iter().any(|path| path.is_empty()) {
        return field.clone();
    }
    let by_field = group_by_first_name(paths_below.iter().copied());
    let mut kept = Vec::new();
    for inner in fields_within(&field.ty) {
        if let Some(paths) = by_field.get(inner.name.as_str()) {
            kept.push(keep(inner, paths));
        }
    }
    Field { id: field.id, name: field.name.clone(), ty: with_fields_within(&field.ty, kept) }
}

/// Each field within `ty` that `other` has too, with that field of `other`.
fn shared_fields<'a>(ty: &'a Type, other: &'a Type) -> Vec<(&'a Field, &'a Field)> {
    let by_id: HashMap<_, _> = fields_within(other).iter().map(|field| (field.id, field)).collect();
    fields_within(ty).iter().filter_map(|field| Some((field, *by_id.get(&field.id)?))).collect()
}

/// `stored` without the fields that `wanted` lacks. A row with none left stays whole, to show where it is null.
pub(crate) fn pruned_like(stored: &Type, wanted: &Type) -> Type {
    let mut kept = Vec::new();
    for (field, wanted) in shared_fields(stored, wanted) {
        kept.push(Field { id: field.id, name: field.name.clone(), ty: pruned_like(&field.ty, &wanted.ty) });
    }
    if kept.is_empty() { stored.clone() } else { with_fields_within(stored, kept) }
}
