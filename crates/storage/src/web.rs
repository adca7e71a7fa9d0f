//! Requests to a web service, such as a catalog, with a storage's connections, runtime, timeout and retries.

use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::header::{LOCATION, RETRY_AFTER};
use http::{HeaderMap, StatusCode};
use reqwest::{Response, Url};

use crate::client::Client;
use crate::retry::{Backoff, with_timeout};
use crate::services::{MAX_REDIRECTS, is_redirect, is_same_server};
use crate::{Storage, runtime};

/// A longer answer is refused.
const MAX_ANSWER_BYTES: usize = 64 << 20;
/// A whole answer may take this many times as long as a silence may.
const TIMEOUTS_PER_ANSWER: u32 = 6;
/// How long one call waits in all because the server asks it to.
const MAX_ASKED_WAIT: Duration = Duration::from_secs(60);

/// Sends requests. Clones share the connections.
#[derive(Clone)]
pub struct Web(Arc<Client>);

/// An answer that another attempt would not change.
pub struct Answer {
    /// Its status.
    pub status: StatusCode,
    /// Its body.
    pub body: Vec<u8>,
    /// The headers of the request, which the body may quote.
    pub sent: HeaderMap,
}

impl Web {
    /// With the connections and the settings of `storage`.
    pub fn new(storage: &Storage) -> Self {
        Self(storage.0.client.clone())
    }

    /// Gets `url`. `headers` is called for each attempt, since a signature may be good for only one.
    ///
    /// Errors quote neither the URL nor the answer.
    pub async fn get(
        &self,
        url: &str,
        headers: impl Fn() -> io::Result<HeaderMap> + Send + Sync + 'static,
    ) -> io::Result<Answer> {
        let url =
            Url::parse(url).map_err(|_| io::Error::new(ErrorKind::InvalidInput, "the URL is not valid"))?;
        let web = self.clone();
        runtime::spawn(&self.0.runtime()?, async move { web.get_with_retries(&url, headers).await }).await
    }

    async fn get_with_retries(
        &self,
        url: &Url,
        headers: impl Fn() -> io::Result<HeaderMap>,
    ) -> io::Result<Answer> {
        let options = &self.0.options;
        let mut backoff = Backoff::new(options.retries);
        let mut wait_left = MAX_ASKED_WAIT;
        loop {
            let mut asked_wait = Duration::ZERO;
            let attempt = async {
                let sent = headers()?;
                let response = self.send(url, &sent).await?;
                let status = response.status();
                if matches!(status.as_u16(), 408 | 429 | 500 | 502..=504) {
                    asked_wait = retry_after(response.headers()).unwrap_or_default();
                    let cause = format!("the server is unavailable (HTTP {})", status.as_u16());
                    return Err(io::Error::new(ErrorKind::ResourceBusy, cause));
                }
                Ok(Answer { status, body: self.receive(response).await?, sent })
            };
            let error = match with_timeout(options.timeout.saturating_mul(TIMEOUTS_PER_ANSWER), attempt).await
            {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            let Some(left) = wait_left.checked_sub(asked_wait) else {
                let cause = format!("{error}, and asks for a wait of more than {MAX_ASKED_WAIT:?}");
                return Err(io::Error::new(error.kind(), cause));
            };
            wait_left = left;
            tracing::debug!(%error, "a request to a web service has failed");
            tokio::time::sleep(backoff.after(error)?.max(asked_wait)).await;
        }
    }

    /// Follows redirects within the server. Another would get no credentials, and its answer could not be trusted.
    async fn send(&self, url: &Url, headers: &HeaderMap) -> io::Result<Response> {
        let mut url = url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let client = self.0.http().for_scheme(url.scheme()).map_err(io::Error::other)?;
            let sending = client.get(url.clone()).headers(headers.clone()).send();
            let response = self.timed(sending).await?;
            let target = response.headers().get(LOCATION).filter(|_| is_redirect(response.status()));
            let Some(target) = target else { return Ok(response) };
            url = match url.join(&String::from_utf8_lossy(target.as_bytes())) {
                Ok(target) if is_same_server(&url, &target) => target,
                _ => return Err(io::Error::other("it redirects to another server, which is not followed")),
            };
        }
        Err(io::Error::other(format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    async fn receive(&self, mut response: Response) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(part) = self.timed(response.chunk()).await? {
            if body.len() + part.len() > MAX_ANSWER_BYTES {
                let cause = format!("the answer is longer than {} MiB", MAX_ANSWER_BYTES >> 20);
                return Err(io::Error::new(ErrorKind::FileTooLarge, cause));
            }
            body.extend_from_slice(&part);
        }
        Ok(body)
    }

    async fn timed<T>(&self, wait: impl Future<Output = reqwest::Result<T>>) -> io::Result<T> {
        with_timeout(self.0.options.timeout, async { wait.await.map_err(describe) }).await
    }
}

/// It is a number of seconds or a date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    if let Ok(seconds) = text.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let time = chrono::DateTime::parse_from_rfc2822(text).ok()?;
    let since_1970 = Duration::from_secs(time.timestamp().try_into().ok()?);
    since_1970.checked_sub(SystemTime::UNIX_EPOCH.elapsed().ok()?)
}

/// reqwest's own message has the URL, and only its last cause says what went wrong.
fn describe(error: reqwest::Error) -> io::Error {
    let error = error.without_url();
    let kind = if error.is_connect() { ErrorKind::ConnectionRefused } else { ErrorKind::ConnectionReset };
    let mut cause: &dyn std::error::Error = &error;
    while let Some(deeper) = cause.source() {
        cause = deeper;
    }
    io::Error::new(kind, format!("the server cannot be reached ({cause})"))
}
