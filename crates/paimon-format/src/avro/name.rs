//! The field names that matter, as numbers, so that no record costs a string comparison.

use crate::{Error, Result};

macro_rules! names {
    ($($name:ident = $spelling:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[expect(clippy::enum_variant_names, reason = "the variants mirror Paimon's field names")]
        pub(crate) enum Name {
            $($name,)*
            Other,
        }

        impl Name {
            pub(super) fn of(spelling: &str) -> Self {
                match spelling {
                    $($spelling => Self::$name,)*
                    _ => Self::Other,
                }
            }

            pub(super) fn spelling(self) -> &'static str {
                match self {
                    $(Self::$name => $spelling,)*
                    Self::Other => "an unused field",
                }
            }
        }
    };
}

names! {
    Version = "_VERSION",
    Kind = "_KIND",
    Partition = "_PARTITION",
    Bucket = "_BUCKET",
    TotalBuckets = "_TOTAL_BUCKETS",
    File = "_FILE",
    FileName = "_FILE_NAME",
    FileSize = "_FILE_SIZE",
    RowCount = "_ROW_COUNT",
    MinKey = "_MIN_KEY",
    MaxKey = "_MAX_KEY",
    KeyStats = "_KEY_STATS",
    ValueStats = "_VALUE_STATS",
    MinValues = "_MIN_VALUES",
    MaxValues = "_MAX_VALUES",
    NullCounts = "_NULL_COUNTS",
    MinSequenceNumber = "_MIN_SEQUENCE_NUMBER",
    MaxSequenceNumber = "_MAX_SEQUENCE_NUMBER",
    SchemaId = "_SCHEMA_ID",
    Level = "_LEVEL",
    ExtraFiles = "_EXTRA_FILES",
    DeleteRowCount = "_DELETE_ROW_COUNT",
    EmbeddedFileIndex = "_EMBEDDED_FILE_INDEX",
    ValueStatsCols = "_VALUE_STATS_COLS",
    ExternalPath = "_EXTERNAL_PATH",
    WriteCols = "_WRITE_COLS",
    FirstRowId = "_FIRST_ROW_ID",
    CreationTime = "_CREATION_TIME",
    FileSource = "_FILE_SOURCE",
    MinRowId = "_MIN_ROW_ID",
    MaxRowId = "_MAX_ROW_ID",
    NumAddedFiles = "_NUM_ADDED_FILES",
    NumDeletedFiles = "_NUM_DELETED_FILES",
    PartitionStats = "_PARTITION_STATS",
    MinBucket = "_MIN_BUCKET",
    MaxBucket = "_MAX_BUCKET",
    MinLevel = "_MIN_LEVEL",
    MaxLevel = "_MAX_LEVEL",
    IndexType = "_INDEX_TYPE",
    DeletionsVectorsRanges = "_DELETIONS_VECTORS_RANGES",
    Cardinality = "_CARDINALITY",
    VectorDataFile = "f0",
    VectorOffset = "f1",
    VectorLength = "f2",
}

/// The fields that a record had a value for.
#[derive(Clone, Copy, Default)]
pub(crate) struct NameSet(u64);

const _: () = assert!((Name::Other as u32) < u64::BITS);

impl NameSet {
    #[inline]
    pub(super) fn insert(&mut self, name: Name) {
        self.0 |= 1 << name as u32;
    }

    #[inline]
    pub(crate) fn contains(self, name: Name) -> bool {
        self.0 & (1 << name as u32) != 0
    }

    /// Fails for the first of `names` that is not in the set.
    #[inline]
    pub(crate) fn require(self, names: &[Name]) -> Result<()> {
        match names.iter().find(|name| !self.contains(**name)) {
            Some(name) => Err(Error::corrupt(format!("{} is missing", name.spelling()))),
            None => Ok(()),
        }
    }
}
