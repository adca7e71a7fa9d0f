//! Where SQL text leaves room for parameters.

use super::Result;
use super::tokens::{Kind, tokenize};
use crate::PredicateError;

/// `sql` cut at its placeholders, which are `?`, `$name`, `$1` and `:name` outside quotes and comments.
///
/// Text and placeholders alternate, and the first and the last piece are text.
pub fn split_at_placeholders(sql: &str) -> Result<Vec<&str>> {
    let tokens = tokenize(sql)?;
    let mut pieces = Vec::new();
    let mut text_start = 0;
    let mut previous_end = 0;
    for (index, token) in tokens.iter().enumerate() {
        // The text of such a comment counts, and a value with `*/` in it would end the comment.
        if sql[previous_end..token.offset].contains("/*!") {
            return Err(PredicateError::Syntax("parameters cannot be used beside a /*! comment".to_owned()));
        }
        previous_end = token.offset + token.text.len();
        if token.kind != Kind::Symbol {
            continue;
        }
        // The last token is the end, so one follows a symbol.
        let next = &tokens[index + 1];
        let end = match token.text {
            ":" if next.kind == Kind::Word && next.offset == previous_end => next.offset + next.text.len(),
            text if text == "?" || text.starts_with('$') => previous_end,
            _ => continue,
        };
        pieces.push(&sql[text_start..token.offset]);
        pieces.push(&sql[token.offset..end]);
        text_start = end;
    }
    pieces.push(&sql[text_start..]);
    Ok(pieces)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_and_comments_hide_placeholders() {
        let pieces = split_at_placeholders(r#""?"=? AND b='?'/* /* */ ? */OR c IN(:größe,$2)--?"#).unwrap();
        assert_eq!(pieces, [r#""?"="#, "?", " AND b='?'/* /* */ ? */OR c IN(", ":größe", ",", "$2", ")--?"]);
        assert!(split_at_placeholders("a = 1 /*! AND b = ? */").is_err());
    }
}
