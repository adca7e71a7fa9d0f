//! The value of `--columns`.

use crate::failure::{Failure, Result};

/// Splits a list at the commas outside double quotes, and trims each name.
///
/// The quotes stay, because they tell the library whether a dot is part of a name.
pub(crate) fn parse(list: &str) -> Result<Vec<&str>> {
    let mut names = Vec::new();
    let mut name_start = 0;
    let mut is_in_quotes = false;
    for (offset, character) in list.char_indices() {
        if character == '"' {
            is_in_quotes = !is_in_quotes;
        } else if character == ',' && !is_in_quotes {
            names.push(list[name_start..offset].trim());
            name_start = offset + 1;
        }
    }
    names.push(list[name_start..].trim());

    if is_in_quotes || names.contains(&"") {
        return Err(Failure::WrongCall("--columns: a name is empty or a quote is not closed".to_owned()));
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_within_quotes_do_not_separate() {
        let names = parse(r#"a, b.c ,"x, y"," p"."q"",r","""#).unwrap();
        assert_eq!(names, ["a", "b.c", r#""x, y""#, r#"" p"."q"",r""#, r#""""#]);
    }

    #[test]
    fn an_empty_name_or_an_open_quote_is_refused() {
        for list in ["", "a,,b", "a, ", "\"a"] {
            assert!(parse(list).is_err(), "{list}");
        }
    }
}
