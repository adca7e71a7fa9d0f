//! Which calendar Spark wrote a file in, by the marks that it leaves in the key-value metadata.

use arrow_schema::{DataType, Schema, TimeUnit};
use pagehop_decode::{Calendar, Physical, Zone};
use parquet::file::metadata::KeyValue;

const VERSION: &str = "org.apache.spark.version";
const LEGACY_DATE_TIME: &str = "org.apache.spark.legacyDateTime";
const LEGACY_INT96: &str = "org.apache.spark.legacyINT96";
const TIME_ZONE: &str = "org.apache.spark.timeZone";

/// The calendars of a file's columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Calendars {
    /// Of dates, and of timestamps in 64 bits.
    date_time: Calendar,
    int96: Calendar,
}

impl Calendars {
    pub(super) fn of(key_values: &[KeyValue]) -> Self {
        let value_of = |key| key_values.iter().rfind(|entry| entry.key == key)?.value.as_deref();
        let calendar = |first_gregorian_version: &str, mark| match value_of(VERSION) {
            // Spark too compares versions as text.
            Some(version) if version < first_gregorian_version || value_of(mark).is_some() => {
                // For a file that names no zone, Spark takes that of its session. Here it is UTC.
                Calendar::Hybrid(value_of(TIME_ZONE).map(Zone::named).unwrap_or_default())
            }
            _ => Calendar::Gregorian,
        };
        Self { date_time: calendar("3.0.0", LEGACY_DATE_TIME), int96: calendar("3.1.0", LEGACY_INT96) }
    }

    /// Drops the marks. They are false of the values once read, and a writer would copy them.
    pub(super) fn remove_marks(self, schema: &mut Schema) {
        if self != Self::default() {
            for key in [VERSION, LEGACY_DATE_TIME, LEGACY_INT96] {
                schema.metadata.remove(key);
            }
        }
    }

    /// The calendar of a leaf that is decoded to `data_type`.
    pub(super) fn of_leaf(self, physical: Physical, data_type: &DataType) -> Calendar {
        match (physical, data_type) {
            (Physical::Int96, DataType::Timestamp(..)) => self.int96,
            (Physical::Int32, DataType::Date32) => self.date_time,
            // Spark's timestamps without a zone are younger than its change of calendar.
            (
                Physical::Int64,
                DataType::Timestamp(TimeUnit::Millisecond | TimeUnit::Microsecond, Some(_)),
            ) => self.date_time,
            _ => Calendar::Gregorian,
        }
    }

    /// Appends bytes that differ for different calendars.
    pub(crate) fn append_key(self, key: &mut Vec<u8>) {
        if self != Self::default() {
            key.extend(format!("{self:?}").bytes());
        }
    }
}
