//! The splits that Java Paimon plans, as `DataSplit.serialize` and `SplitSerializer` write them.
//!
//! A `DataSplit` is big-endian, and has these parts:
//!
//! ```text
//! magic number, version        from version 2
//! snapshot id, partition, bucket, bucket's path
//! number of buckets, if known  from version 6
//! files and deletion vectors of an earlier snapshot, which only an incremental read has
//! files, deletion vectors
//! is streaming, is raw-convertible
//! ```

mod file;
mod kind;
mod row;
mod text;

use std::ops::Range;

use bytes::Bytes;

use self::file::read_file;
use self::kind::Wrapping;
use self::text::read_text;
use crate::cursor::Cursor;
use crate::deletion_vector::FRAME_LEN;
use crate::{BinaryRow, Error, ManifestEntry, Result};

const MAGIC: [u8; 8] = [0xDE, 0xC3, 0xD2, 0x30, 0x2C, 0x19, 0xEC, 0x66];
const NEWEST_VERSION: i32 = 9;
const FIRST_VERSION_WITH_CARDINALITY: i32 = 4;
const FIRST_VERSION_WITH_TOTAL_BUCKETS: i32 = 6;

/// Some files of one bucket, for a batch read: Java's `DataSplit`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JavaSplit {
    /// The values of the partition columns.
    pub partition: BinaryRow,
    /// The bucket, or -2 while that is postponed.
    pub bucket: i32,
    /// The bucket's folder, in full.
    pub bucket_path: String,
    /// The files to read, whatever their level.
    pub files: Vec<JavaFile>,
    /// Whether the planner found that the files need no merge.
    is_raw_convertible: bool,
}

/// One data file of a [`JavaSplit`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JavaFile {
    /// What its manifest says of it. The partition and the bucket are the split's.
    pub entry: ManifestEntry,
    /// Its deletion vector, if it has one.
    pub vector: Option<JavaVector>,
}

/// Where a deletion vector lies. Unlike an index manifest, a split does not give the size of the vector's file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JavaVector {
    /// The file that holds it, in full.
    pub path: String,
    /// Where it starts in that file.
    pub offset: u64,
    /// Its length, which includes its frame only in the 64-bit form.
    pub length: u64,
    /// The number of deleted rows, where recorded.
    pub cardinality: Option<u64>,
}

impl JavaVector {
    /// The bytes to fetch of a file that has `file_size`. They suffice for either form of vector.
    pub fn byte_range(&self, file_size: u64) -> Result<Range<u64>> {
        let end = self.offset.saturating_add(self.length);
        if end > file_size {
            let cause = format!("a deletion vector ends at byte {end}, but the file has {file_size} bytes");
            return Err(Error::corrupt(cause));
        }
        Ok(self.offset..end.saturating_add(FRAME_LEN).min(file_size))
    }
}

impl JavaSplit {
    /// Decodes a `DataSplit`, bare or in the frame of `SplitSerializer`. Any other kind of split is refused by name.
    pub fn parse(bytes: &Bytes) -> Result<Self> {
        parse(bytes).map_err(|error| error.within("Java split"))
    }

    /// Whether Java reads the files of a primary-key table one by one, without merging them.
    pub fn is_read_raw(&self) -> bool {
        // Java's planner takes a file that does not count its retractions to have none, but its reader does not.
        self.is_raw_convertible && self.files.iter().all(|file| file.entry.retract_count.is_some())
    }
}

fn parse(bytes: &Bytes) -> Result<JavaSplit> {
    let mut cursor = Cursor::new(bytes);
    let wrapping = Wrapping::read(&mut cursor)?;
    let version = read_version(&mut cursor)?;
    let mut reader = Reader { bytes, cursor, version };
    let split = reader.split().map_err(|error| error.within(format_args!("DataSplit version {version}")))?;
    wrapping.check_end(reader.cursor.rest())?;
    Ok(split)
}

fn read_version(cursor: &mut Cursor) -> Result<i32> {
    if !cursor.rest().starts_with(&MAGIC) {
        return Ok(1);
    }
    cursor.take(MAGIC.len())?;
    let version = cursor.i32().map_err(|error| error.within("the version"))?;
    if !(2..=NEWEST_VERSION).contains(&version) {
        return Err(Error::unsupported(format_args!("DataSplit version {version}")));
    }
    Ok(version)
}

/// Reads what follows the version.
struct Reader<'a> {
    /// All that `cursor` moves over. Rows are slices of it.
    bytes: &'a Bytes,
    cursor: Cursor<'a>,
    version: i32,
}

