//! From the hybrid calendar of old Spark, which is Julian before 1582-10-15, to Arrow's Gregorian one.
//!
//! A value keeps its year, month, day and time, and so changes its distance from 1970.

use crate::zone::Zone;

pub(crate) const DAY_SECONDS: i64 = 86_400;

/// 1582-10-15, in days since 1970 like the next two.
pub(crate) const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// The Julian 0000-03-01. Years that begin in March end with their leap day.
const JULIAN_YEAR_ZERO: i64 = -719_470;
/// 1900-01-01. Before it, Spark's two calendars also differ in the offsets of time zones.
const FIRST_DAY_OF_ZONES: i64 = -25_567;

/// No timestamp moves to this second or beyond it. Two offsets differ by less than two days.
pub(crate) const END_OF_REBASED_SECONDS: i64 = (FIRST_DAY_OF_ZONES + 2) * DAY_SECONDS;

/// The calendar in which a column counts its days.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Calendar {
    /// Gregorian for all time, as the format prescribes.
    #[default]
    Gregorian,
    /// Julian before 1582-10-15, by the clocks of the writer's time zone.
    Hybrid(Zone),
}

impl Calendar {
    /// The Gregorian count for a timestamp of this calendar.
    #[inline(always)]
    pub(crate) fn rebase_timestamp(self, ticks: i128, per_second: i64) -> i128 {
        let per_second = i128::from(per_second);
        match self {
            Self::Hybrid(zone) if ticks < i128::from(FIRST_DAY_OF_ZONES * DAY_SECONDS) * per_second => {
                rebase_early_timestamp(zone, ticks, per_second)
            }
            _ => ticks,
        }
    }
}

fn rebase_early_timestamp(zone: Zone, ticks: i128, per_second: i128) -> i128 {
    // Seconds fit easily: an INT96 has 32 bits of days, and the coarsest other unit is milliseconds.
    let second = ticks.div_euclid(per_second) as i64;
    let hybrid_local = second + zone.standard_offset();
    let local = hybrid_local + shift_in_days(hybrid_local.div_euclid(DAY_SECONDS)) * DAY_SECONDS;
    let rebased = local - zone.offset_at(local);
    ticks + i128::from(rebased - second) * per_second
}

/// The Gregorian count for a date of the hybrid calendar.
#[inline]
pub(crate) fn rebase_date(day: i32) -> i32 {
    // The earliest days move forward, so nothing overflows.
    day + shift_in_days(day.into()) as i32
}

/// A Julian 29 February that the Gregorian calendar lacks becomes 1 March.
#[inline]
fn shift_in_days(day: i64) -> i64 {
    const DAYS_IN_FOUR_YEARS: i64 = 1461;
    const SHIFT_IN_YEAR_ZERO: i64 = 2;
    if day >= FIRST_GREGORIAN_DAY {
        return 0;
    }
    let year = (4 * (day - JULIAN_YEAR_ZERO) + 3).div_euclid(DAYS_IN_FOUR_YEARS);
    let dropped_leap_days = year.div_euclid(100) - year.div_euclid(400);
    SHIFT_IN_YEAR_ZERO - dropped_leap_days
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_julian_date_keeps_its_year_month_and_day() {
        // Both calendars are walked by months from 401 BC, which begins 401 years before 0001-01-01.
        let mut julian = -719_164 - (400 * 365 + 100) - 366;
        let mut gregorian = -719_162 - (400 * 365 + 97) - 366;
        for year in -400..1582 {
            let is_julian_leap = year % 4 == 0;
            let is_gregorian_leap = is_julian_leap && (year % 100 != 0 || year % 400 == 0);
            for days in [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] {
                let julian_days = days + i32::from(days == 28 && is_julian_leap);
                for day in 0..julian_days {
                    assert_eq!(rebase_date(julian + day), gregorian + day, "year {year}");
                }
                julian += julian_days;
                gregorian += days + i32::from(days == 28 && is_gregorian_leap);
            }
        }
        assert_eq!([-141_428, -141_427].map(rebase_date), [-141_438, -141_427]);
        assert!(rebase_date(i32::MIN) > i32::MIN);
    }
}
