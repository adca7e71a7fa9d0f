//! The options that only compactions and feeds of changes depend on.
//!
//! They are parsed when they are asked for, so that a bad value stops no scan.

use pagehop_merge::ChangelogRules;

use super::is_true;
use crate::{Error, Result, TableSchema};

/// Paimon's default for `num-sorted-run.compaction-trigger`.
const DEFAULT_COMPACTION_TRIGGER: i32 = 5;

/// Who writes a table's changelog files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangelogProducer {
    /// Nobody.
    None,
    /// The writer, from the records that it is given.
    Input,
    /// The compaction that moves a record out of level 0.
    Lookup,
    /// The compaction that moves a record to the top level.
    FullCompaction,
}

/// Which records a compaction leaves out for their age.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordExpiry {
    /// The column that holds a record's time.
    pub time_field: String,
    /// How long a record is kept after that time.
    pub seconds: i64,
}

impl TableSchema {
    /// The option `changelog-producer`.
    pub fn changelog_producer(&self) -> Result<ChangelogProducer> {
        const NAME: &str = "changelog-producer";
        let value = self.text(NAME).unwrap_or("none");
        match value.to_ascii_lowercase().as_str() {
            "none" => Ok(ChangelogProducer::None),
            "input" => Ok(ChangelogProducer::Input),
            "lookup" => Ok(ChangelogProducer::Lookup),
            "full-compaction" => Ok(ChangelogProducer::FullCompaction),
            _ => Err(bad_value(NAME, value)),
        }
    }

    /// What a compaction leaves out of its changelog.
    pub fn changelog_rules(&self) -> ChangelogRules {
        let mut deduplicates_ignoring = None;
        if self.flag("changelog-producer.row-deduplicate") {
            let names = self.text("changelog-producer.row-deduplicate-ignore-fields").unwrap_or("");
            deduplicates_ignoring = Some(names.split(',').map(String::from).collect());
        }
        ChangelogRules {
            deduplicates_ignoring,
            ignores_update_before: self.flag("changelog-producer.ignore-update-before"),
            ignores_delete: self.flag("changelog-producer.ignore-delete"),
        }
    }

    /// The level that a full compaction writes to.
    pub fn top_level(&self) -> Result<i32> {
        match self.number("num-levels")? {
            Some(levels) => Ok(levels.saturating_sub(1)),
            None => {
                Ok(self.number("num-sorted-run.compaction-trigger")?.unwrap_or(DEFAULT_COMPACTION_TRIGGER))
            }
        }
    }

    /// `None` if records never expire.
    pub fn record_expiry(&self) -> Result<Option<RecordExpiry>> {
        const NAME: &str = "record-level.expire-time";
        let Some(duration) = self.text(NAME) else { return Ok(None) };
        let seconds = whole_seconds(duration).ok_or_else(|| bad_value(NAME, duration))?;
        let Some(time_field) = self.text("record-level.time-field") else {
            return Err(Error::corrupt(format!("the table has `{NAME}` but no `record-level.time-field`")));
        };
        Ok(Some(RecordExpiry { time_field: time_field.to_owned(), seconds }))
    }

    /// Whether a stream of stored records includes what overwrites do.
    pub fn streams_overwrites(&self) -> bool {
        if self.primary_keys.is_empty() {
            self.flag("streaming-read-append-overwrite")
        } else {
            self.flag("streaming-read-overwrite")
        }
    }

    /// Whether `$audit_log` and `$binlog` have the column `_SEQUENCE_NUMBER`.
    pub fn shows_sequence_numbers(&self) -> bool {
        !self.primary_keys.is_empty() && self.flag("table-read.sequence-number.enabled")
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.raw_options().get(name).map(String::as_str)
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        self.text(name).is_some_and(is_true)
    }

    fn number(&self, name: &str) -> Result<Option<i32>> {
        let Some(value) = self.text(name) else { return Ok(None) };
        value.trim().parse().map(Some).map_err(|_| bad_value(name, value))
    }
}

fn bad_value(name: &str, value: &str) -> Error {
    Error::unsupported(format!("the value `{value}` of the option `{name}`"))
}

/// A duration as Paimon spells it: a whole number and a unit, which by default is the millisecond.
fn whole_seconds(duration: &str) -> Option<i64> {
    const SECOND: i128 = 1_000_000_000;
    let duration = duration.trim();
    let (number, unit) = duration.split_at(duration.bytes().take_while(u8::is_ascii_digit).count());
    let unit_nanos = match unit.trim().to_lowercase().as_str() {
        "d" | "day" | "days" => 86_400 * SECOND,
        "h" | "hour" | "hours" => 3_600 * SECOND,
        "m" | "min" | "minute" | "minutes" => 60 * SECOND,
        "s" | "sec" | "secs" | "second" | "seconds" => SECOND,
        "" | "ms" | "milli" | "millis" | "millisecond" | "milliseconds" => 1_000_000,
        "µs" | "micro" | "micros" | "microsecond" | "microseconds" => 1_000,
        "ns" | "nano" | "nanos" | "nanosecond" | "nanoseconds" => 1,
        _ => return None,
    };
    (i128::from(number.parse::<i64>().ok()?) * unit_nanos / SECOND).try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_paimon_spells_them() {
        for (text, seconds) in [("1 d", 86_400), ("2H", 7_200), (" 3 minutes ", 180), ("2999", 2), ("5s", 5)]
        {
            assert_eq!(whole_seconds(text), Some(seconds), "{text}");
        }
        for text in ["", "d", "-1 s", "1.5 h", "1 week", "9223372036854775807 d"] {
            assert_eq!(whole_seconds(text), None, "{text}");
        }
    }
}
