//! The object container file.
//!
//! ```text
//! | magic | metadata | sync marker | { record count | compressed records | sync marker } ... |
//! ```

use bytes::Bytes;

use super::allowance::Allowance;
use super::codec::Codec;
use super::{Decoder, Schema};
use crate::{Error, Result};

const MAGIC: &[u8] = b"Obj\x01";
const SYNC_LEN: usize = 16;

/// A manifest's entry for a file of 100,000 columns takes 3 MB.
const RECORD_LEN_MAX: usize = 64 << 20;

/// Calls `read` at the start of each record, which it must consume.
///
/// Before a block is decompressed, `check_count` is given the number of records up to its end.
///
/// Avro has no trailer, so a file cut exactly between two blocks looks whole. Only a size that was
/// recorded elsewhere can reveal that.
pub(crate) fn for_each_record(
    file: &Bytes,
    check_count: impl Fn(u64) -> Result<()>,
    mut read: impl FnMut(&mut Decoder, &Schema) -> Result<()>,
) -> Result<()> {
    let mut input = Decoder::new(file);
    let mut container = Container::open(&mut input).map_err(|error| error.within("Avro header"))?;
    while !input.rest().is_empty() {
        let start = input.position();
        let outcome = container.read_block(&mut input, &check_count, &mut read);
        outcome.map_err(|error| error.within(format_args!("Avro block at byte {start}")))?;
    }
    Ok(())
}

/// What the file's header says, and what its blocks have come to so far.
struct Container<'a> {
    schema: Schema,
    codec: Codec,
    sync_marker: &'a [u8],
    allowance: Allowance,
    record_count: u64,
}

impl<'a> Container<'a> {
    fn open(input: &mut Decoder<'a>) -> Result<Self> {
        if input.take(MAGIC.len())? != MAGIC {
            return Err(Error::corrupt("the magic number is wrong"));
        }
        let mut schema = None;
        let mut codec = b"null".as_slice();
        while let count @ 1.. = input.item_count()? {
            for _ in 0..count {
                let key = input.slice()?;
                let value = input.slice()?;
                match key {
                    b"avro.schema" => schema = Some(value),
                    b"avro.codec" => codec = value,
                    _ => {}
                }
            }
        }
        let schema = schema.ok_or_else(|| Error::corrupt("there is no schema"))?;
        Ok(Self {
            schema: Schema::parse(schema).map_err(|error| error.within("schema"))?,
            codec: Codec::named(codec)?,
            sync_marker: input.take(SYNC_LEN)?,
            allowance: input.allowance,
            record_count: 0,
        })
    }

    fn read_block(
        &mut self,
        input: &mut Decoder,
        check_count: &impl Fn(u64) -> Result<()>,
        read: &mut impl FnMut(&mut Decoder, &Schema) -> Result<()>,
    ) -> Result<()> {
        let count: u64 = input.integer(&Schema::Integer)?;
        let compressed = input.bytes(&Schema::Bytes)?;
        if input.take(SYNC_LEN)? != self.sync_marker {
            return Err(Error::corrupt("the sync marker is wrong"));
        }
        self.record_count = self.record_count.saturating_add(count);
        check_count(self.record_count)?;
        let block = self.decompress(compressed, count)?;

        let mut records = Decoder::new(&block);
        records.allowance = self.allowance;
        for index in 0..count {
            let outcome = read_record(&mut records, &self.schema, read);
            outcome.map_err(|error| error.within(format_args!("record {index}")))?;
        }
        let extra = records.rest().len();
        if extra > 0 {
            return Err(Error::corrupt(format!("{extra} bytes follow the last record")));
        }
        self.allowance = records.allowance;
        Ok(())
    }

    /// Decompresses a block of `count` records.
    fn decompress(&mut self, compressed: Bytes, count: u64) -> Result<Bytes> {
        let records_len_max = RECORD_LEN_MAX.saturating_mul(count as usize);
        let limit = records_len_max.min(self.allowance.bytes());
        let Some(block) = self.codec.decompress(compressed, limit)? else {
            if limit == records_len_max {
                return Err(Error::limit(format!("its {count} records expand beyond {limit} bytes")));
            }
            return Err(self.allowance.exceeded());
        };
        self.allowance.charge_bytes(block.len())?;
        Ok(block)
    }
}

/// Old writers wrap each record in a union with null.
#[inline]
fn read_record(
    records: &mut Decoder,
    schema: &Schema,
    read: &mut impl FnMut(&mut Decoder, &Schema) -> Result<()>,
) -> Result<()> {
    match records.branch(schema)? {
        Some(schema) => read(records, schema),
        None => Err(Error::corrupt("it is null")),
    }
}
