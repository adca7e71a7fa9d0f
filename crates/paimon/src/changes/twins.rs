//! Files that both snapshots have, perhaps under other deletion vectors.

use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream, try_join};
use pagehop_base::{Error, Result};

use crate::data_file::StoredFile;
use crate::error::ErrorLocation;
use crate::history::CONCURRENT_READS;
use crate::read::{Reading, deleted_rows};

/// A file, and the same file in the other snapshot if it is there.
pub(super) type WithTwin<'a> = (&'a Arc<StoredFile>, Option<&'a Arc<StoredFile>>);

/// Each file, narrowed to the live rows that its twin lacks.
///
/// A commit writes all vectors of a bucket anew, so most twins turn out to have the same rows.
pub(super) async fn without_rows_of_twins(
    files: Vec<WithTwin<'_>>,
    reading: &Reading,
) -> Result<Vec<Arc<StoredFile>>> {
    let mut narrowings = Vec::with_capacity(files.len());
    for (file, twin) in files {
        narrowings.push(live_only_in(file, twin, reading));
    }
    stream::iter(narrowings).buffered(CONCURRENT_READS).try_collect().await
}

async fn live_only_in(
    file: &Arc<StoredFile>,
    twin: Option<&Arc<StoredFile>>,
    reading: &Reading,
) -> Result<Arc<StoredFile>> {
    let Some(twin) = twin else { return Ok(file.clone()) };
    if file.vector == twin.vector {
        return Ok(file.within(0..0));
    }
    // A subset takes memory by the file's row count, and the manifest's count is not checked until the file is opened.
    if u32::try_from(file.rows).is_err() {
        return Err(Error::unsupported(
            "comparing the deletion vectors of a file of more than four billion rows",
        ))
        .at(&file.location());
    }
    let files = &reading.context.files;
    let (own, others) = try_join!(deleted_rows(file, files), deleted_rows(twin, files))?;
    Ok(file.only(&(&*others - &*own)))
}
