//! A file's columns as a tree, with the levels that say where each is null or empty.

mod annotation;
mod arrow;
mod declared;
mod levels;
mod names;
mod normalise;
mod output;
mod sharing;
mod spark;
mod stored;
mod types;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use arrow_schema::{FieldRef, Schema};
use pagehop_base::{Error, ErrorKind, Result};

use self::declared::Declared;
pub(crate) use self::output::{LeafBatch, Output};
use self::spark::Calendars;
use self::stored::StoredSchema;
pub(crate) use self::types::LeafColumn;

/// All that a footer says apart from its rows. Files that say the same share one.
#[derive(Debug)]
pub(crate) struct FileSchema {
    /// The footer without rows that this was decoded from.
    pub(crate) encoded: Vec<u8>,
    pub(crate) stored: StoredSchema,
    pub(crate) created_by: Option<String>,
    pub(crate) calendars: Calendars,
    /// The types that `parquet` gives.
    pub(crate) arrow: Schema,
    pub(crate) roots: Vec<Node>,
    /// `None` for a name that several columns have.
    root_by_name: HashMap<String, Option<usize>>,
    /// The field of each leaf.
    leaf_fields: Vec<FieldRef>,
}

/// A column, or a part of a nested one.
#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) field: FieldRef,
    /// The definition level from which the node is not null.
    pub(crate) defined: u8,
    /// The file's leaves at or below this node.
    pub(crate) leaves: Range<usize>,
    pub(crate) nesting: Nesting<Node>,
    /// Made when a child is first looked for, since a struct can have thousands.
    child_by_name: OnceLock<HashMap<String, usize>>,
}

#[derive(Debug)]
pub(crate) enum Nesting<N> {
    Leaf,
    Struct(Vec<N>),
    /// A map is a list of structs.
    List(Box<N>),
}

impl<N> Nesting<N> {
    pub(crate) fn children(&self) -> &[N] {
        match self {
            Self::Leaf => &[],
            Self::Struct(fields) => fields,
            Self::List(element) => std::slice::from_ref(element),
        }
    }
}

impl FileSchema {
    fn decode(encoded: Vec<u8>) -> Result<Self> {
        let Ok(Declared { elements, key_values, created_by, column_orders }) = Declared::read(&encoded)
        else {
            return Err(Error::corrupt("the footer cannot be decoded: it is not valid Thrift"));
        };
        let stored = StoredSchema::new(&elements, &column_orders)?;
        let calendars = Calendars::of(&key_values);
        let mut arrow = arrow::arrow_schema(&stored.descriptor, key_values).map_err(|error| {
            Error::new(ErrorKind::Unsupported, format!("the schema has no Arrow form: {error}"))
        })?;
        calendars.remove_marks(&mut arrow);
        let Some((roots, leaf_fields)) = levels::build_tree(&stored.descriptor, arrow.fields()) else {
            return Err(Error::new(ErrorKind::Unsupported, "the schema nests its columns in an unknown way"));
        };

        let mut root_by_name = HashMap::with_capacity(roots.len());
        for (index, root) in roots.iter().enumerate() {
            root_by_name
                .entry(root.field.name().clone())
                .and_modify(|taken| *taken = None)
                .or_insert(Some(index));
        }
        Ok(Self { encoded, stored, created_by, calendars, arrow, roots, root_by_name, leaf_fields })
    }
}
