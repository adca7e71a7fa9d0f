//! One quick pass over a footer's Thrift, which notes where its parts are.
//!
//! Most of a footer describes column chunks that a scan never touches, so those are only located
//! here. The rest is decoded with the schema. The field numbers are those of `parquet.thrift`.

use std::ops::Range;

use pagehop_page_reader::thrift::{Field, Kind, Reader, ThriftError};

use super::{ClaimedRange, PageCounts};

type Result<T = ()> = std::result::Result<T, ThriftError>;

/// The fields of `FileMetaData`.
const SCHEMA: i16 = 2;
const NUM_ROWS: i16 = 3;
const ROW_GROUPS: i16 = 4;
const ENCRYPTION_ALGORITHM: i16 = 8;

/// Three values as Thrift writes them.
const ZERO: &[u8] = &[0];
const EMPTY_STRUCT: &[u8] = &[0];
const EMPTY_LIST: &[u8] = &[Kind::STRUCT.0];

#[derive(Default)]
pub(super) struct Outline {
    /// The bytes that the schema takes.
    pub(super) schema: Range<usize>,
    pub(super) is_encrypted: bool,
    pub(super) has_group_list: bool,
    /// The rows that it claims for the whole file.
    pub(super) rows: Option<i64>,
    pub(super) groups: Vec<RowGroup>,
    /// The footer as it would be without any rows. The files of one dataset often have the same.
    pub(super) without_rows: Vec<u8>,
    /// How much of the footer `without_rows` covers so far.
    copied_to: usize,
}

#[derive(Clone, Debug)]
pub(super) struct RowGroup {
    /// Its position in the file as that was written, to which its encrypted modules are bound.
    pub(super) ordinal: i64,
    /// Where it claims that its chunks lie, all together.
    pub(super) bytes: ClaimedRange,
    pub(super) rows: Option<i64>,
    pub(super) chunks: Vec<Chunk>,
}

#[derive(Clone, Debug)]
pub(super) struct Chunk {
    /// Where it is described in the footer's bytes.
    pub(super) position: u32,
    /// Noted in passing, because metrics count the pages even of chunks that are never looked at.
    pub(super) data_pages: u32,
}

impl Outline {
    pub(super) fn read(footer: &[u8]) -> Result<Self> {
        let mut outline = Self::default();
        let mut reader = Reader::new(footer);
        reader.read_struct(Reader::ROOT, |reader, field| outline.read_field(reader, field, footer))?;
        // A signature may follow, which differs from file to file.
        outline.without_rows.extend_from_slice(&footer[outline.copied_to..reader.position()]);
        Ok(outline)
    }

    fn read_field(&mut self, reader: &mut Reader, field: Field, footer: &[u8]) -> Result {
        let start = reader.position();
        match (field.id, field.kind) {
            (SCHEMA, _) => {
                reader.skip(field)?;
                // A footer that repeats the field is told apart by all of its copies.
                let first = if self.schema.is_empty() { start } else { self.schema.start };
                self.schema = first..reader.position();
            }
            (NUM_ROWS, Kind::I16 | Kind::I32 | Kind::I64) => {
                self.rows = Some(reader.read_integer(field)?);
                self.copy_replacing(footer, start..reader.position(), ZERO);
            }
            (ROW_GROUPS, _) if self.has_group_list => return Err(ThriftError::Malformed),
            (ROW_GROUPS, _) => {
                self.has_group_list = true;
                reader.read_list(field, |reader, group| {
                    self.groups.push(row_group(reader, group, self.groups.len())?);
                    Ok(())
                })?;
                self.copy_replacing(footer, start..reader.position(), EMPTY_LIST);
            }
            (ENCRYPTION_ALGORITHM, Kind::STRUCT) => {
                self.is_encrypted = true;
                reader.skip(field)?;
                self.copy_replacing(footer, start..reader.position(), EMPTY_STRUCT);
            }
            _ => reader.skip(field)?,
        }
        Ok(())
    }

    /// Copies the footer up to `value`, and then `replacement` in its stead.
    fn copy_replacing(&mut self, footer: &[u8], value: Range<usize>, replacement: &[u8]) {
        self.without_rows.extend_from_slice(&footer[self.copied_to..value.start]);
        self.without_rows.extend_from_slice(replacement);
        self.copied_to = value.end;
    }
}

fn row_group(reader: &mut Reader, field: Field, index: usize) -> Result<RowGroup> {
    const COLUMNS: i16 = 1;
    const FILE_OFFSET: i16 = 5;
    const TOTAL_COMPRESSED_SIZE: i16 = 6;
    const ORDINAL: i16 = 7;
    let mut bytes = ClaimedRange::default();
    let mut ordinal = index as i64;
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
        NUM_ROWS if matches!(field.kind, Kind::I16 | Kind::I32 | Kind::I64) => {
            rows = Some(reader.read_integer(field)?);
            Ok(())
        }
        FILE_OFFSET if field.kind == Kind::I64 => {
            bytes.offset = Some(reader.read_integer(field)?);
            Ok(())
        }
        TOTAL_COMPRESSED_SIZE if field.kind == Kind::I64 => {
            bytes.len = Some(reader.read_integer(field)?);
            Ok(())
        }
        ORDINAL if field.kind == Kind::I16 => {
            ordinal = reader.read_integer(field)?;
            Ok(())
        }
        _ => reader.skip(field),
    })?;
    Ok(RowGroup { ordinal, bytes, rows, chunks })
}
