//! As much of Avro as manifests need.
//!
//! No generic values are built. The file's own schema becomes a [`Shape`], with each field's name
//! looked up once, and a [`Decoder`] walks shape and bytes together while the caller picks fields.

mod codec;
mod container;
mod decoder;
mod name;
mod shape;

pub(crate) use container::for_each_record;
pub(crate) use decoder::Decoder;
pub(crate) use name::Name;
pub(crate) use shape::Shape;
