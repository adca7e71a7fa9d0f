//! Reading one column of a window, with all that is nested in it.
//!
//! A column has an *entry* for each value of its parent that is not null, and a *value* for each entry that is not.

use std::sync::Arc;

use arrow_array::types::{Date32Type, Int16Type, Int32Type};
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BooleanArray, Decimal128Array, Float32Array, Float64Array,
    Int8Array, Int64Array, PrimitiveArray, StructArray, UInt32Array, new_null_array,
};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_select::take::take;
use pagehop_base::{Error, Result};
use pagehop_blocks::{nested_rows, row_width};

use crate::compression::Decompressor;
use crate::library::Values;
use crate::strings::{Dictionary, Strings};
use crate::time::{CalendarChange, TimestampDecoder};
use crate::unsigned::{Unsigned, sum};

pub(crate) struct ColumnReader {
    data_type: DataType,
    /// The bytes that an entry takes while it is decoded, apart from its strings and items.
    width: u64,
    /// `None` if no entry of the stripe is null.
    present: Option<Present>,
    body: Body,
}

/// Where a column's values come from.
pub(crate) enum Body {
    /// Booleans and numbers.
    Plain(Values),
    Dates(Values, CalendarChange),
    Timestamps {
        seconds: Values,
        nanos: Unsigned,
        decoder: TimestampDecoder,
    },
    Strings(Strings),
    Coded {
        codes: Unsigned,
        dictionary: Arc<Dictionary>,
    },
    Struct(Vec<ColumnReader>),
    /// A list's elements, or a map's entries as structs.
    Items {
        lengths: Unsigned,
        items: Box<ColumnReader>,
    },
}

/// Which entries have values.
struct Present {
    stream: Values,
    /// Those of the next entries that have been decoded.
    next: Vec<bool>,
}

impl Present {
    /// How many of the next `count` entries have values.
    fn peek(&mut self, count: usize) -> Result<usize> {
        if self.next.len() < count {
            self.next.extend(self.stream.booleans(count - self.next.len())?);
        }
        Ok(self.next[..count].iter().filter(|&&is_present| is_present).count())
    }

    fn take(&mut self, count: usize) -> Result<NullBuffer> {
        self.peek(count)?;
        Ok(self.next.drain(..count).collect())
    }

    /// Passes `count` entries, and gives how many of them have values.
    fn skip(&mut self, mut count: u64) -> Result<u64> {
        /// Bounds the memory of a long skip.
        const STEP: u64 = 4096;
        let mut values = 0;
        while count > 0 {
            let step = count.min(STEP) as usize;
            values += self.peek(step)? as u64;
            self.next.drain(..step);
            count -= step as u64;
        }
        Ok(values)
    }
}

impl ColumnReader {
    pub(crate) fn new(data_type: DataType, present: Option<Values>, body: Body) -> Self {
        let width = row_width(&data_type).max(size_of::<i64>() as u64);
        Self { data_type, width, present: present.map(|stream| Present { stream, next: Vec::new() }), body }
    }

    /// About how many bytes the next `count` entries take. Once that is known to be above `limit`, it looks no further.
    pub(crate) fn weigh(&mut self, count: u64, limit: u64) -> Result<u64> {
        let fixed = count.saturating_mul(self.width);
        if fixed > limit {
            return Ok(fixed);
        }
        let values = match &mut self.present {
            Some(present) => present.peek(count as usize)?,
            None => count as usize,
        };
        let varying = match &mut self.body {
            Body::Strings(strings) => sum(strings.lengths.peek(values)?),
            Body::Coded { codes, dictionary } => dictionary.weigh(codes.peek(values)?),
            Body::Items { lengths, items } => items.weigh(sum(lengths.peek(values)?), limit - fixed)?,
            Body::Struct(fields) => {
                let mut bytes = 0_u64;
                for field in fields {
                    bytes = bytes.saturating_add(field.weigh(values as u64, limit.saturating_sub(bytes))?);
                }
                // Its own width is that of its fields.
                return Ok(bytes.max(fixed));
            }
            _ => 0,
        };
        Ok(fixed.saturating_add(varying))
    }

    /// Passes `count` entries.
    pub(crate) fn skip(&mut self, count: u64, decompressor: &mut Decompressor) -> Result<()> {
        let values = match &mut self.present {
            Some(present) => present.skip(count)?,
            None => count,
        };
        match &mut self.body {
            Body::Plain(stream) | Body::Dates(stream, _) => stream.skip(values),
            Body::Timestamps { seconds, nanos, .. } => {
                nanos.skip(values)?;
                seconds.skip(values)
            }
            Body::Strings(strings) => strings.skip(values, decompressor),
            Body::Coded { codes, .. } => {
                codes.skip(values)?;
                Ok(())
            }
            Body::Struct(fields) => {
                for field in fields {
                    field.skip(values, decompressor)?;
                }
                Ok(())
            }
            Body::Items { lengths, items } => items.skip(lengths.skip(values)?, decompressor),
        }
    }

