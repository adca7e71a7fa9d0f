//! The caller's own stores, by the start of the URLs that they serve.

use std::cmp::Reverse;
use std::sync::Arc;

use crate::Location;
use crate::store::AnyStore;

/// The longest prefix comes first.
#[derive(Clone, Default)]
pub(crate) struct Mounts(Vec<Mount>);

#[derive(Clone)]
struct Mount {
    scheme: String,
    /// What follows `scheme://`, without a slash at its end. It is empty for a whole scheme.
    root: String,
    store: Arc<dyn AnyStore>,
}

impl Mounts {
    /// Of two with one prefix, the later is used.
    pub(crate) fn add(&mut self, prefix: &str, store: Arc<dyn AnyStore>) {
        let (scheme, root) = prefix.split_once("://").unwrap_or((prefix, ""));
        let root = root.trim_end_matches('/').to_owned();
        self.0.insert(0, Mount { scheme: scheme.to_owned(), root, store });
        self.0.sort_by_key(|mount| Reverse(mount.root.len()));
    }

    /// The store that has `location`, and the path within it.
    pub(crate) fn find<'a>(&self, location: &'a Location) -> Option<(&Arc<dyn AnyStore>, &'a str)> {
        self.0.iter().find_map(|mount| Some((&mount.store, mount.path_of(location.as_str())?)))
    }
}

impl Mount {
    fn path_of<'a>(&self, url: &'a str) -> Option<&'a str> {
        let (scheme, rest) = url.split_once(':')?;
        if !scheme.eq_ignore_ascii_case(&self.scheme) || !rest.starts_with('/') {
            return None;
        }
        // Hadoop writes `scheme:///path` as `scheme:/path`.
        let rest = rest.strip_prefix("//").unwrap_or(rest);
        if self.root.is_empty() {
            return Some(rest);
        }
        match rest.strip_prefix(&self.root)? {
            "" => Some(""),
            below => below.strip_prefix('/'),
        }
    }
}
