//! Time zones and calendars, as Java's reader has them.
//!
//! A timestamp is stored as seconds since 2015 began in the writer's zone. Its wall clock time is that instant plus the
//! zone's offset then, by the rules of `java.util.TimeZone`. An instant is stored as seconds since 2015 began in UTC.

use arrow_schema::TimeUnit;
use chrono::{DateTime, Datelike, Days, FixedOffset, NaiveDate, Offset, TimeZone};
use chrono_tz::Tz;
use pagehop_base::{Error, Result};

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// 15 October 1582, in days since 1970.
pub(crate) const FIRST_GREGORIAN_DAY: i64 = -141_427;

/// In seconds since 1970, in UTC.
const START_OF_1900: i64 = -2_208_988_800;
const START_OF_2015: i64 = 1_420_070_400;

/// `chrono-tz` lists the changes of the clocks up to this year. Java goes on by the same rules for ever.
const LAST_LISTED_YEAR: i32 = 2099;

/// Those of Java's three-letter names that are not zones themselves.
const SHORT_NAMES: [(&str, Tz); 25] = [
    ("ACT", Tz::Australia__Darwin),
    ("AET", Tz::Australia__Sydney),
    ("AGT", Tz::America__Argentina__Buenos_Aires),
    ("ART", Tz::Africa__Cairo),
    ("AST", Tz::America__Anchorage),
    ("BET", Tz::America__Sao_Paulo),
    ("BST", Tz::Asia__Dhaka),
    ("CAT", Tz::Africa__Maputo),
    ("CNT", Tz::America__St_Johns),
    ("CST", Tz::America__Chicago),
    ("CTT", Tz::Asia__Shanghai),
    ("EAT", Tz::Africa__Addis_Ababa),
    ("ECT", Tz::Europe__Paris),
    ("IET", Tz::America__Indiana__Indianapolis),
    ("IST", Tz::Asia__Kolkata),
    ("JST", Tz::Asia__Tokyo),
    ("MIT", Tz::Pacific__Apia),
    ("NET", Tz::Asia__Yerevan),
    ("NST", Tz::Pacific__Auckland),
    ("PLT", Tz::Asia__Karachi),
    ("PNT", Tz::America__Phoenix),
    ("PRT", Tz::America__Puerto_Rico),
    ("PST", Tz::America__Los_Angeles),
    ("SST", Tz::Pacific__Guadalcanal),
    ("VST", Tz::Asia__Ho_Chi_Minh),
];

#[derive(Clone, Copy)]
pub(crate) enum Zone {
    /// So many seconds ahead of UTC.
    Fixed(i64),
    /// `standard` is its offset in today's winters, which Java also takes for all time before 1900.
    Region { rules: Tz, standard: i64 },
}

impl Zone {
    pub(crate) const UTC: Self = Self::Fixed(0);

    /// A file that names no zone is read as if it had been written in UTC.
    pub(crate) fn named(name: Option<&str>) -> Result<Self> {
        let name = name.unwrap_or("UTC");
        if matches!(name.trim_start_matches("Etc/"), "UTC" | "UCT" | "GMT" | "Universal" | "Zulu") {
            return Ok(Self::UTC);
        }
        if let Some(offset) = name.strip_prefix("GMT").and_then(|offset| offset.parse::<FixedOffset>().ok()) {
            return Ok(Self::Fixed(offset.local_minus_utc().into()));
        }
        let short = SHORT_NAMES.iter().find(|(short, _)| *short == name).map(|(_, rules)| *rules);
        let Some(rules) = short.or_else(|| name.parse().ok()) else {
            return Err(Error::unsupported(format!("the time zone {name:?}")));
        };
        let in_month = |month| {
            let day = NaiveDate::from_ymd_opt(LAST_LISTED_YEAR, month, 1).expect("it is a date");
            rules.offset_from_utc_date(&day).fix().local_minus_utc()
        };
        Ok(Self::Region { rules, standard: in_month(1).min(in_month(7)).into() })
    }

    pub(crate) fn is_utc(self) -> bool {
        matches!(self, Self::Fixed(0))
    }

