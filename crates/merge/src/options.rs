//! Typed access to a table's options, spelled as Java Paimon accepts them.

use std::collections::BTreeMap;

use crate::{Error, Result};

/// The options of a table, or those of one of its columns.
pub(crate) struct Options<'a> {
    all: &'a BTreeMap<String, String>,
    prefix: String,
}

impl<'a> Options<'a> {
    pub(crate) fn new(all: &'a BTreeMap<String, String>) -> Self {
        Self { all, prefix: String::new() }
    }

    /// The options under `fields.<column>.`.
    pub(crate) fn of_column(&self, column: &str) -> Self {
        Self { all: self.all, prefix: format!("fields.{column}.") }
    }

    /// Each `fields.<columns>.<key>` option, as its columns and its value.
    pub(crate) fn for_any_columns(&self, key: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.all.iter().filter_map(move |(name, value)| {
            Some((name.strip_prefix("fields.")?.strip_suffix(key)?.strip_suffix('.')?, value.as_str()))
        })
    }

    pub(crate) fn text(&self, key: &str) -> Option<&'a str> {
        self.all.get(&format!("{}{key}", self.prefix)).map(String::as_str)
    }

    pub(crate) fn names(&self, key: &str) -> Vec<String> {
        self.text(key).map(split_names).unwrap_or_default()
    }

    pub(crate) fn flag(&self, key: &str) -> Result<bool> {
        self.choice(key, &[("false", false), ("true", true)])
    }

    /// One of `choices`, in any letter case. The first is the default.
    pub(crate) fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let text = self.text(key).unwrap_or(choices[0].0);
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text));
        found.map(|&(_, choice)| choice).ok_or_else(|| self.refuse(key, text))
    }

    /// An upper bound on a count. As in Java, a negative one admits nothing.
    pub(crate) fn limit(&self, key: &str) -> Result<usize> {
        let Some(text) = self.text(key) else { return Ok(usize::MAX) };
        let limit: i32 = text.parse().map_err(|_| self.refuse(key, text))?;
        Ok(usize::try_from(limit).unwrap_or(0))
    }

    fn refuse(&self, key: &str, text: &str) -> Error {
        Error::unsupported(format!("the option `{}{key}` has the unknown value `{text}`", self.prefix))
    }
}

/// The names in a comma-separated list.
pub(crate) fn split_names(list: &str) -> Vec<String> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect()
}
