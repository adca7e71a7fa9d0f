//! How much of a stored type a read in a later schema needs.

use ahash::HashMap;

use crate::{Field, Type, TypeKind};

/// The greatest precision of timestamps that are held in microseconds.
const MICROSECONDS: u8 = 6;

impl Type {
    /// As [`needed_for`](Self::needed_for), but a row, and each row directly within it, stays even if none of its fields
    /// does. Where the fields of a row evolve apart, Java keeps where those are null.
    pub fn needed_with_emptied_rows(&self, read: &Self) -> Option<Self> {
        let (TypeKind::Row(stored), TypeKind::Row(read)) = (&self.kind, &read.kind) else {
            return self.needed_for(read);
        };
        let read: HashMap<i32, &Type> = read.iter().map(|field| (field.id, &field.ty)).collect();
        let mut needed = Vec::new();
        for field in stored {
            let Some(read) = read.get(&field.id) else { continue };
            let ty = match field.ty.needed_for(read) {
                Some(ty) => ty,
                None if matches!(field.ty.kind, TypeKind::Row(_)) => field.ty.without_fields(),
                None => continue,
            };
            needed.push(Field { id: field.id, name: field.name.clone(), ty });
        }
        Some(Self { kind: TypeKind::Row(needed), nullable: self.nullable })
    }

    fn without_fields(&self) -> Self {
        Self { kind: TypeKind::Row(Vec::new()), nullable: self.nullable }
    }

    /// This stored type without the fields that `read` has dropped, and without nanoseconds that it would drop.
    /// Microseconds hold the years 1 to 9999, which nanoseconds do not.
    ///
    /// `None` if no field of a row is left. Java then reads null for the row, and for any list or map of such rows.
    pub fn needed_for(&self, read: &Self) -> Option<Self> {
        use TypeKind::*;
        let kind = match (&self.kind, &read.kind) {
            (Row(stored), Row(read)) => Row(needed_fields(stored, read)?),
            (Array(stored), Array(read)) => Array(stored.needed_for(read)?.into()),
            (Map(stored_key, stored_value), Map(read_key, read_value)) => {
                Map(stored_key.needed_for(read_key)?.into(), stored_value.needed_for(read_value)?.into())
            }
            (
                &Timestamp { precision, is_zoned },
                Timestamp { precision: ..=MICROSECONDS, .. } | Date | Time(_) | Int | BigInt,
            ) => Timestamp { precision: precision.min(MICROSECONDS), is_zoned },
            (stored, _) => stored.clone(),
        };
        Some(Self { kind, nullable: self.nullable })
    }
}

fn needed_fields(stored: &[Field], read: &[Field]) -> Option<Vec<Field>> {
    let read: HashMap<i32, &Type> = read.iter().map(|field| (field.id, &field.ty)).collect();
    let mut needed = Vec::new();
    for field in stored {
        if let Some(ty) = read.get(&field.id).and_then(|read| field.ty.needed_for(read)) {
            needed.push(Field { id: field.id, name: field.name.clone(), ty });
        }
    }
    if needed.is_empty() { None } else { Some(needed) }
}
