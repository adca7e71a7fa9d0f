//! Units of time. A *tick* is the unit of the Arrow type that a timestamp is read as.

use arrow_schema::TimeUnit;

pub(crate) const NANOS_PER_MILLI: i128 = 1_000_000;
pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub(crate) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// The Arrow unit of timestamps of this precision.
pub(crate) fn time_unit(precision: u8) -> TimeUnit {
    match precision {
        0..=3 => TimeUnit::Millisecond,
        4..=6 => TimeUnit::Microsecond,
        _ => TimeUnit::Nanosecond,
    }
}

pub(crate) fn unit_nanos(unit: TimeUnit) -> i128 {
    match unit {
        TimeUnit::Second => NANOS_PER_SECOND,
        TimeUnit::Millisecond => NANOS_PER_MILLI,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// The nanoseconds in one tick of timestamps of this precision.
pub(crate) fn tick_nanos(precision: u8) -> i128 {
    unit_nanos(time_unit(precision))
}

/// Drops the digits of a second beyond `precision`.
pub(crate) fn floor_to(nanos: i128, precision: u8) -> i128 {
    let dropped_digits = 9_u8.saturating_sub(precision);
    nanos - nanos.rem_euclid(10_i128.pow(dropped_digits.into()))
}
