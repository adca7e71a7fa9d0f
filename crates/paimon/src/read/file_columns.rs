//! Finding the columns of a file's schema in the file itself, by name.
//!
//! A file that Paimon wrote has them all. A migrated one may lack some, or spell them in another letter case.

use std::collections::HashMap;

use arrow_schema::{DataType, FieldRef, Fields, TimeUnit};
use pagehop_base::{Error, Result};
use pagehop_paimon_format::{FIELD_ID, Field, Type, TypeKind};
use pagehop_predicate::{Column, col};
use pagehop_variant::narrowed_type;

/// The columns of a file, or the fields of one of its structs.
pub(super) struct FileColumns {
    fields: Fields,
    case_sensitive: bool,
    /// The positions of the fields with each [`Self::key`].
    positions: HashMap<String, Vec<usize>>,
    /// The position of each field that has an id.
    by_id: HashMap<i32, usize>,
}

/// How to read one column.
pub(super) struct ColumnRead {
    /// Its type, with fields named as in the file.
    pub(super) ty: Type,
    pub(super) leaves: Leaves,
}

#[derive(Default)]
pub(super) struct Leaves {
    /// What to read.
    pub(super) paths: Vec<Column>,
    /// Each timestamp among that, with the unit of its precision.
    pub(super) timestamps: Vec<(Column, TimeUnit)>,
}

impl FileColumns {
    pub(super) fn new(fields: &Fields, case_sensitive: bool) -> Self {
        let mut columns =
            Self { fields: fields.clone(), case_sensitive, positions: HashMap::new(), by_id: HashMap::new() };
        for (position, field) in fields.iter().enumerate() {
            let key = columns.key(field.name());
            columns.positions.entry(key).or_default().push(position);
            if let Some(id) = field.metadata().get(FIELD_ID).and_then(|id| id.parse().ok()) {
                columns.by_id.insert(id, position);
            }
        }
        columns
    }

    pub(super) fn name_by_id(&self, id: i32) -> Option<&str> {
        Some(self.fields[*self.by_id.get(&id)?].name())
    }

    /// Equal for names that match.
    fn key(&self, name: &str) -> String {
        if self.case_sensitive { name.to_owned() } else { name.chars().map(without_case).collect() }
    }

    /// `None` if the file lacks the field, which is then null.
    fn find(&self, field: &Field) -> Result<Option<&FieldRef>> {
        let positions = self.positions.get(&self.key(&field.name)).map_or(&[][..], Vec::as_slice);
        let matching: Vec<_> = positions.iter().map(|&position| &self.fields[position]).collect();
        if let Some(exact) = matching.iter().find(|found| *found.name() == field.name) {
            return Ok(Some(exact));
        }
        match matching[..] {
            [] if field.ty.nullable => Ok(None),
            [] => Err(Error::corrupt(format!("the file lacks {:?}, which is NOT NULL", field.name))),
            [only] => Ok(Some(only)),
            [first, second, ..] => Err(Error::corrupt(format!(
                "{:?} matches both {:?} and {:?} in the file, since \"case-sensitive\" is false",
                field.name,
                first.name(),
                second.name()
            ))),
        }
    }

    /// The path and the type of a field in the file. `fields` lead to it from its column down.
    pub(super) fn find_path(&self, fields: &[&Field]) -> Result<Option<(Column, DataType)>> {
        let Some(mut found) = self.find(fields[0])?.cloned() else { return Ok(None) };
        let mut path = col(found.name());
        for field in &fields[1..] {
            let DataType::Struct(children) = found.data_type() else {
                let cause = format!("the file holds {} where its schema says ROW", found.data_type());
                return Err(Error::corrupt(cause));
            };
            let children = Self::new(children, self.case_sensitive);
            let Some(child) = children.find(field)? else { return Ok(None) };
            path = path.field(child.name());
            found = child.clone();
        }
        Ok(Some((path, found.data_type().clone())))
    }

    /// How to read as much of a column as its type names. `None` if the file lacks it.
    pub(super) fn read(&self, column: &Field) -> Result<Option<ColumnRead>> {
        let Some(found) = self.find(column)? else { return Ok(None) };
        let mut read = ColumnRead { ty: column.ty.clone(), leaves: Leaves::default() };
        self.visit(&mut read.ty, found.data_type(), col(found.name()), &mut read.leaves)?;
        Ok(Some(read))
    }

