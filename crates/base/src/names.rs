//! The error for a column that is not there.

use crate::Error;

/// Names longer than this are not compared with the nearest, which takes quadratic time.
const MAX_SUGGESTED_LEN: usize = 256;

/// The error for a name that is none of `paths`, which suggests the nearest.
pub fn unknown_column(name: &str, paths: &[String]) -> Error {
    Error::invalid(match nearest(name, paths) {
        Some(path) if path == name => {
            format!("no column {name:?}; put a name that has a dot in double quotes")
        }
        Some(path) => format!("no column {name:?}; did you mean {path:?}?"),
        None => format!("no column {name:?}"),
    })
}

/// The first of the paths that are most like `name`, whatever their case.
fn nearest<'a>(name: &str, paths: &'a [String]) -> Option<&'a str> {
    let lower = name.to_lowercase();
    let mut best = None;
    let mut best_likeness = f64::NEG_INFINITY;
    for path in paths {
        if path.len().max(name.len()) > MAX_SUGGESTED_LEN {
            continue;
        }
        let likeness = strsim::normalized_damerau_levenshtein(&lower, &path.to_lowercase());
        if likeness > best_likeness {
            best = Some(path.as_str());
            best_likeness = likeness;
        }
    }
    best
}
