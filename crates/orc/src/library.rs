//! The bridge to `orc-rust`, which decodes the streams of booleans, numbers and decimals.
//!
//! It is on an older major version of Arrow. Its arrays give up their vectors, which ours take over, so the bridge
//! needs neither a copy nor `unsafe`.
//!
//! Each stream is shown to it as a file of its own, with one uncompressed column that has no nulls. That avoids these
//! traps of version 0.9:
//!
//! - It fetches the whole streams of a stripe one by one, cannot start at a row group, and projects no nested fields.
//! - It returns the stripes past the end of a selection whole, and a selected run longer than a batch never ends.
//! - It takes a damaged stream of nulls for a column without any.
//! - It allocates whatever a list's, a string's or a dictionary's length claims, and follows cyclic types until the
//!   stack overflows. A chunk that does not decompress is a panic, and one that does has no limit.
//! - It decodes narrow integers in their own width, in which a run's base and offsets need not fit.
//! - It panics on a zone that it does not know, has other offsets than Java before 1900 and after 2099, and makes a
//!   timestamp null if it overflows. It neither trims `char` nor converts calendars.
//!
//! Damaged runs can still make it panic, so it is only called within `catching_panics`.

use std::io;

use arrow_59::array::{Array as _, AsArray as _};
use arrow_59::datatypes as old;
use arrow_buffer::ArrowNativeType;
use bytes::{Buf, Bytes};
use orc_rust::array_decoder::{ArrayBatchDecoder, array_decoder_factory};
use orc_rust::error::OrcError;
use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind as StreamKind;
use orc_rust::proto::{self, r#type::Kind};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::read_metadata;
use orc_rust::stripe::{Stripe, StripeMetadata};
use pagehop_base::{Error, Result};
use prost::Message;

/// Two bytes hold a run of 130 bytes of booleans, which is as dense as any stream gets.
const MAX_VALUES_PER_BYTE: u64 = 520;

/// What a stream holds.
#[derive(Clone, Copy)]
pub(crate) enum ValueKind {
    Booleans,
    Bytes,
    Integers,
    Floats,
    Doubles,
    /// With a second stream for the scale of each.
    Decimals {
        precision: u8,
        scale: i8,
    },
}

/// A type that some streams are decoded to.
pub(crate) trait Number: ArrowNativeType + old::ArrowNativeType {
    type Old: old::ArrowPrimitiveType<Native = Self>;
}

impl Number for i8 {
    type Old = old::Int8Type;
}

impl Number for i64 {
    type Old = old::Int64Type;
}

impl Number for f32 {
    type Old = old::Float32Type;
}

impl Number for f64 {
    type Old = old::Float64Type;
}

impl Number for i128 {
    type Old = old::Decimal128Type;
}

/// The values of a stream that are still to be read.
pub(crate) struct Values {
    decoder: Box<dyn ArrayBatchDecoder>,
    /// The library allocates for as many values as it is asked for.
    most_left: u64,
}

impl Values {
    /// `secondary` is empty unless they are decimals.
    pub(crate) fn new(stored: ValueKind, is_version_2: bool, data: Bytes, secondary: Bytes) -> Result<Self> {
        let most_left = data.len() as u64 * MAX_VALUES_PER_BYTE;
        let decoder = new_decoder(stored, is_version_2, data, secondary).map_err(damaged)?;
        Ok(Self { decoder, most_left })
    }

    pub(crate) fn numbers<T: Number>(&mut self, count: usize) -> Result<Vec<T>> {
        let values = self.decode(count)?.as_primitive::<T::Old>().values().clone();
        // The array has been dropped, so its vector has no other owner.
        Ok(values.into())
    }

    pub(crate) fn booleans(&mut self, count: usize) -> Result<Vec<bool>> {
        Ok(self.decode(count)?.as_boolean().values().iter().collect())
    }

    pub(crate) fn skip(&mut self, count: u64) -> Result<()> {
        self.charge(count)?;
        self.decoder.skip_values(count as usize, None).map_err(damaged)
    }

    fn decode(&mut self, count: usize) -> Result<arrow_59::array::ArrayRef> {
        self.charge(count as u64)?;
        let array = self.decoder.next_batch(count, None).map_err(damaged)?;
        debug_assert_eq!(array.len(), count);
        Ok(array)
    }

    fn charge(&mut self, count: u64) -> Result<()> {
        let left = self.most_left.checked_sub(count);
        self.most_left = left.ok_or_else(|| Error::corrupt("a stream has too few values"))?;
        Ok(())
    }
}

fn damaged(error: OrcError) -> Error {
    Error::corrupt(format!("a stream cannot be decoded: {error}"))
}

fn new_decoder(
    stored: ValueKind,
    is_version_2: bool,
    data: Bytes,
    secondary: Bytes,
) -> Result<Box<dyn ArrayBatchDecoder>, OrcError> {
    let mut column = proto::Type::default();
    let (kind, data_type) = match stored {
        ValueKind::Booleans => (Kind::Boolean, old::DataType::Boolean),
        ValueKind::Bytes => (Kind::Byte, old::DataType::Int8),
        ValueKind::Integers => (Kind::Long, old::DataType::Int64),
        ValueKind::Floats => (Kind::Float, old::DataType::Float32),
        ValueKind::Doubles => (Kind::Double, old::DataType::Float64),
        ValueKind::Decimals { precision, scale } => {
            column.precision = Some(precision.into());
            column.scale = Some(scale as u32);
            (Kind::Decimal, old::DataType::Decimal128(precision, scale))
        }
    };
    column.set_kind(kind);
    let metadata = read_metadata(&mut tail_of_file(column))?;

    let stream = |kind: StreamKind, bytes: &Bytes| proto::Stream {
        kind: Some(kind.into()),
        column: Some(1),
        length: Some(bytes.len() as u64),
    };
    let mut encoding = proto::ColumnEncoding::default();
    encoding.set_kind(if is_version_2 { Encoding::DirectV2 } else { Encoding::Direct });
    let footer = proto::StripeFooter {
        streams: vec![stream(StreamKind::Data, &data), stream(StreamKind::Secondary, &secondary)],
        columns: vec![encoding; 2],
        ..Default::default()
    };
    let footer = Bytes::from(footer.encode_to_vec());
    let stripe_metadata = StripeMetadata::try_from(&proto::StripeInformation {
        data_length: Some((data.len() + secondary.len()) as u64),
        footer_length: Some(footer.len() as u64),
        ..Default::default()
    })?;
    let mut parts = Parts([data, secondary, footer]);
    let stripe = Stripe::new(&mut parts, &metadata, metadata.root_data_type(), &stripe_metadata)?;
    array_decoder_factory(&stripe.columns()[0], &data_type, &stripe)
}

/// The end of a file that has this one column.
fn tail_of_file(column: proto::Type) -> Bytes {
    let root = proto::Type {
        kind: Some(Kind::Struct.into()),
        subtypes: vec![1],
        field_names: vec![String::new()],
        ..Default::default()
    };
    let mut tail = proto::Footer { types: vec![root, column], ..Default::default() }.encode_to_vec();
    let postscript = proto::PostScript {
        footer_length: Some(tail.len() as u64),
        metadata_length: Some(0),
        ..Default::default()
    };
    tail.extend(postscript.encode_to_vec());
    tail.push(postscript.encoded_len() as u8);
    tail.into()
}

/// The streams and the footer of a stripe, which the library asks for one at a time.
struct Parts([Bytes; 3]);

impl ChunkReader for Parts {
    type T = bytes::buf::Reader<Bytes>;

    fn len(&self) -> u64 {
        self.0.iter().map(|part| part.len() as u64).sum()
    }

    fn get_read(&self, offset: u64) -> io::Result<Self::T> {
        Ok(Bytes::from(self.0.concat()).split_off(offset as usize).reader())
    }

    fn get_bytes(&self, offset: u64, len: u64) -> io::Result<Bytes> {
        let mut start = 0;
        for part in &self.0 {
            if start == offset && part.len() as u64 == len {
                return Ok(part.clone());
            }
            start += part.len() as u64;
        }
        Err(io::ErrorKind::InvalidInput.into())
    }
}
