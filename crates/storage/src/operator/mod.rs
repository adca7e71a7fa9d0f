//! OpenDAL's operators as stores. Each call is one plain request: merging, limits and retries are ours.

pub(crate) mod errors;
mod listing;
mod ranges;

use std::io::{self, ErrorKind};
use std::ops::Range;

use bytes::Bytes;
use futures::{TryStreamExt, stream};
use opendal::options::ReaderOptions;
use opendal::{BytesRange, ErrorKind as Kind, HttpTransport, HttpTransporter, Metadata, Operator};

use self::errors::describe;
use self::ranges::CheckedRanges;
use crate::store::{not_a_file, unsupported};
use crate::{Entry, Reply, Stat, Store};

/// Marks a version that is a time, which a service cannot match as it does an ETag.
const MODIFIED_PREFIX: &str = "modified ";

impl Store for Operator {
    async fn stat(&self, path: &str) -> io::Result<Stat> {
        check_key(self, path)?;
        let metadata = Self::stat(self, path).await.map_err(describe)?;
        if is_folder(&metadata) { Err(not_a_file()) } else { Ok(stat_of(&metadata)) }
    }

    async fn read(&self, path: &str, range: Range<u64>, version: Option<&str>) -> io::Result<Reply> {
        check_key(self, path)?;
        // A weak ETag never matches.
        let is_etag = |version: &&str| !version.starts_with(MODIFIED_PREFIX) && !version.starts_with("W/");
        let if_match =
            if self.info().capability().read_with_if_match { version.filter(is_etag) } else { None };
        start_read(self, path, range.into(), if_match).await.map_err(describe)
    }

    async fn read_tail(&self, path: &str, len: u64) -> io::Result<Option<Reply>> {
        // For other services OpenDAL would send a stat first, even if the caller knows the file's size.
        if !matches!(self.info().scheme(), "s3" | "gcs" | "oss" | "http") {
            return Ok(None);
        }
        check_key(self, path)?;
        let error = match start_read(self, path, BytesRange::suffix(len), None).await {
            Ok(reply) => return Ok(Some(reply)),
            Err(error) if matches!(error.kind(), Kind::RangeNotSatisfied | Kind::Unsupported) => {
                return Ok(None);
            }
            Err(error) => describe(error),
        };
        // Servers answer in many odd ways for an empty file, which has no end to read.
        if error.kind() == ErrorKind::Other
            && let Ok(empty @ Stat { size: 0, .. }) = Store::stat(self, path).await
        {
            return Ok(Some(Reply::new(Bytes::new()).of(empty)));
        }
        Err(error)
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        listing::list(self, folder).await
    }
}

/// The same operator, sending through what `wrap` makes of its transport. Its layers keep their state.
pub(crate) fn with_transport<T: HttpTransport>(
    operator: &Operator,
    wrap: impl FnOnce(HttpTransporter) -> T,
) -> Operator {
    let context = operator.context();
    let transport = HttpTransporter::new(wrap(context.http_transport().clone()));
    Operator::from_parts(context.with_http_transport(transport), operator.service().clone())
}

/// Refuses a key that OpenDAL or its HTTP client would tidy, since in an object store that is another object.
fn check_key(operator: &Operator, path: &str) -> io::Result<()> {
    if !matches!(operator.info().scheme(), "s3" | "gcs" | "azblob" | "oss") {
        return Ok(());
    }
    if path.contains("//") {
        return Err(unsupported("a key with \"//\""));
    }
    if path.split('/').any(|name| matches!(name, "." | "..")) {
        return Err(unsupported("a key with \".\" or \"..\" between its slashes"));
    }
    if path.trim() != path {
        return Err(unsupported("a key that begins or ends with white space"));
    }
    Ok(())
}

async fn start_read(
    operator: &Operator,
    path: &str,
    range: BytesRange,
    if_match: Option<&str>,
) -> opendal::Result<Reply> {
    let options = ReaderOptions { if_match: if_match.map(str::to_owned), ..Default::default() };
    let reader = with_transport(operator, CheckedRanges).reader_options(path, options).await?;
    let mut parts = reader.into_stream(range).await?;
    let stat = match parts.metadata().await {
        Err(error) if error.kind() == opendal::ErrorKind::Unsupported => None,
        metadata => Some(stat_of(&metadata?)),
    };
    let body = parts.map_err(describe).map_ok(|buffer| stream::iter(buffer.map(Ok))).try_flatten();
    Ok(Reply { stat, ..Reply::streamed(body) })
}

/// Azure's Data Lake and Hadoop's `wasb` keep a folder as an empty blob with a mark.
fn is_folder(metadata: &Metadata) -> bool {
    let mark = metadata.user_metadata().and_then(|pairs| pairs.get("hdi_isfolder"));
    metadata.is_dir() || (mark == Some("true") && metadata.content_length() == 0)
}

fn stat_of(metadata: &Metadata) -> Stat {
    let modified = || metadata.last_modified().map(|time| format!("{MODIFIED_PREFIX}{time}"));
    Stat { size: metadata.content_length(), version: metadata.etag().map(str::to_owned).or_else(modified) }
}
