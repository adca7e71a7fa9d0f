//! The three kinds of changes that a caller can ask for.

use std::fmt;
use std::str::FromStr;

use pagehop_base::{Error, Result};

use crate::plan::StoredList;

/// Which changes to give.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ChangeMode {
    /// What turns the rows of one snapshot into those of the other, whatever happened between them.
    #[default]
    Exact,
    /// The records in the data files that each append has added, unmerged.
    Delta,
    /// The records in the changelog files of each commit.
    Changelog,
}

impl ChangeMode {
    const ALL: [Self; 3] = [Self::Exact, Self::Delta, Self::Changelog];

    fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Delta => "delta",
            Self::Changelog => "changelog",
        }
    }

    pub(super) fn stored_list(self) -> Option<StoredList> {
        match self {
            Self::Exact => None,
            Self::Delta => Some(StoredList::Delta),
            Self::Changelog => Some(StoredList::Changelog),
        }
    }
}

impl fmt::Display for ChangeMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Reads `exact`, `delta` or `changelog`, in any letter case.
impl FromStr for ChangeMode {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|mode| mode.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| {
            Error::invalid(format!("{name:?} is no mode of changes; there are exact, delta and changelog"))
        })
    }
}
