//! Converts a [`Query`] and a [`Share`] to and from the forms that splits store.

use std::collections::BTreeSet;

use arrow_schema::TimeUnit;
use pagehop_base::{ArrowTypes, Error, Result, Strings};

use super::frozen;
use super::predicate::{column_from_path, read_filter, requirement, write_filter};
use crate::{Blobs, Projection, Query, Share};

impl frozen::Query {
    /// All that a query may [require](Self::required).
    pub const UNDERSTOOD: &[&str] = &["blobs", "compare_columns", "in_tuples", "like", "unknown"];

    /// What a reader must understand to read it.
    pub fn required(&self) -> Vec<&'static str> {
        let mut names: BTreeSet<_> = self.filter.iter().filter_map(requirement).collect();
        if self.blobs.is_some() {
            names.insert("blobs");
        }
        names.into_iter().collect()
    }

    /// The stored form of `query`.
    pub fn new(query: &Query) -> Result<Self> {
        // Every field is named, so that a new one cannot be left out of splits unnoticed. The size of splits
        // matters only while planning.
        let Query {
            columns,
            filter,
            limit,
            row_numbers,
            file_names,
            types,
            blobs,
            use_indexes,
            split_size: _,
        } = query;
        // The calendar is not a query's choice: a table sets it as it reads.
        let ArrowTypes { strings, int96_unit, keeps_stored_calendar: _ } = types;
        Ok(Self {
            columns: columns.as_ref().map(write_projection),
            filter: write_filter(filter.as_ref())?,
            limit: *limit,
            row_numbers: row_numbers.clone(),
            file_names: file_names.clone(),
            strings: write_strings(*strings)?,
            int96_unit: int96_unit.map(write_time_unit),
            blobs: match blobs {
                Blobs::Stored => None,
                Blobs::Descriptors => Some(frozen::Blobs::Descriptors),
                Blobs::Contents => Some(frozen::Blobs::Contents),
            },
            use_indexes: *use_indexes,
        })
    }

    /// The query that was stored. An error means that the split is [damaged](super::damaged).
    pub fn into_query(self) -> Result<Query> {
        Ok(Query {
            columns: self.columns.map(read_projection).transpose()?,
            filter: read_filter(self.filter)?,
            limit: self.limit,
            row_numbers: self.row_numbers,
            file_names: self.file_names,
            types: ArrowTypes {
                strings: read_strings(self.strings),
                int96_unit: self.int96_unit.map(read_time_unit),
                keeps_stored_calendar: false,
            },
            blobs: match self.blobs {
                None => Blobs::Stored,
                Some(frozen::Blobs::Descriptors) => Blobs::Descriptors,
                Some(frozen::Blobs::Contents) => Blobs::Contents,
            },
            use_indexes: self.use_indexes,
            ..Query::default()
        })
    }
}

impl frozen::Share {
    /// The stored form of `share`.
    pub fn new(share: Share) -> Self {
        let Share { number, of, tolerance } = share;
        Self { number, of, tolerance }
    }

    /// The share that was stored. An error means that the split is [damaged](super::damaged).
    pub fn into_share(self) -> Result<Share> {
        let Self { number, of, tolerance } = self;
        checked_share(Share { number, of, tolerance })
    }
}

/// A stored share, unless no file can have it. An error means that the split is [damaged](super::damaged).
pub fn checked_share(share: Share) -> Result<Share> {
    if share.number >= share.of {
        return Err(Error::corrupt(format!(
            "it has share {} of a file in {} shares",
            share.number, share.of
        )));
    }
    Ok(share)
}

fn write_projection(projection: &Projection) -> frozen::Projection {
    match projection {
        Projection::Names(names) => frozen::Projection::Names(names.clone()),
        Projection::Paths(columns) => {
            frozen::Projection::Paths(columns.iter().map(|column| column.path().to_vec()).collect())
        }
    }
}

fn read_projection(projection: frozen::Projection) -> Result<Projection> {
    match projection {
        frozen::Projection::Names(names) => Ok(Projection::Names(names)),
        frozen::Projection::Paths(paths) => {
            let columns = paths.into_iter().map(column_from_path).collect::<Result<_>>()?;
            Ok(Projection::Paths(columns))
        }
    }
}

fn write_strings(strings: Strings) -> Result<frozen::Strings> {
    match strings {
        Strings::View => Ok(frozen::Strings::View),
        Strings::Utf8 => Ok(frozen::Strings::Utf8),
        Strings::Dictionary => Ok(frozen::Strings::Dictionary),
        other => Err(Error::unsupported(format!("in a split, the type {other:?} for strings"))),
    }
}

fn read_strings(strings: frozen::Strings) -> Strings {
    match strings {
        frozen::Strings::View => Strings::View,
        frozen::Strings::Utf8 => Strings::Utf8,
        frozen::Strings::Dictionary => Strings::Dictionary,
    }
}

fn write_time_unit(unit: TimeUnit) -> frozen::TimeUnit {
    match unit {
        TimeUnit::Second => frozen::TimeUnit::Second,
        TimeUnit::Millisecond => frozen::TimeUnit::Millisecond,
        TimeUnit::Microsecond => frozen::TimeUnit::Microsecond,
        TimeUnit::Nanosecond => frozen::TimeUnit::Nanosecond,
    }
}

fn read_time_unit(unit: frozen::TimeUnit) -> TimeUnit {
    match unit {
        frozen::TimeUnit::Second => TimeUnit::Second,
        frozen::TimeUnit::Millisecond => TimeUnit::Millisecond,
        frozen::TimeUnit::Microsecond => TimeUnit::Microsecond,
        frozen::TimeUnit::Nanosecond => TimeUnit::Nanosecond,
    }
}
