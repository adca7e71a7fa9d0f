//! When to try again, and after what pause.

use std::io::{self, ErrorKind};
use std::time::Duration;

/// Pauses double from the first to the longest, so the default eight retries wait at most about six seconds in all.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(1500);
/// Each timeout is a long wait, so fewer of them are retried than of other failures.
const MAX_TIMEOUTS: u32 = 3;

/// The failures of one call so far.
pub(crate) struct Backoff {
    max_retries: u32,
    failures: u32,
    timeouts: u32,
    pause: Duration,
}

impl Backoff {
    pub(crate) fn new(max_retries: u32) -> Self {
        Self { max_retries, failures: 0, timeouts: 0, pause: FIRST_PAUSE }
    }

    /// How long to wait after `error` before the next attempt, or else the error to give up with.
    pub(crate) fn after(&mut self, error: io::Error) -> io::Result<Duration> {
        if !is_temporary(error.kind()) {
            return Err(error);
        }
        self.failures += 1;
        if error.kind() == ErrorKind::TimedOut {
            self.timeouts += 1;
        }
        if self.failures > self.max_retries || self.timeouts > MAX_TIMEOUTS {
            return Err(io::Error::new(error.kind(), format!("{error} (attempts: {})", self.failures)));
        }
        // Jitter keeps the requests that failed together from coming back together.
        let pause = self.pause.mul_f64(0.5 + fastrand::f64() / 2.0);
        self.pause = LONGEST_PAUSE.min(2 * self.pause);
        Ok(pause)
    }
}

pub(crate) async fn with_timeout<T>(
    timeout: Duration,
    wait: impl Future<Output = io::Result<T>>,
) -> io::Result<T> {
    match tokio::time::timeout(timeout, wait).await {
        Ok(outcome) => outcome,
        Err(_) => {
            Err(io::Error::new(ErrorKind::TimedOut, format!("timed out: no answer within {timeout:?}")))
        }
    }
}

fn is_temporary(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(
        kind,
        TimedOut
            | Interrupted
            | ResourceBusy
            | UnexpectedEof
            | BrokenPipe
            | ConnectionAborted
            | ConnectionRefused
            | ConnectionReset
    )
}
