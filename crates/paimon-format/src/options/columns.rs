//! The options that say where single columns are stored, and which of them cannot be read.

use crate::{Error, Field, Result, TableSchema, TypeKind};

const DESCRIPTOR_OPTIONS: [&str; 2] = ["blob-descriptor-field", "blob.stored-descriptor-fields"];
const VIEW_OPTION: &str = "blob-view-field";

impl TableSchema {
    /// Whether the column holds its writer's descriptors, which may point anywhere.
    pub fn has_foreign_blobs(&self, column: &Field) -> bool {
        DESCRIPTOR_OPTIONS.iter().any(|option| self.lists(option, column))
    }

    /// Whether reads give descriptors in place of the blobs that the table stores.
    pub fn returns_descriptors(&self) -> bool {
        self.flag("blob-as-descriptor")
    }

    /// Whether an ordinary data file of this schema has the column, if its manifest entry lists none.
    ///
    /// Only under `data-evolution.write-cols-optimization.enabled` is a list left out that would lack the columns of blob
    /// and vector files. That option may have changed since, and makes no difference otherwise, so it is not looked at.
    pub fn is_written_by_default(&self, column: &Field) -> bool {
        match &column.ty.kind {
            TypeKind::Vector(..) => !self.has_vector_files,
            kind => !kind.holds_blobs() || self.has_foreign_blobs(column) || self.lists(VIEW_OPTION, column),
        }
    }

    /// Whether a file may hold only some of the fields of a row.
    pub fn evolves_nested_fields(&self) -> bool {
        self.flag("data-evolution.nested-field.enabled")
    }

    /// Refuses a column that an option has stored in a way that is not implemented.
    pub fn check_readable(&self, column: &Field) -> Result<()> {
        let layout = format!("fields.{}.map.storage-layout", column.name);
        let (feature, option) = if self.lists(VIEW_OPTION, column) {
            ("a view of another table's blobs", VIEW_OPTION)
        } else if self.lists("video-frame-field", column) {
            ("a column of video frames", "video-frame-field")
        } else if self.text(&layout).is_some_and(|layout| !layout.eq_ignore_ascii_case("default")) {
            ("map shredding", layout.as_str())
        } else {
            return Ok(());
        };
        Err(Error::unsupported(format!("{feature} (`{option}`)")).in_column(&column.name))
    }

    fn lists(&self, option: &str, column: &Field) -> bool {
        self.text(option).is_some_and(|names| names.split(',').any(|name| name.trim() == column.name))
    }
}
