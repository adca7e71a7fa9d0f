//! What the command line asks of a table beyond its public API.

use std::sync::Arc;

use pagehop_base::{Annotation, Annotations, Result};
use pagehop_dataset::ScanOptions;
use pagehop_paimon_format::{TableSchema, Type, TypeKind};
use pagehop_storage::Files;

use crate::plan::{Listing, Pruner};
use crate::query::BoundQuery;
use crate::state::State;
use crate::{DataFile, Table};

/// Every live data file with its manifest entry, even if the table's rows cannot be read.
pub(crate) async fn list_all(table: &State, files: &Files) -> Result<Listing> {
    // Without a primary key there are no merge rules, which may be what is not supported.
    let mut keyless = TableSchema::clone(&table.schema);
    keyless.primary_keys.clear();
    let bound = BoundQuery::new(&Arc::new(keyless), ScanOptions::new().column_paths([]).query())?;
    Listing::with_entries(table, files, &Pruner { keeps_invisible: true, ..Pruner::new(&bound) }).await
}

/// For pagehop's own crates. These are no part of the public API.
#[doc(hidden)]
impl Table {
    /// Those of `files` whose records no read sees before a compaction.
    pub fn invisible_among<'a>(&self, files: &'a [DataFile]) -> Result<Vec<&'a DataFile>> {
        let (bound, _) = self.bind(&ScanOptions::new().column_paths([]))?;
        let pruner = Pruner::new(&bound);
        let is_invisible = |file: &&DataFile| {
            file.level() < pruner.first_visible_level() || !pruner.sees_bucket(file.bucket())
        };
        Ok(files.iter().filter(is_invisible).collect())
    }

    /// Whether it shows other rows or columns than the table itself, whose changes are therefore not its own.
    pub fn is_system_table(&self) -> bool {
        self.0.only_level.is_some()
    }

    /// Where its variants are. Paimon has no types for UUIDs and JSON.
    pub fn annotations(&self) -> Annotations {
        let mut annotations = Annotations::default();
        for column in &self.0.schema.fields {
            add_variants_of_field(&column.name, &column.ty, &mut Vec::new(), &mut annotations);
        }
        annotations
    }
}

fn add_variants_of_field(name: &str, ty: &Type, path: &mut Vec<String>, annotations: &mut Annotations) {
    path.push(name.to_owned());
    add_variants(ty, path, annotations);
    path.pop();
}

fn add_variants(ty: &Type, path: &mut Vec<String>, annotations: &mut Annotations) {
    match &ty.kind {
        // Shredding is refused, so a variant has just its value and its metadata.
        TypeKind::Variant => annotations.add(path, Some(Annotation::Variant { leaves: 2 })),
        TypeKind::Array(element) => add_variants(element, path, annotations),
        TypeKind::Multiset(element) => add_variants_of_field("key", element, path, annotations),
        TypeKind::Map(key, value) => {
            add_variants_of_field("key", key, path, annotations);
            add_variants_of_field("value", value, path, annotations);
        }
        TypeKind::Row(fields) => {
            for field in fields {
                add_variants_of_field(&field.name, &field.ty, path, annotations);
            }
        }
        _ => {}
    }
}
