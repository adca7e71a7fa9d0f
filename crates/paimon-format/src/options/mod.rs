//! A table's options, parsed once for each schema.
//!
//! The options that say how records merge are not here, nor those of single file formats. The crate
//! `pagehop-merge` parses the former, for [`TableSchema::merge_rules`](crate::TableSchema::merge_rules).

mod changes;
mod columns;
mod support;
mod time_travel;

use std::collections::BTreeMap;

pub use self::changes::{ChangelogProducer, RecordExpiry};
use crate::bucket::POSTPONED;
use crate::{Error, Result};

/// Options by name, as a schema file stores them.
pub type RawOptions = BTreeMap<String, String>;

/// The options that can make Paimon merge manifests sooner than by default.
const MANIFEST_MERGING: [&str; 3] =
    ["manifest.merge-min-count", "manifest.target-file-size", "manifest.full-compaction-threshold-size"];
const BUCKET: &str = "bucket";
const BUCKET_KEY: &str = "bucket-key";

/// The options that planning and reading depend on.
///
/// Parsing never fails, because the schemas of old files must load whatever options they had. A feature that is not
/// implemented is only noted, for [`check_supported`](Self::check_supported) to refuse.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableOptions {
    /// The side branch that the table's readers are sent to.
    pub branch: Option<String>,
    /// Whether a column's name must match in letter case, where a file's columns are found by name.
    pub case_sensitive: bool,
    /// The folder that holds the partitions, if that is not the table's own. It may be relative to that.
    pub data_directory: Option<String>,
    /// Whether several files may each hold some columns of the same rows.
    pub data_evolution: bool,
    /// Whether deletion vectors hide the outdated rows of data files.
    pub deletion_vectors: bool,
    /// Whether a table with deletion vectors shows level 0, which no vector covers yet, by merging it.
    pub deletion_vectors_merge_on_read: bool,
    /// The folders outside the table that writers may put data files below.
    pub external_roots: Vec<String>,
    /// The branch with which batch reads share the table's partitions.
    pub other_branch: Option<OtherBranch>,
    /// Whether files above level 0 are sorted by clustering columns, and not by the primary key.
    pub overrides_key_order: bool,
    /// The table's folder. Java adds it to the schema of a table that it has opened.
    pub path: Option<String>,
    /// Whether reads may use file indexes.
    pub reads_file_indexes: bool,
    /// Whether manifests may be merged sooner than by default.
    pub tunes_manifest_merging: bool,
    /// Whether reads pass over a data file that cannot be decoded.
    pub ignores_corrupt_files: bool,
    /// Whether reads pass over a data file that does not exist.
    pub ignores_lost_files: bool,
    /// Whether the files of deletion vectors are in their bucket's folder, and not in `index/`.
    pub index_files_beside_data: bool,
    /// Whether rows have the hidden columns `_ROW_ID` and `_SEQUENCE_NUMBER`.
    pub row_tracking: bool,
    /// Whether data files leave out the `_KEY_` copies of the key's columns.
    pub thin_mode: bool,

    /// The number of buckets, or a negative code for another way to place rows. `None` if unset or not a number.
    pub(crate) bucket_count: Option<i32>,
    /// The columns that choose a row's bucket, with any spaces around their names. `None` means the primary key.
    pub(crate) bucket_key: Option<Vec<String>>,
    pub(crate) bucket_function: BucketFunctionType,
    /// Whether partition folders spell values as Java's `toString` does, and not as a cast to text does.
    pub(crate) legacy_partition_names: bool,
    /// What a partition folder says in place of a null or blank value.
    pub(crate) default_partition_name: String,
    /// The first feature in use that is not implemented, with the option that turns it on.
    unsupported_feature: Option<String>,
}

/// A second branch of a batch read. Each partition is read from only one of the two.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OtherBranch {
    /// The branch's name.
    pub name: String,
    /// Whether a partition that both have is read from this one.
    pub is_primary: bool,
}

impl OtherBranch {
    /// The option that names a branch for the partitions that a table lacks.
    pub const FALLBACK_OPTION: &str = "scan.fallback-branch";
    const PRIMARY_OPTION: &str = "scan.primary-branch";

    /// As in Java, a fallback branch comes before a primary one.
    fn parse(raw: &RawOptions) -> Option<Self> {
        let named = |option: &str, is_primary| {
            let name = raw.get(option).filter(|name| !name.trim().is_empty())?;
            Some(Self { name: name.clone(), is_primary })
        };
        named(Self::FALLBACK_OPTION, false).or_else(|| named(Self::PRIMARY_OPTION, true))
    }
}

/// How a bucket key becomes a bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BucketFunctionType {
    Default,
    Mod,
    /// One that is not implemented, such as Hive's. The table is then read without pruning buckets.
    Other,
}

