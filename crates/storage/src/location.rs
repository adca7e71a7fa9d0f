use std::fmt;
use std::path::{Path, PathBuf};

/// Where a file or folder is: a path, or a URL such as `s3://bucket/key`.
///
/// It prints without a URL's user, password and query.
#[derive(Clone, PartialEq, Eq)]
pub struct Location {
    text: String,
    pub(crate) size: Option<u64>,
    pub(crate) is_immutable: bool,
}

/// The parts of `scheme://user@host/path`.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Url<'a> {
    /// In lower case.
    pub(crate) scheme: String,
    pub(crate) user: Option<&'a str>,
    pub(crate) host: &'a str,
    /// Without the leading slash.
    pub(crate) path: &'a str,
}

impl Location {
    /// Gives the file's size, which saves asking a store that cannot read from a file's end.
    #[must_use]
    pub fn with_size(self, bytes: u64) -> Self {
        Self { size: Some(bytes), ..self }
    }

    /// Promises that no other content ever has this name, so that the cache serves it without asking the store.
    #[must_use]
    pub fn immutable(self) -> Self {
        Self { is_immutable: true, ..self }
    }

    /// The place of `name` within this folder.
    #[must_use]
    pub fn join(&self, name: &str) -> Self {
        let separator = if self.text.is_empty() || self.text.ends_with('/') { "" } else { "/" };
        format!("{}{separator}{name}", self.text).into()
    }

    /// The path or URL as given, with any credentials that it holds.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub(crate) fn url(&self) -> Option<Url<'_>> {
        let (scheme, rest) = self.text.split_once(":/")?;
        let scheme = Some(scheme.to_ascii_lowercase()).filter(|scheme| {
            scheme.len() > 1 && scheme.chars().all(|c| c.is_ascii_alphanumeric() || c == '+')
        })?;
        let Some(rest) = rest.strip_prefix('/') else {
            return (scheme == "file").then_some(Url { scheme, user: None, host: "", path: rest });
        };
        // A secret key may hold slashes, so a user and password reach as far as the `@`.
        let has_password = |user: &str| user.split('/').next().is_some_and(has_secret);
        let (user, rest) = match rest.split_once('@') {
            Some((user, after)) if !user.contains('/') || has_password(user) => {
                let more =
                    after.split('/').next().and_then(|authority| authority.rfind('@')).map_or(0, |at| at + 1);
                (Some(&rest[..user.len() + more]), &after[more..])
            }
            _ => (None, rest),
        };
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Url { scheme, user, host, path })
    }
}

/// Whether there is a colon with more than a port after it.
fn has_secret(authority: &str) -> bool {
    let is_address = authority.starts_with('[');
    !is_address && authority.split_once(':').is_some_and(|(_, after)| after.parse::<u16>().is_err())
}

impl Url<'_> {
    pub(crate) fn is_web(&self) -> bool {
        matches!(self.scheme.as_str(), "http" | "https")
    }

    /// Browsers escape the paths of `file:` URLs and Hadoop does not, so both are tried.
    pub(crate) fn local_path(&self) -> PathBuf {
        let literal = format!("/{}", self.path);
        let decoded = percent_decoded(&literal);
        if !Path::new(&literal).exists() && Path::new(&decoded).exists() { decoded } else { literal }.into()
    }
}

pub(crate) fn percent_decoded(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for part in parts {
        let digits = part.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        match digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(part.bytes().skip(2))),
            None => bytes.extend([b'%'].into_iter().chain(part.bytes())),
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_owned())
}

impl From<String> for Location {
    fn from(text: String) -> Self {
        Self { text, size: None, is_immutable: false }
    }
}

impl From<&str> for Location {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<&String> for Location {
    fn from(text: &String) -> Self {
        text.clone().into()
    }
}

impl From<&Path> for Location {
    fn from(path: &Path) -> Self {
        path.to_string_lossy().into_owned().into()
    }
}

impl From<&Self> for Location {
    fn from(location: &Self) -> Self {
        location.clone()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.url() {
            Some(url) if url.user.is_some() || url.is_web() => {
                let shown = format!("{}://{}/{}", url.scheme, url.host, url.path);
                f.write_str(shown.split('?').next().unwrap_or_default())
            }
            _ => f.write_str(&self.text),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.to_string(), f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_are_told_from_paths_and_taken_apart() {
        let parts = |text: &str| {
            Location::from(text).url().map(|url| format!("{} {} {}", url.scheme, url.host, url.path))
        };
        assert_eq!(parts("S3://bucket/a=%2F/b@c").unwrap(), "s3 bucket a=%2F/b@c");
        assert_eq!(parts("http://localhost:80/a@b").unwrap(), "http localhost:80 a@b");
        assert_eq!(parts("FILE:/data/t").unwrap(), "file  data/t");
        assert_eq!(parts("file:///data/t").unwrap(), "file  data/t");
        assert_eq!(["data/t", "C:/data", "dir/x://y", "odd:/name"].map(parts), [None, None, None, None]);
    }

    #[test]
    fn credentials_are_not_shown() {
        let shown = |text: &str| format!("{:?}", Location::from(text));
        assert_eq!(shown("https://me:secret@host/file?signature=secret"), r#""https://host/file""#);
        assert_eq!(shown("s3://key:sec/ret@bucket/file"), r#""s3://bucket/file""#);
        assert_eq!(shown("http://me:sec@ret@host/a@b"), r#""http://host/a@b""#);
    }

    #[test]
    fn only_whole_escapes_are_decoded() {
        assert_eq!(percent_decoded("a%20b%2%zz%C3%A9%"), "a b%2%zzé%");
    }
}
