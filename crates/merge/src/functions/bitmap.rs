//! `rbm32`: unites Roaring bitmaps that are held as bytes.

use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryViewArray};
use arrow_cast::cast;
use arrow_schema::DataType;
use pagehop_base::{Error, Result};
use roaring::RoaringBitmap;

use super::history::{Aggregator, History};
use super::wrong_type;

pub(super) fn fold(column: &ArrayRef, history: &History) -> Result<ArrayRef> {
    if !matches!(column.data_type(), DataType::Binary | DataType::LargeBinary | DataType::BinaryView) {
        return Err(wrong_type(column.data_type()));
    }
    let stored = cast(column, &DataType::BinaryView).map_err(Error::from_arrow)?;
    let mut results = LargeBinaryBuilder::new();
    history.replay(BitmapUnion(stored.as_binary_view()), |bitmap| {
        match bitmap {
            None => results.append_null(),
            Some(Bitmap::Stored(bytes)) => results.append_value(bytes),
            Some(Bitmap::United(bitmap)) => results.append_value(serialize(bitmap)?),
        }
        Ok(())
    })?;
    cast(&results.finish(), column.data_type()).map_err(Error::from_arrow)
}

enum Bitmap<'a> {
    /// Bytes that meet no other bitmap pass through unread.
    Stored(&'a [u8]),
    United(RoaringBitmap),
}

impl Bitmap<'_> {
    fn parse(self) -> Result<RoaringBitmap> {
        match self {
            Self::Stored(bytes) => RoaringBitmap::deserialize_from(bytes).map_err(not_a_bitmap),
            Self::United(bitmap) => Ok(bitmap),
        }
    }
}

fn serialize(mut bitmap: RoaringBitmap) -> Result<Vec<u8>> {
    // Java, too, switches to run containers where they are smaller.
    bitmap.optimize();
    let mut bytes = Vec::with_capacity(bitmap.serialized_size());
    bitmap.serialize_into(&mut bytes).map_err(not_a_bitmap)?;
    Ok(bytes)
}

fn not_a_bitmap(error: std::io::Error) -> Error {
    Error::corrupt(format!("a value is not a Roaring bitmap: {error}"))
}

struct BitmapUnion<'a>(&'a BinaryViewArray);

impl<'a> Aggregator for BitmapUnion<'a> {
    type Value = Bitmap<'a>;

    fn read(&self, index: usize) -> Option<Bitmap<'a>> {
        self.0.is_valid(index).then(|| Bitmap::Stored(self.0.value(index)))
    }

    fn add(&mut self, older: Option<Bitmap<'a>>, newer: Option<Bitmap<'a>>) -> Result<Option<Bitmap<'a>>> {
        match (older, newer) {
            (Some(older), Some(newer)) => Ok(Some(Bitmap::United(older.parse()? | newer.parse()?))),
            (older, newer) => Ok(older.or(newer)),
        }
    }
}