    /// Gives the fields within `ty` the names that they have in `found`, and adds at least one path to `leaves`.
    fn visit(&self, ty: &mut Type, found: &DataType, path: Column, leaves: &mut Leaves) -> Result<()> {
        use DataType::*;
        match (&mut ty.kind, found) {
            (TypeKind::Row(fields), Struct(children)) => {
                return self.visit_row(fields, children, path, leaves);
            }
            (
                TypeKind::Array(element) | TypeKind::Vector(element, _),
                List(child)
                | LargeList(child)
                | FixedSizeList(child, _)
                | ListView(child)
                | LargeListView(child),
            ) => return self.visit(element, child.data_type(), path, leaves),
            (TypeKind::VariantFields(fields), _) => {
                let mut paths = Vec::new();
                add_paths(fields, &[], &mut paths);
                ty.kind = TypeKind::Variant;
                if let Struct(stored) = found {
                    let paths: Vec<_> = paths.iter().map(Vec::as_slice).collect();
                    let needed = pagehop_variant::leaves(&path, &narrowed_type(stored, &paths));
                    if !needed.is_empty() {
                        leaves.paths.extend(needed);
                        return Ok(());
                    }
                }
            }
            (TypeKind::Map(key, value), Map(entry, _)) => {
                return self.visit_entry([key, value], entry, path, leaves);
            }
            (TypeKind::Multiset(key), Map(entry, _)) => {
                return self.visit_entry([key, &mut TypeKind::Int.into()], entry, path, leaves);
            }
            (TypeKind::Timestamp { .. }, Timestamp(..) | Dictionary(..)) => {
                if let Timestamp(unit, _) = ty.to_arrow(&Utf8, &Binary)? {
                    leaves.timestamps.push((path.clone(), unit));
                }
            }
            // If the types do not fit, converting the column will say so.
            _ => {}
        }
        leaves.paths.push(path);
        Ok(())
    }

    fn visit_row(
        &self,
        fields: &mut [Field],
        found: &Fields,
        path: Column,
        leaves: &mut Leaves,
    ) -> Result<()> {
        let children = Self::new(found, self.case_sensitive);
        let paths_before = leaves.paths.len();
        for field in fields {
            if let Some(child) = children.find(field)? {
                field.name.clone_from(child.name());
                self.visit(&mut field.ty, child.data_type(), path.clone().field(child.name()), leaves)?;
            }
        }
        // If it has none of these fields, only some other can show where the row is null.
        if leaves.paths.len() == paths_before {
            leaves.paths.push(found.first().map_or(path.clone(), |first| path.field(first.name())));
        }
        Ok(())
    }

    /// A map's key and value go by position, since writers name them as they like.
    fn visit_entry(
        &self,
        parts: [&mut Type; 2],
        entry: &FieldRef,
        path: Column,
        leaves: &mut Leaves,
    ) -> Result<()> {
        let DataType::Struct(found) = entry.data_type() else { unreachable!("a map's entries are structs") };
        for (part, child) in parts.into_iter().zip(found) {
            self.visit(part, child.data_type(), path.clone().field(child.name()), leaves)?;
        }
        Ok(())
    }
}

/// Adds the paths into a variant that `fields` stand for, which are those below `parent`.
fn add_paths(fields: &[Field], parent: &[String], paths: &mut Vec<Vec<String>>) {
    for field in fields {
        let path = [parent, std::slice::from_ref(&field.name)].concat();
        match &field.ty.kind {
            TypeKind::VariantFields(inner) => add_paths(inner, &path, paths),
            _ => paths.push(path),
        }
    }
}

/// As Java's `equalsIgnoreCase` sees a character: in upper case and then in lower, and never as several.
fn without_case(character: char) -> char {
    let mut upper = character.to_uppercase();
    let upper = if upper.len() == 1 { upper.next() } else { None };
    upper.unwrap_or(character).to_lowercase().next().unwrap_or(character)
}

#[cfg(test)]
mod tests {
    use arrow_schema::Field as ArrowField;

    use super::*;

    /// The name under which a file with these columns gives one that its schema calls `name`.
    fn find(in_file: &[&str], case_sensitive: bool, name: &str, nullable: bool) -> Result<Option<String>> {
        let fields = in_file.iter().map(|name| ArrowField::new(*name, DataType::Int32, true)).collect();
        let field = Field { id: 0, name: name.to_owned(), ty: Type { kind: TypeKind::Int, nullable } };
        let columns = FileColumns::new(&fields, case_sensitive);
        Ok(columns.find(&field)?.map(|found| found.name().clone()))
    }

    #[test]
    fn letter_case_is_ignored_as_java_ignores_it() {
        assert_eq!(find(&["ÄΣ"], false, "äς", true).unwrap().unwrap(), "ÄΣ");
        assert_eq!(find(&["SS"], false, "ß", true).unwrap(), None);
        assert_eq!(find(&["A"], true, "a", true).unwrap(), None);
    }

    #[test]
    fn a_name_that_matches_twice_is_an_error_unless_one_match_is_exact() {
        assert_eq!(find(&["AB", "ab"], false, "ab", true).unwrap().unwrap(), "ab");
        let error = find(&["AB", "Ab"], false, "ab", true).unwrap_err();
        assert!(error.to_string().contains(r#"both "AB" and "Ab""#), "{error}");
    }

    #[test]
    fn a_file_must_have_a_column_that_is_not_null() {
        let error = find(&["a"], true, "b", false).unwrap_err();
        assert!(error.to_string().contains(r#"lacks "b""#), "{error}");
    }
}
