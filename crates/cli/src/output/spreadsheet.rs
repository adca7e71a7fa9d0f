//! What a spreadsheet makes of a cell of text, whether or not that is in quotes.

/// In front of a cell, this keeps it text.
pub(super) const TEXT_MARK: char = '\'';

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
/// The letters that may follow a digit in a number, a time or a date.
const SUFFIXES: [&str; 10] = ["e", "a", "p", "am", "pm", "t", "z", "年", "月", "日"];

/// Whether a spreadsheet may run it.
pub(super) fn is_formula(text: &str) -> bool {
    // An import may drop leading blanks, and may take full-width signs for the usual ones.
    let visible = text.trim_start_matches(|next: char| next.is_whitespace() || next.is_control());
    text.starts_with(['\t', '\r']) || visible.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
}

/// Whether it would not stay the text that it is. Text that begins with the mark gets one more, so that taking
/// one off always gives the value.
pub(super) fn needs_mark(text: &str) -> bool {
    let trimmed = text.trim();
    let is_boolean = trimmed.eq_ignore_ascii_case("true") || trimmed.eq_ignore_ascii_case("false");
    is_formula(text)
        || text.starts_with(TEXT_MARK)
        || is_boolean
        || is_error(trimmed)
        || is_number_or_date(trimmed)
}

/// Such as `#N/A`, `#REF!` and `#NAME?`.
fn is_error(text: &str) -> bool {
    text.eq_ignore_ascii_case("#N/A") || (text.starts_with('#') && text.ends_with(['!', '?']))
}

/// Such as `007`, `1E5`, `$5`, `1/2`, `9:30 pm` and `SEPT2`. Spreadsheets differ, so this errs towards yes.
fn is_number_or_date(text: &str) -> bool {
    let begins_with_letter = text.starts_with(char::is_alphabetic);
    let is_suffix = |word: &str| SUFFIXES.iter().any(|suffix| word.eq_ignore_ascii_case(suffix));
    let mut words = text.split(|next: char| !next.is_alphabetic()).filter(|word| !word.is_empty());
    let starts_well = !begins_with_letter || words.next().is_some_and(is_month);
    starts_well && words.all(|word| is_month(word) || is_suffix(word)) && text.contains(char::is_numeric)
}

fn is_month(word: &str) -> bool {
    let begins = |month: &&str| month.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    word.len() >= 3 && MONTHS.iter().any(begins)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_are_found_behind_blanks_and_in_full_width() {
        for text in ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", "\rx", " =1", "\n=1", "\0=1", "＝1"] {
            assert!(is_formula(text) && needs_mark(text), "{text:?}");
        }
    }

    #[test]
    fn text_that_would_become_another_value_is_marked() {
        let numbers = ["007", " 1 ", "1E5", "1,000.5", "$5", "(5)", "5%", "1/2"];
        let dates = ["1-2", "2026-05-01T12:00:00Z", "9:30 pm", "SEPT2", "March 1", "1-dec", "2026年5月1日"];
        for text in [&numbers[..], &dates, &["TRUE", "false", "#N/A", "#DIV/0!", "'x"]].concat() {
            assert!(needs_mark(text) && !is_formula(text), "{text:?}");
        }
    }

    #[test]
    fn other_text_is_left_alone() {
        for text in ["", " ", "a=b", "May", "a1", "e5", "row 7", "5 cats", "#tag", "it's", "é1"] {
            assert!(!needs_mark(text), "{text:?}");
        }
    }
}