    /// How many seconds its clocks are ahead of UTC at so many seconds since 1970.
    fn offset_at(self, instant: i64) -> i64 {
        let (rules, standard) = match self {
            Self::Fixed(offset) => return offset,
            Self::Region { rules, standard } => (rules, standard),
        };
        let Some(time) = DateTime::from_timestamp(instant, 0).filter(|_| instant >= START_OF_1900) else {
            return standard;
        };
        let mut time = time.naive_utc();
        if time.year() > LAST_LISTED_YEAR {
            // Clocks change on the same days in any year in which the weekdays fall alike.
            let mut years = (0..=LAST_LISTED_YEAR).rev().filter_map(|year| time.with_year(year));
            time = years.find(|alike| alike.weekday() == time.weekday()).expect("calendars repeat");
        }
        rules.offset_from_utc_datetime(&time).fix().local_minus_utc().into()
    }
}

/// How to get from the file's calendar to the one that is asked for. Both give a day the same name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CalendarChange {
    None,
    JulianToGregorian,
    GregorianToJulian,
}

impl CalendarChange {
    /// Four Julian years.
    const CYCLE_DAYS: i64 = 4 * 365 + 1;
    /// 1 January 2000 in the Julian calendar. From then to 2003, its months are as long as the Gregorian ones.
    const JULIAN_2000: i64 = 10_970;
    const GREGORIAN_2000: NaiveDate = NaiveDate::from_ymd_opt(2000, 1, 1).expect("it is a date");

    pub(crate) fn between(is_stored_proleptic: bool, is_read_proleptic: bool) -> Self {
        match (is_stored_proleptic, is_read_proleptic) {
            (false, true) => Self::JulianToGregorian,
            (true, false) => Self::GregorianToJulian,
            _ => Self::None,
        }
    }

    /// Days count from 1970. `None` if the year is out of range.
    pub(crate) fn apply(self, day: i64) -> Option<i64> {
        match self {
            _ if day >= FIRST_GREGORIAN_DAY => Some(day),
            Self::None => Some(day),
            Self::JulianToGregorian => {
                let since_2000 = day - Self::JULIAN_2000;
                let alike = Self::GREGORIAN_2000 + Days::new(since_2000.rem_euclid(Self::CYCLE_DAYS) as u64);
                let year = i64::from(alike.year()) + 4 * since_2000.div_euclid(Self::CYCLE_DAYS);
                // A leap day that the Gregorian year lacks becomes the first of March.
                let month = NaiveDate::from_ymd_opt(year.try_into().ok()?, alike.month(), 1)?;
                Some(i64::from(month.to_epoch_days()) + i64::from(alike.day0()))
            }
            Self::GregorianToJulian => {
                let date = NaiveDate::from_epoch_days(day.try_into().ok()?)?;
                let alike = date.with_year(2000 + date.year().rem_euclid(4))?;
                let cycles = i64::from((date.year() - 2000).div_euclid(4));
                Some(
                    Self::JULIAN_2000 + cycles * Self::CYCLE_DAYS + (alike - Self::GREGORIAN_2000).num_days(),
                )
            }
        }
    }
}

pub(crate) fn ticks_per_second(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => NANOS_PER_SECOND,
    }
}

/// Turns the two numbers of a stored timestamp into ticks since 1970.
#[derive(Clone, Copy)]
pub(crate) struct TimestampDecoder {
    /// The instant that stored seconds count from.
    base: i64,
    /// Whose offset is added.
    zone: Zone,
    calendar: CalendarChange,
    unit: TimeUnit,
}

impl TimestampDecoder {
    /// For the wall clock times of a writer in `zone`.
    pub(crate) fn local(zone: Zone, calendar: CalendarChange, unit: TimeUnit) -> Self {
        let nearly = START_OF_2015 - zone.offset_at(START_OF_2015);
        Self { base: START_OF_2015 - zone.offset_at(nearly), zone, calendar, unit }
    }

    /// For instants that lack the offset of `shift`.
    pub(crate) fn instant(shift: Zone, calendar: CalendarChange, unit: TimeUnit) -> Self {
        Self { base: START_OF_2015, zone: shift, calendar, unit }
    }

