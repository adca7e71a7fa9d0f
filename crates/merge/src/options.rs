//! Every table option that a merge reads, spelled as Java Paimon accepts it.
//!
//! [`Rules::new`](crate::Rules::new) asks only for the options that the table's engine and functions use. A bad value
//! of any other is therefore harmless, as it is in Java.

use std::collections::BTreeMap;

use pagehop_base::{Error, Result};

use crate::error::refusal;

/// The option and its older spellings, of which the first that is set counts.
const IGNORE_DELETE: [&str; 4] =
    ["ignore-delete", "first-row.ignore-delete", "deduplicate.ignore-delete", "partial-update.ignore-delete"];

pub(crate) const REMOVE_ON_SEQUENCE_GROUP: &str = "partial-update.remove-record-on-sequence-group";

/// See [`Rules::is_option`](crate::Rules::is_option).
pub(crate) fn is_merge_option(name: &str, counts: impl Fn(&str) -> bool) -> bool {
    const OF_TABLE: [&str; 5] = [
        "merge-engine",
        "sequence.field",
        "aggregation.",
        "partial-update.",
        "fields.default-aggregate-function",
    ];
    // Defaults are applied in writing, and statistics change no value.
    const HARMLESS: [&str; 2] = [".default-value", ".stats-mode"];
    if IGNORE_DELETE.contains(&name) || OF_TABLE.iter().any(|start| name.starts_with(start)) {
        return true;
    }
    let Some(of_column) = name.strip_prefix("fields.") else { return false };
    let names_counted_column = of_column.match_indices(['.', ',']).any(|(end, _)| counts(&of_column[..end]));
    names_counted_column && !HARMLESS.iter().any(|end| name.ends_with(end))
}

/// The values of `merge-engine`.
#[derive(Clone, Copy)]
pub(crate) enum EngineName {
    Deduplicate,
    FirstRow,
    PartialUpdate,
    Aggregation,
}

/// One option `fields.<ordering>.sequence-group = <protected>`.
pub(crate) struct SequenceGroupOption {
    pub(crate) ordering: Vec<String>,
    pub(crate) protected: Vec<String>,
}

/// The values of `nested-key-null-strategy`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum OnNullKey {
    Merge,
    Ignore,
    Fail,
}

/// The options of the functions that keep a list of rows like a small table.
#[derive(Debug)]
pub(crate) struct NestedOptions {
    /// The fields that identify a nested row. With none, rows are appended.
    pub(crate) key: Vec<String>,
    pub(crate) on_null_key: OnNullKey,
    /// The fields that tell which of two rows with one key is the newer.
    pub(crate) sequence_fields: Vec<String>,
    /// The most rows that a list takes.
    pub(crate) count_limit: usize,
}

/// The merge options of a whole table.
pub(crate) struct MergeOptions<'a>(RawOptions<'a>);

impl<'a> MergeOptions<'a> {
    pub(crate) fn new(all: &'a BTreeMap<String, String>) -> Self {
        Self(RawOptions { all, prefix: String::new() })
    }

    pub(crate) fn engine(&self) -> Result<EngineName> {
        let Some(name) = self.0.text("merge-engine") else {
            return Ok(EngineName::Deduplicate);
        };
        match name.to_ascii_lowercase().as_str() {
            "deduplicate" => Ok(EngineName::Deduplicate),
            "first-row" => Ok(EngineName::FirstRow),
            "partial-update" => Ok(EngineName::PartialUpdate),
            "aggregation" => Ok(EngineName::Aggregation),
            other => Err(Error::unsupported(format!("the merge engine `{other}`"))),
        }
    }

    pub(crate) fn ignore_delete(&self) -> Result<bool> {
        for key in IGNORE_DELETE {
            if self.0.text(key).is_some() {
                return self.0.flag(key);
            }
        }
        Ok(false)
    }

    pub(crate) fn sequence_fields(&self) -> Vec<String> {
        self.0.names("sequence.field")
    }

    pub(crate) fn sequence_descends(&self) -> Result<bool> {
        self.0.choice("sequence.field.sort-order", &[("ascending", false), ("descending", true)])
    }

    /// Whether compactions look up each key's older value in the higher levels.
    pub(crate) fn needs_lookup(&self) -> Result<bool> {
        let producer = self.0.text("changelog-producer").unwrap_or("none");
        if producer.eq_ignore_ascii_case("lookup") {
            return Ok(true);
        }
        Ok(self.0.flag("force-lookup")? || self.0.flag("deletion-vectors.enabled")?)
    }

