//! The end of a file.
//!
//! ```text
//! | magic | stripe ... | statistics of the stripes | footer | postscript | its length |
//! ```

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use orc_rust::proto;
use pagehop_base::{Error, Result, SharedBytes};
use pagehop_blocks::FileBytes;
use prost::Message;
use twox_hash::XxHash64;

use crate::compression::Compression;
use crate::schema::Schema;
use crate::statistics::Writer;

const MAGIC: &str = "ORC";
/// The first read, unless opening the file has fetched more. It holds any postscript, and most footers.
const TAIL_LEN: u64 = 4 << 10;
/// The most bytes in a footer or an index, before and after decompression.
pub(crate) const MAX_METADATA_LEN: u64 = 32 << 20;
/// Row numbers are signed.
const MAX_ROWS: u64 = i64::MAX as u64;

pub(crate) struct Footer {
    pub(crate) schema: Schema,
    pub(crate) stripes: Vec<StripeRanges>,
    pub(crate) compression: Compression,
    /// The rows in a row group, if the stripes have indexes.
    pub(crate) stride: Option<u64>,
    pub(crate) writer: Writer,
    pub(crate) is_proleptic: bool,
    pub(crate) fingerprint: u64,
    stored_statistics: SharedBytes,
    /// Decoded when a filter first needs them. Empty if they are missing or damaged.
    statistics: OnceLock<Vec<proto::StripeStatistics>>,
}

pub(crate) struct StripeRanges {
    pub(crate) rows: Range<u64>,
    /// The indexes, and then the data.
    pub(crate) streams: Range<u64>,
    pub(crate) footer: Range<u64>,
}

impl Footer {
    /// Takes the footer from the cache, or reads it.
    pub(crate) async fn of(file: &mut FileBytes) -> Result<Arc<Self>> {
        if let Some(footer) = file.object.kept() {
            return Ok(footer);
        }
        let footer = Arc::new(Self::read(file).await.map_err(|error| error.within("ORC footer"))?);
        file.object.keep(footer.clone(), footer.memory_len());
        Ok(footer)
    }

    async fn read(file: &mut FileBytes) -> Result<Self> {
        let size = file.object.size();
        let tail_start = size.saturating_sub(file.object.tail_len().max(TAIL_LEN));
        let tail = file.read(tail_start..size).await?;
        file.keep(tail_start, tail.clone());
        let (postscript, postscript_len) = read_postscript(&tail)?;
        let compression = Compression::of(&postscript)?;

        let statistics_len = postscript.metadata_length();
        let footer_len = postscript.footer_length();
        if statistics_len.max(footer_len) > MAX_METADATA_LEN.min(size) {
            return Err(Error::corrupt(format!("it claims {footer_len} and {statistics_len} bytes")));
        }
        let Some(start) = size.checked_sub(statistics_len + footer_len + postscript_len) else {
            return Err(Error::corrupt("it is longer than the file"));
        };
        let stored = file.read(start..size - postscript_len).await?;
        let footer: proto::Footer = compression.message(stored.slice_from(statistics_len as usize))?;
        if footer.encryption.as_ref().is_some_and(|encryption| !encryption.variants.is_empty()) {
            return Err(Error::unsupported("ORC's column encryption"));
        }
        Ok(Self {
            schema: Schema::parse(&footer.types)?,
            stripes: stripes_of(&footer, start)?,
            compression,
            stride: match footer.row_index_stride() {
                0 => None,
                rows => Some(u64::from(rows)),
            },
            writer: Writer { id: footer.writer(), version: postscript.writer_version() },
            is_proleptic: footer.calendar() == proto::CalendarKind::ProlepticGregorian,
            fingerprint: XxHash64::oneshot(size, &stored),
            stored_statistics: stored.slice(0..statistics_len as usize).detached(),
            statistics: OnceLock::new(),
        })
    }

    /// What the file claims of one column in one stripe.
    pub(crate) fn statistics(&self, stripe: usize, column: u32) -> Option<&proto::ColumnStatistics> {
        let stripes = self.statistics.get_or_init(|| {
            match self.compression.message::<proto::Metadata>(self.stored_statistics.clone()) {
                Ok(metadata) if metadata.stripe_stats.len() == self.stripes.len() => metadata.stripe_stats,
                _ => Vec::new(),
            }
        });
        let columns = &stripes.get(stripe)?.col_stats;
        // Without a row index, Java gathers no statistics, and yet writes that every column has no values.
        let rows = &self.stripes[stripe].rows;
        let counts_all_rows = columns.first()?.number_of_values == Some(rows.end - rows.start);
        if !counts_all_rows || columns.len() != self.schema.column_count {
            return None;
        }
        Some(&columns[column as usize])
    }

    pub(crate) fn memory_len(&self) -> usize {
        /// About what a column's name, type and attributes take.
        const COLUMN_LEN: usize = 256;
        let statistics_len = self.stripes.len() * size_of::<proto::ColumnStatistics>();
        let columns_len = self.schema.column_count.saturating_mul(COLUMN_LEN + statistics_len);
        columns_len.saturating_add(self.stored_statistics.len() + size_of_val(&self.stripes[..]))
    }
}

/// The postscript, and how many bytes it takes with its length.
fn read_postscript(tail: &[u8]) -> Result<(proto::PostScript, u64)> {
    let missing = || Error::corrupt("the file does not end as an ORC file does");
    let (&len, before) = tail.split_last().ok_or_else(missing)?;
    let start = before.len().checked_sub(len.into()).ok_or_else(missing)?;
    let postscript = proto::PostScript::decode(&before[start..]).map_err(|_| missing())?;
    if postscript.magic() != MAGIC {
        return Err(missing());
    }
    if let Some(major @ 1..) = postscript.version.first() {
        return Err(Error::unsupported(format!("version {major} of the ORC format")));
    }
    Ok((postscript, u64::from(len) + 1))
}

/// The stripes must follow each other, and lie before `end`.
fn stripes_of(footer: &proto::Footer, end: u64) -> Result<Vec<StripeRanges>> {
    let mut stripes = Vec::with_capacity(footer.stripes.len());
    let mut row = 0_u64;
    let mut offset = MAGIC.len() as u64;
    for (number, stripe) in footer.stripes.iter().enumerate() {
        let streams_len = stripe.index_length().saturating_add(stripe.data_length());
        let streams = stripe.offset()..stripe.offset().saturating_add(streams_len);
        let footer = streams.end..streams.end.saturating_add(stripe.footer_length());
        let rows = row..row.saturating_add(stripe.number_of_rows());
        if streams.start < offset || footer.end > end || rows.end > MAX_ROWS {
            return Err(Error::corrupt(format!("stripe {number} does not fit in its place")));
        }
        row = rows.end;
        offset = footer.end;
        stripes.push(StripeRanges { rows, streams, footer });
    }
    if row != footer.number_of_rows() {
        return Err(Error::corrupt(format!(
            "its stripes have {row} of its {} rows",
            footer.number_of_rows()
        )));
    }
    Ok(stripes)
}
