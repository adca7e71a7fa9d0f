//! Dates and times as text.

use chrono::{DateTime, NaiveDate, NaiveTime, Timelike};

pub(crate) const NANOS_PER_SECOND: i128 = 1_000_000_000;
pub(crate) const NANOS_PER_DAY: i128 = 86_400 * NANOS_PER_SECOND;

/// Days since 1970-01-01.
pub(crate) fn parse_date(text: &str) -> Option<i32> {
    let date = NaiveDate::parse_from_str(text, "%Y-%m-%d").ok()?;
    (date - DateTime::UNIX_EPOCH.date_naive()).num_days().try_into().ok()
}

/// Nanoseconds since midnight. Finer digits are refused, because dropping them would be rounding.
pub(crate) fn parse_time(text: &str) -> Option<i64> {
    let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
    if fraction.trim_end_matches('0').len() > 9 {
        return None;
    }
    let time = NaiveTime::parse_from_str(text, "%H:%M:%S%.f")
        .or_else(|_| NaiveTime::parse_from_str(text, "%H:%M"))
        .ok()?;
    let seconds = i64::from(time.num_seconds_from_midnight());
    Some(seconds * NANOS_PER_SECOND as i64 + i64::from(time.nanosecond()))
}

/// Nanoseconds since 1970-01-01 00:00:00, from a date with an optional time and UTC offset.
pub(crate) fn parse_timestamp(text: &str) -> Option<i128> {
    let (date, time) = text.split_once([' ', 'T']).unwrap_or((text, "00:00"));
    let (time, offset) = time.split_at(time.find(['Z', '+', '-']).unwrap_or(time.len()));
    let midnight = i128::from(parse_date(date)?) * NANOS_PER_DAY;
    let since_midnight = parse_time(time.trim_end())? - parse_offset(offset)?;
    Some(midnight + i128::from(since_midnight))
}

/// Nanoseconds ahead of UTC, from text such as `Z`, `-02` or `+01:30`.
fn parse_offset(text: &str) -> Option<i64> {
    if matches!(text, "" | "Z") {
        return Some(0);
    }
    let clock = text.strip_prefix(['+', '-'])?;
    let nanos = parse_time(clock).or_else(|| parse_time(&format!("{clock}:00")))?;
    Some(if text.starts_with('-') { -nanos } else { nanos })
}

/// The inverse of [`parse_timestamp`], or a count of nanoseconds beyond the calendar's range.
pub(crate) fn format_timestamp(nanos: i128, pattern: &str) -> String {
    let fraction = nanos.rem_euclid(NANOS_PER_SECOND) as u32;
    if let Ok(seconds) = i64::try_from(nanos.div_euclid(NANOS_PER_SECOND))
        && let Some(instant) = DateTime::from_timestamp(seconds, fraction)
    {
        return instant.format(pattern).to_string();
    }
    format!("{nanos} ns")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn timestamps_parse_exactly_or_not_at_all() {
        assert_eq!(parse_timestamp("1970-01-02"), Some(NANOS_PER_DAY));
        assert_eq!(parse_timestamp("1969-12-31 23:59:59.999999999"), Some(-1));
        assert_eq!(parse_timestamp("1970-01-01T01:30:00+01:30"), Some(0));
        assert_eq!(parse_timestamp("1969-12-31 22:00:00-02"), Some(0));
        assert_eq!(parse_timestamp("1970-01-01 00:00:00.0000000001"), None);
        assert_eq!(parse_timestamp("1970-02-30"), None);
    }
}
