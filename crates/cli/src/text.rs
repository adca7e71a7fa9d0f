//! Text from files and for terminals.

use std::borrow::Cow;
use std::path::Path;

use unicode_width::UnicodeWidthStr;

use crate::failure::{Failure, Result};

/// Reads UTF-8, or UTF-16 with a byte order mark, as Windows tools save it.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|error| Failure::at(path, error))?;
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
        (units, []) => {
            char::decode_utf16(units.iter().copied().map(unit)).collect::<Result<String, _>>().ok()
        }
        _ => None,
    };
    let text = match &bytes[..] {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    };
    text.ok_or_else(|| Failure::WrongCall(format!("{}: not UTF-8 or UTF-16 text", path.display())))
}

/// Whether a terminal would act on the character, or reorder its neighbours, rather than show it.
pub(crate) fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// The text on one line, with control characters spelled out.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let spelled = text
        .chars()
        .map(|next| if is_control(next) { next.escape_default().to_string() } else { next.into() });
    spelled.collect::<String>().into()
}

/// Columns wider than this do not push the others aside; their long cells stick out instead.
const MAX_PADDED_WIDTH: usize = 64;

/// Column widths and alignment for rows of printable cells.
pub(crate) struct Grid {
    /// The width of each column, and whether it is aligned to the right.
    columns: Vec<(usize, bool)>,
}

impl Grid {
    pub(crate) fn fitting(rows: &[Vec<String>], is_right_aligned: impl Fn(usize) -> bool) -> Self {
        let width = |column: usize| {
            rows.iter().map(|row| row[column].width()).max().unwrap_or(0).min(MAX_PADDED_WIDTH)
        };
        Self {
            columns: (0..rows.first().map_or(0, Vec::len))
                .map(|column| (width(column), is_right_aligned(column)))
                .collect(),
        }
    }

    pub(crate) fn line(&self, cells: &[String], separator: &str) -> String {
        let padded = cells.iter().zip(&self.columns).enumerate().map(
            |(column, (cell, &(width, is_right_aligned)))| {
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                match is_right_aligned {
                    true => padding + cell,
                    false if column + 1 == cells.len() => cell.clone(),
                    false => cell.clone() + &padding,
                }
            },
        );
        padded.collect::<Vec<_>>().join(separator)
    }

    pub(crate) fn rule(&self) -> String {
        self.columns.iter().map(|&(width, _)| "─".repeat(width)).collect::<Vec<_>>().join("─┼─")
    }
}

/// A byte count with about three digits.
pub(crate) fn size(bytes: u64) -> String {
    match bytes {
        ..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// A count with its thousands separated.
pub(crate) fn count(number: u64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", count(number / 1000), number % 1000) }
}

pub(crate) fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// Reads a size such as `4096`, `64MiB`, `1.5G` or `200 kB`. A bare `K`, `M` or `G` counts in 1,024s.
pub(crate) fn parse_size(text: &str) -> Result<u64, String> {
    let (number, unit) = text.split_at(text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len()));
    let unit = unit.trim().to_lowercase();
    let power = unit.chars().next().and_then(|prefix| "bkmgt".find(prefix)).unwrap_or(0);
    let base: Option<f64> = match unit.get(usize::from(power > 0)..) {
        Some("b") => Some(1000.0),
        Some("") => Some(1024.0),
        Some("i" | "ib") if power > 0 => Some(1024.0),
        _ => None,
    };
    let bytes =
        base.zip(number.trim().parse::<f64>().ok()).map(|(base, number)| number * base.powi(power as i32));
    let bytes = bytes.filter(|bytes| (0.0..=i64::MAX as f64).contains(bytes));
    bytes.map(|bytes| bytes as u64).ok_or_else(|| "expected a size such as 4096, 500kB or 64MiB".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_have_decimal_or_binary_units() {
        let sizes = ["0", "12B", "64MiB", "1.5k", "200 kB", "2GB"].map(|text| parse_size(text).unwrap());
        assert_eq!(sizes, [0, 12, 64 << 20, 1536, 200_000, 2_000_000_000]);
        assert!(
            ["", "-1", "MiB", "3 cats", "1e99", "nan", "5é"].iter().all(|text| parse_size(text).is_err())
        );
    }
}
