//! ORC files, behind the seam that all formats are read through.
//!
//! `orc-rust` supplies the metadata's messages and decodes the streams of values. Its own reader cannot start within a
//! stripe, and believes every length in a file, so the streams are found, cut and checked here. `library` lists
//! its traps.
//!
//! ```text
//!  footer, schema   the end of the file, and its tree of columns
//!  stripe           a stripe's streams, and where its row groups begin in each
//!  statistics       what can be believed of a stripe's or a row group's bounds
//!  plan             the windows: runs of row groups with wanted rows
//!  compression      a stream's chunks into bytes
//!  library          bytes into values, by orc-rust
//!  unsigned         bytes into lengths and dictionary codes
//!  column, strings  values and lengths into Arrow arrays; `time` moves them between zones and calendars
//!  reader           a window into batches
//! ```
#![forbid(unsafe_code)]

mod column;
mod compression;
mod footer;
mod library;
mod plan;
mod reader;
mod schema;
mod statistics;
mod stream;
mod strings;
mod stripe;
mod time;
mod unsigned;

use std::sync::Arc;
use std::task::Poll;

use arrow_schema::Fields;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use futures::{FutureExt, TryFutureExt};
use pagehop_base::{Error, Result};
use pagehop_blocks::{Contents, FileBytes, OpenFile, Scan};
use pagehop_dataset::{FileFormat, FileRequest, FormatFile, Layout, SchemaKey};
use pagehop_row_ranges::RowSelection;
use pagehop_storage::{Files, Location, Object};

use crate::footer::Footer;
use crate::plan::RowGroups;
use crate::reader::RowGroupReader;
use crate::schema::Projection;

/// The ORC format, and how to take what writers differ in.
///
/// Timestamps are read in the unit that a request names for INT96 values, since ORC's have nanoseconds too.
#[derive(Clone, Debug, Default)]
pub struct Orc {
    /// Whether the writer took its zone's offset from each instant before it stored it, so that it must be added.
    pub has_shifted_instants: bool,
    /// The writer's zone, for stripes that name none. Without it that is UTC.
    pub default_zone: Option<String>,
    /// Whether to count days before October 1582 in the Gregorian calendar, and not in the Julian as Java's reader
    /// does by default. Dates and timestamps of a file that states the other calendar are converted.
    pub is_proleptic: bool,
    /// The attribute of a column that holds its field id.
    pub id_attribute: Option<&'static str>,
    /// The columns' names in order, for a file in which Hive has called them `_col0`, `_col1` and so on.
    pub names: Vec<String>,
}

impl Orc {
    /// Opens a file that is in hand, such as one in memory.
    pub async fn open_object(&self, object: Object, files: &Files) -> Result<Arc<dyn FormatFile>> {
        let name = object.name().clone();
        self.open_bytes(FileBytes::new(object, files.account())).await.map_err(|error| error.in_file(&name))
    }

    fn zone_of(&self, stripe: &stripe::Stripe) -> Result<time::Zone> {
        time::Zone::named(stripe.zone.as_deref().or(self.default_zone.as_deref()))
    }

    async fn open_bytes(&self, mut bytes: FileBytes) -> Result<Arc<dyn FormatFile>> {
        let footer = Footer::of(&mut bytes).await?;
        let fields = footer.schema.fields(self);
        Ok(OpenFile::of(bytes, OrcFile { format: self.clone(), footer, fields }))
    }
}

impl FileFormat for Orc {
    fn open<'a>(
        &'a self,
        files: &'a Files,
        location: &'a Location,
    ) -> BoxFuture<'a, Result<Arc<dyn FormatFile>>> {
        let open = async {
            let (object, mut fetched) = files.open(location).await?;
            let tail = object.size().saturating_sub(object.tail_len())..object.size();
            let mut bytes = FileBytes::new(object, files.account());
            if let Poll::Ready(tail_bytes) = fetched.get(tail.clone()) {
                bytes.keep(tail.start, tail_bytes);
            }
            self.open_bytes(bytes).await
        };
        open.map_err(|error: Error| error.in_file(&location.to_string())).boxed()
    }
}

struct OrcFile {
    format: Orc,
    footer: Arc<Footer>,
    fields: Fields,
}

impl Contents for OrcFile {
    type Bound = Projection;
    type Window = RowGroups;
    type Reader = RowGroupReader;

    fn format(&self) -> &dyn FileFormat {
        &self.format
    }

    fn schema_key(&self) -> SchemaKey {
        SchemaKey { fields: self.fields.clone(), stored: self.footer.schema.stored.clone() }
    }

    fn row_count(&self) -> u64 {
        self.footer.stripes.last().map_or(0, |stripe| stripe.rows.end)
    }

    fn layout(&self) -> Layout {
        let group_ends = self.footer.stripes.iter().map(|stripe| stripe.rows.end).collect();
        Layout { group_ends, is_indexed: self.footer.stride.is_some() }
    }

    fn fingerprint(&self) -> u64 {
        self.footer.fingerprint
    }

    fn memory_len(&self) -> usize {
        self.footer.memory_len() + self.fields.size()
    }

    fn bind(&self, request: &FileRequest) -> Result<(Fields, Projection)> {
        Projection::new(&self.footer.schema, &self.fields, request)
    }

    fn windows(
        scan: Arc<Scan<Self>>,
        rows: RowSelection,
        limit: u64,
    ) -> BoxStream<'static, Result<RowGroups>> {
        plan::windows(scan, rows, limit)
    }
}
