//! One quick pass over a footer's Thrift, which notes where its parts are.
//!
//! Most of a footer describes column chunks that a scan never touches, so those are only located
//! here. `parquet` decodes the rest. The field numbers are those of `parquet.thrift`.

use std::ops::Range;

use pagehop_page_reader::thrift::{Field, Kind, Reader, ThriftError};

use super::PageCounts;

type Result<T = ()> = std::result::Result<T, ThriftError>;

/// The fields of `FileMetaData`.
const SCHEMA: i16 = 2;
const NUM_ROWS: i16 = 3;
const ROW_GROUPS: i16 = 4;
const ENCRYPTION_ALGORITHM: i16 = 8;

/// Two values as Thrift writes them.
const ZERO: &[u8] = &[0];
const EMPTY_LIST: &[u8] = &[Kind::STRUCT.0];

#[derive(Default)]
pub(super) struct Outline {
    /// The bytes that the schema takes.
    pub(super) schema: Range<usize>,
    pub(super) schema_depth: usize,
    pub(super) is_encrypted: bool,
    pub(super) has_group_list: bool,
    pub(super) groups: Vec<RowGroup>,
    /// The footer as it would be without any rows. The files of one dataset often have the same.
    pub(super) general: Vec<u8>,
    /// How much of the footer `general` covers so far.
    general_end: usize,
}

#[derive(Debug)]
pub(super) struct RowGroup {
    pub(super) rows: i64,
    pub(super) chunks: Vec<Chunk>,
}

#[derive(Debug)]
pub(super) struct Chunk {
    /// Where it is described in the footer's bytes.
    pub(super) position: u32,
    /// Noted in passing, because metrics count the pages even of chunks that are never looked at.
    pub(super) data_pages: u32,
}

impl Outline {
    pub(super) fn read(footer: &[u8]) -> Result<Self> {
        let mut outline = Self::default();
        Reader::new(footer)
            .read_struct(Reader::ROOT, |reader, field| outline.read_field(reader, field, footer))?;
        outline.general.extend_from_slice(&footer[outline.general_end..]);
        Ok(outline)
    }

    fn read_field(&mut self, reader: &mut Reader, field: Field, footer: &[u8]) -> Result {
        let start = reader.position();
        match (field.id, field.kind) {
            (SCHEMA, _) => {
                self.schema_depth = self.schema_depth.max(schema_depth(reader, field)?);
                // A footer that repeats the field is told apart by all of its copies.
                let first = if self.schema.is_empty() { start } else { self.schema.start };
                self.schema = first..reader.position();
            }
            (NUM_ROWS, Kind::I64) => {
                reader.skip(field)?;
                self.replace_in_general(footer, start..reader.position(), ZERO);
            }
            (ROW_GROUPS, _) if self.has_group_list => return Err(ThriftError::Malformed),
            (ROW_GROUPS, _) => {
                self.has_group_list = true;
                reader.read_list(field, |reader, group| {
                    self.groups.push(row_group(reader, group)?);
                    Ok(())
                })?;
                self.replace_in_general(footer, start..reader.position(), EMPTY_LIST);
            }
            (ENCRYPTION_ALGORITHM, Kind::STRUCT) => {
                self.is_encrypted = true;
                reader.skip(field)?;
            }
            _ => reader.skip(field)?,
        }
        Ok(())
    }

    /// Copies the footer up to `value`, and then `replacement` in its stead.
    fn replace_in_general(&mut self, footer: &[u8], value: Range<usize>, replacement: &[u8]) {
        self.general.extend_from_slice(&footer[self.general_end..value.start]);
        self.general.extend_from_slice(replacement);
        self.general_end = value.end;
    }
}

fn row_group(reader: &mut Reader, field: Field) -> Result<RowGroup> {
    const COLUMNS: i16 = 1;
    let mut rows = None;
    let mut chunks = Vec::new();
    reader.read_struct(field, |reader, field| match field.id {
        COLUMNS => reader.read_list(field, |reader, chunk| {
            let position = reader.position() as u32;
            let pages = PageCounts::of_chunk(reader, chunk)?;
            chunks.push(Chunk { position, data_pages: pages.all.try_into().unwrap_or(u32::MAX) });
            Ok(())
        }),
        // `RowGroup` gives this field the same number as `FileMetaData` does.
        NUM_ROWS => {
            rows = Some(reader.read_integer(field)?);
            Ok(())
        }
        _ => reader.skip(field),
    })?;
    Ok(RowGroup { rows: rows.ok_or(ThriftError::Malformed)?, chunks })
}

/// The schema is its tree in depth-first order, each element with the number of its children.
fn schema_depth(reader: &mut Reader, list: Field) -> Result<usize> {
    // For each group above the current element, how many of its children are still to come.
    let mut children_left = Vec::new();
    let mut deepest = 0;
    reader.read_list(list, |reader, element| {
        let children = child_count(reader, element)?;
        while children_left.last().is_some_and(|left| *left <= 0) {
            children_left.pop();
        }
        if let Some(left) = children_left.last_mut() {
            *left -= 1;
        }
        deepest = deepest.max(children_left.len());
        children_left.push(children);
        Ok(())
    })?;
    Ok(deepest)
}

fn child_count(reader: &mut Reader, element: Field) -> Result<i32> {
    const NUM_CHILDREN: i16 = 5;
    let mut children = 0;
    reader.read_struct(element, |reader, field| {
        if field.id != NUM_CHILDREN {
            return reader.skip(field);
        }
        children = reader.read_i32(field)?;
        Ok(())
    })?;
    Ok(children)
}
