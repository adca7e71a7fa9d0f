//! Globs, matched one name at a time so that only folders that can hold a match are listed.
//!
//! A walk keeps a set of [`Position`]s for each folder: how far each alternative of the glob has come on the
//! way there. A path is visited once however many alternatives match it.

use glob::Pattern;
use pagehop_base::{Error, Result};

/// `{a,b}{c,d}...` grows exponentially, so it needs a limit.
const MAX_ALTERNATIVES: usize = 10_000;
/// Expanding takes time in proportion to the length for each pair of braces. No file system has longer paths.
const MAX_GLOB_LEN: usize = 64 << 10;
/// The limit on all alternatives together.
const MAX_EXPANDED_LEN: usize = 16 << 20;

/// A glob without its leading plain folders.
#[derive(Debug)]
pub(super) struct Glob {
    /// What its braces expand to, each divided at its slashes. None is empty.
    alternatives: Vec<Vec<Segment>>,
}

#[derive(Debug)]
enum Segment {
    Literal(String),
    Wildcard(Pattern),
    /// `**`: any number of folders.
    AnyDepth,
}

/// The segment of one alternative that the next name has to match.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    alternative: usize,
    segment: usize,
}

/// What a glob makes of one name.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Match {
    /// The path up to here matches.
    Complete,
    /// If it is a folder, something in it may match.
    Partial(Vec<Position>),
    None,
}

/// Divides a path into its leading plain folders, with their last slash, and a glob. `None` if it is all plain.
///
/// A folder with special characters in its name is plain too if `is_folder` says that it exists.
pub(super) fn split(path: &str, is_folder: impl Fn(&str) -> bool) -> Option<(&str, &str)> {
    let mut plain_len = 0;
    for name in path.split_inclusive(std::path::is_separator) {
        let end = plain_len + name.len();
        if name.contains(['*', '?', '[', '{']) && !is_folder(&path[..end]) {
            return Some(path.split_at(plain_len));
        }
        plain_len = end;
    }
    None
}

impl Glob {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let mut alternatives = Vec::new();
        for alternative in expand_braces(text)? {
            let names = alternative.split(std::path::is_separator).filter(|name| !matches!(*name, "" | "."));
            let mut segments = names.map(Segment::parse).collect::<Result<Vec<_>>>()?;
            // `**/**` matches what `**` does, and would only multiply the positions.
            segments.dedup_by(|a, b| matches!((a, b), (Segment::AnyDepth, Segment::AnyDepth)));
            if segments.is_empty() {
                segments.push(Segment::AnyDepth);
            }
            alternatives.push(segments);
        }
        Ok(Self { alternatives })
    }

    /// The positions in the folder where the glob begins.
    pub(super) fn start(&self) -> Vec<Position> {
        let mut positions = Vec::new();
        for alternative in 0..self.alternatives.len() {
            self.enter(Position { alternative, segment: 0 }, &mut positions);
        }
        positions
    }

    /// Matches a name in the folder that `positions` belong to.
    ///
    /// A hidden name matches only a segment that spells out its first character, as in a shell.
    pub(super) fn step(&self, positions: &[Position], name: &str, is_hidden: bool) -> Match {
        let mut next = Vec::new();
        for &position in positions {
            let segments = &self.alternatives[position.alternative];
            let segment = &segments[position.segment];
            if !segment.matches(name, is_hidden) {
                continue;
            }
            if position.segment + 1 == segments.len() {
                return Match::Complete;
            }
            match segment {
                Segment::AnyDepth => self.enter(position, &mut next),
                _ => self.enter(Position { segment: position.segment + 1, ..position }, &mut next),
            }
        }
        next.sort_unstable();
        next.dedup();
        if next.is_empty() { Match::None } else { Match::Partial(next) }
    }

    /// If the glob spells out every folder that it can go on in, their names. That saves a listing.
    pub(super) fn named_folders(&self, positions: &[Position]) -> Option<Vec<&str>> {
        let mut names = Vec::new();
        for position in positions {
            match &self.alternatives[position.alternative][position.segment..] {
                [Segment::Literal(name), _, ..] => names.push(name.as_str()),
                _ => return None,
            }
        }
        names.sort_unstable();
        names.dedup();
        Some(names)
    }

    /// Adds a position, and the next one too if `**` reaches that by matching no folder at all.
    fn enter(&self, position: Position, positions: &mut Vec<Position>) {
        positions.push(position);
        if let [Segment::AnyDepth, _, ..] = self.alternatives[position.alternative][position.segment..] {
            positions.push(Position { segment: position.segment + 1, ..position });
        }
    }
}

impl Segment {
    fn parse(text: &str) -> Result<Self> {
        if text == "**" {
            return Ok(Self::AnyDepth);
        }
        if text == ".." {
            return Err(Error::unsupported("`..` after a wildcard or within braces"));
        }
        if !text.contains(['*', '?', '[']) {
            return Ok(Self::Literal(text.to_owned()));
        }
        match Pattern::new(text) {
            Ok(pattern) => Ok(Self::Wildcard(pattern)),
            Err(error) => Err(Error::invalid(format!("{text:?} is not a valid glob: {}", error.msg))),
        }
    }