    /// Digits that the unit lacks are dropped.
    pub(crate) fn ticks(&self, seconds: i64, coded_nanos: u64) -> Result<i64> {
        // The low bits say how many zeros were dropped from the end.
        let factor = match coded_nanos as u32 & 7 {
            0 => 1,
            zeros => 10_i64.pow(zeros + 1),
        };
        // Before 1970, Arrow's writer stores negative nanoseconds.
        let nanos = (coded_nanos as i64 >> 3).saturating_mul(factor);
        if nanos.saturating_abs() >= NANOS_PER_SECOND {
            return Err(Error::corrupt("a timestamp has more nanoseconds than a second"));
        }
        let ticks = self.ticks_at(seconds, nanos);
        ticks.ok_or_else(|| Error::limit(format!("a timestamp overflows 64 bits of {}", self.unit)))
    }

    fn ticks_at(&self, seconds: i64, nanos: i64) -> Option<i64> {
        let mut instant = seconds.checked_add(self.base)?;
        // Java gets the seconds from milliseconds, and rounds towards zero.
        if instant < 0 && nanos >= 1_000_000 {
            instant = instant.checked_sub(1)?;
        }
        let mut time = instant.checked_add(self.zone.offset_at(instant))?;
        if self.calendar != CalendarChange::None {
            let day = self.calendar.apply(time.div_euclid(SECONDS_PER_DAY))?;
            time = day.checked_mul(SECONDS_PER_DAY)?.checked_add(time.rem_euclid(SECONDS_PER_DAY))?;
        }
        let per_second = ticks_per_second(self.unit);
        let fraction = (nanos * per_second).div_euclid(NANOS_PER_SECOND);
        (i128::from(time) * i128::from(per_second) + i128::from(fraction)).try_into().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(date: &str) -> i64 {
        date.parse::<NaiveDate>().unwrap().to_epoch_days().into()
    }

    fn hours_ahead(zone: &str, date: &str) -> f64 {
        Zone::named(Some(zone)).unwrap().offset_at(day(date) * SECONDS_PER_DAY) as f64 / 3600.0
    }

    #[test]
    fn zones_have_javas_offsets_at_all_times() {
        assert_eq!(hours_ahead("America/Los_Angeles", "1700-07-01"), -8.0);
        assert_eq!(hours_ahead("America/Los_Angeles", "2020-07-01"), -7.0);
        assert_eq!(hours_ahead("PST", "9999-07-01"), -7.0);
        assert_eq!(hours_ahead("PST", "9996-02-29"), -8.0);
        assert_eq!(hours_ahead("Australia/Sydney", "1800-01-01"), 10.0);
        assert_eq!(hours_ahead("GMT+05:30", "2020-01-01"), 5.5);
        assert_eq!(hours_ahead("Etc/GMT+5", "2020-01-01"), -5.0);
        assert!(Zone::named(Some("Mars/Olympus")).is_err());
    }

    #[test]
    fn fractions_before_1970_are_read_as_each_writer_stores_them() {
        let clock = TimestampDecoder::instant(Zone::UTC, CalendarChange::None, TimeUnit::Millisecond);
        // Both are -10.25 seconds, with the seven zeros of the nanoseconds dropped.
        assert_eq!(clock.ticks(-10 - START_OF_2015, 75 << 3 | 6).unwrap(), -10_250);
        assert_eq!(clock.ticks(-10 - START_OF_2015, (-25_i64 << 3 | 6) as u64).unwrap(), -10_250);
        assert!(clock.ticks(0, 100 << 3 | 6).is_err());
    }

    #[test]
    fn a_day_keeps_its_name_in_the_other_calendar() {
        // Each Julian date, and how many days later it is than the Gregorian one of that name.
        for (date, lag) in [("1582-10-04", 10), ("1500-02-28", 9), ("0250-06-01", 0), ("0001-01-01", -2)] {
            assert_eq!(CalendarChange::GregorianToJulian.apply(day(date)), Some(day(date) + lag), "{date}");
            assert_eq!(CalendarChange::JulianToGregorian.apply(day(date) + lag), Some(day(date)), "{date}");
        }
        assert_eq!(CalendarChange::JulianToGregorian.apply(FIRST_GREGORIAN_DAY), Some(day("1582-10-15")));
    }
}
