//! A table's snapshots and tags, which are JSON files of one form.

use serde::Deserialize;

use crate::{Error, Result, TableSchema};

const NEWEST_VERSION: i64 = 3;

/// The state of a table after one commit. File names are relative to `manifest/`.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Snapshot {
    /// The commit's number.
    pub id: i64,
    /// The schema that was current at the commit.
    pub schema_id: i64,
    /// The manifest list of the state before the commit.
    pub base_manifest_list: String,
    /// The manifest list of the commit's changes.
    pub delta_manifest_list: String,
    /// The bytes in the base list, where recorded.
    pub base_manifest_list_size: Option<u64>,
    /// The bytes in the delta list, where recorded.
    pub delta_manifest_list_size: Option<u64>,
    /// The manifest list of the commit's changelog files, if it has any.
    pub changelog_manifest_list: Option<String>,
    /// The bytes in that list, where recorded.
    pub changelog_manifest_list_size: Option<u64>,
    /// The list of all live index files, deletion vectors among them.
    pub index_manifest: Option<String>,
    /// `APPEND`, `COMPACT` and so on. A scan reads them all in the same way.
    pub commit_kind: String,
    /// The time of the commit, since 1970.
    pub time_millis: i64,
    /// Physical rows, before merging and deletion vectors.
    pub total_record_count: Option<i64>,
}

#[derive(Deserialize)]
struct Versioned {
    version: Option<i64>,
}

impl Snapshot {
    /// Parses a `snapshot-<id>` or `tag-<name>` file.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let bad = |error| Error::corrupt(format!("bad snapshot: {error}"));
        // The version comes first, as a newer one may lack keys that are required here.
        let versioned: Versioned = serde_json::from_slice(bytes).map_err(bad)?;
        if let Some(version) = versioned.version
            && version > NEWEST_VERSION
        {
            return Err(Error::unsupported(format_args!("snapshot version {version}")));
        }
        serde_json::from_slice(bytes).map_err(bad)
    }

    /// Whether its commit has replaced rows, as an overwrite does and a delete from an append table.
    pub fn is_overwrite(&self) -> bool {
        self.commit_kind == "OVERWRITE"
    }

    /// Whether [`total_record_count`](Self::total_record_count) is dependable in the table that began with this schema.
    ///
    /// Up to 0.5, Java added the rows of deleted files to the total, and each commit builds on the one before.
    /// Schemas have had a version above 1 since 0.8.
    pub fn has_dependable_total(first_schema: &TableSchema) -> bool {
        let versioned = serde_json::from_str::<Versioned>(&first_schema.json);
        versioned.is_ok_and(|versioned| versioned.version > Some(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn optional_keys_may_be_null_missing_or_unknown() {
        let tag =
            br#"{"version": 3, "id": 7, "schemaId": 1, "baseManifestList": "b", "deltaManifestList": "d",
            "indexManifest": null, "commitKind": "APPEND", "timeMillis": 5, "tagCreateTime": [2024, 1]}"#;
        let snapshot = Snapshot::parse(tag).unwrap();
        assert_eq!(snapshot.id, 7);
        assert_eq!(snapshot.index_manifest, None);
        assert_eq!(snapshot.total_record_count, None);
        assert_eq!(
            Snapshot::parse(br#"{"version": 4}"#).unwrap_err().to_string(),
            "snapshot version 4 is not supported"
        );
        assert!(Snapshot::parse(br#"{"version": 3}"#).unwrap_err().to_string().contains("`id`"));
    }
}
