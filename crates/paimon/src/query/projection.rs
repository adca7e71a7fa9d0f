//! Which columns, and which fields within them, to read.

use std::collections::{HashMap, HashSet};

use arrow_schema::{DataType, Field as ArrowField};
use pagehop_base::{Error, Result, unknown_column};
use pagehop_dataset::{Projection, with_any_fields};
use pagehop_paimon_format::{Field, TableSchema, Type, TypeKind};
use pagehop_predicate::{Column, col};

use super::{Tracked, column_named};

/// A path into a variant could be of any length, and each of its names becomes a struct.
const MAX_PATH_NAMES: usize = 64;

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
            let field = column_named(schema, name).expect("a resolved path names a column of the table");
            columns.push(keep(&field, &by_column[name]));
        }
    }
    Ok(columns)
}

/// The path of each projected column, or without a projection of each of the table's.
pub(crate) fn resolve_paths(schema: &TableSchema, projection: Option<&Projection>) -> Result<Vec<Column>> {
    let hidden: Vec<_> = Tracked::fields_of(schema).collect();
    let Some(projection) = projection else {
        let shown = if schema.shows_row_tracking { &hidden[..] } else { &[] };
        return Ok(schema.fields.iter().chain(shown).map(|field| col(&field.name)).collect());
    };
    let paths = projection.resolve(&schema.fields.iter().chain(&hidden).map(outline).collect())?;
    match paths.iter().find(|column| column.path().len() > MAX_PATH_NAMES) {
        Some(long) => {
            Err(Error::limit(format!("a path has more than {MAX_PATH_NAMES} names"))
                .in_column(&long.path()[0]))
        }
        None => Ok(paths),
    }
}

pub(super) fn unknown(schema: &TableSchema, name: &str) -> Error {
    fn list(fields: &[Field], prefix: &str, paths: &mut Vec<String>) {
        for field in fields {
            paths.push(format!("{prefix}{}", field.name));
            list(fields_within(&field.ty), &format!("{prefix}{}.", field.name), paths);
        }
    }
    let mut paths = Vec::new();
    list(&schema.fields, "", &mut paths);
    unknown_column(name, &paths)
}

/// The names that a path can go through. Types are left out, since some have no Arrow form.
fn outline(field: &Field) -> ArrowField {
    let inner = fields_within(&field.ty);
    let data_type =
        if inner.is_empty() { DataType::Null } else { DataType::Struct(inner.iter().map(outline).collect()) };
    let outline = ArrowField::new(&field.name, data_type, true);
    if innermost(&field.ty).kind == TypeKind::Variant { with_any_fields(outline) } else { outline }
}

/// The type itself, or that of an array's elements at any depth.
fn innermost(ty: &Type) -> &Type {
    if let TypeKind::Array(element) = &ty.kind { innermost(element) } else { ty }
}

/// The fields of a row, or of the rows in an array.
fn fields_within(ty: &Type) -> &[Field] {
    if let TypeKind::Row(fields) = &innermost(ty).kind { fields } else { &[] }
}

fn with_innermost(ty: &Type, kind: TypeKind) -> Type {
    let kind = match &ty.kind {
        TypeKind::Array(element) => TypeKind::Array(Box::new(with_innermost(element, kind))),
        _ => kind,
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
    let kind = if innermost(&field.ty).kind == TypeKind::Variant {
        let mut seen = HashSet::new();
        for path in paths_below {
            let name = path[0].as_str();
            if !seen.insert(name) {
                continue;
            }
            let inner = Field { id: kept.len() as i32, name: name.to_owned(), ty: TypeKind::Variant.into() };
            kept.push(keep(&inner, &by_field[name]));
        }
        TypeKind::VariantFields(kept)
    } else {
        for inner in fields_within(&field.ty) {
            if let Some(paths) = by_field.get(inner.name.as_str()) {
                kept.push(keep(inner, paths));
            }
        }
        TypeKind::Row(kept)
    };
    Field { id: field.id, name: field.name.clone(), ty: with_innermost(&field.ty, kind) }
}

/// Each field within `ty` that `other` has too, with that field of `other`.
fn shared_fields<'a>(ty: &'a Type, other: &'a Type) -> Vec<(&'a Field, &'a Field)> {
    let by_id: HashMap<_, _> = fields_within(other).iter().map(|field| (field.id, field)).collect();
    fields_within(ty).iter().filter_map(|field| Some((field, *by_id.get(&field.id)?))).collect()
}

/// `stored` without the fields that `wanted` lacks. A row with none left stays whole, to show where it is null.
pub(crate) fn pruned_like(stored: &Type, wanted: &Type) -> Type {
    if let (TypeKind::Variant, paths @ TypeKind::VariantFields(_)) =
        (&innermost(stored).kind, &innermost(wanted).kind)
    {
        return with_innermost(stored, paths.clone());
    }
    let mut kept = Vec::new();
    for (field, wanted) in shared_fields(stored, wanted) {
        kept.push(Field { id: field.id, name: field.name.clone(), ty: pruned_like(&field.ty, &wanted.ty) });
    }
    if kept.is_empty() { stored.clone() } else { with_innermost(stored, TypeKind::Row(kept)) }
}
