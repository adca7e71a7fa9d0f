//! Splits SQL text into words, literals and symbols, and drops white space and comments.

use super::Result;
use crate::PredicateError;

/// Symbols of several characters, the longest first. Those that the grammar has no use for are
/// listed so that an error quotes them whole.
const LONG_SYMBOLS: [&str; 15] =
    ["<=>", "->>", "==", "!=", "<>", "<=", ">=", "=>", "->", "<@", "<<", ">>", "||", "&&", "::"];

#[derive(Debug, PartialEq)]
pub(super) enum Kind {
    /// A keyword, or a name without quotes.
    Word,
    /// A name in double quotes or backticks, without them.
    QuotedName(String),
    /// A string in single quotes, without them.
    String(String),
    /// The digits of `X'00FF'` or `0x00FF`, not yet checked.
    Hex(String),
    /// A number without its sign.
    Number,
    /// An operator, punctuation, or anything else.
    Symbol,
    /// What follows the last token.
    End,
}

#[derive(Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    /// The token as it was written.
    pub(super) text: &'a str,
    /// Where it starts in the SQL text, in bytes.
    pub(super) offset: usize,
}

/// All tokens of the text. The last is [`Kind::End`].
pub(super) fn tokenize(sql: &str) -> Result<Vec<Token<'_>>> {
    let mut tokens = Vec::new();
    let mut tokenizer = Tokenizer { sql, offset: 0, is_in_comment: false };
    tokenizer.read_all(&mut tokens)?;
    tokens.push(Token { kind: Kind::End, text: "", offset: sql.len() });
    Ok(tokens)
}

/// The line and the column of a byte offset. Both count from 1, and columns count characters.
pub(super) fn line_and_column(sql: &str, offset: usize) -> (usize, usize) {
    let before = &sql[..offset];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = before.matches('\n').count() + 1;
    let column = before[line_start..].chars().count() + 1;
    (line, column)
}

struct Tokenizer<'a> {
    sql: &'a str,
    /// Of the next character, in bytes.
    offset: usize,
    /// Whether this reads the inside of a `/*! ... */` comment.
    is_in_comment: bool,
}

impl<'a> Tokenizer<'a> {
    fn read_all(&mut self, tokens: &mut Vec<Token<'a>>) -> Result<()> {
        while let Some(first) = self.rest().chars().next() {
            let start = self.offset;
            if first.is_whitespace() {
                self.skip_while(char::is_whitespace);
            } else if self.skip("--") {
                self.skip_while(|next| next != '\n');
            } else if self.skip("/*") {
                self.block_comment(tokens)?;
            } else {
                let kind = self.token(first)?;
                tokens.push(Token { kind, text: &self.sql[start..self.offset], offset: start });
            }
        }
        Ok(())
    }

    fn token(&mut self, first: char) -> Result<Kind> {
        let second = self.rest().chars().nth(1);
        match (first, second) {
            ('\'', _) => Ok(Kind::String(self.quoted(first)?)),
            ('"' | '`', _) => Ok(Kind::QuotedName(self.quoted(first)?)),
            ('x' | 'X', Some('\'')) => {
                self.skip_char();
                Ok(Kind::Hex(without_escapes(&self.quoted('\'')?)))
            }
            ('0', Some('x')) => {
                self.skip("0x");
                Ok(Kind::Hex(self.skip_while(|next| next.is_ascii_hexdigit()).to_owned()))
            }
            ('0'..='9', _) | ('.', Some('0'..='9')) => Ok(self.number()),
            ('#' | '@', _) => Ok(self.word_with_sigil()),
            _ if first.is_alphabetic() || first == '_' => {
                self.skip_while(is_word_part);
                Ok(Kind::Word)
            }
            _ => Ok(self.symbol()),
        }
    }

