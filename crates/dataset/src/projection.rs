//! From the names that a caller gives for columns to their paths. Below here, nothing knows of dotted names.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, FieldRef, Fields};
use pagehop_base::{Error, Result, unknown_column};
use pagehop_predicate::{Column, col};

/// The key in a field's metadata that [`with_any_fields`] sets. No stored key has a NUL in it.
const ANY_FIELDS: &str = "\0any fields";

/// Lets paths go on from `field` by any names, as they may into a variant.
pub fn with_any_fields(field: Field) -> Field {
    field.with_metadata(HashMap::from([(ANY_FIELDS.to_owned(), String::new())]))
}

fn has_any_fields(field: &Field) -> bool {
    field.metadata().contains_key(ANY_FIELDS)
}

/// The columns that a scan returns.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Projection {
    /// As people write them. What a dot means depends on the schema.
    Names(Vec<String>),
    /// Exact names, from the top-level column down.
    Paths(Vec<Column>),
}

impl Projection {
    /// The path of each column among `fields`. Paths leave out the inner names of lists and maps.
    pub fn resolve(&self, fields: &Fields) -> Result<Vec<Column>> {
        let finder = Finder::new(fields);
        match self {
            Self::Paths(paths) => {
                let find = |path: &Column| {
                    finder.exact(path.path())?.ok_or_else(|| finder.unknown(&path.path().join(".")))
                };
                paths.iter().map(find).collect()
            }
            Self::Names(names) => {
                let is_quoted =
                    |name: &String| name.contains('"') && !finder.roots.contains_key(name.as_str());
                let is_sql = names.iter().any(is_quoted);
                names.iter().map(|name| finder.named(name, is_sql)).collect()
            }
        }
    }
}

struct Finder<'a> {
    fields: &'a Fields,
    /// `None` for a name that several columns have.
    roots: HashMap<&'a str, Option<&'a Field>>,
}

impl<'a> Finder<'a> {
    fn new(fields: &'a Fields) -> Self {
        let mut roots = HashMap::with_capacity(fields.len());
        for field in fields {
            roots.entry(field.name().as_str()).and_modify(|taken| *taken = None).or_insert(Some(&**field));
        }
        Self { fields, roots }
    }

    fn root(&self, name: &str) -> Result<Option<&'a Field>> {
        match self.roots.get(name) {
            Some(None) => Err(Error::invalid(format!("the file has several columns named {name:?}"))),
            found => Ok(found.copied().flatten()),
        }
    }

    /// With `is_sql`, a dot outside quotes separates names if it can. A name whose quotes are its own stays as it is.
    fn named(&self, name: &str, is_sql: bool) -> Result<Column> {
        let dotted = self.dotted(name)?;
        let has_own_quotes =
            name.contains('"') && dotted.as_ref().is_some_and(|column| self.declares(column));
        let path = if is_sql && !has_own_quotes { split_as_sql(name) } else { None };
        let Some(path) = path else { return dotted.ok_or_else(|| self.unknown(name)) };
        if let Some(column) = self.exact(&path)? {
            return Ok(column);
        }
        // People also put a whole path in one pair of quotes.
        let unquoted = path.join(".");
        self.dotted(&unquoted)?.ok_or_else(|| self.unknown(&unquoted))
    }

    fn exact(&self, path: &[String]) -> Result<Option<Column>> {
        let Some((name, below)) = path.split_first() else { return Ok(None) };
        let Some(mut field) = self.root(name)? else { return Ok(None) };
        let mut column = col(name);
        for name in below {
            while let Some(element) = element_of(field) {
                field = element;
            }
            if !has_any_fields(field) {
                let Some(child) = child_named(field, name) else { return Ok(None) };
                field = child;
            }
            column = column.field(name);
        }
        Ok(Some(column))
    }

    /// Whether the schema has all the names in a path that has been resolved.
    fn declares(&self, column: &Column) -> bool {
        let mut field = self.roots[column.path()[0].as_str()];
        for name in &column.path()[1..] {
            while let Some(element) = field.and_then(element_of) {
                field = Some(element);
            }
            field = field.and_then(|field| child_named(field, name));
        }
        field.is_some()
    }

    /// A dot may be part of a name or separate two. The longest name that fits wins.
    fn dotted(&self, name: &str) -> Result<Option<Column>> {
        for (first, rest) in splits_at_dots(name) {
            if let Some(root) = self.root(first)?
                && let Some(column) = descend(root, col(first), rest)
            {
                return Ok(Some(column));
            }
        }
        Ok(None)
    }

    fn unknown(&self, name: &str) -> Error {
        let mut paths = Vec::new();
        for field in self.fields {
            list_paths(field, field.name().clone(), &mut paths);
        }
        unknown_column(name, &paths)
    }
}

/// The column or field that a predicate names. Of several with one name, it is the first.
pub fn field_at<'a>(fields: &'a [FieldRef], column: &Column) -> Option<&'a FieldRef> {
    let (name, below) = column.path().split_first()?;
    within_structs(fields.iter().find(|field| field.name() == name)?, below)
}

