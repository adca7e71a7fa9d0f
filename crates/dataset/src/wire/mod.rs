//! Splits as bytes: what a table's splits and a dataset's have in common.
//!
//! Splits cross processes and are kept in pickles and checkpoints, so every release reads what all earlier ones
//! wrote. In any format, a split is at most [`MAX_LEN`] bytes in this frame:
//!
//! ```text
//! version (1 byte) | payload | CRC-32 of the version and the payload (4 bytes, little-endian)
//! ```
//!
//! # Format 1
//!
//! Only tables' splits have it, and it is only read. The payload is bincode, which knows a field by its position, so
//! it can never change. `pagehop-paimon` has its types, and gets the payload from [`version1_payload`].
//!
//! # Format 2
//!
//! The payload is two lines of JSON, a header and a body:
//!
//! ```text
//! {"kind":"table","required":[]}
//! {"query":{"filter":[{"is_null":{"column":["a"]}}],"limit":10,"strings":"view","use_indexes":true},...}
//! ```
//!
//! The header's `kind` says what the body is. Each [`Kind`] has its own stored types, which use those here: a
//! [`Query`], a [`Share`], and [`Float`] and [`Bytes`] for what JSON cannot hold. No stored type contains itself, and unknown
//! fields are skipped without recursion, so no bytes can overflow the stack.
//!
//! ## How it grows
//!
//! - Stored types are apart from live ones and name none of them. A field or variant is never renamed, retyped,
//!   removed or given another meaning.
//! - A new field has a default, which stands for what splits meant before it. An older reader passes over it. That
//!   is enough for a hint, such as an estimate.
//! - If passing over a field would change the rows, a split that uses it also lists its name in the header's
//!   `required`, and so does one that uses a new variant. A reader refuses a split that requires a name which it
//!   does not know, before it looks at the body. Splits that do not use the field stay readable by older releases.

mod frozen;
mod predicate;
mod query;
#[cfg(test)]
mod tests;
mod values;

use std::fmt::Display;

use pagehop_base::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::frozen::{Query, Share};
pub use self::predicate::column_from_path;
pub use self::query::checked_share;
pub use self::values::{Bytes, Float};

/// The most bytes that a split may have.
pub const MAX_LEN: usize = 64 << 20;

/// The format that is written.
const VERSION: u8 = 2;

/// What a split was planned from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A Paimon table.
    Table,
    /// A folder, glob or list of files.
    Dataset,
}

impl Kind {
    /// As the header spells it.
    fn name(self) -> &'static str {
        match self {
            Self::Table => "table",
            Self::Dataset => "dataset",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Header {
    kind: String,
    /// The fields and variants in the body that a reader must understand to give the right rows.
    required: Vec<String>,
}

/// A split in format 2. `required` names what of `body` a reader must not pass over.
pub fn encode(kind: Kind, required: &[&str], body: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = begin(kind, required)?;
    serde_json::to_writer(&mut bytes, body).map_err(Error::invalid)?;
    finish(bytes)
}

/// The body of a split in format 2. `understood` are the names that it may require.
pub fn decode<T: DeserializeOwned>(kind: Kind, understood: &[&str], bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(body(kind, understood, bytes)?).map_err(damaged)
}

/// What lies between the version and the checksum of a split in format 1. `None` if it does not say that it is one.
pub fn version1_payload(bytes: &[u8]) -> Result<Option<&[u8]>> {
    if bytes.first() != Some(&1) {
        return Ok(None);
    }
    let frame = Frame::open(bytes)?;
    Ok(Some(frame.payload))
}

/// The error for bytes that make no sense as a split.
pub fn damaged(cause: impl Display) -> Error {
    Error::corrupt(format!("not a split, or a damaged one: {cause}"))
}

/// The version and the header.
fn begin(kind: Kind, required: &[&str]) -> Result<Vec<u8>> {
    let required = required.iter().map(|&name| name.to_owned()).collect();
    let header = Header { kind: kind.name().to_owned(), required };
    let mut bytes = vec![VERSION];
    serde_json::to_writer(&mut bytes, &header).map_err(Error::invalid)?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// Appends the checksum.
fn finish(mut bytes: Vec<u8>) -> Result<Vec<u8>> {
    let checksum = crc32fast::hash(&bytes);
    bytes.extend(checksum.to_le_bytes());
    check_len(&bytes)?;
    Ok(bytes)
}

/// Checks the frame and the header, and gives the JSON of the body.
fn body<'a>(kind: Kind, understood: &[&str], bytes: &'a [u8]) -> Result<&'a [u8]> {
    let Frame { version, payload } = Frame::open(bytes)?;
    if version == 1 {
        debug_assert_ne!(kind, Kind::Table, "a table's reader takes format 1 from `version1_payload`");
        return Err(wrong_kind(Kind::Table.name(), kind));
    }
    let Some(header_len) = payload.iter().position(|&byte| byte == b'\n') else {
        return Err(damaged("it has no header"));
    };
    let (header, body) = payload.split_at(header_len);
    let header: Header = serde_json::from_slice(header).map_err(damaged)?;
    if header.kind != kind.name() {
        return Err(wrong_kind(&header.kind, kind));
    }
    for name in &header.required {
        if !understood.contains(&name.as_str()) {
            let error = Error::unsupported(format!("a split that requires {name:?}"));
            return Err(error.noting("a later release of pagehop wrote it"));
        }
    }
    Ok(body)
}

fn wrong_kind(found: &str, wanted: Kind) -> Error {
    Error::invalid(format!("this is a split of a {}, not of a {}", found.escape_debug(), wanted.name()))
}

/// A split of a known version whose checksum matches.
struct Frame<'a> {
    version: u8,
    payload: &'a [u8],
}

impl<'a> Frame<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self> {
        check_len(bytes)?;
        let Some((content, checksum)) = bytes.split_last_chunk() else {
            return Err(damaged("it is too short"));
        };
        let Some((&version, payload)) = content.split_first() else {
            return Err(damaged("it is too short"));
        };
        // The version comes first, since a later format may be checked in another way.
        if !(1..=VERSION).contains(&version) {
            let error = Error::unsupported(format!("split format version {version}"));
            return Err(error.noting("this release reads versions 1 and 2"));
        }
        if crc32fast::hash(content) != u32::from_le_bytes(*checksum) {
            return Err(damaged("its checksum does not match"));
        }
        Ok(Self { version, payload })
    }
}

fn check_len(bytes: &[u8]) -> Result<()> {
    if bytes.len() > MAX_LEN {
        return Err(Error::limit(format!(
            "a split of {} bytes exceeds the limit of {} MiB",
            bytes.len(),
            MAX_LEN >> 20
        )));
    }
    Ok(())
}
