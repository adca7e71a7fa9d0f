//! OpenDAL's operators as stores. Each call is one plain request: merging, limits and retries are ours.

use std::io::{self, ErrorKind};
use std::ops::Range;

use bytes::Bytes;
use futures::{TryStreamExt, stream};
use opendal::options::ReaderOptions;
use opendal::{BytesRange, ErrorKind as Kind, Metadata, Operator};

use crate::store::{not_a_file, replaced};
use crate::{Entry, Reply, Stat, Store};

/// Marks a version that is a time, which a service cannot match as it does an ETag.
const MODIFIED_PREFIX: &str = "modified ";

impl Store for Operator {
    async fn stat(&self, path: &str) -> io::Result<Stat> {
        let metadata = Self::stat(self, path).await.map_err(describe)?;
        if metadata.is_dir() { Err(not_a_file()) } else { Ok(stat_of(&metadata)) }
    }

    async fn read(&self, path: &str, range: Range<u64>, version: Option<&str>) -> io::Result<Reply> {
        // A weak ETag never matches.
        let is_etag = |version: &&str| !version.starts_with(MODIFIED_PREFIX) && !version.starts_with("W/");
        let if_match = version.filter(is_etag).filter(|_| self.info().capability().read_with_if_match);
        start_read(self, path, range.into(), if_match).await.map_err(describe)
    }

    async fn read_tail(&self, path: &str, len: u64) -> io::Result<Option<Reply>> {
        // For other services OpenDAL would send a stat first, even if the caller knows the file's size.
        if !matches!(self.info().scheme(), "s3" | "gcs" | "oss" | "http") {
            return Ok(None);
        }
        match start_read(self, path, BytesRange::suffix(len), None).await {
            Err(error) if matches!(error.kind(), Kind::RangeNotSatisfied | Kind::Unsupported) => Ok(None),
            // Servers answer in many odd ways for an empty file, which has no end to read.
            Err(error) if error.is_permanent() && error.kind() == Kind::Unexpected => {
                match Store::stat(self, path).await {
                    Ok(empty) if empty.size == 0 => Ok(Some(Reply::new(Bytes::new()).of(empty))),
                    _ => Err(describe(error)),
                }
            }
            reply => reply.map(Some).map_err(describe),
        }
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let folder = format!("{}/", folder.trim_matches('/'));
        let mut entries = Vec::new();
        for entry in Self::list(self, &folder).await.map_err(describe)? {
            if entry.path() == folder {
                continue;
            }
            let name = entry.name().trim_end_matches('/');
            if entry.metadata().is_dir() {
                entries.push(Entry::folder(name));
                continue;
            }
            let mut size = entry.metadata().content_length();
            // Some services list no sizes.
            if size == 0 {
                size = Store::stat(self, entry.path()).await?.size;
            }
            entries.push(Entry::file(name, size));
        }
        Ok(entries)
    }
}

async fn start_read(
    operator: &Operator,
    path: &str,
    range: BytesRange,
    if_match: Option<&str>,
) -> opendal::Result<Reply> {
    let options = ReaderOptions { if_match: if_match.map(str::to_owned), ..Default::default() };
    let mut parts = operator.reader_options(path, options).await?.into_stream(range).await?;
    let stat = match parts.metadata().await {
        Err(error) if error.kind() == opendal::ErrorKind::Unsupported => None,
        metadata => Some(stat_of(&metadata?)),
    };
    let body = parts.map_err(describe).map_ok(|buffer| stream::iter(buffer.map(Ok))).try_flatten();
    Ok(Reply { stat, ..Reply::streamed(body) })
}

fn stat_of(metadata: &Metadata) -> Stat {
    let modified = || metadata.last_modified().map(|time| format!("{MODIFIED_PREFIX}{time}"));
    Stat { size: metadata.content_length(), version: metadata.etag().map(str::to_owned).or_else(modified) }
}

/// The cause in our own words. OpenDAL's quote endpoints, and answers that may echo credentials.
pub(crate) fn describe(error: opendal::Error) -> io::Error {
    let (kind, cause) = match error.kind() {
        Kind::ConditionNotMatch | Kind::RangeNotSatisfied => return replaced(),
        Kind::IsADirectory => return not_a_file(),
        Kind::NotFound => (ErrorKind::NotFound, "not found"),
        Kind::PermissionDenied => (ErrorKind::PermissionDenied, "permission denied"),
        Kind::ConfigInvalid => (ErrorKind::InvalidInput, "the store is not set up right"),
        Kind::Unsupported => (ErrorKind::Unsupported, "the store does not support this"),
        _ if error.is_temporary() => (ErrorKind::ResourceBusy, "the store is unavailable"),
        _ => (ErrorKind::Other, "the store failed"),
    };
    io::Error::new(kind, format!("{cause} ({})", harmless_detail(&error)))
}

/// The HTTP status and the service's error code, or else the message and the kind of I/O error behind it.
fn harmless_detail(error: &opendal::Error) -> String {
    let text = error.to_string();
    if let Some(status) = word_after(&text, "status: ") {
        return match word_after(&text, "code: \"") {
            Some(code) => format!("HTTP {status}, {code}"),
            None => format!("HTTP {status}"),
        };
    }
    let mut causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    match causes.find_map(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) => format!("{}: {}", error.message(), cause.kind()),
        None => error.message().to_owned(),
    }
}

fn word_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(label)?;
    let word = rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    (!word.is_empty()).then_some(word)
}