    pub(crate) fn aggregation_removes_on_delete(&self) -> Result<bool> {
        self.0.flag("aggregation.remove-record-on-delete")
    }

    pub(crate) fn partial_update_removes_on_delete(&self) -> Result<bool> {
        self.0.flag("partial-update.remove-record-on-delete")
    }

    /// Ordering fields of the sequence groups through which a `-D` removes the whole row.
    pub(crate) fn fields_that_remove_rows(&self) -> Vec<String> {
        self.0.names(REMOVE_ON_SEQUENCE_GROUP)
    }

    pub(crate) fn sequence_groups(&self) -> Vec<SequenceGroupOption> {
        let mut groups = Vec::new();
        for (key, value) in self.0.all {
            if let Some(rest) = key.strip_prefix("fields.")
                && let Some(ordering) = rest.strip_suffix(".sequence-group")
            {
                groups.push(SequenceGroupOption {
                    ordering: split_names(ordering),
                    protected: split_names(value),
                });
            }
        }
        groups
    }

    /// The name of the aggregate function that `column` is given, by its own option or the table's default.
    pub(crate) fn aggregate_function(&self, column: &str) -> Option<&'a str> {
        let own = self.of_column(column).0.text("aggregate-function");
        own.or_else(|| self.0.text("fields.default-aggregate-function"))
    }

    pub(crate) fn of_column(&self, column: &str) -> ColumnOptions<'a> {
        ColumnOptions(RawOptions { all: self.0.all, prefix: format!("fields.{column}.") })
    }
}

/// The options under `fields.<column>.`, which tune the column's aggregate function.
pub(crate) struct ColumnOptions<'a>(RawOptions<'a>);

impl<'a> ColumnOptions<'a> {
    pub(crate) fn ignore_retract(&self) -> Result<bool> {
        self.0.flag("ignore-retract")
    }

    /// `function` is `sum` or `product`.
    pub(crate) fn fail_on_overflow(&self, function: &str) -> Result<bool> {
        self.0.flag(&format!("{function}.fail-on-overflow"))
    }

    pub(crate) fn distinct(&self) -> Result<bool> {
        self.0.flag("distinct")
    }

    pub(crate) fn list_agg_delimiter(&self) -> &'a str {
        self.0.text("list-agg-delimiter").unwrap_or(",")
    }

    /// The field of a map's values that holds their time.
    pub(crate) fn time_field(&self) -> Option<&'a str> {
        self.0.text("ts-field")
    }

    pub(crate) fn nested(&self) -> Result<NestedOptions> {
        let strategies =
            [("merge", OnNullKey::Merge), ("ignore", OnNullKey::Ignore), ("error", OnNullKey::Fail)];
        Ok(NestedOptions {
            key: self.0.names("nested-key"),
            on_null_key: self.0.choice("nested-key-null-strategy", &strategies)?,
            sequence_fields: self.0.names("nested-sequence-field"),
            count_limit: self.0.limit("count-limit")?,
        })
    }
}

/// The options whose names begin with `prefix`, and the parsers of their values.
struct RawOptions<'a> {
    all: &'a BTreeMap<String, String>,
    prefix: String,
}

impl<'a> RawOptions<'a> {
    fn text(&self, key: &str) -> Option<&'a str> {
        self.all.get(&format!("{}{key}", self.prefix)).map(String::as_str)
    }

    fn names(&self, key: &str) -> Vec<String> {
        split_names(self.text(key).unwrap_or(""))
    }

    fn flag(&self, key: &str) -> Result<bool> {
        self.choice(key, &[("false", false), ("true", true)])
    }

    /// One of `choices`, in any letter case. The first is the default.
    fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let (default, _) = choices[0];
        let text = self.text(key).unwrap_or(default);
        for &(name, choice) in choices {
            if name.eq_ignore_ascii_case(text) {
                return Ok(choice);
            }
        }
        Err(self.unknown_value(key, text))
    }

    /// An upper bound on a count. As in Java, a negative one admits nothing.
    fn limit(&self, key: &str) -> Result<usize> {
        let Some(text) = self.text(key) else {
            return Ok(usize::MAX);
        };
        let limit: i32 = text.parse().map_err(|_| self.unknown_value(key, text))?;
        Ok(usize::try_from(limit).unwrap_or(0))
    }

    fn unknown_value(&self, key: &str, text: &str) -> Error {
        refusal(format!("the option `{}{key}` has the unknown value `{text}`", self.prefix))
    }
}

/// The names in a comma-separated list.
fn split_names(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
}
