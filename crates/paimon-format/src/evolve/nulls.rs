//! Nulls that older files may bring into a `NOT NULL` column or field.
//!
//! Paimon checks no data when it alters a column, and Java returns such nulls. Arrow allows none in a field that
//! is not nullable, so the constraint is taken out of the schema that the table is read in.

use ahash::{HashMap, HashSet};
use serde_json::Value as Json;

use super::cast::may_overflow_to_null;
use crate::types::strip_keyword;
use crate::{Error, Field, Result, TableSchema, Type, TypeKind};

impl TableSchema {
    /// Whether anything outside the primary key is `NOT NULL`.
    pub fn constrains_values(&self) -> bool {
        self.fields.iter().any(|field| is_constrained(&field.ty) && !self.primary_keys.contains(&field.name))
    }

    /// This schema without `NOT NULL` wherever a file that was written in `older` may be read as null.
    ///
    /// The change is made in [`json`](Self::json) too, which is what a split carries.
    pub fn allowing_nulls_of(self, older: &Self) -> Result<Self> {
        let mut fields = self.fields.clone();
        for field in &mut fields {
            if is_constrained(&field.ty) && !self.primary_keys.contains(&field.name) {
                allow_nulls(&mut field.ty, older.field_by_id(field.id).map(|field| &field.ty));
            }
        }
        self.with_looser_fields(&fields)
    }

    /// This schema without `NOT NULL` outside the primary key, for a reader that does not know the older ones.
    pub fn allowing_all_nulls(self) -> Result<Self> {
        let key_names: HashSet<&String> = self.primary_keys.iter().collect();
        let mut fields = self.fields.clone();
        for field in &mut fields {
            if !key_names.contains(&field.name) {
                field.ty.allow_all_nulls();
            }
        }
        self.with_looser_fields(&fields)
    }

    /// `fields` differ from this schema's only by allowing nulls.
    fn with_looser_fields(self, fields: &[Field]) -> Result<Self> {
        if fields == self.fields {
            return Ok(self);
        }
        let mut json: Json = serde_json::from_str(&self.json).map_err(Error::corrupt)?;
        respell_fields(&mut json, fields);
        Ok(Self::parse(json.to_string().as_bytes())?.with_options(self.raw_options().clone()))
    }
}

/// The keys of maps and multisets are left aside, since they are never null.
fn is_constrained(ty: &Type) -> bool {
    match &ty.kind {
        _ if !ty.nullable => true,
        TypeKind::Row(fields) => fields.iter().any(|field| is_constrained(&field.ty)),
        TypeKind::Array(inner) | TypeKind::Map(_, inner) => is_constrained(inner),
        _ => false,
    }
}

impl Type {
    /// Takes `NOT NULL` off this type and all within it.
    pub fn allow_all_nulls(&mut self) {
        self.nullable = true;
        match &mut self.kind {
            TypeKind::Row(fields) => {
                for field in fields {
                    field.ty.allow_all_nulls();
                }
            }
            TypeKind::Array(inner) | TypeKind::Map(_, inner) => inner.allow_all_nulls(),
            _ => {}
        }
    }
}

/// `older` is `None` for a field that did not exist.
fn allow_nulls(ty: &mut Type, older: Option<&Type>) {
    use TypeKind::*;
    let Some(older) = older else {
        ty.nullable = true;
        return;
    };
    if !ty.nullable {
        ty.nullable = older.nullable || older.needed_for(ty).is_none() || may_overflow_to_null(older, ty);
    }
    match (&mut ty.kind, &older.kind) {
        (Row(fields), Row(older)) => {
            let older: HashMap<i32, &Type> = older.iter().map(|field| (field.id, &field.ty)).collect();
            for field in fields {
                allow_nulls(&mut field.ty, older.get(&field.id).copied());
            }
        }
        (Array(inner), Array(older)) | (Map(_, inner), Map(_, older)) => allow_nulls(inner, Some(older)),
        _ => {}
    }
}

/// `fields` were parsed from `owner`, which is a schema or a `ROW`, and differ from it only by allowing nulls.
fn respell_fields(owner: &mut Json, fields: &[Field]) {
    for (position, field) in fields.iter().enumerate() {
        respell_type(&mut owner["fields"][position]["type"], &field.ty);
    }
}

fn respell_type(json: &mut Json, ty: &Type) {
    match &ty.kind {
        TypeKind::Row(fields) => respell_fields(json, fields),
        TypeKind::Array(element) => respell_type(&mut json["element"], element),
        TypeKind::Map(_, value) => respell_type(&mut json["value"], value),
        _ => {}
    }
    let spelling = if json.is_object() { &mut json["type"] } else { json };
    if ty.nullable
        && let Some(rest) = spelling.as_str().and_then(|text| strip_keyword(text.trim(), " NOT NULL"))
    {
        *spelling = rest.into();
    }
}
