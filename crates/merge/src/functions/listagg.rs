//! `listagg`: joins strings.

use std::borrow::Cow;
use std::collections::HashSet;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringViewArray};
use arrow_cast::cast;
use arrow_schema::DataType;

use super::history::{Aggregator, History};
use super::wrong_type;
use crate::Result;

pub(super) fn fold(
    column: &ArrayRef,
    history: &History,
    delimiter: &str,
    distinct: bool,
) -> Result<ArrayRef> {
    let texts = as_text(column)?;
    let mut results = LargeStringBuilder::new();
    history.play(Joiner { texts: &texts, delimiter, distinct }, |text| {
        results.append_option(text);
        Ok(())
    })?;
    Ok(cast(&results.finish(), column.data_type())?)
}

/// A text column of any layout, as views.
pub(super) fn as_text(column: &ArrayRef) -> Result<StringViewArray> {
    match column.data_type() {
        DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View => {
            Ok(cast(column, &DataType::Utf8View)?.as_string_view().clone())
        }
        other => Err(wrong_type(other)),
    }
}

struct Joiner<'a> {
    texts: &'a StringViewArray,
    delimiter: &'a str,
    distinct: bool,
}

impl<'a> Aggregator for Joiner<'a> {
    type Value = Cow<'a, str>;

    fn read(&self, index: usize) -> Option<Self::Value> {
        self.texts.is_valid(index).then(|| self.texts.value(index).into())
    }

    fn add(&mut self, older: Option<Self::Value>, newer: Option<Self::Value>) -> Result<Option<Self::Value>> {
        let Some(newer) = newer.filter(|text| !is_blank(text)) else { return Ok(older) };
        let Some(older) = older.filter(|text| !is_blank(text)) else { return Ok(Some(newer)) };
        let addition = if self.distinct { self.new_tokens(&older, &newer).into() } else { newer };
        if addition.is_empty() {
            return Ok(Some(older));
        }
        Ok(Some((older.into_owned() + self.delimiter + &addition).into()))
    }
}

impl Joiner<'_> {
    /// The tokens of `newer` that `older` lacks, joined.
    fn new_tokens(&self, older: &str, newer: &str) -> String {
        // Java splits at spaces when there is no delimiter.
        let separator = if self.delimiter.is_empty() { " " } else { self.delimiter };
        let mut seen: HashSet<_> = older.split(separator).collect();
        let tokens = newer.split(separator).filter(|token| !is_blank(token) && seen.insert(token));
        tokens.collect::<Vec<_>>().join(self.delimiter)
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
