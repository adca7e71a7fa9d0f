//! Decoding windows into batches.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, PoisonError};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, TimeUnit};
use bytes::Bytes;
use orc_rust::proto::stream::Kind as StreamKind;
use orc_rust::proto::r#type::Kind;
use pagehop_base::{Error, Result, SharedBytes};
use pagehop_blocks::{Scan, WindowReader, catching_panics};
use pagehop_row_ranges::{GroupRow, Mask, Selection};

use crate::OrcFile;
use crate::column::{Body, ColumnReader};
use crate::compression::{Chunks, Decompressor};
use crate::library::{ValueKind, Values};
use crate::plan::RowGroups;
use crate::schema::ReadColumn;
use crate::strings::{Dictionary, Strings};
use crate::stripe::Stripe;
use crate::time::{CalendarChange, TimestampDecoder, Zone};
use crate::unsigned::Unsigned;

/// The most decoded bytes in one row, and in a window's streams apart from its strings. It keeps offsets in 32 bits.
const MAX_DECODED_BYTES: u64 = 1 << 30;

pub(crate) struct RowGroupReader {
    scan: Arc<Scan<OrcFile>>,
    decompressor: Decompressor,
    /// That of the last window.
    stripe_number: usize,
    window: Option<OpenWindow>,
}

struct OpenWindow {
    /// Those that have been neither read nor passed.
    rows: Range<GroupRow>,
    selection: Arc<Selection>,
    columns: Vec<ColumnReader>,
}

impl WindowReader<OrcFile> for RowGroupReader {
    fn new(scan: Arc<Scan<OrcFile>>) -> Result<Self> {
        let decompressor = Decompressor::new(scan.contents.footer.compression);
        Ok(Self { scan, decompressor, stripe_number: 0, window: None })
    }

    async fn start(&mut self, window: RowGroups) -> Result<()> {
        let RowGroups { stripe, selection, rows, extents, pieces } = window;
        if stripe.number != self.stripe_number {
            self.stripe_number = stripe.number;
            self.decompressor.forget();
        }
        let ranges: Vec<_> = extents.iter().map(|extent| extent.bytes.clone()).collect();
        let stored = pieces.read_all(&ranges).await?;
        let mut streams = HashMap::with_capacity(ranges.len());
        for ((stream, extent), stored) in stripe.streams.iter().zip(extents).zip(stored) {
            let chunks = Chunks::new(stream.bytes.start, stored, extent.start.offset, extent.end);
            streams.insert((stream.column, stream.kind), (chunks, extent.start.skipped));
        }
        let mut opener = ColumnOpener {
            file: &self.scan.contents,
            stripe: &stripe,
            streams,
            decompressor: &mut self.decompressor,
            bytes_left: MAX_DECODED_BYTES,
        };
        let mut columns = Vec::new();
        for (column, field) in self.scan.bound().columns.iter().zip(self.scan.fields()) {
            let reader = catching_panics(|| opener.column(column));
            columns.push(reader.map_err(|error| error.in_row_group(stripe.number).in_column(field.name()))?);
        }
        self.window = Some(OpenWindow { rows, selection, columns });
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let Some(window) = &mut self.window else { return Ok(None) };
        let batch = window.next_batch(&self.scan, &mut self.decompressor);
        if !matches!(batch, Ok(Some(_))) {
            self.window = None;
        }
        batch.map_err(|error| error.in_row_group(self.stripe_number))
    }
}

impl OpenWindow {
    fn next_batch(
        &mut self,
        scan: &Scan<OrcFile>,
        decompressor: &mut Decompressor,
    ) -> Result<Option<RecordBatch>> {
        let Some(wanted) = self.next_wanted(scan.budget.batch_rows as u64) else { return Ok(None) };
        let gap = wanted.start - self.rows.start;
        if gap > 0 {
            self.for_each_column(scan, |column| column.skip(gap, decompressor))?;
        }
        let count = self.fitting_rows(wanted.end - wanted.start, scan)?;
        let columns = self.for_each_column(scan, |column| column.read(count as usize, decompressor))?;
        let rows = wanted.start..wanted.start + count;
        self.rows.start = rows.end;
        scan.batch(columns, &[rows], &self.selection).map(Some)
    }