    fn matches(&self, name: &str, is_hidden: bool) -> bool {
        match self {
            Self::Literal(literal) => literal == name,
            Self::AnyDepth => !is_hidden,
            Self::Wildcard(pattern) => {
                let asks_for_hidden = pattern.as_str().starts_with(['.', '_']);
                (asks_for_hidden || !is_hidden) && pattern.matches(name)
            }
        }
    }
}

/// Turns `a{b,c}` into `ab` and `ac`. It comes before matching, since an alternative may hold slashes.
fn expand_braces(text: &str) -> Result<Vec<String>> {
    let too_large = || {
        let limits = format!("{MAX_ALTERNATIVES} alternatives or {MAX_GLOB_LEN} bytes");
        Error::limit(format!("the glob exceeds the limit of {limits}"))
    };
    if text.len() > MAX_GLOB_LEN {
        return Err(too_large());
    }
    let mut expanded = Vec::new();
    let mut unexpanded = vec![text.to_owned()];
    let mut total_len = 0;
    while let Some(text) = unexpanded.pop() {
        let Some(delimiters) = first_braces(&text)? else {
            expanded.push(text);
            continue;
        };
        let before = &text[..delimiters[0]];
        let after = &text[delimiters[delimiters.len() - 1] + 1..];
        for pair in delimiters.windows(2).rev() {
            let alternative = format!("{before}{}{after}", &text[pair[0] + 1..pair[1]]);
            total_len += alternative.len();
            unexpanded.push(alternative);
            if expanded.len() + unexpanded.len() > MAX_ALTERNATIVES || total_len > MAX_EXPANDED_LEN {
                return Err(too_large());
            }
        }
    }
    Ok(expanded)
}

/// Where the first `{`, its commas and its `}` are.
fn first_braces(text: &str) -> Result<Option<Vec<usize>>> {
    let mut delimiters = Vec::new();
    let mut depth = 0;
    let mut is_in_brackets = false;
    for (index, character) in text.char_indices() {
        match character {
            '[' => is_in_brackets = true,
            ']' => is_in_brackets = false,
            _ if is_in_brackets => {}
            '{' => {
                if depth == 0 {
                    delimiters.push(index);
                }
                depth += 1;
            }
            ',' if depth == 1 => delimiters.push(index),
            '}' if depth == 1 => {
                delimiters.push(index);
                return Ok(Some(delimiters));
            }
            '}' if depth > 1 => depth -= 1,
            _ => {}
        }
    }
    if depth > 0 {
        return Err(Error::invalid(format!("{text:?} is not a valid glob: a brace is not closed")));
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the glob matches the path or a folder on its way.
    fn matches(glob: &str, path: &str) -> bool {
        let glob = Glob::parse(glob).unwrap();
        let mut positions = glob.start();
        for name in path.split('/') {
            match glob.step(&positions, name, name.starts_with(['.', '_'])) {
                Match::Complete => return true,
                Match::Partial(next) => positions = next,
                Match::None => return false,
            }
        }
        false
    }

    #[test]
    fn wildcards_stay_within_a_name_but_for_the_double_star() {
        assert!(matches("*/p?rt-[0-3].parquet", "a/part-2.parquet"));
        assert!(!matches("*/p?rt-[!0-3].parquet", "a/part-2.parquet"));
        assert!(!matches("*.parquet", "a/b.parquet"));
        assert!(matches("**/*.parquet", "b.parquet"));
        assert!(matches("**/x/**/*.parquet", "a/b/x/c/d.parquet"));
        assert!(!matches("**/x/*.parquet", "a/b.parquet"));
    }

    #[test]
    fn hidden_names_match_only_where_they_are_asked_for() {
        assert!(!matches("**/*.parquet", "_temporary/a.parquet"));
        assert!(!matches("*.parquet", ".a.parquet"));
        assert!(matches("_t*/*.parquet", "_temporary/a.parquet"));
    }

    #[test]
    fn braces_nest_and_may_hold_slashes() {
        assert_eq!(expand_braces("{a/b,c{1,2}}x[{]").unwrap(), ["a/bx[{]", "c1x[{]", "c2x[{]"]);
        assert!(expand_braces("{a,b").unwrap_err().to_string().contains("not closed"));
        assert!(expand_braces(&"{a,b}".repeat(40)).unwrap_err().to_string().contains("limit"));
    }

    #[test]
    fn plain_folders_need_no_listing() {
        assert_eq!(split("data/a=1/p*/x", |_| false), Some(("data/a=1/", "p*/x")));
        assert_eq!(split("data/a", |_| false), None);
        assert_eq!(split("run[1]/*", |path| path == "run[1]/"), Some(("run[1]/", "*")));
        let glob = Glob::parse("{b,a}/*").unwrap();
        assert_eq!(glob.named_folders(&glob.start()), Some(vec!["a", "b"]));
        let glob = Glob::parse("{b,a}").unwrap();
        assert_eq!(glob.named_folders(&glob.start()), None);
    }
}