    /// The next `count` entries, which have been weighed.
    pub(crate) fn read(&mut self, count: usize, decompressor: &mut Decompressor) -> Result<ArrayRef> {
        let nulls = self.present.as_mut().map(|present| present.take(count)).transpose()?;
        let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else {
            return self.read_values(count, decompressor);
        };
        if nulls.null_count() == count {
            return Ok(new_null_array(&self.data_type, count));
        }
        let values = self.read_values(count - nulls.null_count(), decompressor)?;
        let mut positions = vec![0; count];
        for (position, entry) in nulls.valid_indices().enumerate() {
            positions[entry] = position as u32;
        }
        take(&values, &UInt32Array::new(positions.into(), Some(nulls)), None).map_err(Error::from_arrow)
    }

    fn read_values(&mut self, count: usize, decompressor: &mut Decompressor) -> Result<ArrayRef> {
        let data_type = &self.data_type;
        match &mut self.body {
            Body::Plain(stream) => read_plain(stream, count, data_type),
            Body::Dates(stream, calendar) => {
                let mut days = stream.numbers(count)?;
                if *calendar != CalendarChange::None {
                    for day in &mut days {
                        *day = calendar.apply(*day).ok_or_else(|| Error::limit("a date is out of range"))?;
                    }
                }
                narrowed::<Date32Type>(&days)
            }
            Body::Timestamps { seconds, nanos, decoder } => {
                let mut ticks = seconds.numbers(count)?;
                for (tick, &nanos) in ticks.iter_mut().zip(nanos.take(count)?) {
                    *tick = decoder.ticks(*tick, nanos)?;
                }
                cast(&Int64Array::from(ticks), data_type).map_err(Error::from_arrow)
            }
            Body::Strings(strings) => strings.read(count, data_type, decompressor),
            Body::Coded { codes, dictionary } => dictionary.look_up(codes.take(count)?, data_type),
            Body::Struct(readers) => {
                let DataType::Struct(fields) = data_type else { unreachable!("it is read as a struct") };
                let mut children = Vec::with_capacity(readers.len());
                for (reader, field) in readers.iter_mut().zip(fields) {
                    let child = reader.read(count, decompressor)?;
                    if !field.is_nullable() && child.null_count() > 0 {
                        return Err(Error::unsupported("a map with a null key"));
                    }
                    children.push(child);
                }
                let rows = StructArray::try_new_with_length(fields.clone(), children, None, count);
                Ok(Arc::new(rows.map_err(Error::from_arrow)?))
            }
            Body::Items { lengths, items } => {
                let offsets =
                    OffsetBuffer::from_lengths(lengths.take(count)?.iter().map(|&len| len as usize));
                let items = items.read(offsets[count] as usize, decompressor)?;
                nested_rows(data_type, offsets, items, None)
            }
        }
    }
}

fn read_plain(stream: &mut Values, count: usize, data_type: &DataType) -> Result<ArrayRef> {
    Ok(match data_type {
        DataType::Boolean => Arc::new(BooleanArray::from(stream.booleans(count)?)),
        DataType::Int8 => Arc::new(Int8Array::from(stream.numbers::<i8>(count)?)),
        DataType::Int16 => narrowed::<Int16Type>(&stream.numbers(count)?)?,
        DataType::Int32 => narrowed::<Int32Type>(&stream.numbers(count)?)?,
        DataType::Int64 => Arc::new(Int64Array::from(stream.numbers::<i64>(count)?)),
        DataType::Float32 => Arc::new(Float32Array::from(stream.numbers::<f32>(count)?)),
        DataType::Float64 => Arc::new(Float64Array::from(stream.numbers::<f64>(count)?)),
        _ => {
            Arc::new(Decimal128Array::from(stream.numbers::<i128>(count)?).with_data_type(data_type.clone()))
        }
    })
}

fn narrowed<T: ArrowPrimitiveType<Native: TryFrom<i64>>>(wide: &[i64]) -> Result<ArrayRef> {
    // The check comes after the loop, since an early return would keep it from being vectorised.
    let mut all_fit = true;
    let narrow = wide.iter().map(|&value| {
        let narrow = T::Native::try_from(value).ok();
        all_fit &= narrow.is_some();
        narrow.unwrap_or_default()
    });
    let array = PrimitiveArray::<T>::new(Vec::from_iter(narrow).into(), None);
    if !all_fit {
        return Err(Error::corrupt(format!("a value is out of the range of {}", T::DATA_TYPE)));
    }
    Ok(Arc::new(array))
}