impl Reader<'_> {
    fn split(&mut self) -> Result<JavaSplit> {
        self.cursor.i64().map_err(|error| error.within("the snapshot id"))?;
        let partition = BinaryRow(self.sized_bytes().map_err(|error| error.within("the partition"))?);
        let bucket = self.cursor.i32().map_err(|error| error.within("the bucket"))?;
        let bucket_path = read_text(&mut self.cursor).map_err(|error| error.within("the bucket's path"))?;
        let total_buckets = self.total_buckets().map_err(|error| error.within("the number of buckets"))?;
        if self.has_earlier_files().map_err(|error| error.within("the earlier files"))? {
            return Err(Error::unsupported("an incremental split, which lists an earlier snapshot's files,"));
        }

        let in_bucket = ManifestEntry {
            is_add: true,
            partition: partition.clone(),
            bucket,
            total_buckets,
            ..ManifestEntry::default()
        };
        let mut files = self.files(&in_bucket)?;
        self.add_vectors(&mut files).map_err(|error| error.within("the deletion vectors"))?;

        if self.flag().map_err(|error| error.within("the streaming flag"))? {
            return Err(Error::unsupported("a streaming split, whose rows are changes,"));
        }
        let is_raw_convertible = self.flag().map_err(|error| error.within("the raw-convertible flag"))?;
        Ok(JavaSplit { partition, bucket, bucket_path, files, is_raw_convertible })
    }

    /// As in a manifest, it is not positive unless it is known and fixed.
    fn total_buckets(&mut self) -> Result<i32> {
        if self.version >= FIRST_VERSION_WITH_TOTAL_BUCKETS && self.flag()? {
            return self.cursor.i32();
        }
        Ok(-1)
    }

    fn has_earlier_files(&mut self) -> Result<bool> {
        if self.cursor.size()? > 0 {
            return Ok(true);
        }
        // Even an empty list of their deletion vectors marks an incremental read.
        self.flag()
    }

    fn files(&mut self, in_bucket: &ManifestEntry) -> Result<Vec<JavaFile>> {
        let count = self.cursor.size().map_err(|error| error.within("the number of files"))?;
        // The count is only a claim, so no room is reserved for it.
        let mut files = Vec::new();
        for number in 0..count {
            let in_file = |error: Error| error.within(format_args!("file {number} of {count}"));
            let row = self.sized_bytes().map_err(in_file)?;
            let entry = read_file(&row, self.version, in_bucket).map_err(in_file)?;
            files.push(JavaFile { entry, vector: None });
        }
        Ok(files)
    }

    fn add_vectors(&mut self, files: &mut [JavaFile]) -> Result<()> {
        if !self.flag()? {
            return Ok(());
        }
        let count = self.cursor.size()?;
        if count != files.len() {
            return Err(Error::corrupt(format!("there are {count} for {} files", files.len())));
        }
        for (number, file) in files.iter_mut().enumerate() {
            file.vector =
                self.vector().map_err(|error| error.within(format_args!("that of file {number}")))?;
        }
        Ok(())
    }

    fn vector(&mut self) -> Result<Option<JavaVector>> {
        if !self.flag()? {
            return Ok(None);
        }
        let path = read_text(&mut self.cursor)?;
        let offset = not_negative(self.cursor.i64()?).map_err(|error| error.within("its offset"))?;
        let length = not_negative(self.cursor.i64()?).map_err(|error| error.within("its length"))?;
        let cardinality = self.cardinality().map_err(|error| error.within("its cardinality"))?;
        Ok(Some(JavaVector { path, offset, length, cardinality }))
    }

    fn cardinality(&mut self) -> Result<Option<u64>> {
        const UNKNOWN: i64 = -1;
        if self.version < FIRST_VERSION_WITH_CARDINALITY {
            return Ok(None);
        }
        match self.cursor.i64()? {
            UNKNOWN => Ok(None),
            count => not_negative(count).map(Some),
        }
    }

    fn sized_bytes(&mut self) -> Result<Bytes> {
        let len = self.cursor.size()?;
        Ok(self.bytes.slice_ref(self.cursor.take(len)?))
    }

    /// Java would take any byte but 0 for true. It writes only 1, so another means that the bytes are out of step.
    fn flag(&mut self) -> Result<bool> {
        let position = self.cursor.position();
        match self.cursor.u8()? {
            0 => Ok(false),
            1 => Ok(true),
            other => Err(Error::corrupt(format!("byte {position} is {other}, where 0 or 1 is expected"))),
        }
    }
}

fn not_negative(number: i64) -> Result<u64> {
    u64::try_from(number).map_err(|_| Error::corrupt(format!("{number} is negative")))
}
