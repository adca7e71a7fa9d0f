//! The rule that output never replaces an input, nor lands where the next scan would take it for one.

use std::path::{self, Component, Path, PathBuf};
use std::{fs, io};

use glob::{MatchOptions, Pattern};
use percent_encoding::percent_decode_str;

/// Local files, folders and globs that a command must not write to.
#[derive(Default)]
pub(crate) struct PathsInUse {
    /// Files, and folders with all that is below them.
    paths: Vec<PathBuf>,
    globs: Vec<Glob>,
}

struct Glob {
    /// The folder before the first wildcard.
    folder: PathBuf,
    /// For the rest of the path.
    pattern: Pattern,
}

impl PathsInUse {
    pub(crate) fn add(&mut self, path: impl Into<PathBuf>) {
        self.paths.push(path.into());
    }

    /// Adds a path, a glob or a `file:` URL. Any other URL is taken for a path, which no output will have.
    pub(crate) fn add_location(&mut self, location: &Path) {
        let Some(path) = location.to_str().and_then(path_in_file_url) else {
            return self.add_path_or_glob(location);
        };
        // The library takes a URL's path either as it is or with its escapes decoded.
        self.add_path_or_glob(Path::new(path));
        self.add_path_or_glob(Path::new(percent_decode_str(path).decode_utf8_lossy().as_ref()));
    }

    fn add_path_or_glob(&mut self, path: &Path) {
        let mut folder = PathBuf::from(".");
        let mut components = path.components();
        loop {
            let rest = components.as_path().to_string_lossy();
            let Some(component) = components.next() else {
                return self.add(path);
            };
            let next = folder.join(component);
            let has_wildcard = component.as_os_str().to_string_lossy().contains(['*', '?', '[', '{']);
            if has_wildcard && !next.exists() {
                return self.add_glob(folder, &rest);
            }
            folder = next;
        }
    }

    fn add_glob(&mut self, folder: PathBuf, pattern: &str) {
        match Pattern::new(pattern) {
            Ok(parsed) if !pattern.contains('{') => self.globs.push(Glob { folder, pattern: parsed }),
            // `Pattern` knows no braces, so the whole folder is kept safe.
            _ => self.add(folder),
        }
    }

    /// Whether a file written to `output` would replace one that is in use, or lie among them.
    pub(crate) fn covers(&self, output: &Path) -> io::Result<bool> {
        if self.covers_as(output, resolve)? {
            return Ok(true);
        }
        // A symbolic link within a folder leads out of it, but a scan of the folder follows the link.
        let goes_up = output.components().any(|component| component == Component::ParentDir);
        Ok(!goes_up && self.covers_as(output, |path| path::absolute(path))?)
    }

    /// Compares all paths in the form that `normalise` gives them.
    fn covers_as(&self, output: &Path, normalise: fn(&Path) -> io::Result<PathBuf>) -> io::Result<bool> {
        let output = normalise(output)?;
        for path in &self.paths {
            if normalise(path).is_ok_and(|path| output.starts_with(path)) {
                return Ok(true);
            }
        }
        for glob in &self.globs {
            if let Ok(folder) = normalise(&glob.folder)
                && let Ok(within_folder) = output.strip_prefix(folder)
                && glob.includes(within_folder)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Glob {
    /// A glob that matches a folder includes all that is below it.
    fn includes(&self, within_folder: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let mut ancestors = within_folder.ancestors().filter(|path| !path.as_os_str().is_empty());
        ancestors.any(|path| self.pattern.matches_path_with(path, options))
    }
}

/// The path in `file:/path`, `file:///path` or `file://host/path`.
fn path_in_file_url(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once(':')?;
    if !scheme.eq_ignore_ascii_case("file") || !rest.starts_with('/') {
        return None;
    }
    match rest.strip_prefix("//") {
        Some(host_and_path) => Some(&host_and_path[host_and_path.find('/')?..]),
        None => Some(rest),
    }
}

/// The absolute path without symbolic links, as far as it exists.
pub(super) fn resolve(path: &Path) -> io::Result<PathBuf> {
    if let Ok(existing) = fs::canonicalize(path) {
        return Ok(existing);
    }
    let absolute = path::absolute(path)?;
    if let Some(folder) = absolute.parent()
        && let Ok(folder) = fs::canonicalize(folder)
        && let Some(name) = absolute.file_name()
    {
        return Ok(folder.join(name));
    }
    Ok(absolute)
}
