//! The start of a file.
//!
//! ```text
//! | magic | metadata | sync marker | { record count | size | compressed records | sync marker } ... |
//! ```

use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_blocks::FileBytes;

use crate::checkpoints::Checkpoints;
use crate::schema::Schema;

const MAGIC: &[u8] = b"Obj\x01";
pub(crate) const SYNC_LEN: usize = 16;

/// The first read of a local file, which is enough for about 50 columns.
const LOCAL_FIRST_READ: u64 = 4 << 10;
/// A schema of 100,000 columns takes about 8 MB.
const MAX_HEADER_LEN: u64 = 32 << 20;

pub(crate) struct Header {
    pub(crate) schema: Schema,
    pub(crate) codec: Vec<u8>,
    pub(crate) sync_marker: [u8; SYNC_LEN],
    /// Where scans have found blocks so far.
    pub(crate) checkpoints: Checkpoints,
}

impl Header {
    /// Takes the header from the cache, or reads it.
    pub(crate) async fn of(file: &mut FileBytes) -> Result<Arc<Self>> {
        if let Some(header) = file.object.kept() {
            return Ok(header);
        }
        let size = file.object.size();
        let mut len = file.object.tail_len().max(LOCAL_FIRST_READ);
        loop {
            let start = file.read(0..len.min(size)).await?;
            file.keep(0, start.clone());
            match Self::parse(&start, size) {
                Ok(header) => {
                    let header = Arc::new(header);
                    file.object.keep(header.clone(), header.memory_len());
                    return Ok(header);
                }
                Err(error) if !error.is_cut_short() || len >= size => return Err(error.within("Avro header")),
                Err(_) if len >= MAX_HEADER_LEN => {
                    return Err(Error::limit(format!("its header has more than {MAX_HEADER_LEN} bytes")));
                }
                Err(_) => len = MAX_HEADER_LEN.min(len * 4),
            }
        }
    }

    fn parse(start: &[u8], file_size: u64) -> Result<Self> {
        let mut input = Input(start);
        if input.take(MAGIC.len() as u64)? != MAGIC {
            return Err(Error::corrupt("the magic number is wrong"));
        }
        let mut schema = None;
        let mut codec = b"null".as_slice();
        loop {
            let count = input.long()?;
            if count == 0 {
                break;
            }
            // A negative count is followed by the size of its entries.
            if count < 0 {
                input.long()?;
            }
            for _ in 0..count.unsigned_abs() {
                let key = input.bytes()?;
                let value = input.bytes()?;
                match key {
                    b"avro.schema" => schema = Some(value),
                    b"avro.codec" => codec = value,
                    _ => {}
                }
            }
        }
        let sync_offset = (start.len() - input.0.len()) as u64;
        let sync_marker = input.take(SYNC_LEN as u64)?.try_into().expect("so many bytes were taken");
        let schema = schema.ok_or_else(|| Error::corrupt("there is no schema"))?;
        Ok(Self {
            schema: Schema::parse(schema).map_err(|error| error.within("schema"))?,
            codec: codec.to_vec(),
            sync_marker,
            checkpoints: Checkpoints::new(sync_offset, file_size),
        })
    }

    pub(crate) fn memory_len(&self) -> usize {
        size_of::<Self>() + self.schema.json.len() + self.schema.fields.size() + self.checkpoints.memory_len()
    }
}

/// The bytes of a header that are still to be read.
pub(crate) struct Input<'a>(pub(crate) &'a [u8]);

impl<'a> Input<'a> {
    pub(crate) fn take(&mut self, len: u64) -> Result<&'a [u8]> {
        let taken = usize::try_from(len).ok().and_then(|len| self.0.split_off(..len));
        taken.ok_or_else(|| Error::cut_short("the file breaks off"))
    }

    /// A zigzag varint.
    fn long(&mut self) -> Result<i64> {
        let mut zigzag = 0_u64;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.take(1)?[0];
            zigzag |= u64::from(byte & 0x7F) << shift;
            if byte < 0x80 {
                return Ok((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
            }
        }
        Err(Error::corrupt("a number has more than 64 bits"))
    }

    /// A count or a size.
    pub(crate) fn amount(&mut self) -> Result<u64> {
        let amount = self.long()?;
        amount.try_into().map_err(|_| Error::corrupt(format!("{amount} is no count or size")))
    }

    fn bytes(&mut self) -> Result<&'a [u8]> {
        let len = self.amount()?;
        self.take(len)
    }
}
