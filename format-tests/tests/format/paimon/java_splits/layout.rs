//! Writes a `DataSplit` in any version, with no code in common with the parser.

use std::ops::RangeInclusive;

pub(super) const VERSIONS: RangeInclusive<i32> = 1..=9;
const MAGIC: i64 = -2_394_839_472_490_812_314;
/// How many fields a file has, from version 1 on.
const FILE_FIELD_COUNTS: [usize; 9] = [15, 16, 17, 17, 18, 18, 19, 20, 21];

// The positions of some of a file's fields.
pub(super) const FILE_NAME: usize = 0;
pub(super) const FILE_SIZE: usize = 1;
pub(super) const ROW_COUNT: usize = 2;
pub(super) const MIN_KEY: usize = 3;
pub(super) const VALUE_STATS: usize = 6;
pub(super) const SCHEMA_ID: usize = 9;
pub(super) const EXTRA_FILES: usize = 11;
pub(super) const DELETE_ROW_COUNT: usize = 13;
pub(super) const VALUE_STATS_COLS: usize = 16;
pub(super) const EXTERNAL_PATH: usize = 17;
pub(super) const WRITE_COLS: usize = 19;
/// The numbers that a read uses. The last three are the sequence numbers and the level.
pub(super) const NUMBER_FIELDS: [usize; 7] = [FILE_SIZE, ROW_COUNT, SCHEMA_ID, DELETE_ROW_COUNT, 7, 8, 10];

/// A field of a row, or an element of an array.
#[derive(Clone)]
pub(super) enum Cell {
    Null,
    Word(i64),
    /// Text, bytes, a nested row or an array.
    Bytes(Vec<u8>),
}

impl Cell {
    pub(super) fn text(text: &str) -> Self {
        Self::Bytes(text.into())
    }

    pub(super) fn array(elements: &[Cell]) -> Self {
        let mut header = (elements.len() as u32).to_le_bytes().to_vec();
        header.resize(4 + elements.len().div_ceil(32) * 4, 0);
        Self::Bytes(with_cells(header, 32, elements))
    }

    /// The statistics of columns without nulls.
    pub(super) fn stats(minima: &[i64], maxima: &[i64]) -> Self {
        let null_counts = Self::array(&vec![Self::Word(0); minima.len()]);
        Self::Bytes(row(&[Self::key(minima), Self::key(maxima), null_counts]))
    }

    pub(super) fn key(words: &[i64]) -> Self {
        let cells: Vec<_> = words.iter().copied().map(Self::Word).collect();
        Self::Bytes(counted_row(&cells))
    }
}

fn row(fields: &[Cell]) -> Vec<u8> {
    with_cells(vec![0; (8 + fields.len()).div_ceil(64) * 8], 8, fields)
}

pub(super) fn counted_row(fields: &[Cell]) -> Vec<u8> {
    [(fields.len() as u32).to_be_bytes().to_vec(), row(fields)].concat()
}

/// Appends slots and a variable area to a header, whose null bits start at `first_null_bit`.
fn with_cells(mut bytes: Vec<u8>, first_null_bit: usize, cells: &[Cell]) -> Vec<u8> {
    let slots_start = bytes.len();
    bytes.resize((slots_start + 8 * cells.len()).next_multiple_of(8), 0);
    for (index, cell) in cells.iter().enumerate() {
        let mut slot = [0; 8];
        match cell {
            Cell::Null => {
                let bit = first_null_bit + index;
                bytes[bit / 8] |= 1 << (bit % 8);
            }
            Cell::Word(word) => slot = word.to_le_bytes(),
            Cell::Bytes(short) if short.len() < 8 => {
                slot[..short.len()].copy_from_slice(short);
                slot[7] = 0x80 | short.len() as u8;
            }
            Cell::Bytes(long) => {
                slot = ((bytes.len() as u64) << 32 | long.len() as u64).to_le_bytes();
                bytes.extend(long);
                bytes.resize(bytes.len().next_multiple_of(8), 0);
            }
        }
        bytes[slots_start + 8 * index..][..8].copy_from_slice(&slot);
    }
    bytes
}

#[derive(Clone)]
pub(super) struct Vector {
    pub(super) path: String,
    pub(super) offset: i64,
    pub(super) length: i64,
    pub(super) cardinality: i64,
}

/// What varies between the files that tests list.
pub(super) struct FileFacts {
    pub(super) name: String,
    pub(super) size: i64,
    pub(super) rows: i64,
    pub(super) keys: RangeInclusive<i64>,
    pub(super) sequence_numbers: RangeInclusive<i64>,
    pub(super) level: i32,
    pub(super) retractions: i64,
}