    /// From the next wanted row to the last one that is within `max_len` rows of it.
    fn next_wanted(&self, max_len: u64) -> Option<Range<GroupRow>> {
        let mut mask = Mask::default();
        let mut from = self.rows.start;
        loop {
            let start = self.selection.ranges().within(from..self.rows.end).next()?.start;
            from = start + max_len.min(self.rows.end - start);
            self.selection.write_mask(start..from, &mut mask);
            if let (Some(first), Some(last)) = (mask.first_in(0..mask.len()), mask.last_in(0..mask.len())) {
                return Some(start + first as u64..start + (last as u64 + 1));
            }
        }
    }

    /// How many of the next `count` rows to put in a batch.
    fn fitting_rows(&mut self, mut count: u64, scan: &Scan<OrcFile>) -> Result<u64> {
        loop {
            let limit = if count == 1 { MAX_DECODED_BYTES } else { scan.budget.batch_bytes() };
            let mut bytes = 0_u64;
            self.for_each_column(scan, |column| {
                bytes = bytes.saturating_add(column.weigh(count, limit.saturating_sub(bytes))?);
                Ok(())
            })?;
            if bytes <= limit {
                return Ok(count);
            }
            if count == 1 {
                return Err(Error::limit(format!("a row claims more than {MAX_DECODED_BYTES} bytes")));
            }
            count /= 2;
        }
    }

    fn for_each_column<T>(
        &mut self,
        scan: &Scan<OrcFile>,
        mut work: impl FnMut(&mut ColumnReader) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut results = Vec::with_capacity(self.columns.len());
        for (column, field) in self.columns.iter_mut().zip(scan.fields()) {
            results.push(catching_panics(|| work(column)).map_err(|error| error.in_column(field.name()))?);
        }
        Ok(results)
    }
}

/// Makes the readers of a window's columns, each at the window's first row.
struct ColumnOpener<'a> {
    file: &'a OrcFile,
    stripe: &'a Stripe,
    /// Each with the number of its values that come before the window.
    streams: HashMap<(u32, StreamKind), (Chunks, u64)>,
    decompressor: &'a mut Decompressor,
    bytes_left: u64,
}

