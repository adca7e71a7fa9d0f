//! Lists of row positions, as people type and save them.

use std::ops::Range;

/// An error quotes no more of a mistake than this many characters.
const QUOTED_CHARACTERS: usize = 60;

/// Parses ranges (`10..20`, `10..=19`, `10..`, `..20`) and single positions, separated by commas,
/// semicolons, spaces or line ends. `#` starts a comment.
pub(crate) fn parse(text: &str) -> Result<Vec<Range<u64>>, String> {
    let mut ranges = Vec::new();
    let text = text.replace("\r\n", "\n");
    for (index, line) in text.split(['\n', '\r']).enumerate() {
        let before_comment = line.split('#').next().unwrap_or_default();
        for cell in before_comment.split([',', ';']) {
            for item in tidy(cell).split_whitespace() {
                match parse_item(item) {
                    Ok(range) => ranges.push(range),
                    Err(cause) => {
                        let quoted: String = item.chars().take(QUOTED_CHARACTERS).collect();
                        return Err(format!("line {}: {quoted:?} {cause}", index + 1));
                    }
                }
            }
        }
    }
    Ok(ranges)
}

/// Removes the spaces within ranges, so that those which are left separate items.
fn tidy(cell: &str) -> String {
    // Spreadsheets quote cells, and files that were concatenated have a byte order mark where each began.
    let cell = cell.replace(['"', '\u{FEFF}'], " ");
    let ends: Vec<&str> = cell.split("..").map(str::trim).collect();
    ends.join("..").replace("..= ", "..=")
}

fn parse_item(item: &str) -> Result<Range<u64>, &'static str> {
    let Some((before_dots, after_dots)) = item.split_once("..") else {
        let row = parse_position(item)?;
        return Ok(row..row.saturating_add(1));
    };
    let start = if before_dots.is_empty() { 0 } else { parse_position(before_dots)? };
    let end = if let Some(last) = after_dots.strip_prefix('=') {
        parse_position(last)?.saturating_add(1)
    } else if after_dots.is_empty() && !before_dots.is_empty() {
        u64::MAX
    } else {
        parse_position(after_dots)?
    };
    if end < start {
        return Err("ends before it starts");
    }
    Ok(start..end)
}

fn parse_position(text: &str) -> Result<u64, &'static str> {
    text.parse().map_err(|_| "is not a row position or a range such as 10..20")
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
