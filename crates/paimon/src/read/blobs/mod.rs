//! Blobs, of which only those of the wanted rows are fetched.
//!
//! An append table keeps each column of blobs in blob files, which [`column`] reads. A primary-key table keeps
//! [`descriptors`] in its data files, and so does any table for blobs that it does not store itself.

mod builder;
mod column;
mod descriptors;
mod file;

use std::ops::Range;
use std::task::Poll;

use pagehop_base::{Error, Fetched, Result, SharedBytes};
use pagehop_storage::{Files, Object};

pub(super) use self::column::BlobColumn;
pub(crate) use self::descriptors::Descriptors;
pub(crate) use self::file::verify_blob_file;

/// Arrow's offsets have 32 bits.
const BLOB_LEN_MAX: u64 = i32::MAX as u64;

/// The bytes in each of `ranges`, which a store is asked for all at once.
async fn fetch(object: &Object, ranges: &[Range<u64>], files: &Files) -> Result<Vec<SharedBytes>> {
    let mut fetched = Fetched::default();
    for range in ranges {
        if range.end > object.size() {
            return Err(Error::corrupt(format!(
                "a blob ends at byte {} of its {}",
                range.end,
                object.size()
            )));
        }
        if range.end - range.start > BLOB_LEN_MAX {
            let error = Error::limit(format!("the blob at byte {} has more than 2 GiB", range.start));
            return Err(error.noting("read descriptors instead"));
        }
        fetched.require(range.clone());
    }
    let mut missing = Vec::new();
    fetched.take_missing(&mut missing);
    object.supply(&missing, &[], &mut fetched, files.account()).await?;
    let bytes_in = |range: &Range<u64>| match fetched.get(range.clone()) {
        Poll::Ready(bytes) => bytes,
        Poll::Pending => unreachable!("all that was missing has been supplied"),
    };
    Ok(ranges.iter().map(bytes_in).collect())
}