impl ColumnOpener<'_> {
    fn column(&mut self, column: &ReadColumn) -> Result<ColumnReader> {
        let has_nulls = self.streams.contains_key(&(column.id, StreamKind::Present));
        let present = if has_nulls {
            Some(self.values(column.id, StreamKind::Present, ValueKind::Booleans)?)
        } else {
            None
        };
        Ok(ColumnReader::new(column.data_type.clone(), present, self.body(column)?))
    }

    fn body(&mut self, column: &ReadColumn) -> Result<Body> {
        use StreamKind::{Data, Length, Secondary};
        let id = column.id;
        let mut children = Vec::new();
        for child in &column.children {
            children.push(self.column(child)?);
        }
        Ok(match &column.data_type {
            DataType::Boolean => Body::Plain(self.values(id, Data, ValueKind::Booleans)?),
            DataType::Int8 => Body::Plain(self.values(id, Data, ValueKind::Bytes)?),
            DataType::Int16 | DataType::Int32 | DataType::Int64 => {
                Body::Plain(self.values(id, Data, ValueKind::Integers)?)
            }
            DataType::Float32 => Body::Plain(self.values(id, Data, ValueKind::Floats)?),
            DataType::Float64 => Body::Plain(self.values(id, Data, ValueKind::Doubles)?),
            &DataType::Decimal128(precision, scale) => {
                Body::Plain(self.decimals(id, ValueKind::Decimals { precision, scale })?)
            }
            DataType::Date32 => Body::Dates(self.values(id, Data, ValueKind::Integers)?, self.calendar()),
            &DataType::Timestamp(unit, _) => Body::Timestamps {
                seconds: self.values(id, Data, ValueKind::Integers)?,
                nanos: self.unsigned(id, Secondary)?,
                decoder: self.timestamp_decoder(column.kind, unit)?,
            },
            DataType::Struct(_) => Body::Struct(children),
            DataType::List(_) => {
                Body::Items { lengths: self.unsigned(id, Length)?, items: Box::new(children.remove(0)) }
            }
            DataType::Map(entry, _) => {
                let entries = ColumnReader::new(entry.data_type().clone(), None, Body::Struct(children));
                Body::Items { lengths: self.unsigned(id, Length)?, items: Box::new(entries) }
            }
            _ => match self.stripe.dictionary_len(id) {
                Some(len) => {
                    Body::Coded { codes: self.unsigned(id, Data)?, dictionary: self.dictionary(column, len)? }
                }
                None => {
                    let (bytes, _) = self.stream(id, Data);
                    Body::Strings(Strings { kind: column.kind, lengths: self.unsigned(id, Length)?, bytes })
                }
            },
        })
    }

    fn stream(&mut self, column: u32, kind: StreamKind) -> (Chunks, u64) {
        self.streams.remove(&(column, kind)).expect("a stripe lists each stream that a column needs")
    }

    /// A stream's bytes, and how many of their values come before the window.
    fn decompress(&mut self, column: u32, kind: StreamKind) -> Result<(SharedBytes, u64)> {
        let (chunks, skipped) = self.stream(column, kind);
        let bytes = chunks.read_to_end(self.decompressor, self.bytes_left)?;
        self.bytes_left -= bytes.len() as u64;
        Ok((bytes, skipped))
    }

    fn values(&mut self, column: u32, kind: StreamKind, stored: ValueKind) -> Result<Values> {
        let (bytes, skipped) = self.decompress(column, kind)?;
        let mut values = Values::new(stored, self.stripe.is_version_2(column), bytes.into(), Bytes::new())?;
        values.skip(skipped)?;
        Ok(values)
    }

    fn decimals(&mut self, column: u32, stored: ValueKind) -> Result<Values> {
        let (digits, _) = self.decompress(column, StreamKind::Data)?;
        let (scales, skipped) = self.decompress(column, StreamKind::Secondary)?;
        // The library skips in both streams at once, so each scale before the window needs a value, which is zero.
        let digits = [&vec![0; skipped as usize], &digits[..]].concat();
        let mut values = Values::new(stored, self.stripe.is_version_2(column), digits.into(), scales.into())?;
        values.skip(skipped)?;
        Ok(values)
    }

    fn unsigned(&mut self, column: u32, kind: StreamKind) -> Result<Unsigned> {
        let (bytes, skipped) = self.decompress(column, kind)?;
        let mut integers = Unsigned::new(bytes, self.stripe.is_version_2(column));
        integers.skip(skipped)?;
        Ok(integers)
    }

    fn dictionary(&mut self, column: &ReadColumn, len: u32) -> Result<Arc<Dictionary>> {
        let mut dictionaries = self.stripe.dictionaries.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(dictionary) = dictionaries.get(&column.id) {
            return Ok(dictionary.clone());
        }
        let lengths = self.unsigned(column.id, StreamKind::Length)?;
        let (bytes, _) = self.decompress(column.id, StreamKind::DictionaryData)?;
        let dictionary = Arc::new(Dictionary::new(column, len as usize, lengths, &bytes)?);
        dictionaries.insert(column.id, dictionary.clone());
        Ok(dictionary)
    }

    fn calendar(&self) -> CalendarChange {
        CalendarChange::between(self.file.footer.is_proleptic, self.file.format.is_proleptic)
    }

    fn timestamp_decoder(&self, kind: Kind, unit: TimeUnit) -> Result<TimestampDecoder> {
        let writer_zone = || self.file.format.zone_of(self.stripe);
        if kind == Kind::Timestamp {
            return Ok(TimestampDecoder::local(writer_zone()?, self.calendar(), unit));
        }
        let shift = if self.file.format.has_shifted_instants { writer_zone()? } else { Zone::UTC };
        Ok(TimestampDecoder::instant(shift, self.calendar(), unit))
    }
}
