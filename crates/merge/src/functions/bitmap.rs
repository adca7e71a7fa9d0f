//! `rbm32` and `rbm64`: unite Roaring bitmaps that are held as bytes.

use std::marker::PhantomData;

use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray};
use arrow_cast::cast;
use arrow_schema::DataType;
use pagehop_base::{Error, Result};
use roaring::RoaringBitmap;

use super::history::{Aggregator, History};
use super::wrong_type;

/// A set of numbers, and the bytes that Java keeps it in.
pub(super) trait Bitmap: Sized {
    fn parse(bytes: &[u8]) -> Result<Self>;

    fn unite(&mut self, other: Self);

    fn serialize(self) -> Result<Vec<u8>>;
}

pub(super) fn fold<B: Bitmap>(column: &ArrayRef, history: &History) -> Result<ArrayRef> {
    if !matches!(column.data_type(), DataType::Binary | DataType::LargeBinary | DataType::BinaryView) {
        return Err(wrong_type(column.data_type()));
    }
    let stored = cast(column, &DataType::BinaryView).map_err(Error::from_arrow)?;
    let mut results = LargeBinaryBuilder::new();
    history.replay(BitmapUnion::<B>(stored.as_binary_view(), PhantomData), |value| {
        match value {
            None => results.append_null(),
            Some(Value::Stored(bytes)) => results.append_value(bytes),
            Some(Value::United(bitmap)) => results.append_value(bitmap.serialize()?),
        }
        Ok(())
    })?;
    cast(&results.finish(), column.data_type()).map_err(Error::from_arrow)
}

enum Value<'a, B> {
    /// Bytes that meet no other bitmap pass through unread.
    Stored(&'a [u8]),
    United(B),
}

impl<B: Bitmap> Value<'_, B> {
    fn into_bitmap(self) -> Result<B> {
        match self {
            Self::Stored(bytes) => B::parse(bytes),
            Self::United(bitmap) => Ok(bitmap),
        }
    }
}

struct BitmapUnion<'a, B>(&'a BinaryViewArray, PhantomData<B>);

impl<'a, B: Bitmap> Aggregator for BitmapUnion<'a, B> {
    type Value = Value<'a, B>;

    fn read(&self, index: usize) -> Option<Self::Value> {
        self.0.is_valid(index).then(|| Value::Stored(self.0.value(index)))
    }

    fn add(&mut self, older: Option<Self::Value>, newer: Option<Self::Value>) -> Result<Option<Self::Value>> {
        match (older, newer) {
            (Some(older), Some(newer)) => {
                let mut united = older.into_bitmap()?;
                united.unite(newer.into_bitmap()?);
                Ok(Some(Value::United(united)))
            }
            (older, newer) => Ok(older.or(newer)),
        }
    }
}

impl Bitmap for RoaringBitmap {
    fn parse(bytes: &[u8]) -> Result<Self> {
        Self::deserialize_from(bytes).map_err(not_a_bitmap)
    }

    fn unite(&mut self, other: Self) {
        *self |= other;
    }

    fn serialize(mut self) -> Result<Vec<u8>> {
        // Java, too, switches to run containers where they are smaller.
        self.optimize();
        let mut bytes = Vec::with_capacity(self.serialized_size());
        self.serialize_into(&mut bytes).map_err(not_a_bitmap)?;
        Ok(bytes)
    }
}

fn not_a_bitmap(error: std::io::Error) -> Error {
    Error::corrupt(format!("a value is not a Roaring bitmap: {error}"))
}
