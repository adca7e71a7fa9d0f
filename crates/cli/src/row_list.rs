//! Lists of row positions, as people type and save them.

use std::ops::Range;

/// Parses ranges (`10..20`, `10..=19`, `10..`, `..20`) and single positions, separated by commas,
/// semicolons, spaces or line ends. `#` starts a comment.
pub(crate) fn parse(text: &str) -> Result<Vec<Range<u64>>, String> {
    let mut ranges = Vec::new();
    let text = text.replace("\r\n", "\n");
    for (index, line) in text.split(['\n', '\r']).enumerate() {
        let line = line.split('#').next().unwrap_or_default();
        // Spreadsheets quote cells, and joined files carry a byte order mark at each seam.
        for cell in line.split([',', ';']).map(|cell| cell.replace(['"', '\u{FEFF}'], " ")) {
            let cell = cell.split("..").map(str::trim).collect::<Vec<_>>().join("..").replace("..= ", "..=");
            for item in cell.split_whitespace() {
                ranges.push(range(item).map_err(|cause| {
                    format!("line {}: {:?} {cause}", index + 1, item.chars().take(60).collect::<String>())
                })?);
            }
        }
    }
    Ok(ranges)
}

fn range(item: &str) -> Result<Range<u64>, &'static str> {
    let number =
        |text: &str| text.parse::<u64>().map_err(|_| "is not a row position or a range such as 10..20");
    let range = match item.split_once("..") {
        None => number(item).map(|row| row..row.saturating_add(1))?,
        Some((start, end)) => {
            let end = match end.strip_prefix('=') {
                Some(last) => number(last)?.saturating_add(1),
                None if end.is_empty() && !start.is_empty() => u64::MAX,
                None => number(end)?,
            };
            (if start.is_empty() { 0 } else { number(start)? })..end
        }
    };
    if range.start <= range.end { Ok(range) } else { Err("ends before it starts") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_are_taken_as_people_save_them() {
        let saved = "\u{FEFF}500\r\n 10 .. 20 ,\t7 8;\"3..=4\"\r\n\r\n# tail\r90..,..2\n";
        assert_eq!(parse(saved).unwrap(), [500..501, 10..20, 7..8, 8..9, 3..5, 90..u64::MAX, 0..2]);
        assert_eq!(parse("").unwrap(), []);
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        assert_eq!(parse("1\r\n20..10").unwrap_err(), "line 2: \"20..10\" ends before it starts");
        for bad in ["-1", "1-5", "1.5", "1..2..3", "..", "row"] {
            assert!(parse(bad).unwrap_err().contains("not a row position"), "{bad}");
        }
    }
}
