//! Finding columns by their paths.

use std::collections::HashMap;

use pagehop_base::{Error, Result, unknown_column};
use pagehop_predicate::Column;

use super::{FileSchema, Nesting, Node};

impl FileSchema {
    /// The top-level column, and the node in it, that a projected path means. It passes through lists and maps.
    pub(crate) fn find_projected(&self, column: &Column) -> Result<(usize, &Node)> {
        let index = self.root_of(column)?;
        let mut node = &self.roots[index];
        for name in &column.path()[1..] {
            while let Nesting::List(element) = &node.nesting {
                node = element;
            }
            node = node.child(name).ok_or_else(|| self.unknown(column))?;
        }
        Ok((index, node))
    }

    /// The node that a predicate names.
    pub(crate) fn find_column(&self, column: &Column) -> Result<&Node> {
        let mut node = &self.roots[self.root_of(column)?];
        for name in &column.path()[1..] {
            if matches!(node.nesting, Nesting::List(_)) {
                let cause = format!("column {column} is inside a list or map, which predicates cannot enter");
                return Err(Error::invalid(cause));
            }
            node = node.child(name).ok_or_else(|| self.unknown(column))?;
        }
        Ok(node)
    }

    fn root_of(&self, column: &Column) -> Result<usize> {
        let name = column.path().first().ok_or_else(|| self.unknown(column))?;
        match self.root_by_name.get(name) {
            Some(&Some(index)) => Ok(index),
            Some(None) => Err(Error::invalid(format!("the file has several columns named {name:?}"))),
            None => Err(self.unknown(column)),
        }
    }

    fn unknown(&self, column: &Column) -> Error {
        let mut paths = Vec::new();
        for root in &self.roots {
            root.list_paths(root.field.name().clone(), &mut paths);
        }
        unknown_column(&column.path().join("."), &paths)
    }
}

impl Node {
    /// The first child with this name.
    fn child(&self, name: &str) -> Option<&Self> {
        let children = self.nesting.children();
        let by_name = self.child_by_name.get_or_init(|| {
            let mut by_name = HashMap::with_capacity(children.len());
            for (index, child) in children.iter().enumerate() {
                by_name.entry(child.field.name().clone()).or_insert(index);
            }
            by_name
        });
        Some(&children[*by_name.get(name)?])
    }

    /// Adds `path`, which is this node's, and the paths of all below it.
    fn list_paths(&self, path: String, paths: &mut Vec<String>) {
        if let Nesting::List(element) = &self.nesting {
            return element.list_paths(path, paths);
        }
        for child in self.nesting.children() {
            child.list_paths(format!("{path}.{}", child.field.name()), paths);
        }
        paths.push(path);
    }
}
