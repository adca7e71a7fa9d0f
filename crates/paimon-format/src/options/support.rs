//! The table options under which a plain read would give wrong rows.

use super::RawOptions;
use crate::TableSchema;

const MERGE_ENGINES: &[&str] = &["deduplicate", "first-row", "partial-update", "aggregation"];

const AGGREGATE_FUNCTIONS: &[&str] = &[
    "bool_and",
    "bool_or",
    "collect",
    "first_non_null_value",
    "first_not_null_value",
    "first_value",
    "hll_sketch",
    "last_non_null_value",
    "last_value",
    "listagg",
    "max",
    "merge_map",
    "merge_map_with_keytime",
    "min",
    "nested_partial_update",
    "nested_update",
    "primary-key",
    "product",
    "rbm32",
    "rbm64",
    "sum",
    "theta_sketch",
];

/// In a batch read, all of these mean the latest snapshot in full.
const PLAIN_SCAN_MODES: &[&str] = &["default", "full", "latest", "latest-full"];

/// The options that say how a scan chooses its snapshot.
const SCAN_MODE_OPTIONS: &[&str] = &["scan.mode", "log.scan", "batch-scan-mode"];

/// The options that choose a scan's snapshots or files.
const SCAN_SELECTORS: &[&str] = &[
    "scan.snapshot-id",
    "scan.tag-name",
    "scan.version",
    "scan.watermark",
    "scan.timestamp",
    "scan.timestamp-millis",
    "log.scan.timestamp-millis",
    "scan.creation-time-millis",
    "scan.file-creation-time-millis",
    "scan.bucket",
    "incremental-between",
    "incremental-between-timestamp",
    "incremental-to-auto-tag",
];

impl TableSchema {
    /// This schema without the options that only choose which files are read, for files that are chosen already.
    pub fn without_scan_selectors(self) -> Self {
        let mut options = self.raw_options().clone();
        for name in SCAN_MODE_OPTIONS.iter().chain(SCAN_SELECTORS) {
            options.remove(*name);
        }
        self.with_options(options)
    }
}

/// The first feature that is in use and not implemented, with the option that turns it on.
pub(super) fn first_unsupported_feature(options: &RawOptions) -> Option<String> {
    for (name, value) in options {
        if let Some(feature) = unsupported_feature(name, value, options) {
            return Some(format!("{feature} (`{name}` = `{value}`)"));
        }
    }
    None
}

/// Whether the files that a read sees need no merge.
fn holds_each_key_once(options: &RawOptions) -> bool {
    let is = |name: &str, value: &str| options.get(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    let hides_old_rows =
        is("deletion-vectors.enabled", "true") && !is("deletion-vectors.merge-on-read", "true");
    hides_old_rows || is("merge-engine", "first-row")
}

fn unsupported_feature(name: &str, value: &str, options: &RawOptions) -> Option<&'static str> {
    let is_one_of = |known: &[&str]| known.iter().any(|known| known.eq_ignore_ascii_case(value));
    let is_on = !is_one_of(&["false"]);
    let is_set = !value.trim().is_empty();
    let is_per_field = |suffix| name.strip_prefix("fields.").is_some_and(|rest| rest.ends_with(suffix));
    let (is_used, feature) = match name {
        "chain-table.enabled" => (is_on, "a chain table"),
        "scan.fallback-snapshot-branch" | "scan.fallback-delta-branch" => (is_set, "a chain table"),
        "pk-clustering-override" => {
            (is_on && !holds_each_key_once(options), "merging files that are not in key order")
        }
        "sequence.snapshot-ordering" => (is_on, "snapshot ordering"),
        "postpone.merge-on-read" => (is_on, "merging postponed buckets on read"),
        "key-value.sequence_number.enabled" => (is_on, "a sequence number before each row's columns"),
        "query-auth.enabled" => (is_on, "query authorization"),
        "type" => (!is_one_of(&["table", "materialized-table"]), "this kind of table"),
        "merge-engine" => (!is_one_of(MERGE_ENGINES), "this merge engine"),
        "scan.mode" | "log.scan" => (!is_one_of(PLAIN_SCAN_MODES), "a stored scan mode"),
        "batch-scan-mode" => (!is_one_of(&["none"]), "a stored scan mode"),
        _ if SCAN_SELECTORS.contains(&name) => (is_set, "a stored scan selector"),
        _ if is_per_field(".aggregate-function") || name == "fields.default-aggregate-function" => {
            (!is_one_of(AGGREGATE_FUNCTIONS), "this aggregate function")
        }
        _ => return None,
    };
    is_used.then_some(feature)
}

#[cfg(test)]
mod tests {
    use crate::testing::schema;

    #[test]
    fn features_are_refused_by_name_only_when_on() {
        for (name, off, on) in [
            ("chain-table.enabled", "False", "TRUE"),
            ("scan.fallback-delta-branch", "", "stream"),
            ("pk-clustering-override", "false", "true"),
            ("type", "materialized-table", "format-table"),
            ("merge-engine", "First-Row", "newest"),
            ("fields.a.aggregate-function", "sum", "median"),
            ("batch-scan-mode", "none", "compact"),
            ("key-value.sequence_number.enabled", "false", "true"),
        ] {
            let check = |value| schema(&["INT"], &[], &[(name, value)]).options().check_supported();
            check(off).unwrap();
            assert!(check(on).unwrap_err().to_string().contains(name));
        }
    }
}
