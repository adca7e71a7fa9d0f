//! Sizes, counts and shares, as people read and type them.

use bytesize::{ByteSize, GB, TB, Unit};

/// A byte count in B, kB, MB or GB.
pub(crate) fn size(bytes: u64) -> String {
    // Scripts that read our reports know no unit beyond GB.
    if bytes >= TB {
        return format!("{:.1} GB", bytes as f64 / GB as f64);
    }
    ByteSize(bytes).display().si().to_string()
}

/// A count with its thousands separated.
pub(crate) fn count(number: u64) -> String {
    if number < 1000 {
        return number.to_string();
    }
    format!("{},{:03}", count(number / 1000), number % 1000)
}

pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Reads a size such as `4096`, `64MiB`, `1.5G` or `200 kB`.
pub(crate) fn parse_size(text: &str) -> Result<u64, &'static str> {
    const EXPECTED: &str = "expected a size such as 4096, 500kB or 64MiB";
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number: f64 = number.trim().parse().map_err(|_| EXPECTED)?;
    let unit = match unit.trim() {
        "" => Ok(Unit::Byte),
        // A bare `K`, `M` or `G` counts in 1,024s, as it does for `dd` and the JVM.
        prefix if !prefix.ends_with(['b', 'B', 'i', 'I']) => format!("{prefix}iB").parse(),
        unit => unit.parse(),
    };
    let bytes = number * unit.map_err(|_| EXPECTED)?;
    if !(0.0..=i64::MAX as f64).contains(&bytes) {
        return Err(EXPECTED);
    }
    Ok(bytes as u64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_have_decimal_or_binary_units() {
        for (text, bytes) in [
            ("0", 0),
            ("12B", 12),
            (" +7.9 ", 7),
            ("1.5k", 1536),
            (".5G", 1 << 29),
            ("1t", 1 << 40),
            ("64Mi", 64 << 20),
            ("64MiB", 64 << 20),
            ("3kib", 3 << 10),
            ("200 kB", 200_000),
            ("2GB", 2_000_000_000),
            ("2tb ", 2_000_000_000_000),
        ] {
            assert_eq!(parse_size(text), Ok(bytes), "{text}");
        }
    }

    #[test]
    fn other_text_is_no_size() {
        for text in ["", "-1", "MiB", "3 cats", "1e99", "nan", "5é", "5iB", "99999999T"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_are_shown_in_decimal_units_up_to_gigabytes() {
        for (bytes, text) in [
            (999, "999 B"),
            (1000, "1.0 kB"),
            (999_999, "1000.0 kB"),
            (1_000_000, "1.0 MB"),
            (1_260_000_000, "1.3 GB"),
            (2_000_000_000_000, "2000.0 GB"),
        ] {
            assert_eq!(size(bytes), text);
        }
    }
}
