//! A file's tree of columns, and the part of it that a request names.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Fields, TimeUnit, UnionFields, UnionMode};
use orc_rust::proto::{self, r#type::Kind};
use pagehop_base::{ArrowTypes, Error, Result, Strings};
use pagehop_blocks::{MAX_DEPTH, list_of, map_of, string_type};
use pagehop_dataset::FileRequest;
use pagehop_predicate::{Column, Filter, Test, col};
use prost::Message;

use crate::Orc;

/// Where Parquet's readers put a field's id, and so where callers look for it.
const FIELD_ID: &str = "PARQUET:field_id";

/// What Java takes for a decimal that states no precision.
const DEFAULT_DECIMAL: DataType = DataType::Decimal128(38, 10);

pub(crate) struct Schema {
    columns: Vec<Node>,
    /// Counts the root and all nested columns too.
    pub(crate) column_count: usize,
    /// The types as the file spells them.
    pub(crate) stored: Vec<u8>,
}

/// A column at any depth.
struct Node {
    id: u32,
    /// Empty for a list's element, which paths do not name.
    name: String,
    kind: Kind,
    decimal: DataType,
    attributes: Vec<proto::StringPair>,
    children: Vec<Node>,
}

/// A column that is read, with those of its children that are.
#[derive(Clone)]
pub(crate) struct ReadColumn {
    pub(crate) id: u32,
    pub(crate) kind: Kind,
    pub(crate) data_type: DataType,
    pub(crate) children: Vec<ReadColumn>,
}

/// What is asked of a file.
pub(crate) struct Projection {
    pub(crate) columns: Vec<ReadColumn>,
    /// Only for skipping rows.
    pub(crate) filter: Filter<Test<ReadColumn>>,
    pub(crate) use_indexes: bool,
}

impl Schema {
    pub(crate) fn parse(types: &[proto::Type]) -> Result<Self> {
        let mut next_id = 0;
        let root = Node::parse(types, String::new(), &mut next_id, 0)?;
        if root.kind != Kind::Struct {
            return Err(Error::unsupported("an ORC file whose rows are not structs"));
        }
        if next_id as usize != types.len() {
            return Err(Error::corrupt("some types belong to no column"));
        }
        let stored = types.iter().flat_map(Message::encode_length_delimited_to_vec).collect();
        Ok(Self { columns: root.children, column_count: types.len(), stored })
    }

    /// The columns, in the types that the file itself suggests.
    pub(crate) fn fields(&self, format: &Orc) -> Fields {
        let is_unnamed = |(position, column): (usize, &Node)| {
            column.name == format!("_col{position}") && !format.names.contains(&column.name)
        };
        let names = if self.columns.iter().enumerate().all(is_unnamed) { &format.names[..] } else { &[] };
        let types = ArrowTypes { strings: Strings::Utf8, ..ArrowTypes::default() };
        let choices = TypeChoices { types, units: &HashMap::new() };

        let mut fields = Vec::with_capacity(self.columns.len());
        for (position, column) in self.columns.iter().enumerate() {
            let name = names.get(position).unwrap_or(&column.name);
            let whole = choices.select(column, &col(name), &[&[]], None);
            let mut field = Field::new(name, whole.expect("no path is unknown").data_type, true);
            if let Some(id) = column.attributes.iter().find(|pair| Some(pair.key()) == format.id_attribute) {
                field.set_metadata(HashMap::from([(FIELD_ID.to_owned(), id.value().to_owned())]));
            }
            fields.push(field);
        }
        fields.into()
    }
}

impl Node {
    /// Types are numbered in the order of a walk from the root, which leaves no room for a cycle.
    fn parse(types: &[proto::Type], name: String, next_id: &mut u32, depth: usize) -> Result<Self> {
        if depth > MAX_DEPTH {
            return Err(Error::limit(format!("its types nest more than {MAX_DEPTH} deep")));
        }
        let id = *next_id;
        *next_id += 1;
        let invalid = || Error::corrupt(format!("type {id} is not valid"));
        let stored = types.get(id as usize).ok_or_else(invalid)?;
        let number = stored.kind.unwrap_or_default();
        let kind = Kind::try_from(number).map_err(|_| Error::unsupported(format!("ORC's type {number}")))?;
        let names = match kind {
            Kind::Struct => stored.field_names.clone(),
            Kind::List => vec![String::new()],
            Kind::Map => vec!["key".to_owned(), "value".to_owned()],
            Kind::Union => vec![String::new(); stored.subtypes.len()],
            _ => Vec::new(),
        };
        if names.len() != stored.subtypes.len() {
            return Err(invalid());
        }
        let mut children = Vec::with_capacity(names.len());
        for (name, &child_id) in names.into_iter().zip(&stored.subtypes) {
            if child_id != *next_id {
                return Err(invalid());
            }
            children.push(Self::parse(types, name, next_id, depth + 1)?);
        }
        let decimal = match (kind, stored.precision(), stored.scale()) {
            (Kind::Decimal, precision @ 1..=38, scale) if scale <= precision => {
                DataType::Decimal128(precision as u8, scale as i8)
            }
            (Kind::Decimal, 1.., _) => return Err(invalid()),
            _ => DEFAULT_DECIMAL,
        };
        Ok(Self { id, name, kind, decimal, attributes: stored.attributes.clone(), children })
    }
}

impl Projection {
    /// `fields` are those of `schema`.
    pub(crate) fn new(schema: &Schema, fields: &Fields, request: &FileRequest) -> Result<(Fields, Self)> {
        let mut nodes = HashMap::with_capacity(fields.len());
        for (field, node) in fields.iter().zip(&schema.columns) {
            // Of several with one name, the first is meant.
            nodes.entry(field.name()).or_insert(node);
        }
        let choices = TypeChoices { types: request.types, units: request.int96_units };
        let select = |name: &String, paths: &[&[String]]| {
            let node = nodes.get(name).ok_or_else(|| Error::invalid(format!("no column {name:?}")))?;
            choices.select(node, &col(name), paths, None)
        };

        let (names, paths) = by_first_name(request.columns.iter().map(Column::path));
        let mut returned = Vec::with_capacity(names.len());
        let mut columns = Vec::with_capacity(names.len());
        for name in names {
            let column = select(name, &paths[name])?;
            if column.all().iter().any(|column| column.kind == Kind::Union) {
                return Err(Error::unsupported("ORC's union type").in_column(name));
            }
            returned.push(Field::new(name, column.data_type.clone(), true));
            columns.push(column);
        }

        let filter = request.filter.try_map(&mut |test| {
            let (name, below) = test.column.path().split_first().expect("a path has a name");
            let mut column = select(name, &[below])?;
            for _ in below {
                if column.kind != Kind::Struct {
                    return Err(Error::invalid(format!("{} is within a list or map", test.column)));
                }
                column = column.children.remove(0);
            }
            Ok(test.on(column))
        })?;
        Ok((returned.into(), Self { columns, filter, use_indexes: request.use_indexes }))
    }
}

/// For each name, what follows it in the paths that begin with it.
type PathsByName<'a> = HashMap<&'a String, Vec<&'a [String]>>;

/// The first names of `paths` in order of first mention, and the rest of each path.
fn by_first_name<'a>(paths: impl Iterator<Item = &'a [String]>) -> (Vec<&'a String>, PathsByName<'a>) {
    let mut names = Vec::new();
    let mut rests = PathsByName::new();
    for (name, rest) in paths.filter_map(<[String]>::split_first) {
        let known = rests.entry(name).or_default();
        if known.is_empty() {
            names.push(name);
        }
        known.push(rest);
    }
    (names, rests)
}

