//! Decoding a schema once for all the open files that have it.
//!
//! The schema is most of the time and memory that opening a small file takes, and the thousands of
//! files of a dataset usually have one and the same.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use pagehop_base::Result;

use super::FileSchema;

/// Enough for several datasets that are opened at once, and few enough to compare with each.
const REMEMBERED_SCHEMAS: usize = 32;

/// The latest first. The references are weak, so that a schema is freed with its last file.
static RECENT: Mutex<VecDeque<Weak<FileSchema>>> = Mutex::new(VecDeque::new());

impl FileSchema {
    /// The schema in `encoded`, which is a footer without rows.
    pub(crate) fn shared(encoded: Vec<u8>) -> Result<Arc<Self>> {
        if let Some(schema) =
            recent().iter().filter_map(Weak::upgrade).find(|schema| schema.encoded == encoded)
        {
            return Ok(schema);
        }
        // The lock is not held meanwhile. At worst, two threads decode the same schema.
        let schema = Arc::new(Self::decode(encoded)?);
        let mut recent = recent();
        recent.retain(|earlier| earlier.strong_count() > 0);
        recent.push_front(Arc::downgrade(&schema));
        recent.truncate(REMEMBERED_SCHEMAS);
        Ok(schema)
    }
}

fn recent() -> MutexGuard<'static, VecDeque<Weak<FileSchema>>> {
    RECENT.lock().unwrap_or_else(PoisonError::into_inner)
}
