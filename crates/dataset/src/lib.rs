//! Many files of any format, read as one.
//!
//! ```text
//!  ScanOptions    a Query (what is asked), a RowSelection (which rows) and a Budget (resources)
//!  Host, Steering an engine's memory pool, threads and cancellation; its live filter, and the direction
//!  BoundFilter    the filter, bound once to the scan's own columns
//!  pack           cuts large files into Shares, and packs parts into splits of about equal size
//!  read_parts     reads splits on the threads of one Executor
//!  read_files     reads FileTasks one after another, opening the next ones meanwhile
//!  FileFormat     opens a file, which then scans under a FileRequest
//!  Shaper         makes that request, once for each schema, and gives the file's batches the scan's columns
//!  Batches, Task  the results, for blocking and for async callers
//! ```
//!
//! A caller, such as a Paimon table or a folder, finds the files. It gives each as a [`FileTask`], with a
//! [`SchemaMapping`] that says where the file keeps each of the scan's columns.
#![forbid(unsafe_code)]

mod batches;
mod cancel;
mod context;
mod cutting;
mod executor;
mod filter;
pub mod folder;
mod format;
mod host;
mod live_filter;
mod measure;
mod offload;
mod options;
mod parts;
mod projection;
mod query;
mod sequence;
mod shape;
mod take;
mod task;
mod threads;
pub mod wire;

pub use batches::{BatchStream, Batches, Meter, Rows, batch_of, batches, count_rows, limited, slices};
pub use cancel::CancelToken;
pub use context::ScanContext;
pub use cutting::{Layout, Packable, Share, pack};
pub use executor::{Executor, Order, TaskSource, Worker};
pub use filter::{BoundFilter, Condition};
pub use folder::required::RequiredSchema;
pub use format::{
    CachedRows, ClosedFile, FileBatches, FileBinding, FileFormat, FileRequest, FormatFile, SchemaKey,
    Tightening,
};
pub use host::Host;
pub use live_filter::{Latest, LiveFilter, Steering};
pub use measure::{BatchSizer, decoded_bytes};
pub use options::ScanOptions;
pub use parts::{LIKELY_EXPANSION, SPLITS_PER_THREAD, overlapped, read_parts};
pub use projection::{Projection, field_at, with_any_fields};
pub use query::{Blobs, Query};
pub use sequence::{FileTask, MIN_ROWS_FOR_THREADS, read_files};
pub use shape::{
    ColumnSource, Conversion, SchemaMapping, Shape, ShapedBatches, ShapedFile, ShapedRows, Shaper,
    TestedColumn, tightened_rows,
};
pub use take::{DistinctRows, Positions, sorted_within};
pub use task::{Task, finished_task, metered_task, task};