/// The choices among Arrow's types.
struct TypeChoices<'a> {
    types: ArrowTypes,
    units: &'a HashMap<Column, TimeUnit>,
}

impl TypeChoices<'_> {
    /// What `paths` name of `node`, which is at `path`. `unit` is that of a column above it.
    fn select(
        &self,
        node: &Node,
        path: &Column,
        paths: &[&[String]],
        unit: Option<TimeUnit>,
    ) -> Result<ReadColumn> {
        let unit = self.units.get(path).copied().or(unit);
        let children = &node.children;
        let mut names = Vec::new();
        let mut selected = Vec::new();
        if node.kind == Kind::List {
            selected.push(self.select(&children[0], path, paths, unit)?);
        } else if node.kind != Kind::Union {
            let is_whole = paths.iter().any(|rest| rest.is_empty());
            let (_, mut rests) = by_first_name(paths.iter().copied());
            for child in children {
                let rests = match rests.remove(&child.name) {
                    Some(rests) if !is_whole => rests,
                    // Arrow has no map without its keys or its values.
                    None if !is_whole && node.kind != Kind::Map => continue,
                    _ => vec![&[][..]],
                };
                selected.push(self.select(child, &path.clone().field(&child.name), &rests, unit)?);
                names.push(&child.name);
            }
            if let Some(name) = rests.keys().min() {
                return Err(Error::invalid(format!("no column {}", path.clone().field(*name))));
            }
        }
        let data_type = self.type_of(node, &names, &selected, unit);
        Ok(ReadColumn { id: node.id, kind: node.kind, data_type, children: selected })
    }

    fn type_of(
        &self,
        node: &Node,
        names: &[&String],
        children: &[ReadColumn],
        unit: Option<TimeUnit>,
    ) -> DataType {
        let unit = unit.or(self.types.int96_unit).unwrap_or(TimeUnit::Nanosecond);
        let child = |position: usize| children[position].data_type.clone();
        match node.kind {
            Kind::Boolean => DataType::Boolean,
            Kind::Byte => DataType::Int8,
            Kind::Short => DataType::Int16,
            Kind::Int => DataType::Int32,
            Kind::Long => DataType::Int64,
            Kind::Float => DataType::Float32,
            Kind::Double => DataType::Float64,
            Kind::Decimal => node.decimal.clone(),
            Kind::Date => DataType::Date32,
            Kind::Timestamp => DataType::Timestamp(unit, None),
            Kind::TimestampInstant => DataType::Timestamp(unit, Some("UTC".into())),
            Kind::String | Kind::Varchar | Kind::Char => string_type(DataType::Utf8, self.types.strings),
            Kind::Binary => string_type(DataType::Binary, self.types.strings),
            Kind::List => list_of(child(0)),
            Kind::Map => map_of(child(0), child(1)),
            Kind::Struct => {
                let field = |(position, name): (usize, &&String)| Field::new(*name, child(position), true);
                DataType::Struct(names.iter().enumerate().map(field).collect())
            }
            Kind::Union => DataType::Union(UnionFields::empty(), UnionMode::Dense),
        }
    }
}

