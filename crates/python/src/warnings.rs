//! Warnings on their way from the threads that read, which never enter Python, to Python's `warnings`.

use std::collections::VecDeque;
use std::ffi::CString;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyUserWarning;
use pyo3::prelude::*;

pyo3::create_exception!(
    pagehop,
    ReadWarning,
    PyUserWarning,
    "Something that does not stop a read, such as an unknown storage option or an ignored file."
);

/// The warnings of one storage that have not yet been shown. Clones share them.
#[derive(Clone, Default)]
pub(crate) struct Warnings(Arc<Waiting>);

#[derive(Default)]
struct Waiting(Mutex<VecDeque<String>>);

impl Warnings {
    pub(crate) fn add(&self, message: &str) {
        self.0.messages().push_back(message.to_owned());
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.messages().is_empty()
    }

    /// Hands them to Python. It fails if a filter there turns one into an exception.
    pub(crate) fn issue(&self, py: Python<'_>) -> PyResult<()> {
        while let Some(message) = self.0.pop() {
            let message = CString::new(message.replace('\0', "\\0"))?;
            PyErr::warn(py, &py.get_type::<ReadWarning>(), &message, 1)?;
        }
        Ok(())
    }

    /// Writes them to standard error, for a thread that must not ask for the GIL.
    pub(crate) fn print(&self) {
        self.0.print();
    }
}

impl Waiting {
    fn messages(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn pop(&self) -> Option<String> {
        self.messages().pop_front()
    }

    fn print(&self) {
        while let Some(message) = self.pop() {
            // With standard error closed, there is nobody to tell.
            let _ = writeln!(io::stderr(), "pagehop: warning: {message}");
        }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.print();
    }
}
