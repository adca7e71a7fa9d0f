//! What columns hold, where Arrow's types do not tell.

use std::collections::HashMap;

/// A logical type that is read as the plain Arrow type of its storage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Annotation {
    /// Sixteen bytes.
    Uuid,
    /// Text.
    Json,
    /// A struct.
    Variant {
        /// How many leaves it has. A projection with fewer is no variant.
        leaves: usize,
    },
}

/// The annotations of columns and nested fields, for a writer that keeps them.
///
/// A path has the names of a column and of fields of structs. A list shares its path with its elements, and a map
/// counts as a list of structs.
#[derive(Clone, Debug, Default)]
pub struct Annotations(HashMap<Vec<String>, Option<Annotation>>);

impl Annotations {
    /// Notes what one file has at `path`. Where files disagree, there is no annotation.
    pub fn add(&mut self, path: &[String], annotation: Option<Annotation>) {
        let known = self.0.entry(path.to_vec()).or_insert(annotation);
        if *known != annotation {
            *known = None;
        }
    }

    /// The annotation that all files with this path have.
    pub fn get(&self, path: &[String]) -> Option<Annotation> {
        *self.0.get(path)?
    }
}