impl TableOptions {
    pub(crate) fn parse(raw: &RawOptions) -> Self {
        let text = |name: &str| raw.get(name).map(String::as_str);
        let flag = |name: &str| text(name).is_some_and(is_true);
        Self {
            branch: text("branch").filter(|name| is_side_branch(name)).map(String::from),
            case_sensitive: text("case-sensitive").is_none_or(is_true),
            data_directory: text("data-file.path-directory").map(String::from),
            data_evolution: flag("data-evolution.enabled"),
            deletion_vectors: flag("deletion-vectors.enabled"),
            deletion_vectors_merge_on_read: flag("deletion-vectors.merge-on-read"),
            tunes_manifest_merging: MANIFEST_MERGING.into_iter().any(|name| text(name).is_some()),
            external_roots: text("data-file.external-paths")
                .map(|roots| roots.split(',').map(|root| root.trim().to_owned()).collect())
                .unwrap_or_default(),
            other_branch: OtherBranch::parse(raw),
            overrides_key_order: flag("pk-clustering-override"),
            path: text("path").map(String::from),
            reads_file_indexes: text("file-index.read.enabled").is_none_or(is_true),
            ignores_corrupt_files: flag("scan.ignore-corrupt-files"),
            ignores_lost_files: flag("scan.ignore-lost-files"),
            index_files_beside_data: flag("index-file-in-data-file-dir"),
            row_tracking: flag("row-tracking.enabled"),
            thin_mode: flag("data-file.thin-mode"),
            bucket_count: text(BUCKET).and_then(|count| count.trim().parse().ok()),
            bucket_key: text(BUCKET_KEY).and_then(parse_bucket_key),
            bucket_function: BucketFunctionType::parse(text("bucket-function.type").unwrap_or("default")),
            legacy_partition_names: text("partition.legacy-name").is_none_or(is_true),
            default_partition_name: text("partition.default-name")
                .unwrap_or("__DEFAULT_PARTITION__")
                .to_owned(),
            unsupported_feature: support::first_unsupported_feature(raw),
        }
    }

    /// Whether new rows wait in a bucket of their own, unseen, until a compaction places them.
    pub fn postpones_buckets(&self) -> bool {
        self.bucket_count == Some(POSTPONED)
    }

    /// Whether a read may give fewer rows than the manifests list, because it passes over lost or corrupt files.
    pub fn ignores_files(&self) -> bool {
        self.ignores_lost_files || self.ignores_corrupt_files
    }

    /// Refuses, by name, the first feature that the options turn on and that is not implemented.
    ///
    /// Left to the caller are [`branch`](Self::branch), [single columns](crate::TableSchema::check_readable), and what
    /// only files reveal, such as their format.
    pub fn check_supported(&self) -> Result<()> {
        match &self.unsupported_feature {
            Some(feature) => Err(Error::unsupported(feature)),
            None => Ok(()),
        }
    }
}

impl BucketFunctionType {
    fn parse(name: &str) -> Self {
        match name.to_ascii_lowercase().as_str() {
            "default" => Self::Default,
            "mod" => Self::Mod,
            _ => Self::Other,
        }
    }
}

/// Whether `name` means a branch other than the main one.
pub fn is_side_branch(name: &str) -> bool {
    name != "main" && !name.trim().is_empty()
}

/// Schema files leave out options that have their default, and some defaults have changed with the file's version.
pub(crate) fn add_old_defaults(raw: &mut RawOptions, schema_version: i64) {
    if schema_version <= 1 {
        raw.entry(BUCKET.to_owned()).or_insert_with(|| "1".to_owned());
    }
    if schema_version <= 2 {
        raw.entry("file.format".to_owned()).or_insert_with(|| "orc".to_owned());
    }
}

fn is_true(value: &str) -> bool {
    value.eq_ignore_ascii_case("true")
}

fn parse_bucket_key(names: &str) -> Option<Vec<String>> {
    if names.trim().is_empty() {
        return None;
    }
    Some(names.split(',').map(String::from).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::raw_options;

    fn parse(options: &[(&str, &str)]) -> TableOptions {
        TableOptions::parse(&raw_options(options))
    }

    #[test]
    fn flags_take_any_letter_case() {
        assert!(parse(&[("deletion-vectors.enabled", "TRUE")]).deletion_vectors);
        assert!(!parse(&[("partition.legacy-name", "False")]).legacy_partition_names);
    }

    #[test]
    fn odd_values_count_as_unset() {
        let odd =
            [("bucket", "many"), ("bucket-key", " "), ("branch", "main"), ("data-file.thin-mode", "yes")];
        assert_eq!(parse(&odd), parse(&[]));
    }
}
