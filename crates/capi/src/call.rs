//! The frames that every exported function runs in. They turn errors and panics into values for C.

use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use pagehop::Result;

use crate::arguments::required;
use crate::error::PagehopError;

pub(crate) fn catch<T>(work: impl FnOnce() -> Result<T>) -> Result<T, PagehopError> {
    // A scan that has panicked is never resumed, and the other handles change only by whole assignments.
    match catch_unwind(AssertUnwindSafe(work)) {
        Ok(outcome) => outcome.map_err(PagehopError::from),
        Err(panic) => Err(PagehopError::of_panic(panic.as_ref())),
    }
}

/// `None`, which is NULL in C, means success.
pub(crate) fn run(work: impl FnOnce() -> Result<()>) -> Option<Box<PagehopError>> {
    catch(work).err().map(Box::new)
}

/// Sets `out` to a new handle, or to NULL if that fails.
pub(crate) fn create<T>(
    out: Option<&mut MaybeUninit<*mut T>>,
    make: impl FnOnce() -> Result<T>,
) -> Option<Box<PagehopError>> {
    let out = out.map(|out| out.write(ptr::null_mut()));
    run(|| {
        // It comes first even if `out` is missing, since it may have a context or an array to take over.
        let made = make()?;
        let out = required(out, "`out`")?;
        *out = Box::into_raw(Box::new(made));
        Ok(())
    })
}

pub(crate) fn free<T>(handle: Option<Box<T>>) {
    // A function that frees returns no error, so a panic shows only in the message that it prints.
    run(|| {
        drop(handle);
        Ok(())
    });
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::PAGEHOP_ERROR_INTERNAL;

    #[test]
    fn a_panic_is_an_error_and_leaves_no_handle() {
        let mut out = MaybeUninit::new(ptr::dangling_mut::<u8>());
        let error = create(Some(&mut out), || panic!("a bug in step {}", 2)).unwrap();
        assert_eq!(error.kind, PAGEHOP_ERROR_INTERNAL);
        assert_eq!(error.message, c"pagehop has panicked: a bug in step 2");
        // SAFETY: it was made with a value.
        assert!(unsafe { out.assume_init() }.is_null());
    }

    #[test]
    fn a_panic_does_not_leave_a_free() {
        struct PanicsWhenDropped;

        impl Drop for PanicsWhenDropped {
            fn drop(&mut self) {
                panic!("a bug");
            }
        }

        assert!(catch_unwind(|| free(Some(Box::new(PanicsWhenDropped)))).is_ok());
    }
}