    /// Reads from an opening quote to its closing one. A doubled quote stands for itself.
    fn quoted(&mut self, quote: char) -> Result<String> {
        let start = self.offset;
        let mut value = String::new();
        self.skip_char();
        loop {
            value.push_str(self.skip_while(|next| next != quote));
            if self.skip_char().is_none() {
                if quote == '\'' {
                    return Err(self.error("Unterminated string literal", start));
                }
                return Err(self.error(&format!("Expected close delimiter '{quote}' before EOF."), start));
            }
            if !self.rest().starts_with(quote) {
                return Ok(value);
            }
            self.skip_char();
            value.push(quote);
        }
    }

    /// Reads `1`, `1.`, `.5` or `1.5e-3`.
    fn number(&mut self) -> Kind {
        self.skip_digits();
        if self.skip(".") {
            self.skip_digits();
        }

        // Without digits after it, an `e` starts the next word.
        let mantissa_end = self.offset;
        if self.skip_any(&["e+", "E+", "e-", "E-", "e", "E"]) && self.skip_digits().is_empty() {
            self.offset = mantissa_end;
        }

        // Hive's `1L` is not supported, and is refused as a whole.
        if self.skip("L") { Kind::Symbol } else { Kind::Number }
    }

    /// Reads a name such as `@timestamp` or `#count`, whose first character after the sigil may be
    /// any that does not make an operator of PostgreSQL.
    fn word_with_sigil(&mut self) -> Kind {
        let operator_endings: &[char] = if self.skip("@@") {
            &[' ']
        } else if self.skip("@") {
            &[' ', '>', '?', '\'', '"', '`']
        } else {
            self.skip("#");
            &[' ', '>', '-']
        };
        if self.rest().is_empty() || self.rest().starts_with(operator_endings) {
            return Kind::Symbol;
        }
        self.skip_char();
        self.skip_while(is_word_part);
        Kind::Word
    }

    fn symbol(&mut self) -> Kind {
        if self.skip("$") {
            // A placeholder, such as `$1`.
            self.skip_while(is_word_part);
        } else if !self.skip_any(&LONG_SYMBOLS) {
            self.skip_char();
        }
        Kind::Symbol
    }

    /// Passes over a comment whose `/*` has been read. Comments nest.
    ///
    /// As in MySQL, the text of `/*! ... */` does count, but for a version number at its start.
    fn block_comment(&mut self, tokens: &mut Vec<Token<'a>>) -> Result<()> {
        let body_start = self.offset;
        let mut depth = 1_usize;
        while depth > 0 {
            if self.skip("/*") {
                depth += 1;
            } else if self.skip("*/") {
                depth -= 1;
            } else if self.skip_char().is_none() {
                return Err(self.error("Unexpected EOF while in a multi-line comment", self.offset));
            }
        }

        let body_end = self.offset - "*/".len();
        let mut body = Tokenizer { sql: &self.sql[..body_end], offset: body_start, is_in_comment: true };
        if !self.is_in_comment && body.skip("!") {
            body.skip_digits();
            body.read_all(tokens)?;
        }
        Ok(())
    }

    fn rest(&self) -> &'a str {
        &self.sql[self.offset..]
    }

    /// Passes over `text` if it comes next, and says whether it did.
    fn skip(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text);
        if is_next {
            self.offset += text.len();
        }
        is_next
    }

    /// Passes over the first of `texts` that comes next, if any does.
    fn skip_any(&mut self, texts: &[&str]) -> bool {
        texts.iter().any(|text| self.skip(text))
    }

    fn skip_char(&mut self) -> Option<char> {
        let next = self.rest().chars().next()?;
        self.offset += next.len_utf8();
        Some(next)
    }

    /// Returns what it has passed over.
    fn skip_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let len = rest.find(|next| !belongs(next)).unwrap_or(rest.len());
        self.offset += len;
        &rest[..len]
    }

    fn skip_digits(&mut self) -> &'a str {
        self.skip_while(|next| next.is_ascii_digit())
    }

    fn error(&self, message: &str, offset: usize) -> PredicateError {
        let (line, column) = line_and_column(self.sql, offset);
        PredicateError::Syntax(format!("{message} at Line: {line}, Column: {column}"))
    }
}

