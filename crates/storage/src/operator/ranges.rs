//! Checks that an answer holds the range that was asked for. OpenDAL compares only the length.

use std::ops::Range;
use std::task::{Poll, ready};

use futures::{StreamExt, stream};
use http::header::RANGE;
use http::{Request, Response, StatusCode};
use opendal::raw::{parse_content_length, parse_content_range};
use opendal::{Buffer, Error, ErrorKind, HttpBody, HttpTransport, HttpTransporter, Result};

pub(super) struct CheckedRanges(pub(super) HttpTransporter);

impl HttpTransport for CheckedRanges {
    async fn fetch(&self, request: Request<Buffer>) -> Result<Response<HttpBody>> {
        let requested =
            request.headers().get(RANGE).and_then(|value| RequestedRange::parse(value.to_str().ok()?));
        let response = self.0.fetch(request).await?;
        match requested {
            Some(requested) if matches!(response.status(), StatusCode::OK | StatusCode::PARTIAL_CONTENT) => {
                let len = checked_len(&requested, &response)?;
                Ok(response.map(|body| of_len(body, len)))
            }
            _ => Ok(response),
        }
    }
}

/// The two forms of the `Range` header that pagehop sends.
enum RequestedRange {
    Bytes(Range<u64>),
    Last(u64),
}

impl RequestedRange {
    fn parse(header: &str) -> Option<Self> {
        let (first, last) = header.strip_prefix("bytes=")?.split_once('-')?;
        let last: u64 = last.parse().ok()?;
        if first.is_empty() {
            return Some(Self::Last(last));
        }
        Some(Self::Bytes(first.parse().ok()?..last.checked_add(1)?))
    }

    /// What it means for a file of `size` bytes.
    fn within(&self, size: u64) -> Range<u64> {
        match self {
            Self::Bytes(range) => range.start..range.end.min(size),
            Self::Last(len) => size.saturating_sub(*len)..size,
        }
    }
}

/// How long the body must be, if the headers announce the right bytes.
fn checked_len(requested: &RequestedRange, response: &Response<HttpBody>) -> Result<u64> {
    let wrong = |cause: &str| Error::new(ErrorKind::Unexpected, cause);
    let Some(content_range) = parse_content_range(response.headers())? else {
        if response.status() == StatusCode::PARTIAL_CONTENT {
            return Err(wrong("its answer to a range has no Content-Range"));
        }
        // This is the whole file, which is right if the range covers it.
        return match parse_content_length(response.headers())? {
            Some(size) if requested.within(size) == (0..size) => Ok(size),
            _ => Err(wrong("it ignores the range asked for, and sends the whole file")),
        };
    };
    let (Some(sent), Some(size)) = (content_range.range_inclusive(), content_range.size()) else {
        return Err(wrong("its Content-Range lacks the range or the file's size"));
    };
    let sent = *sent.start()..sent.end().saturating_add(1);
    let expected = requested.within(size);
    if sent != expected {
        return Err(wrong(&format!("its Content-Range is {sent:?} where {expected:?} was asked for")));
    }
    Ok(sent.end - sent.start)
}

/// Without a `Content-Length`, a body that is cut ends as a whole one does. This makes it a temporary error.
fn of_len(body: HttpBody, len: u64) -> HttpBody {
    body.map_inner(|mut parts| {
        let mut received = 0;
        Box::new(stream::poll_fn(move |context| {
            let next = ready!(parts.poll_next_unpin(context));
            match &next {
                Some(Ok(part)) => received += part.len() as u64,
                None if received < len => {
                    let cause = format!("the answer ended after {received} of {len} bytes");
                    return Poll::Ready(Some(Err(Error::new(ErrorKind::Unexpected, cause).set_temporary())));
                }
                _ => {}
            }
            Poll::Ready(next)
        }))
    })
}
