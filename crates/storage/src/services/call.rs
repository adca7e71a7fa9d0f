//! What the transport and the providers of credentials learn during one call to a store.
//!
//! It cannot travel in their errors. reqsign's chains drop a provider's error and try the next, which may be
//! another identity, and OpenDAL takes every failure to sign for final. So it is kept beside the call's task.

use std::cell::RefCell;
use std::io::{self, ErrorKind};

tokio::task_local! {
    static NOTES: RefCell<Notes>;
}

#[derive(Default)]
pub(super) struct Notes {
    /// The first failure to get credentials. The call sends nothing after it.
    pub(super) failure: Option<IssuerFailure>,
    /// The setting or variable that chose the issuer that failed.
    pub(super) issuer: Option<&'static str>,
    /// Whether the last answer was an issuer's, and had no length by which to tell that it was whole.
    pub(super) may_be_cut: bool,
    /// The bucket's region, if S3 turned the request away for naming another.
    pub(super) bucket_region: Option<String>,
}

pub(super) struct IssuerFailure {
    /// It is shown, so it quotes no endpoint and no answer.
    pub(super) detail: String,
    pub(super) is_temporary: bool,
}

/// Runs a call, and gives what was noted during it.
pub(super) async fn with_notes<T>(call: impl Future<Output = T>) -> (T, Notes) {
    NOTES.scope(RefCell::default(), async { (call.await, NOTES.with(RefCell::take)) }).await
}

/// Reads or changes the notes of the current call.
pub(super) fn notes<T>(access: impl FnOnce(&mut Notes) -> T) -> T {
    NOTES.with(|notes| access(&mut notes.borrow_mut()))
}

pub(super) fn note_failure(detail: String, is_temporary: bool) {
    notes(|notes| {
        notes.failure.get_or_insert(IssuerFailure { detail, is_temporary });
    });
}

impl Notes {
    /// Why a failed call had no credentials, if that is why it failed.
    pub(super) fn credentials_error(self) -> Option<io::Error> {
        let failure = if self.may_be_cut {
            IssuerFailure { detail: "its answer is not whole".to_owned(), is_temporary: true }
        } else {
            self.failure?
        };
        let kind = if failure.is_temporary { ErrorKind::ResourceBusy } else { ErrorKind::PermissionDenied };
        let issuer = self.issuer.unwrap_or("their issuer");
        Some(io::Error::new(kind, format!("cannot get credentials from {issuer} ({})", failure.detail)))
    }
}
