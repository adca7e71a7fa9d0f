//! Which columns, and which fields within them, to read.

use pagehop_base::{Error, Result};
use pagehop_paimon_format::{Field, TableSchema, Type, TypeKind};
use pagehop_reader::{dotted_splits, unknown_column};

use crate::error::unsupported;

/// The named columns. Paths into one column give that column once, with only those fields.
pub(super) fn project(schema: &TableSchema, names: Option<&[String]>) -> Result<Vec<Field>> {
    let Some(names) = names else { return Ok(schema.fields.clone()) };
    let paths = names.iter().map(|name| find(&schema.fields, name).ok_or_else(|| unknown(schema, name)));
    let paths = paths.collect::<Result<Vec<_>>>()?;
    let mut columns: Vec<Field> = Vec::new();
    for (at, path) in paths.iter().enumerate() {
        let earlier = || paths[..at].iter().filter(|other| other[0].id == path[0].id);
        if earlier().next().is_none() || path.len() == 1 && earlier().any(|other| other.len() == 1) {
            columns.extend(keep(path[0], &paths.iter().map(Vec::as_slice).collect::<Vec<_>>()));
        }
    }
    Ok(columns)
}

pub(super) fn unknown(schema: &TableSchema, name: &str) -> Error {
    fn list(fields: &[Field], prefix: &str, paths: &mut Vec<String>) {
        for field in fields {
            paths.push(format!("{prefix}{}", field.name));
            list(fields_within(&field.ty), &format!("{prefix}{}.", field.name), paths);
        }
    }
    if schema.flag("row-tracking.enabled") && matches!(name, "_ROW_ID" | "_SEQUENCE_NUMBER") {
        return unsupported(format!("the row tracking column {name}"));
    }
    let mut paths = Vec::new();
    list(&schema.fields, "", &mut paths);
    unknown_column(name, &paths)
}

/// The fields from the top down that a dotted name means. Arrays are passed through.
fn find<'a>(fields: &'a [Field], dotted: &str) -> Option<Vec<&'a Field>> {
    dotted_splits(dotted).find_map(|(name, rest)| {
        let field = fields.iter().find(|field| field.name == name)?;
        let below = rest.map_or(Some(Vec::new()), |rest| find(fields_within(&field.ty), rest))?;
        Some([vec![field], below].concat())
    })
}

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

/// As much of `field` as the paths that start at it lead to.
fn keep(field: &Field, paths: &[&[&Field]]) -> Option<Field> {
    let below: Vec<_> = paths.iter().filter(|path| path[0].id == field.id).map(|path| &path[1..]).collect();
    below.first()?;
    if below.iter().any(|path| path.is_empty()) {
        return Some(field.clone());
    }
    let fields = fields_within(&field.ty).iter().filter_map(|inner| keep(inner, &below)).collect();
    Some(Field { ty: with_fields_within(&field.ty, fields), ..field.clone() })
}

/// `stored` without the fields that `wanted` lacks. A row with none left stays whole, to show where it is null.
pub(crate) fn pruned_like(stored: &Type, wanted: &Type) -> Type {
    let shared = fields_within(stored).iter().filter_map(|field| {
        let twin = fields_within(wanted).iter().find(|twin| twin.id == field.id)?;
        Some(Field { ty: pruned_like(&field.ty, &twin.ty), ..field.clone() })
    });
    let shared: Vec<_> = shared.collect();
    if shared.is_empty() { stored.clone() } else { with_fields_within(stored, shared) }
}

/// The dotted names under which a file gives the `pruned` part of its column or field `whole`.
pub(crate) fn stored_paths(prefix: String, whole: &Type, pruned: &Type) -> Vec<String> {
    let fields = fields_within(whole);
    // Some names would be taken for a path, or for Parquet's own names within a list.
    let is_ambiguous =
        |field: &Field| field.name.contains('.') || matches!(field.name.as_str(), "list" | "element");
    if whole == pruned || fields.iter().any(is_ambiguous) {
        return vec![prefix];
    }
    let below = fields.iter().filter_map(|field| {
        let twin = fields_within(pruned).iter().find(|twin| twin.id == field.id)?;
        Some(stored_paths(format!("{prefix}.{}", field.name), &field.ty, &twin.ty))
    });
    below.flatten().collect()
}