impl FileFacts {
    /// The fields of the newest version, without statistics.
    pub(super) fn fields(&self) -> Vec<Cell> {
        let mut fields = vec![
            Cell::text(&self.name),
            Cell::Word(self.size),
            Cell::Word(self.rows),
            Cell::key(&[*self.keys.start()]),
            Cell::key(&[*self.keys.end()]),
            Cell::stats(&[], &[]),
            Cell::stats(&[], &[]),
            Cell::Word(*self.sequence_numbers.start()),
            Cell::Word(*self.sequence_numbers.end()),
            Cell::Word(0),
            Cell::Word(self.level.into()),
            Cell::array(&[]),
            Cell::Word(1_700_000_000_000),
            Cell::Word(self.retractions),
        ];
        fields.resize(21, Cell::Null);
        fields
    }
}

#[derive(Clone, Default)]
pub(super) struct DataSplit {
    pub(super) partition: Vec<Cell>,
    pub(super) bucket_path: String,
    pub(super) earlier_files: Vec<Vec<Cell>>,
    pub(super) files: Vec<Vec<Cell>>,
    pub(super) vectors: Option<Vec<Option<Vector>>>,
    pub(super) is_streaming: bool,
    pub(super) is_raw_convertible: bool,
}

impl DataSplit {
    pub(super) fn bytes(&self) -> Vec<u8> {
        self.in_version(*VERSIONS.end())
    }

    pub(super) fn in_version(&self, version: i32) -> Vec<u8> {
        const SNAPSHOT_ID: i64 = 7;
        const BUCKET: i32 = 0;
        const TOTAL_BUCKETS: i32 = 1;
        let mut out = Vec::new();
        if version > 1 {
            out.extend(MAGIC.to_be_bytes());
            out.extend(version.to_be_bytes());
        }
        out.extend(SNAPSHOT_ID.to_be_bytes());
        put_sized(&mut out, &counted_row(&self.partition));
        out.extend(BUCKET.to_be_bytes());
        put_text(&mut out, &self.bucket_path);
        if version >= 6 {
            out.push(1);
            out.extend(TOTAL_BUCKETS.to_be_bytes());
        }
        put_files(&mut out, &self.earlier_files, version);
        put_vectors(&mut out, None, version);
        put_files(&mut out, &self.files, version);
        put_vectors(&mut out, self.vectors.as_deref(), version);
        out.push(self.is_streaming.into());
        out.push(self.is_raw_convertible.into());
        out
    }
}

/// As `SplitSerializer` writes a split of this type. A `DataSplit` has type 1.
pub(super) fn framed(kind: i32, body: &[u8]) -> Vec<u8> {
    [b"SPLIT_V1", &1_i32.to_be_bytes()[..], &kind.to_be_bytes(), body].concat()
}

fn put_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    out.extend((bytes.len() as i32).to_be_bytes());
    out.extend(bytes);
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    let mut bytes = Vec::new();
    for unit in text.encode_utf16() {
        let low = 0x80 | (unit & 0x3F) as u8;
        match unit {
            0x01..0x80 => bytes.push(unit as u8),
            0 | 0x80..0x800 => bytes.extend([0xC0 | (unit >> 6) as u8, low]),
            _ => bytes.extend([0xE0 | (unit >> 12) as u8, 0x80 | (unit >> 6 & 0x3F) as u8, low]),
        }
    }
    out.extend((bytes.len() as u16).to_be_bytes());
    out.extend(bytes);
}

fn put_files(out: &mut Vec<u8>, files: &[Vec<Cell>], version: i32) {
    out.extend((files.len() as i32).to_be_bytes());
    for fields in files {
        put_sized(out, &row(&fields[..FILE_FIELD_COUNTS[version as usize - 1]]));
    }
}

fn put_vectors(out: &mut Vec<u8>, vectors: Option<&[Option<Vector>]>, version: i32) {
    out.push(vectors.is_some().into());
    let Some(vectors) = vectors else { return };
    out.extend((vectors.len() as i32).to_be_bytes());
    for vector in vectors {
        out.push(vector.is_some().into());
        let Some(vector) = vector else { continue };
        put_text(out, &vector.path);
        out.extend(vector.offset.to_be_bytes());
        out.extend(vector.length.to_be_bytes());
        if version >= 4 {
            out.extend(vector.cardinality.to_be_bytes());
        }
    }
}
