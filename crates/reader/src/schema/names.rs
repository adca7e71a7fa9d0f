//! Finding columns by name.

use pagehop_base::{Error, Result};
use pagehop_predicate::Column;

use super::{FileSchema, Node, Shape};

/// Names longer than this are not compared with the nearest, which takes quadratic time.
const MAX_SUGGESTED_LEN: usize = 256;

impl FileSchema {
    /// The top-level column, and the node in it, that a projected name means.
    ///
    /// A dot may be part of a name or separate two. Lists and maps are passed through, and the
    /// names that Parquet gives their inner groups may be spelled out or not.
    pub(crate) fn find_dotted(&self, name: &str) -> Result<(usize, &Node)> {
        for (root, rest) in dotted_splits(name) {
            if let Some(index) = self.root_named(root)?
                && let Some(node) =
                    rest.map_or(Some(&self.roots[index]), |rest| self.roots[index].find_dotted(rest))
            {
                return Ok((index, node));
            }
        }
        Err(self.unknown(name))
    }

    /// The node that a predicate names.
    pub(crate) fn find_column(&self, column: &Column) -> Result<&Node> {
        let unknown = || self.unknown(&column.path().join("."));
        let (root, fields) = column.path().split_first().ok_or_else(unknown)?;
        let root = &self.roots[self.root_named(root)?.ok_or_else(unknown)?];
        fields.iter().try_fold(root, |node, name| match node.shape {
            Shape::List(_) => Err(Error::invalid(format!(
                "column {column} is inside a list or map, which predicates cannot enter"
            ))),
            _ => node.child(name).ok_or_else(unknown),
        })
    }

    fn root_named(&self, name: &str) -> Result<Option<usize>> {
        let ambiguous = || Error::invalid(format!("the file has several columns named {name:?}"));
        self.root_by_name.get(name).map(|index| index.ok_or_else(ambiguous)).transpose()
    }

    fn unknown(&self, name: &str) -> Error {
        let mut paths = Vec::new();
        self.roots.iter().for_each(|root| root.list_paths(root.field.name().clone(), &mut paths));
        unknown_column(name, &paths)
    }
}

/// The error for a name that is none of `paths`, which suggests the nearest.
pub fn unknown_column(name: &str, paths: &[String]) -> Error {
    let lower = name.to_lowercase();
    let comparable = paths.iter().filter(|path| path.len().max(name.len()) <= MAX_SUGGESTED_LEN);
    let likeness = |path: &String| strsim::normalized_damerau_levenshtein(&lower, &path.to_lowercase());
    let nearest = comparable.rev().map(|path| (likeness(path), path)).max_by(|a, b| a.0.total_cmp(&b.0));
    Error::invalid(match nearest {
        Some((_, path)) if path == name => {
            format!("no column {name:?}; put a name that has a dot in double quotes")
        }
        Some((_, path)) => format!("no column {name:?}; did you mean {path:?}?"),
        None => format!("no column {name:?}"),
    })
}

/// Every way to take a name off the front of a dotted path, the longest first.
pub fn dotted_splits(path: &str) -> impl Iterator<Item = (&str, Option<&str>)> {
    let at_dots = path.rmatch_indices('.').map(|(at, _)| (&path[..at], Some(&path[at + 1..])));
    [(path, None)].into_iter().chain(at_dots)
}

impl Node {
    fn child(&self, name: &str) -> Option<&Self> {
        self.shape.children().iter().find(|child| child.field.name() == name)
    }

    fn find_dotted(&self, path: &str) -> Option<&Self> {
        let in_child = |path| {
            dotted_splits(path).find_map(|(name, rest)| {
                self.child(name).and_then(|child| rest.map_or(Some(child), |rest| child.find_dotted(rest)))
            })
        };
        match &self.shape {
            Shape::List(element) => {
                element.find_dotted(path).or_else(|| in_child(path.strip_prefix("list.").unwrap_or(path)))
            }
            _ => in_child(path),
        }
    }

    fn list_paths(&self, path: String, paths: &mut Vec<String>) {
        match &self.shape {
            Shape::List(element) => return element.list_paths(path, paths),
            shape => shape
                .children()
                .iter()
                .for_each(|child| child.list_paths(format!("{path}.{}", child.field.name()), paths)),
        }
        paths.push(path);
    }
}
