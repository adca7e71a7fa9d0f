//! The cache that scans share, of footers, manifests, indexes and dictionaries.

use std::any::{Any, TypeId};
use std::ops::Range;
use std::sync::Arc;

use moka::policy::EvictionPolicy;

use crate::Stat;

/// What an entry costs beyond its value.
const ENTRY_OVERHEAD: usize = 256;
/// Eviction is lazy, and a few values above this size would outrun it, so each of them triggers it.
const LARGE_VALUE: usize = 1 << 20;

/// The range under which a value is cached that describes the file as a whole, such as its footer.
pub(crate) const WHOLE_FILE: Range<u64> = 0..0;

#[derive(Clone)]
pub(crate) struct Cache(moka::sync::Cache<Key, Value>);

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    file: Arc<Identity>,
    kind: TypeId,
    range: Range<u64>,
}

#[derive(Clone)]
struct Value {
    content: Arc<dyn Any + Send + Sync>,
    len: usize,
}

/// Which file an entry belongs to. With a `stat`, it belongs to one content of the file, so that a replaced
/// file misses the cache. Without one, it belongs to whatever has that name.
#[derive(PartialEq, Eq, Hash)]
struct Identity {
    location: String,
    stat: Option<Stat>,
}

/// One file's part of a [`Cache`].
#[derive(Clone)]
pub(crate) struct FileCache {
    cache: Cache,
    file: Arc<Identity>,
}

impl Cache {
    pub(crate) fn new(capacity: u64) -> Self {
        let weight = |_: &Key, value: &Value| (value.len + ENTRY_OVERHEAD).try_into().unwrap_or(u32::MAX);
        // A scan needs what it has just fetched, which a policy by frequency would turn away.
        let builder = moka::sync::Cache::builder().eviction_policy(EvictionPolicy::lru());
        Self(builder.max_capacity(capacity).weigher(weight).build())
    }

    pub(crate) fn for_file(&self, location: &str, stat: Option<&Stat>) -> FileCache {
        let file = Identity { location: location.to_owned(), stat: stat.cloned() };
        FileCache { cache: self.clone(), file: Arc::new(file) }
    }
}

impl FileCache {
    /// The value of this type that was made from these bytes of the file.
    pub(crate) fn get<T: Any + Send + Sync>(&self, range: Range<u64>) -> Option<Arc<T>> {
        self.get_any(TypeId::of::<T>(), range)?.downcast().ok()
    }

    pub(crate) fn put<T: Any + Send + Sync>(&self, range: Range<u64>, content: Arc<T>, len: usize) {
        self.put_any(TypeId::of::<T>(), range, Value { content, len });
    }

    // These two are not generic, so that the cache's large code is compiled only in this crate.

    #[inline(never)]
    fn get_any(&self, kind: TypeId, range: Range<u64>) -> Option<Arc<dyn Any + Send + Sync>> {
        let value = self.cache.0.get(&Key { file: self.file.clone(), kind, range })?;
        Some(value.content)
    }

    #[inline(never)]
    fn put_any(&self, kind: TypeId, range: Range<u64>, value: Value) {
        let is_large = value.len > LARGE_VALUE;
        self.cache.0.insert(Key { file: self.file.clone(), kind, range }, value);
        if is_large {
            self.cache.0.run_pending_tasks();
        }
    }
}
