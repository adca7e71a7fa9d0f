//! As much of Avro as manifests need.
//!
//! No generic values are built. The file's own schema is reduced to a [`Schema`], with each field's name
//! looked up once, and a [`Decoder`] walks schema and bytes together while the caller picks fields.

mod allowance;
mod codec;
mod container;
mod decoder;
mod name;
mod schema;
mod transcode;

pub use codec::Codec as AvroCodec;
pub(crate) use container::for_each_record;
pub(crate) use decoder::Decoder;
pub(crate) use name::Name;
pub(crate) use schema::Schema;
pub use transcode::Transcoded;
