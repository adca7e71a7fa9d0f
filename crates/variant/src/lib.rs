//! Variants in Arrow: putting shredded ones together, following paths into them, testing and printing them.
//!
//! A variant is a struct of the binary fields `metadata` and `value`. A *shredded* one also has a `typed_value`, which
//! holds some of its parts as ordinary columns. Each field of a shredded object, and each element of a shredded list, is
//! again a struct of a `value` and a `typed_value`. Such a struct is called a *node* here.
//!
//! A *path* is a list of the names of objects' fields. A name of digits also stands for that element of a list.
//!
//! `parquet-variant` decodes, validates and builds the bytes. Its companion for Arrow is not used, because that panics
//! when a damaged file's metadata lacks a shredded name, takes no dictionaries, and needs all of Arrow to be built.

#![forbid(unsafe_code)]

mod canonical;
mod condition;
mod json;
mod leaves;
mod node;
mod overlap;
mod scalar;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_schema::{DataType, Field, Fields};
use pagehop_base::{Error, Result};

pub use self::canonical::identities;
pub use self::condition::{PathCondition, stored_condition};
pub use self::json::to_json;
pub use self::leaves::{leaves, narrowed, narrowed_type};
use self::node::Variants;

const METADATA: &str = "metadata";
const VALUE: &str = "value";
const TYPED_VALUE: &str = "typed_value";

const EXTENSION_KEY: &str = "ARROW:extension:name";
const EXTENSION_NAME: &str = "arrow.parquet.variant";

/// `field` with Arrow's extension type for variants.
pub fn marked(field: Field) -> Field {
    let metadata = [(EXTENSION_KEY, EXTENSION_NAME), ("ARROW:extension:metadata", "")];
    field.with_metadata(HashMap::from(metadata.map(|(key, value)| (key.to_owned(), value.to_owned()))))
}

/// Whether `field` has that extension type.
pub fn is_variant(field: &Field) -> bool {
    field.metadata().get(EXTENSION_KEY).is_some_and(|name| name == EXTENSION_NAME)
}

/// What each of `variants` has at `path`, as unshredded variants of a `value` and a `metadata`. Where it has nothing,
/// the row is null.
///
/// `variants` needs only the [`leaves`] of that path. The empty path gives the whole variants.
pub fn at_path(variants: &dyn Array, path: &[String]) -> Result<StructArray> {
    let mut values = BinaryViewBuilder::with_capacity(variants.len());
    let mut metadata = BinaryViewBuilder::with_capacity(variants.len());
    let mut is_present = Vec::with_capacity(variants.len());
    let variants = Variants::new(variants)?;
    let target = variants.descend(path);
    for row in 0..variants.len() {
        let encoded = target.encode(row)?;
        is_present.push(encoded.is_some());
        let encoded = encoded.unwrap_or_default();
        values.try_append_value(encoded.value).map_err(Error::limit)?;
        metadata.try_append_value(encoded.metadata).map_err(Error::limit)?;
    }
    let fields = Fields::from(vec![
        Field::new(VALUE, DataType::BinaryView, false),
        Field::new(METADATA, DataType::BinaryView, false),
    ]);
    let columns: Vec<ArrayRef> = vec![Arc::new(values.finish()), Arc::new(metadata.finish())];
    Ok(StructArray::new(fields, columns, Some(is_present.into())))
}

/// Whether `variants` can be handed on as they are: each that is not null has all of itself in its `value`.
pub fn is_unshredded(variants: &StructArray) -> bool {
    let Some(values) = variants.column_by_name(VALUE) else { return false };
    let has_every_value = match (values.logical_nulls(), variants.nulls()) {
        (None, _) => true,
        (Some(missing), Some(nulls)) => nulls.contains(&missing),
        (Some(missing), None) => missing.null_count() == 0,
    };
    has_every_value && variants.column_by_name(TYPED_VALUE).is_none()
}

/// The element of a list that a name in a path stands for, if any.
fn as_index(name: &str) -> Option<usize> {
    name.parse().ok().filter(|_| !name.starts_with('+'))
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::corrupt(format!("bad variant: {cause}"))
}
