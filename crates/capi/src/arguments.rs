//! The pointers that C passes, checked and borrowed for the length of a call.

use std::ffi::{CStr, c_char};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::{ArrayRef, make_array};
use pagehop::{Column, Error, Result, col};

/// UTF-8 that ends in a zero byte.
#[repr(transparent)]
pub struct PagehopText(*const c_char);

impl PagehopText {
    /// `name` is what errors call the argument.
    pub(crate) fn read(&self, name: &str) -> Result<&str> {
        required(self.read_optional(name)?, name)
    }

    pub(crate) fn read_optional(&self, name: &str) -> Result<Option<&str>> {
        if self.0.is_null() {
            return Ok(None);
        }
        // SAFETY: only C makes a `PagehopText`, and it promises a string that ends and that outlasts the call.
        let text = unsafe { CStr::from_ptr(self.0) };
        utf8(text.to_bytes(), name).map(Some)
    }
}

/// Some bytes. This struct never grows.
#[repr(C)]
pub struct PagehopBytes {
    /// May be NULL if `length` is 0.
    data: *const u8,
    length: usize,
}

impl PagehopBytes {
    /// A view for C, which must not be read once `bytes` are gone.
    pub(crate) fn lend(bytes: &[u8]) -> Self {
        Self { data: bytes.as_ptr(), length: bytes.len() }
    }

    pub(crate) fn read(&self, name: &str) -> Result<&[u8]> {
        // SAFETY: C promises that many bytes for the length of the call. Views from `lend` are read only by C.
        unsafe { slice(self.data, self.length, name) }
    }

    pub(crate) fn read_text(&self, name: &str) -> Result<&str> {
        utf8(self.read(name)?, name)
    }
}

/// A top-level column, or a field within it. Names are taken exactly, dots and all. This struct never grows.
#[repr(C)]
pub struct PagehopColumn {
    /// From the top-level column down.
    names: *const PagehopText,
    /// 1 for a top-level column.
    name_count: usize,
}

impl PagehopColumn {
    pub(crate) fn read(&self) -> Result<Column> {
        // SAFETY: only C makes a `PagehopColumn`, and it promises that many names for the length of the call.
        let names = unsafe { slice(self.names, self.name_count, "a column's list of names") }?;
        let Some((top, fields)) = names.split_first() else {
            return Err(Error::invalid("a column needs at least one name"));
        };
        let mut column = col(top.read("a column's name")?);
        for field in fields {
            column = column.field(field.read("a field's name")?);
        }
        Ok(column)
    }
}

pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Error::invalid(format!("{name} is NULL")))
}

pub(crate) fn check_flags(flags: u64, known: u64) -> Result<()> {
    match flags & !known {
        0 => Ok(()),
        unknown => Err(Error::unsupported(format!("the flag {unknown:#x}"))),
    }
}

fn utf8<'a>(bytes: &'a [u8], name: &str) -> Result<&'a str> {
    str::from_utf8(bytes).map_err(|_| Error::invalid(format!("{name} is not valid UTF-8")))
}

/// # Safety
///
/// Unless it is null, `items` must point to `count` items, which do not change during `'a`.
pub(crate) unsafe fn slice<'a, T>(items: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    if items.is_null() {
        return Err(Error::invalid(format!("{name} is NULL")));
    }
    if count > isize::MAX as usize / size_of::<T>() {
        return Err(Error::invalid(format!("{name} cannot have {count} items")));
    }
    // SAFETY: the pointer is not null, the length fits, and the caller vouches for the rest.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

/// Moves an array out of C's struct, which is left released.
///
/// # Safety
///
/// The two must be one array and its type, as Arrow's C data interface defines them.
pub(crate) unsafe fn take_array(
    schema: Option<&FFI_ArrowSchema>,
    array: Option<&mut FFI_ArrowArray>,
) -> Result<ArrayRef> {
    let array = std::mem::replace(required(array, "`array`")?, FFI_ArrowArray::empty());
    if array.is_released() {
        return Err(Error::invalid("`array` has been released"));
    }
    let schema = live_schema(schema)?;
    // SAFETY: neither is released, and the caller vouches that they belong together.
    let data = unsafe { from_ffi(array, schema) }.map_err(Error::invalid)?;
    // Importing checks nothing, not even that text is UTF-8.
    data.validate_full().map_err(Error::invalid)?;
    Ok(make_array(data))
}

pub(crate) fn live_schema(schema: Option<&FFI_ArrowSchema>) -> Result<&FFI_ArrowSchema> {
    let schema = required(schema, "`schema`")?;
    if schema.release().is_none() {
        return Err(Error::invalid("`schema` has been released"));
    }
    Ok(schema)
}
