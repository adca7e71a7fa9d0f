//! The options that choose the Arrow types of a scan's columns.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_schema::{Schema, TimeUnit};
use pagehop::{Blobs, Error, RequiredSchema, Result, Strings};

use super::{PagehopOptions, change};
use crate::arguments::{check_flags, live_schema, take_array};
use crate::error::PagehopError;

/// One of `PAGEHOP_STRINGS_*`.
pub type PagehopStrings = u32;

/// Text and binary columns are views, the formats "vu" and "vz". This is the default and the quickest.
pub const PAGEHOP_STRINGS_VIEW: PagehopStrings = 0;
/// They have offsets, the formats "u" and "z".
pub const PAGEHOP_STRINGS_UTF8: PagehopStrings = 1;
/// They are dictionaries of "u" and "z", with 32-bit keys.
pub const PAGEHOP_STRINGS_DICTIONARY: PagehopStrings = 2;

/// What a table's BLOB columns give. A descriptor is Paimon's `BlobDescriptor`: a URI, an offset and a length.
pub type PagehopBlobs = u32;
/// The bytes of the blobs that the table stores, and descriptors of the others. This is the default.
pub const PAGEHOP_BLOBS_STORED: PagehopBlobs = 0;
/// Descriptors of all blobs.
pub const PAGEHOP_BLOBS_DESCRIPTORS: PagehopBlobs = 1;
/// The bytes of all blobs. A descriptor may name any file or URL, which is read with the storage's credentials.
pub const PAGEHOP_BLOBS_CONTENTS: PagehopBlobs = 2;

/// A required field that has `PARQUET:field_id` in its metadata is matched by that id.
pub const PAGEHOP_MATCH_BY_FIELD_ID: u64 = 1;
/// Required fields are matched by their names in any case.
pub const PAGEHOP_MATCH_IGNORING_CASE: u64 = 2;

/// Chooses the types of text and binary columns.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_strings(
    options: Option<&mut PagehopOptions>,
    strings: PagehopStrings,
) -> Option<Box<PagehopError>> {
    change(options, |scan| match strings {
        PAGEHOP_STRINGS_VIEW => Ok(scan.strings(Strings::View)),
        PAGEHOP_STRINGS_UTF8 => Ok(scan.strings(Strings::Utf8)),
        PAGEHOP_STRINGS_DICTIONARY => Ok(scan.strings(Strings::Dictionary)),
        unknown => Err(Error::invalid(format!("{unknown} is no type of strings"))),
    })
}

/// Chooses what a table's BLOB columns give.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_blobs(
    options: Option<&mut PagehopOptions>,
    blobs: PagehopBlobs,
) -> Option<Box<PagehopError>> {
    change(options, |scan| match blobs {
        PAGEHOP_BLOBS_STORED => Ok(scan.blobs(Blobs::Stored)),
        PAGEHOP_BLOBS_DESCRIPTORS => Ok(scan.blobs(Blobs::Descriptors)),
        PAGEHOP_BLOBS_CONTENTS => Ok(scan.blobs(Blobs::Contents)),
        unknown => Err(Error::invalid(format!("{unknown} is no form of blobs"))),
    })
}

/// Reads INT96 timestamps with 0, 3, 6 or 9 digits of a second. Nine reach only from 1677 to 2262.
///
/// Ownership: borrows. Threads: exclusive.
#[unsafe(no_mangle)]
pub extern "C" fn pagehop_options_set_int96_digits(
    options: Option<&mut PagehopOptions>,
    digits: u32,
) -> Option<Box<PagehopError>> {
    change(options, |scan| match digits {
        0 => Ok(scan.int96_unit(TimeUnit::Second)),
        3 => Ok(scan.int96_unit(TimeUnit::Millisecond)),
        6 => Ok(scan.int96_unit(TimeUnit::Microsecond)),
        9 => Ok(scan.int96_unit(TimeUnit::Nanosecond)),
        other => Err(Error::invalid(format!("timestamps have 0, 3, 6 or 9 digits of a second, not {other}"))),
    })
}

/// For a file: reads it as if it had `schema`, which is a struct. Narrower types are widened, and missing fields
/// are null. `flags` has any of `PAGEHOP_MATCH_*`.
///
/// `defaults` and its schema may both be NULL. Otherwise it is a struct array of one row, whose fields give
/// constants for the top-level columns of their names that the file lacks.
///
/// Ownership: takes `defaults` even on failure, and borrows the schemas. Threads: exclusive.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pagehop_options_set_required_schema(
    options: Option<&mut PagehopOptions>,
    schema: Option<&FFI_ArrowSchema>,
    flags: u64,
    defaults_schema: Option<&FFI_ArrowSchema>,
    defaults: Option<&mut FFI_ArrowArray>,
) -> Option<Box<PagehopError>> {
    change(options, |scan| {
        let mut constants = None;
        if defaults.is_some() || defaults_schema.is_some() {
            // SAFETY: the header's rule for Arrow's structs.
            constants = Some(unsafe { take_array(defaults_schema, defaults) }?);
        }
        check_flags(flags, PAGEHOP_MATCH_BY_FIELD_ID | PAGEHOP_MATCH_IGNORING_CASE)?;
        let schema = Schema::try_from(live_schema(schema)?).map_err(Error::invalid)?;
        let mut required = RequiredSchema::new(Arc::new(schema));
        if flags & PAGEHOP_MATCH_BY_FIELD_ID != 0 {
            required = required.by_field_id();
        }
        if flags & PAGEHOP_MATCH_IGNORING_CASE != 0 {
            required = required.ignoring_case();
        }
        if let Some(constants) = constants {
            required = with_defaults(required, &constants)?;
        }
        Ok(scan.required_schema(required))
    })
}

fn with_defaults(mut required: RequiredSchema, defaults: &dyn Array) -> Result<RequiredSchema> {
    let Some(row) = defaults.as_struct_opt().filter(|row| row.len() == 1) else {
        return Err(Error::invalid("`defaults` must be a struct array of one row"));
    };
    for (field, value) in row.fields().iter().zip(row.columns()) {
        required = required.default_value(field.name(), value.clone());
    }
    Ok(required)
}
