//! From variants as a file stores them, shredded or not, to what a scan returns of them.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StructArray};
use arrow_schema::{DataType, Fields};

use super::{evolve_row, mismatch};
use crate::{Error, Field, Result, Type, TypeKind};

/// What `variants` have at `path`, as the type `to`: a variant, or some of its fields.
pub(super) fn at_path(variants: &ArrayRef, path: &[String], to: &Type, target: &Fields) -> Result<ArrayRef> {
    let stored = variants.as_struct_opt().ok_or_else(|| mismatch(variants.data_type(), "VARIANT"))?;
    let TypeKind::VariantFields(fields) = &to.kind else {
        let unshredded = if path.is_empty() && pagehop_variant::is_unshredded(stored) {
            variants.clone()
        } else {
            Arc::new(pagehop_variant::at_path(stored, path)?)
        };
        let part = |id, name: &str| Field { id, name: name.to_owned(), ty: TypeKind::VarBinary(0).into() };
        let parts = [part(0, "value"), part(1, "metadata")];
        return evolve_row(&unshredded, &parts, &parts, target);
    };

    let mut children = Vec::with_capacity(fields.len());
    for (field, target) in fields.iter().zip(target) {
        let DataType::Struct(target) = target.data_type() else { unreachable!("a variant is a struct") };
        children.push(at_path(
            variants,
            &[path, std::slice::from_ref(&field.name)].concat(),
            &field.ty,
            target,
        )?);
    }
    let fields = StructArray::try_new(target.clone(), children, stored.nulls().cloned());
    Ok(Arc::new(fields.map_err(Error::corrupt)?))
}