/// The field that `names` lead to from `field`, through structs alone.
pub(crate) fn within_structs<'a>(mut field: &'a FieldRef, names: &[String]) -> Option<&'a FieldRef> {
    for name in names {
        let DataType::Struct(children) = field.data_type() else {
            return None;
        };
        (_, field) = children.find(name)?;
    }
    Some(field)
}

/// Follows the dotted names in `rest` down from `field`, whose own path is `column`.
///
/// The names that Parquet gives the inner groups of lists and maps may be spelled out or not.
fn descend(field: &Field, column: Column, rest: Option<&str>) -> Option<Column> {
    let Some(rest) = rest else { return Some(column) };
    if has_any_fields(field) {
        let mut column = column;
        for name in rest.split('.') {
            column = column.field(name);
        }
        return Some(column);
    }
    let Some(element) = element_of(field) else {
        for (name, rest) in splits_at_dots(rest) {
            if let Some(child) = child_named(field, name)
                && let Some(found) = descend(child, column.clone().field(name), rest)
            {
                return Some(found);
            }
        }
        return None;
    };
    if let Some(found) = descend(element, column.clone(), Some(rest)) {
        return Some(found);
    }
    let from_element = rest.strip_prefix("list.").unwrap_or(rest);
    let (_, rest) = splits_at_dots(from_element).find(|(name, _)| name == element.name())?;
    descend(element, column, rest)
}

/// Every way to take a name off the front of a dotted path, the longest first.
fn splits_at_dots(path: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let at_dots = path.rmatch_indices('.').map(|(at, _)| (&path[..at], Some(&path[at + 1..])));
    std::iter::once((path, None)).chain(at_dots)
}

/// The names in `a."b.c"`. Within quotes, two of them stand for one. `None` if a quote is left open.
fn split_as_sql(text: &str) -> Option<Vec<String>> {
    let mut names = Vec::new();
    let mut name = String::new();
    let mut is_in_quotes = false;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if is_in_quotes && characters.next_if_eq(&'"').is_some() => name.push('"'),
            '"' => is_in_quotes = !is_in_quotes,
            '.' if !is_in_quotes => names.push(std::mem::take(&mut name)),
            other => name.push(other),
        }
    }
    names.push(name);
    (!is_in_quotes).then_some(names)
}

/// What a list holds. A map is a list of entries.
fn element_of(field: &Field) -> Option<&Field> {
    match field.data_type() {
        DataType::List(element)
        | DataType::LargeList(element)
        | DataType::FixedSizeList(element, _)
        | DataType::ListView(element)
        | DataType::LargeListView(element)
        | DataType::Map(element, _) => Some(element),
        _ => None,
    }
}

fn children_of(field: &Field) -> &[FieldRef] {
    match field.data_type() {
        DataType::Struct(children) => children,
        _ => &[],
    }
}

fn child_named<'a>(field: &'a Field, name: &str) -> Option<&'a Field> {
    children_of(field).iter().map(AsRef::as_ref).find(|child| child.name() == name)
}

fn list_paths(field: &Field, path: String, paths: &mut Vec<String>) {
    if let Some(element) = element_of(field) {
        return list_paths(element, path, paths);
    }
    for child in children_of(field) {
        list_paths(child, format!("{path}.{}", child.name()), paths);
    }
    paths.push(path);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resolve(names: &[&str]) -> Result<Vec<Column>> {
        let leaf = |name: &str| Field::new(name, DataType::Int32, true);
        let fields = Fields::from(vec![
            leaf("a.b"),
            Field::new_struct("a", vec![leaf("b"), leaf("c.d")], true),
            Field::new_list("l", Field::new_struct("element", vec![leaf("x")], true), true),
            leaf("\"q\""),
            leaf("q"),
        ]);
        Projection::Names(names.iter().map(|name| name.to_string()).collect()).resolve(&fields)
    }

    #[test]
    fn a_dot_belongs_to_a_name_unless_the_list_has_quotes() {
        assert_eq!(resolve(&["a.b", "a.c.d"]).unwrap(), [col("a.b"), col("a").field("c.d")]);
        assert_eq!(resolve(&["\"a.b\"", "a.b"]).unwrap(), [col("a.b"), col("a").field("b")]);
        assert_eq!(resolve(&["\"a\".\"b\"", "a.c.d"]).unwrap(), [col("a").field("b"), col("a").field("c.d")]);
        assert_eq!(resolve(&["\"q\"", "a.b"]).unwrap(), [col("\"q\""), col("a.b")]);
    }

    #[test]
    fn the_inner_names_of_a_list_may_be_left_out() {
        let spellings = ["l.x", "l.element.x", "l.list.element.x"];
        assert_eq!(resolve(&spellings).unwrap(), vec![col("l").field("x"); 3]);
        assert_eq!(resolve(&["l.y"]).unwrap_err().to_string(), r#"no column "l.y"; did you mean "l.x"?"#);
    }
}
