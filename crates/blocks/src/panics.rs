//! Turning a library's panic on damaged bytes into an error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use pagehop_base::{Error, Result};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `decode`, and gives an error if it panics. Whatever it has changed must not be used after that.
///
/// The first call wraps the process's panic hook, so that it stays silent for these panics and for no others.
pub fn catching_panics<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    // A thread that is unwinding may not change the hook.
    if !std::thread::panicking() {
        HOOK.call_once(|| {
            let report = panic::take_hook();
            panic::set_hook(Box::new(move |info| {
                // A program that aborts on panics would end without a word.
                if !IS_CATCHING.get() || cfg!(panic = "abort") {
                    report(info);
                }
            }));
        });
    }
    let was_catching = IS_CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_CATCHING.set(was_catching);
    outcome.unwrap_or_else(|payload| {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(Error::corrupt(format!("its values cannot be decoded: {message}")))
    })
}

#[cfg(test)]
mod tests {
    use pagehop_base::ErrorKind;

    use super::*;

    #[test]
    fn a_panic_becomes_an_error_and_later_ones_are_reported_again() {
        let error = catching_panics::<()>(|| panic!("run {} is too long", 7)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Corrupt);
        assert!(error.to_string().ends_with("run 7 is too long"), "{error}");
        assert!(!IS_CATCHING.get());
    }
}
