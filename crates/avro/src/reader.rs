//! Decoding blocks into batches.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_avro::reader::{Decoder, DecoderMode, ReaderBuilder};
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use bytes::{Buf, Bytes};
use pagehop_base::{Error, Result};
use pagehop_blocks::{Scan, WindowReader, catching_panics};
use pagehop_paimon_format::AvroCodec;
use pagehop_row_ranges::GroupRow;

use crate::AvroFile;
use crate::columns::retype;
use crate::walk::{Blocks, MAX_BLOCK_LEN};

pub(crate) struct BlockReader {
    scan: Arc<Scan<AvroFile>>,
    codec: AvroCodec,
    decoder: Decoder,
    window: Option<Blocks>,
    block: Records,
}

/// What is left of a decompressed block.
struct Records {
    /// Of the block in the file.
    offset: u64,
    rows: Range<GroupRow>,
    bytes: Bytes,
}

impl WindowReader<AvroFile> for BlockReader {
    fn new(scan: Arc<Scan<AvroFile>>) -> Result<Self> {
        Ok(Self {
            codec: AvroCodec::named(&scan.contents.header.codec)?,
            decoder: catching_panics(|| new_decoder(&scan))?,
            window: None,
            block: Records { offset: 0, rows: GroupRow(0)..GroupRow(0), bytes: Bytes::new() },
            scan,
        })
    }

    async fn start(&mut self, window: Blocks) -> Result<()> {
        self.window = Some(window);
        Ok(())
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let batch = catching_panics(|| self.decode_batch());
        batch.map_err(|error| error.within(format_args!("Avro block at byte {}", self.block.offset)))
    }
}

/// A decoder of single records with no framing.
fn new_decoder(scan: &Scan<AvroFile>) -> Result<Decoder> {
    let schema = &scan.contents.header.schema;
    let mut schemas = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
    schemas.set(Fingerprint::Id(0), AvroSchema::new(schema.json.clone())).map_err(Error::from_arrow)?;
    let mut builder = ReaderBuilder::new()
        .with_writer_schema_store(schemas)
        .with_decoder_mode(DecoderMode::UnframedDatum)
        .with_batch_size(scan.budget.batch_rows);
    let positions = &scan.bound().positions;
    // A projection costs a little for each field, even if it leaves out none.
    if !positions.iter().copied().eq(0..schema.fields.len()) {
        builder = builder.with_projection(positions.clone());
    }
    builder.build_decoder().map_err(Error::from_arrow)
}

impl BlockReader {
    fn decode_batch(&mut self) -> Result<Option<RecordBatch>> {
        let mut stretches = Vec::new();
        let mut bytes_left = self.scan.budget.batch_bytes();
        while bytes_left > 0 && !self.decoder.batch_is_full() && self.find_records()? {
            stretches.push(self.decode_records(&mut bytes_left)?);
        }
        let decoded = self.decoder.flush().map_err(Error::corrupt)?;
        let (Some(decoded), Some(window)) = (decoded, &self.window) else {
            self.window = None;
            return Ok(None);
        };
        let mut columns = Vec::with_capacity(decoded.num_columns());
        for (column, field) in decoded.columns().iter().zip(self.scan.fields()) {
            columns.push(retype(column, field.data_type()).map_err(|error| error.in_column(field.name()))?);
        }
        self.scan.batch(columns, &stretches, &window.selection).map(Some)
    }

    /// Moves on to the window's next block if this one has no record left. False at the end of the window.
    fn find_records(&mut self) -> Result<bool> {
        if !self.block.rows.is_empty() {
            return Ok(true);
        }
        let Some(block) = self.window.as_mut().and_then(|window| window.blocks.pop_front()) else {
            return Ok(false);
        };
        self.block = Records { offset: block.offset, rows: block.rows, bytes: Bytes::new() };
        let bytes = self.codec.decompress(block.compressed.into(), MAX_BLOCK_LEN as usize)?;
        self.block.bytes =
            bytes.ok_or_else(|| Error::limit(format!("it expands beyond {MAX_BLOCK_LEN} bytes")))?;
        Ok(true)
    }

    /// Decodes records until the block ends or the batch is full, and gives their rows.
    fn decode_records(&mut self, bytes_left: &mut u64) -> Result<Range<GroupRow>> {
        let projection = self.scan.bound();
        let prefix = self.scan.contents.header.schema.record_prefix;
        let Records { rows, bytes, .. } = &mut self.block;
        let most = (rows.end - rows.start).min(self.decoder.capacity() as u64);
        let mut rest: &[u8] = bytes;
        let mut count = 0;
        while count < most && *bytes_left > 0 {
            if prefix.is_some() && rest.split_off_first().copied() != prefix {
                return Err(Error::corrupt("a record is null or missing"));
            }
            let len = self.decoder.decode(rest).map_err(Error::corrupt)?;
            rest = &rest[len..];
            *bytes_left = bytes_left.saturating_sub(projection.row_width + len as u64 * projection.expansion);
            count += 1;
        }
        bytes.advance(bytes.len() - rest.len());
        let decoded = rows.start..rows.start + count;
        rows.start = decoded.end;
        if rows.start == rows.end && !bytes.is_empty() {
            return Err(Error::corrupt(format!("{} bytes follow the last record", bytes.len())));
        }
        Ok(decoded)
    }
}
