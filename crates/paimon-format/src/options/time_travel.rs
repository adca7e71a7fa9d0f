//! The options under which an earlier snapshot, or another branch, is read.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value as Json;

use super::{BUCKET_KEY, RawOptions};
use crate::{Error, Result, TableSchema};

/// The options whose value is a list of columns, apart from those under `fields.`.
const COLUMN_LISTS: [&str; 3] =
    ["sequence.field", BUCKET_KEY, "partial-update.remove-record-on-sequence-group"];

impl TableSchema {
    /// This schema with the options of `newest`, as Java reads it, except where those cannot fit.
    ///
    /// Options name columns, and a rename rewrites them. So an option keeps its old form if it names a column that
    /// had another name or did not exist.
    pub fn with_later_options(self, newest: &Self) -> Self {
        let changed = ChangedNames::between(&self, newest);
        let mut options = RawOptions::new();
        for (name, value) in newest.raw_options() {
            if !changed.occur_in(name, value) {
                options.insert(name.clone(), value.clone());
            } else if let Some(old_value) = self.raw_options().get(name) {
                options.insert(name.clone(), old_value.clone());
            }
        }
        for (name, value) in self.raw_options() {
            if changed.occur_in(name, value) {
                options.insert(name.clone(), value.clone());
            }
        }
        self.with_options(options)
    }

    /// A next schema after this one, in which the columns have the names of those of `other`, by position.
    pub fn renamed_like(self, other: &Self) -> Result<Self> {
        let new_names: HashMap<_, _> =
            self.fields.iter().zip(&other.fields).map(|(own, other)| (&own.name, &other.name)).collect();
        if new_names.iter().all(|(old, new)| old == new) {
            return Ok(self);
        }
        let renamed = |name: &String| Json::from(new_names.get(name).map_or(name, |new| *new).as_str());
        let mut json: Json = serde_json::from_str(&self.json).map_err(Error::corrupt)?;
        json["id"] = self.id.saturating_add(1).into();
        for (position, field) in self.fields.iter().enumerate() {
            json["fields"][position]["name"] = renamed(&field.name);
        }
        json["partitionKeys"] = self.partition_keys.iter().map(renamed).collect();
        json["primaryKeys"] = self.primary_keys.iter().map(renamed).collect();

        let next = Self::parse(json.to_string().as_bytes())?.with_options(self.raw_options().clone());
        let changed = ChangedNames::between(&self, &next);
        match self.raw_options().iter().find(|(name, value)| changed.occur_in(name, value)) {
            Some((name, _)) => {
                Err(Error::unsupported(format!("reading a column of the option `{name}` under another name")))
            }
            None => Ok(next),
        }
    }
}

/// The names that do not mean the same column in two schemas.
///
/// Options separate names by dots and commas, which a name may also contain. So each name is kept as its
/// [`words`], and is sought as a series of whole words.
#[derive(Default)]
struct ChangedNames {
    names: HashSet<Vec<String>>,
    word_counts: BTreeSet<usize>,
}

impl ChangedNames {
    fn between(old: &TableSchema, new: &TableSchema) -> Self {
        let mut changed = Self::default();
        for field in old.fields.iter().chain(&new.fields) {
            let id_in = |schema: &TableSchema| schema.field(&field.name).map(|field| field.id);
            if id_in(old) != id_in(new) {
                let name = words(&field.name);
                changed.word_counts.insert(name.len());
                changed.names.insert(name);
            }
        }
        changed
    }

    fn occur_in(&self, option: &str, value: &str) -> bool {
        let words = words(&column_names(option, value));
        let mut candidates = self.word_counts.iter().flat_map(|&count| words.windows(count));
        candidates.any(|candidate| self.names.contains(candidate))
    }
}

/// The part of an option that names columns.
fn column_names(option: &str, value: &str) -> String {
    match option.strip_prefix("fields.") {
        Some(rest) if option.ends_with(".sequence-group") => format!("{rest},{value}"),
        Some(rest) => rest.to_owned(),
        None if COLUMN_LISTS.contains(&option) => value.to_owned(),
        None => String::new(),
    }
}

/// The pieces between dots and commas, without their spaces.
fn words(text: &str) -> Vec<String> {
    text.split(['.', ',']).map(|word| word.replace(' ', "")).collect()
}

#[cfg(test)]
mod tests {
    use crate::testing::{raw_options, schema_of_columns};

    #[test]
    fn options_on_renamed_or_added_columns_keep_their_old_form() {
        let old_options = [("fields.n.aggregate-function", "sum"), ("fields.g.sequence-group", "a")];
        let unfit = [
            ("fields.total.aggregate-function", "sum"),
            ("fields.g.sequence-group", "a, b"),
            ("sequence.field", "b"),
        ];
        let fit = [("ignore-delete", "true"), ("fields.a.ignore-retract", "true")];
        let old = schema_of_columns(&["n", "g", "a"], &old_options);
        let newest = schema_of_columns(&["total", "g", "a", "b"], &[&unfit[..], &fit].concat());

        let read = old.with_later_options(&newest);
        assert_eq!(*read.raw_options(), raw_options(&[&old_options[..], &fit].concat()));
    }

    #[test]
    fn deletion_vectors_are_on_only_if_the_newest_schema_says_so() {
        let on = || schema_of_columns(&["a"], &[("deletion-vectors.enabled", "true")]);
        let off = || schema_of_columns(&["a"], &[]);
        assert!(!on().with_later_options(&off()).options().deletion_vectors);
        assert!(off().with_later_options(&on()).options().deletion_vectors);
    }

    #[test]
    fn a_name_with_a_dot_is_found_only_whole() {
        let fit = ("fields.a.distinct", "true");
        let newest = schema_of_columns(&["a", "a.b"], &[fit, ("fields.a.b.distinct", "true")]);
        let read = schema_of_columns(&["a"], &[]).with_later_options(&newest);
        assert_eq!(*read.raw_options(), raw_options(&[fit]));
    }
}
