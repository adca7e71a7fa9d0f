//! Structs that begin with their own size, so that a program and a library of different releases agree on them.

use std::mem::MaybeUninit;

use pagehop::{Error, Result};

use crate::arguments::{required, slice};

/// # Safety
///
/// The type must be `repr(C)`, begin with its size as a `usize`, have no padding, and be valid when any of its
/// fields are zero. Without padding, a field that is added later never lies on bytes that a caller left unset.
pub(crate) unsafe trait Growable: Sized {
    /// Its name in C.
    const NAME: &str;
}

/// The size that a caller's struct gives itself.
///
/// # Safety
///
/// Unless it is null, `given` must point to a struct whose size is set.
unsafe fn stated_size<T: Growable>(given: *const T) -> Result<usize> {
    // SAFETY: a `Growable` begins with its size.
    let size = *required(unsafe { given.cast::<usize>().as_ref() }, &format!("the {}", T::NAME))?;
    // Any other size would cut a pointer in two.
    if size == 0 || !size.is_multiple_of(size_of::<usize>()) {
        return Err(Error::invalid(format!("the size of a {} cannot be {size}", T::NAME)));
    }
    Ok(size)
}

/// Copies the fields that both sides know. Those that the caller lacks are zero.
///
/// # Safety
///
/// Unless it is null, `given` must point to as many bytes as its size says, with valid fields.
pub(crate) unsafe fn read_known<T: Growable>(given: *const T) -> Result<T> {
    let mut copy = MaybeUninit::<T>::zeroed();
    // SAFETY: the length is within both structs and ends between two fields, and the other fields may be zero.
    unsafe {
        let length = stated_size(given)?.min(size_of::<T>());
        copy.as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(given.cast(), length);
        Ok(copy.assume_init())
    }
}

/// As [`read_known`], but refuses a struct that sets a later release's fields, which would go unheeded.
///
/// # Safety
///
/// As for [`read_known`].
pub(crate) unsafe fn read<T: Growable>(given: *const T) -> Result<T> {
    // SAFETY: the struct has that many bytes, none of which is padding.
    let bytes = unsafe { slice(given.cast::<u8>(), stated_size(given)?, T::NAME) }?;
    if bytes.iter().skip(size_of::<T>()).any(|&byte| byte != 0) {
        return Err(Error::unsupported(format!("a {} that sets fields of a later release", T::NAME)));
    }
    // SAFETY: the caller's promise is passed on.
    unsafe { read_known(given) }
}

/// Reads an array, whose items lie as far apart as their size says.
///
/// # Safety
///
/// Unless it is null, `first` must point to `count` structs of one size, each as [`read_known`] needs it.
pub(crate) unsafe fn read_array<T: Growable>(first: *const T, count: usize) -> Result<Vec<T>> {
    let mut items = Vec::new();
    for index in 0..count {
        // SAFETY: the array has `count` items, each as large as the first.
        unsafe {
            let stride = stated_size(first)?;
            let item = first.byte_add(index * stride);
            if stated_size(item)? != stride {
                return Err(Error::invalid(format!("each {} of an array must have the same size", T::NAME)));
            }
            items.push(read(item)?);
        }
    }
    Ok(items)
}

/// Fills the caller's struct, apart from its size. Fields that only the caller knows become zero.
///
/// # Safety
///
/// Unless it is null, `out` must point to as many writable bytes as its size says.
pub(crate) unsafe fn write<T: Growable>(out: *mut T, value: &T) -> Result<()> {
    // SAFETY: no more than `size` bytes are written, and no more than `value` has are read.
    unsafe {
        let size = stated_size(out)?;
        let bytes = out.cast::<u8>();
        bytes.write_bytes(0, size);
        bytes.copy_from_nonoverlapping(std::ptr::from_ref(value).cast(), size.min(size_of::<T>()));
        out.cast::<usize>().write(size);
    }
    Ok(())
}