impl ReadColumn {
    /// This column and all that are read within it.
    pub(crate) fn all(&self) -> Vec<&Self> {
        let mut all = vec![self];
        all.extend(self.children.iter().flat_map(Self::all));
        all
    }
}

#[cfg(test)]
mod tests {
    use pagehop_base::ErrorKind;

    use super::*;

    fn ty(kind: Kind, subtypes: &[u32], names: &[&str]) -> proto::Type {
        let field_names = names.iter().map(|name| (*name).to_owned()).collect();
        proto::Type {
            kind: Some(kind.into()),
            subtypes: subtypes.to_vec(),
            field_names,
            ..Default::default()
        }
    }

    #[test]
    fn cyclic_and_very_deep_types_are_refused() {
        let root = ty(Kind::Struct, &[1], &["a"]);
        let cyclic = [root.clone(), ty(Kind::List, &[1], &[])];
        assert_eq!(Schema::parse(&cyclic).err().unwrap().kind(), ErrorKind::Corrupt);

        let mut deep = vec![root];
        deep.extend((2..10_000).map(|child| ty(Kind::List, &[child], &[])));
        assert_eq!(Schema::parse(&deep).err().unwrap().kind(), ErrorKind::Limit);
    }

    #[test]
    fn columns_are_named_by_position_only_if_hive_has_numbered_them_all() {
        let format = Orc { names: vec!["a".to_owned(), "b".to_owned()], ..Orc::default() };
        for (stored, expected) in [(["_col0", "_col1"], ["a", "b"]), (["_col0", "x"], ["_col0", "x"])] {
            let types =
                [ty(Kind::Struct, &[1, 2], &stored), ty(Kind::Int, &[], &[]), ty(Kind::Date, &[], &[])];
            let fields = Schema::parse(&types).unwrap().fields(&format);
            assert_eq!([fields[0].name(), fields[1].name()], expected);
        }
    }
}
