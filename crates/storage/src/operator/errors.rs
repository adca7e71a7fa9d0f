//! OpenDAL's errors in our own words. Its own quote endpoints, and answers that may echo credentials.

use std::io::{self, ErrorKind};

use opendal::ErrorKind as Kind;

use crate::store::{not_a_file, replaced};

/// OpenDAL's message when the signer has no credentials, or fails with them.
const SIGNING_FAILED: &str = "signing http request";

pub(crate) fn describe(error: opendal::Error) -> io::Error {
    let text = error.to_string();
    let status = word_after(&text, "status: ");
    let code = word_after(&text, "code: \"");
    // OpenDAL takes these for final. A listing that does not parse has most likely been cut.
    let is_temporary = error.is_temporary()
        || status == Some("408")
        || code == Some("RequestTimeout")
        || matches!(error.message(), "deserialize xml" | "deserialize json");
    let (kind, cause) = match error.kind() {
        Kind::ConditionNotMatch | Kind::RangeNotSatisfied => return replaced(),
        Kind::IsADirectory => return not_a_file(),
        Kind::NotFound => (ErrorKind::NotFound, "not found"),
        Kind::PermissionDenied => (ErrorKind::PermissionDenied, "permission denied"),
        Kind::ConfigInvalid => (ErrorKind::InvalidInput, "the store is not set up right"),
        Kind::Unsupported => (ErrorKind::Unsupported, "the store does not support this"),
        _ if is_temporary => (ErrorKind::ResourceBusy, "the store is unavailable"),
        _ if error.message() == SIGNING_FAILED => return no_credentials(),
        _ => (ErrorKind::Other, "the store failed"),
    };
    let detail = match (status, code) {
        (Some(status), Some(code)) => format!("HTTP {status}, {code}"),
        (Some(status), None) => format!("HTTP {status}"),
        (None, _) => message_and_io_kind(&error),
    };
    io::Error::new(kind, format!("{cause} ({detail})"))
}

pub(crate) fn no_credentials() -> io::Error {
    let cause = "no usable credentials were found; a public bucket needs the setting skip_signature=true";
    io::Error::new(ErrorKind::PermissionDenied, cause)
}

/// For an error that no answer caused, whose message therefore quotes none.
pub(crate) fn message_and_io_kind(error: &opendal::Error) -> String {
    match cause_of_type::<io::Error>(error) {
        Some(cause) => format!("{}: {}", error.message(), cause.kind()),
        None => error.message().to_owned(),
    }
}

pub(crate) fn cause_of_type<E: std::error::Error + 'static>(error: &opendal::Error) -> Option<&E> {
    let mut causes = std::iter::successors(std::error::Error::source(error), |cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref())
}

fn word_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(label)?;
    let word = rest.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    (!word.is_empty()).then_some(word)
}
