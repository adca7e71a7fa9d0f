//! Paths and URLs, and how they are shown without their secrets.

use std::fmt;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;

/// The schemes of Azure's blobs, whose URLs may be `scheme://container@account/path`.
pub(crate) const AZURE_SCHEMES: [&str; 7] = ["az", "azblob", "azure", "abfs", "abfss", "wasb", "wasbs"];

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

    /// `None` for a path.
    pub(crate) fn url(&self) -> Option<Url<'_>> {
        let (scheme, rest) = self.text.split_once(":/")?;
        // A single letter is a Windows drive.
        let is_scheme = scheme.len() > 1
            && scheme.starts_with(|c: char| c.is_ascii_alphanumeric())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '+' | '-' | '.'));
        if !is_scheme {
            return None;
        }
        let scheme = scheme.to_ascii_lowercase();
        let Some(rest) = rest.strip_prefix('/') else {
            // Hadoop writes `file:/path`. With one slash, any other scheme is a folder whose name ends in a colon.
            let is_hadoops = matches!(scheme.as_str(), "file" | "hdfs" | "viewfs");
            return is_hadoops.then_some(Url { scheme, user: None, host: "", path: rest });
        };
        let (user, rest) = split_user(rest);
        let (host, path) = rest.split_once('/').unwrap_or((rest, ""));
        Some(Url { scheme, user, host, path })
    }
}

/// Splits `user:password@host/path` at its `@`, if it has a user.
fn split_user(text: &str) -> (Option<&str>, &str) {
    let Some((before, after)) = text.split_once('@') else {
        return (None, text);
    };
    // After a slash, an `@` is part of the path, unless the slash is part of a secret key.
    if before.contains('/') && !has_password(up_to_slash(before)) {
        return (None, text);
    }
    // A password may hold an `@` too, so the host begins after the last one.
    let user_len = match up_to_slash(after).rfind('@') {
        Some(position) => before.len() + 1 + position,
        None => before.len(),
    };
    (Some(&text[..user_len]), &text[user_len + 1..])
}

fn up_to_slash(text: &str) -> &str {
    text.split_once('/').map_or(text, |(before, _)| before)
}

/// Whether there is a colon with more than a port after it.
fn has_password(authority: &str) -> bool {
    let is_ipv6 = authority.starts_with('[');
    !is_ipv6 && authority.split_once(':').is_some_and(|(_, after)| after.parse::<u16>().is_err())
}

impl<'a> Url<'a> {
    pub(crate) fn is_web(&self) -> bool {
        matches!(self.scheme.as_str(), "http" | "https")
    }

    /// The container of an Azure URL that names its account too. It stands in the user's place, but is no secret.
    pub(crate) fn container(&self) -> Option<&'a str> {
        let is_name = |user: &&str| user.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '$'));
        self.user.filter(is_name).filter(|_| AZURE_SCHEMES.contains(&self.scheme.as_str()))
    }

    /// Browsers escape the paths of `file:` URLs and Hadoop does not, so both are tried.
    pub(crate) fn local_path(&self) -> PathBuf {
        let literal = format!("/{}", self.path);
        let decoded = percent_decoded(&literal);
        if decoded != literal && !Path::new(&literal).exists() && Path::new(&decoded).exists() {
            return decoded.into();
        }
        literal.into()
    }
}

/// Replaces each `%XX` by its byte. If that gives no valid UTF-8, the text stays as it is.
pub fn percent_decoded(text: &str) -> String {
    match percent_decode_str(text).decode_utf8() {
        Ok(decoded) => decoded.into_owned(),
        Err(_) => text.to_owned(),
    }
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
            Some(url) if let Some(container) = url.container() => {
                let path = url.path.split('?').next().unwrap_or_default();
                write!(f, "{}://{container}@{}/{path}", url.scheme, url.host)
            }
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
        assert_eq!(parts("hdfs:/data/t").unwrap(), "hdfs  data/t");
        assert_eq!(parts("my-fs://host/t").unwrap(), "my-fs host t");
        assert_eq!(["data/t", "C:/data", "dir/x://y", "odd:/name"].map(parts), [None, None, None, None]);
    }

    #[test]
    fn credentials_are_not_shown() {
        let shown = |text: &str| format!("{:?}", Location::from(text));
        assert_eq!(shown("https://me:secret@host/file?signature=secret"), r#""https://host/file""#);
        assert_eq!(shown("s3://key:sec/ret@bucket/file"), r#""s3://bucket/file""#);
        assert_eq!(shown("http://me:sec@ret@host/a@b"), r#""http://host/a@b""#);
        assert_eq!(shown("abfss://lake:secret@account/file"), r#""abfss://account/file""#);
        assert_eq!(shown("abfss://lake@account/file?sig=secret"), r#""abfss://lake@account/file""#);
    }

    #[test]
    fn only_whole_escapes_are_decoded() {
        assert_eq!(percent_decoded("a%20b%2%zz%C3%A9%"), "a b%2%zzé%");
    }
}
