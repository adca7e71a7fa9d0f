//! Avro data files, behind the seam that all formats are read through.
//!
//! `arrow-avro` decodes the records. Its own reader of files is not used, since that cannot skip a block, sets no
//! limit on decompression, and never ends if a block has more bytes than its records.
//!
//! ```text
//!  header   the schema, the codec and the sync marker
//!  schema   checks the schema, and spells it anew for the library
//!  walk     goes from block to block by their counts and sizes, and leaves `checkpoints` for later scans
//!  reader   decompresses the blocks that have wanted rows, and has them decoded
//! ```
#![forbid(unsafe_code)]

mod checkpoints;
mod columns;
mod header;
mod reader;
mod schema;
mod walk;

use std::sync::Arc;

use arrow_schema::Fields;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, TryFutureExt};
use pagehop_base::{Result, Strings};
use pagehop_blocks::{Contents, FileBytes, OpenFile, Scan};
use pagehop_dataset::{FileFormat, FileRequest, FormatFile, Layout, SchemaKey};
use pagehop_row_ranges::RowSelection;
use pagehop_storage::{Files, Location};

use crate::columns::{Projection, returned_fields};
use crate::header::Header;
use crate::reader::BlockReader;
use crate::walk::Blocks;

/// The Avro format, and what the caller knows that a file does not say.
#[derive(Clone, Debug)]
pub struct Avro {
    /// How many rows the file has, which could otherwise only be learnt by going through all its blocks.
    ///
    /// A scan fails when it comes upon a row too many, or upon the end too early.
    pub row_count: u64,
    /// The types that the writer meant, by name. Avro has no narrow integers and no maps with other keys than text,
    /// so an `int` or an array of pairs is read as such a type where these fields have one.
    pub intended: Fields,
}

impl FileFormat for Avro {
    fn open<'a>(
        &'a self,
        files: &'a Files,
        location: &'a Location,
    ) -> BoxFuture<'a, Result<Arc<dyn FormatFile>>> {
        let open = async {
            let mut bytes = FileBytes::new(files.open_unread(location).await?, files.account());
            let header = Header::of(&mut bytes).await?;
            let fields = returned_fields(&header.schema.fields, &self.intended, Strings::Utf8);
            Ok(OpenFile::of(bytes, AvroFile { format: self.clone(), header, fields }))
        };
        open.map_err(|error: pagehop_base::Error| error.in_file(&location.to_string())).boxed()
    }
}

struct AvroFile {
    format: Avro,
    header: Arc<Header>,
    fields: Fields,
}

impl Contents for AvroFile {
    type Bound = Projection;
    type Window = Blocks;
    type Reader = BlockReader;

    fn format(&self) -> &dyn FileFormat {
        &self.format
    }

    fn schema_key(&self) -> SchemaKey {
        SchemaKey { fields: self.fields.clone(), stored: self.header.schema.json.clone().into_bytes() }
    }

    fn row_count(&self) -> u64 {
        self.format.row_count
    }

    /// A reader gets to any row without decoding the blocks before it.
    fn layout(&self) -> Layout {
        Layout { group_ends: vec![self.format.row_count], is_indexed: true }
    }

    /// A writer draws a new sync marker for each file.
    fn fingerprint(&self) -> u64 {
        u128::from_le_bytes(self.header.sync_marker) as u64
    }

    fn memory_len(&self) -> usize {
        self.header.memory_len() + self.fields.size()
    }

    fn bind(&self, request: &FileRequest) -> Result<(Fields, Projection)> {
        Projection::new(&self.header.schema.fields, &self.format.intended, request)
    }

    fn windows(scan: Arc<Scan<Self>>, rows: RowSelection, limit: u64) -> BoxStream<'static, Result<Blocks>> {
        walk::windows(scan, &rows, limit)
    }
}
