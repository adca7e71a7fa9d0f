//! `listagg`: joins strings.

use std::borrow::Cow;
use std::collections::HashSet;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringViewArray};
use arrow_cast::cast;
use arrow_schema::DataType;
use pagehop_base::{Error, Result};

use super::history::{Aggregator, History};
use super::wrong_type;

pub(super) fn fold(
    column: &ArrayRef,
    history: &History,
    delimiter: &str,
    distinct: bool,
) -> Result<ArrayRef> {
    let texts = as_text(column)?;
    let mut results = LargeStringBuilder::new();
    history.replay(Joiner { texts: &texts, delimiter, distinct }, |joined| {
        results.append_option(joined.map(|joined| joined.text));
        Ok(())
    })?;
    cast(&results.finish(), column.data_type()).map_err(Error::from_arrow)
}

/// A text column of any layout, as views.
pub(super) fn as_text(column: &ArrayRef) -> Result<StringViewArray> {
    match column.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            let views = cast(column, &DataType::Utf8View).map_err(Error::from_arrow)?;
            Ok(views.as_string_view().clone())
        }
        other => Err(wrong_type(other)),
    }
}

struct Joiner<'a> {
    texts: &'a StringViewArray,
    delimiter: &'a str,
    distinct: bool,
}

/// One text, or several that have been joined.
struct Joined<'a> {
    text: Cow<'a, str>,
    /// Only under `distinct`, and once something has been added.
    tokens: Option<Box<Tokens>>,
}

/// The tokens of a text that grows at its end. They are kept, so that an add does not split the whole text again.
#[derive(Default)]
struct Tokens {
    /// Those that a separator follows. The last token is not among them, since it may still grow.
    closed: HashSet<String>,
    /// Where the last token starts, in bytes.
    last_start: usize,
}

impl Tokens {
    /// Takes in what `text` has gained since the previous call, and returns its last token.
    fn catch_up<'t>(&mut self, text: &'t str, separator: &str) -> &'t str {
        while let Some((token, _)) = text[self.last_start..].split_once(separator) {
            self.closed.insert(token.to_owned());
            self.last_start += token.len() + separator.len();
        }
        &text[self.last_start..]
    }
}

impl<'a> Aggregator for Joiner<'a> {
    type Value = Joined<'a>;

    fn read(&self, index: usize) -> Option<Joined<'a>> {
        if self.texts.is_null(index) {
            return None;
        }
        Some(Joined { text: Cow::Borrowed(self.texts.value(index)), tokens: None })
    }

    fn add(&mut self, older: Option<Joined<'a>>, newer: Option<Joined<'a>>) -> Result<Option<Joined<'a>>> {
        let Some(newer) = newer.filter(|newer| !is_blank(&newer.text)) else {
            return Ok(older);
        };
        let Some(mut joined) = older.filter(|older| !is_blank(&older.text)) else {
            return Ok(Some(newer));
        };
        let addition =
            if self.distinct { Cow::Owned(self.new_tokens(&mut joined, &newer.text)) } else { newer.text };
        if !addition.is_empty() {
            let text = joined.text.to_mut();
            text.push_str(self.delimiter);
            text.push_str(&addition);
        }
        Ok(Some(joined))
    }
}

impl Joiner<'_> {
    /// The tokens of `newer` that `older` lacks, each once, joined.
    fn new_tokens(&self, older: &mut Joined, newer: &str) -> String {
        // Java splits at spaces when there is no delimiter.
        let separator = if self.delimiter.is_empty() { " " } else { self.delimiter };
        let known = older.tokens.get_or_insert_default();
        let mut seen = HashSet::from([known.catch_up(&older.text, separator)]);
        let mut tokens = Vec::new();
        for token in newer.split(separator) {
            if !is_blank(token) && !known.closed.contains(token) && seen.insert(token) {
                tokens.push(token);
            }
        }
        tokens.join(self.delimiter)
    }
}

/// Java's white space differs from Unicode's in a few characters.
fn is_blank(text: &str) -> bool {
    text.chars().all(|character| match character {
        '\u{1c}'..='\u{1f}' => true,
        '\u{85}' | '\u{a0}' | '\u{2007}' | '\u{202f}' => false,
        _ => character.is_whitespace(),
    })
}