fn is_word_part(character: char) -> bool {
    character.is_alphabetic() || character.is_ascii_digit() || matches!(character, '_' | '@' | '#' | '$')
}

/// In `X'\41'` the backslash means nothing. One that makes a control character, as in `\0`, is kept,
/// so that the string is refused.
fn without_escapes(hex: &str) -> String {
    let mut digits = String::new();
    let mut characters = hex.chars().peekable();
    while let Some(character) = characters.next() {
        let precedes_digit = matches!(characters.peek(), Some('1'..='9' | 'c'..='e' | 'A'..='F'));
        if character != '\\' || !precedes_digit {
            digits.push(character);
        }
    }
    digits
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(sql: &str) -> Vec<&str> {
        let mut tokens = tokenize(sql).unwrap();
        assert_eq!(tokens.pop().unwrap().kind, Kind::End);
        tokens.iter().map(|token| token.text).collect()
    }

    fn first_kind(sql: &str) -> Kind {
        tokenize(sql).unwrap().remove(0).kind
    }

    fn error(sql: &str) -> String {
        tokenize(sql).unwrap_err().to_string()
    }

    #[test]
    fn tokens_need_no_space_between_them() {
        assert_eq!(
            texts("a.b<=-1AND(c<>'x')"),
            ["a", ".", "b", "<=", "-", "1", "AND", "(", "c", "<>", "'x'", ")"]
        );
    }

    #[test]
    fn names_may_be_in_any_alphabet_or_start_with_a_sigil() {
        for name in ["größe", "名前", "_a1$", "@timestamp", "@@a", "#1", "x", "e1"] {
            assert_eq!(texts(name), [name]);
            assert_eq!(first_kind(name), Kind::Word, "{name}");
        }
        assert_eq!(first_kind("@ a"), Kind::Symbol);
        assert_eq!(texts("a\u{a0}\r\n\tb"), ["a", "b"]);
    }

    #[test]
    fn quotes_are_escaped_by_doubling_alone() {
        assert_eq!(first_kind(r"'it''s\'"), Kind::String(r"it's\".to_owned()));
        assert_eq!(first_kind(r#""a""b`""#), Kind::QuotedName("a\"b`".to_owned()));
        assert_eq!(first_kind("`a``-- b`"), Kind::QuotedName("a`-- b".to_owned()));
        assert_eq!(first_kind("''"), Kind::String(String::new()));
    }

    #[test]
    fn numbers_have_an_optional_fraction_and_exponent() {
        for number in ["007", "1.", ".5", "1.5e-3", "1.E+3", "2e10"] {
            assert_eq!(texts(number), [number]);
            assert_eq!(first_kind(number), Kind::Number, "{number}");
        }
        assert_eq!(texts("1e+"), ["1", "e", "+"]);
        assert_eq!(first_kind("1L"), Kind::Symbol);
    }

    #[test]
    fn hexadecimal_strings_have_two_spellings() {
        for hex in ["X'41fF'", "x'41fF'", "0x41fF", r"X'\41fF'"] {
            assert_eq!(first_kind(hex), Kind::Hex("41fF".to_owned()), "{hex}");
        }
    }

    #[test]
    fn comments_are_dropped_unless_mysql_would_run_them() {
        assert_eq!(texts("a -- b\n/* c /* d */ e */f--"), ["a", "f"]);
        assert_eq!(texts("a /*!50100 b /*! c */ */ d"), ["a", "b", "d"]);
    }

    #[test]
    fn what_is_left_open_is_an_error_with_its_place() {
        assert!(error("a\n é = 'b").ends_with("Unterminated string literal at Line: 2, Column: 6"));
        assert!(error("`a").ends_with("Expected close delimiter '`' before EOF. at Line: 1, Column: 1"));
        assert!(error("/* /* */").ends_with("multi-line comment at Line: 1, Column: 9"));
    }
}
