//! From the entries of blob files to an Arrow array of blobs or descriptors.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::builder::BinaryViewBuilder;
use arrow_array::{ArrayRef, ListArray, MapArray, StructArray};
use arrow_buffer::OffsetBuffer;
use arrow_schema::DataType;
use pagehop_base::{Error, Result, Strings};
use pagehop_paimon_format::blob::{self, Descriptor};
use pagehop_paimon_format::{Field, Type, TypeKind, Value, array_of};

use super::file::Entry;
use crate::query::arrow_field;

/// Builds the column's values with views for all bytes.
pub(super) struct Builder<'a> {
    column: &'a Field,
    returns_descriptors: bool,
    blobs: BinaryViewBuilder,
    /// For lists and maps: how many elements each has, unless it is null.
    lengths: Vec<Option<usize>>,
    keys: Vec<Option<Value>>,
}

impl<'a> Builder<'a> {
    pub(super) fn new(column: &'a Field, returns_descriptors: bool) -> Self {
        Self {
            column,
            returns_descriptors,
            blobs: BinaryViewBuilder::new(),
            lengths: Vec::new(),
            keys: Vec::new(),
        }
    }

    fn key_type(&self) -> Option<&'a Type> {
        if let TypeKind::Map(key, _) = &self.column.ty.kind { Some(key) } else { None }
    }

    pub(super) fn append_null(&mut self) {
        if self.column.ty.kind == TypeKind::Blob {
            self.blobs.append_null();
        } else {
            self.lengths.push(None);
        }
    }

    /// `bytes` are those of the entry, if it has been read.
    pub(super) fn append(&mut self, entry: &Entry, bytes: Option<&[u8]>) -> Result<()> {
        let payload = bytes.map(blob::payload).transpose()?.unwrap_or_default();
        let in_file = blob::payload_range(&entry.bytes);
        if self.column.ty.kind == TypeKind::Blob {
            return self.append_blob(entry, in_file, payload);
        }
        let elements = blob::read_elements(payload, self.key_type())?;
        self.lengths.push(Some(elements.len()));
        for element in elements {
            self.keys.push(element.key);
            match element.blob {
                Some(blob) => {
                    let in_file = in_file.start + blob.start as u64..in_file.start + blob.end as u64;
                    self.append_blob(entry, in_file, &payload[blob])?;
                }
                None => self.blobs.append_null(),
            }
        }
        Ok(())
    }

    fn append_blob(&mut self, entry: &Entry, in_file: Range<u64>, blob: &[u8]) -> Result<()> {
        if !self.returns_descriptors {
            return self.blobs.try_append_value(blob).map_err(Error::limit);
        }
        let length = Some(in_file.end - in_file.start);
        let descriptor = Descriptor { uri: entry.file.location.as_str(), offset: in_file.start, length };
        self.blobs.try_append_value(descriptor.to_bytes()).map_err(Error::limit)
    }

    pub(super) fn finish(mut self) -> Result<ArrayRef> {
        let blobs = Arc::new(self.blobs.finish());
        let offsets = OffsetBuffer::from_lengths(self.lengths.iter().map(|length| length.unwrap_or(0)));
        let nulls = Some(self.lengths.iter().map(Option::is_some).collect());
        Ok(match arrow_field(self.column, Strings::View)?.data_type() {
            DataType::List(element) => Arc::new(
                ListArray::try_new(element.clone(), offsets, blobs, nulls).map_err(Error::from_arrow)?,
            ),
            DataType::Map(entry, _) => {
                let DataType::Struct(parts) = entry.data_type() else {
                    unreachable!("a map's entries are structs")
                };
                let keys = array_of(&self.keys, parts[0].data_type())?;
                let entries = StructArray::try_new(parts.clone(), vec![keys, blobs], None)
                    .map_err(Error::from_arrow)?;
                Arc::new(
                    MapArray::try_new(entry.clone(), offsets, entries, nulls, false)
                        .map_err(Error::from_arrow)?,
                )
            }
            _ => blobs,
        })
    }
}
