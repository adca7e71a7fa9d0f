//! A time zone before 1900, as each of Java's two libraries of time sees it.
//!
//! `java.util`, on which Spark's legacy calendar rests, knows no history before 1900 and applies
//! today's standard offset. `java.time` has the offsets that clocks really had.

use chrono::{DateTime, NaiveDateTime, Offset, TimeZone};
use chrono_tz::Tz;

use crate::calendar::DAY_SECONDS;

/// 1000-01-01, in seconds since 1970 like the next. No offset changed before it.
const BEFORE_ALL_CHANGES: i64 = -30_610_224_000;
/// The first of January and of July 2030. One of them is in standard time.
const WINTER_AND_SUMMER: [i64; 2] = [1_893_456_000, 1_909_094_400];

/// Java's abbreviations, and what they stand for.
const SHORT_NAMES: [(&str, &str); 28] = [
    ("ACT", "Australia/Darwin"),
    ("AET", "Australia/Sydney"),
    ("AGT", "America/Argentina/Buenos_Aires"),
    ("ART", "Africa/Cairo"),
    ("AST", "America/Anchorage"),
    ("BET", "America/Sao_Paulo"),
    ("BST", "Asia/Dhaka"),
    ("CAT", "Africa/Harare"),
    ("CNT", "America/St_Johns"),
    ("CST", "America/Chicago"),
    ("CTT", "Asia/Shanghai"),
    ("EAT", "Africa/Addis_Ababa"),
    ("ECT", "Europe/Paris"),
    ("EST", "GMT-5"),
    ("HST", "GMT-10"),
    ("IET", "America/Indiana/Indianapolis"),
    ("IST", "Asia/Kolkata"),
    ("JST", "Asia/Tokyo"),
    ("MIT", "Pacific/Apia"),
    ("MST", "GMT-7"),
    ("NET", "Asia/Yerevan"),
    ("NST", "Pacific/Auckland"),
    ("PLT", "Asia/Karachi"),
    ("PNT", "America/Phoenix"),
    ("PRT", "America/Puerto_Rico"),
    ("PST", "America/Los_Angeles"),
    ("SST", "Pacific/Guadalcanal"),
    ("VST", "Asia/Ho_Chi_Minh"),
];

/// The time zone of a writer. The default is UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Zone {
    standard_offset: i32,
    /// `None` if the offset has never changed.
    region: Option<Tz>,
}

impl Zone {
    /// The zone that `java.util.TimeZone` finds by this name. It takes any unknown one for UTC, even `+08:00`.
    pub fn named(name: &str) -> Self {
        let name = SHORT_NAMES.iter().find(|(short, _)| *short == name).map_or(name, |(_, full)| full);
        let Ok(region) = name.parse::<Tz>() else {
            return Self { standard_offset: offset_from_gmt(name).unwrap_or(0), region: None };
        };
        let [winter, summer] = WINTER_AND_SUMMER.map(|second| offset_at_instant(region, second));
        Self { standard_offset: winter.min(summer), region: Some(region) }
    }

    /// The seconds by which it is ahead of UTC today, without daylight saving.
    pub(crate) fn standard_offset(self) -> i64 {
        self.standard_offset.into()
    }

    /// The seconds by which it was ahead of UTC when its clocks showed `local`, which is before 1901.
    ///
    /// A time that they showed twice has the later offset, and one that they skipped has the earlier.
    pub(crate) fn offset_at(self, local: i64) -> i64 {
        let Some(region) = self.region else { return self.standard_offset() };
        let local = local.max(BEFORE_ALL_CHANGES);
        let offset = match region.offset_from_local_datetime(&date_time(local)).latest() {
            Some(offset) => offset.fix().local_minus_utc(),
            None => offset_at_instant(region, local - 2 * DAY_SECONDS),
        };
        offset.into()
    }
}

fn offset_at_instant(region: Tz, second: i64) -> i32 {
    region.offset_from_utc_datetime(&date_time(second)).fix().local_minus_utc()
}

fn date_time(second: i64) -> NaiveDateTime {
    DateTime::from_timestamp(second, 0).expect("the year is between 999 and 2030").naive_utc()
}

/// The seconds in a name such as `GMT+8`, `GMT-05:30` or `GMT+0530`.
fn offset_from_gmt(name: &str) -> Option<i32> {
    let (sign, digits) = match name.strip_prefix("GMT")?.split_at_checked(1)? {
        ("+", digits) => (1, digits),
        ("-", digits) => (-1, digits),
        _ => return None,
    };
    let (hours, minutes) = match digits.split_once(':') {
        Some(parts) => parts,
        None if digits.len() > 2 => digits.split_at_checked(digits.len() - 2)?,
        None => (digits, "0"),
    };
    let hours = hours.parse::<u8>().ok().filter(|hours| *hours < 24)?;
    let minutes = minutes.parse::<u8>().ok().filter(|minutes| *minutes < 60)?;
    Some(sign * (i32::from(hours) * 60 + i32::from(minutes)) * 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_read_as_java_reads_them() {
        let cases = [
            ("Etc/UTC", 0),
            ("GMT+05:30", 19_800),
            ("GMT-0530", -19_800),
            ("Etc/GMT+5", -18_000),
            ("+08:00", 0),
            ("Australia/Sydney", 36_000),
            ("Europe/Dublin", 0),
        ];
        for (name, offset) in cases {
            assert_eq!(Zone::named(name).standard_offset(), offset, "{name}");
        }
        for (short, _) in SHORT_NAMES {
            assert_ne!(Zone::named(short), Zone::default(), "{short}");
        }
    }
}
