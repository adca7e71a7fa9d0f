//! What a dataset remembers of its files. It keeps none of them open.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use crate::{ClosedFile, FormatFile, Layout, SchemaKey};

/// One file as it was when its footer was read.
pub(super) struct Footer {
    pub(super) size: u64,
    pub(super) rows: u64,
    pub(super) fingerprint: u64,
    pub(super) layout: Layout,
    /// The first file that was met with the same schema. Files with the same schema have the same pointer.
    pub(super) same_schema: Arc<dyn ClosedFile>,
    /// The decoded footer, if there was memory for it.
    pub(super) kept: Option<Arc<dyn ClosedFile>>,
}

/// What all footers of a dataset share.
#[derive(Default)]
pub(super) struct Footers {
    by_schema: Mutex<HashMap<SchemaKey, Arc<dyn ClosedFile>>>,
    offered_bytes: AtomicUsize,
}

impl Footers {
    /// Once footers take `max_kept_bytes`, only their summaries are kept, and a scan reads them again.
    pub(super) fn summarise(&self, file: &dyn FormatFile, max_kept_bytes: u64) -> Footer {
        let closed = file.close();
        let key = file.schema_key();
        let same_schema = {
            let mut by_schema = self.by_schema.lock().unwrap_or_else(PoisonError::into_inner);
            by_schema.entry(key).or_insert_with(|| closed.clone()).clone()
        };
        let offered_before = self.offered_bytes.fetch_add(closed.memory_len(), Ordering::Relaxed);
        Footer {
            size: file.size(),
            rows: file.row_count(),
            fingerprint: file.fingerprint(),
            layout: file.layout(),
            same_schema,
            kept: ((offered_before as u64) < max_kept_bytes).then_some(closed),
        }
    }
}
