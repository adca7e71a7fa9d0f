//! The cache that scans share, of whatever is expensive to make again from a file's bytes.
//!
//! Eviction is S3-FIFO: an entry that is never asked for again leaves before those that are. So the files of one
//! large scan pass through without flushing what is in use.

use std::any::{Any, TypeId};
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Arc;

use quick_cache::sync::DefaultLifecycle;
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

/// What an entry costs beyond its value.
const ENTRY_OVERHEAD: u64 = 192;
/// Each shard has a lock of its own, and no entry can be larger than a shard.
const MIN_SHARD_BYTES: u64 = 64 << 20;
/// Enough that threads seldom wait for the same lock.
const MAX_SHARDS: u64 = 64;
/// Evicted keys are remembered for about as many entries of this size as would fill the cache.
const TYPICAL_ENTRY_BYTES: u64 = 32 << 10;
/// Bounds the memory for those keys, which the capacity does not count.
const MAX_REMEMBERED_KEYS: u64 = 1 << 20;

/// Tells apart the values of one type that belong to one file, such as by a range of its bytes.
pub type Slot = (u64, u64);

/// The slot of a value that describes the file as a whole, such as its footer.
pub const WHOLE_FILE: Slot = (0, 0);

/// Values of any type, within a number of bytes. Clones share them.
#[derive(Clone)]
pub struct Cache(Arc<Shared>);

struct Shared {
    entries: quick_cache::sync::Cache<Key, Value, ByLen>,
    capacity: u64,
    /// For the two halves of a file's id. Their keys are secret, so nobody can name two files alike.
    hashers: [RandomState; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key {
    file: FileId,
    kind: TypeId,
    slot: Slot,
}

#[derive(Clone)]
struct Value {
    content: Arc<dyn Any + Send + Sync>,
    len: usize,
}

#[derive(Clone)]
struct ByLen;

impl Weighter<Key, Value> for ByLen {
    fn weight(&self, _: &Key, value: &Value) -> u64 {
        value.len as u64 + ENTRY_OVERHEAD
    }
}

/// One file's part of a [`Cache`].
#[derive(Clone)]
pub struct FileCache {
    cache: Cache,
    file: FileId,
}

/// A file's name in one [`Cache`]. A cached value holds this and not a [`FileCache`], which would never be freed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId([u64; 2]);

impl Cache {
    /// An empty cache of `capacity` bytes.
    pub fn new(capacity: u64) -> Self {
        // The library rounds up to a power of two, which would make the shards too small.
        let shards = 1 << (capacity / MIN_SHARD_BYTES).clamp(1, MAX_SHARDS).ilog2();
        let remembered_keys = (capacity / TYPICAL_ENTRY_BYTES).clamp(64, MAX_REMEMBERED_KEYS);
        let options = OptionsBuilder::new()
            .shards(shards)
            .estimated_items_capacity(remembered_keys as usize)
            .weight_capacity(capacity)
            .hot_allocation(0.9)
            .build()
            .expect("the options are complete and in range");
        let hasher = DefaultHashBuilder::default();
        let entries =
            quick_cache::sync::Cache::with_options(options, ByLen, hasher, DefaultLifecycle::default());
        Self(Arc::new(Shared { entries, capacity, hashers: Default::default() }))
    }

    /// How many bytes it holds at most.
    pub fn capacity(&self) -> u64 {
        self.0.capacity
    }

    /// The entries of the file with this `identity`, which should change whenever its content does.
    pub fn for_file(&self, identity: impl Hash) -> FileCache {
        self.for_id(FileId(self.0.hashers.each_ref().map(|hasher| hasher.hash_one(&identity))))
    }

    /// The entries of the file with this [id](FileCache::id).
    pub fn for_id(&self, file: FileId) -> FileCache {
        FileCache { cache: self.clone(), file }
    }
}

impl FileCache {
    /// The value of this type in `slot`.
    pub fn get<T: Any + Send + Sync>(&self, slot: Slot) -> Option<Arc<T>> {
        self.get_any(TypeId::of::<T>(), slot)?.downcast().ok()
    }

    /// Whether there is such a value, which does not count as a use of it.
    pub fn contains<T: Any>(&self, slot: Slot) -> bool {
        self.contains_any(TypeId::of::<T>(), slot)
    }

    /// Adds or replaces a value that takes about `len` bytes. It may be evicted at any time.
    pub fn put<T: Any + Send + Sync>(&self, slot: Slot, content: Arc<T>, len: usize) {
        self.put_any(TypeId::of::<T>(), slot, Value { content, len });
    }

    /// Which file it is for.
    pub fn id(&self) -> FileId {
        self.file
    }

    /// The size of the whole cache.
    pub fn capacity(&self) -> u64 {
        self.cache.capacity()
    }

    // These are not generic, so that the library's code is compiled only in this crate.

    #[inline(never)]
    fn get_any(&self, kind: TypeId, slot: Slot) -> Option<Arc<dyn Any + Send + Sync>> {
        let value = self.cache.0.entries.get(&Key { file: self.file, kind, slot })?;
        Some(value.content)
    }

    #[inline(never)]
    fn contains_any(&self, kind: TypeId, slot: Slot) -> bool {
        self.cache.0.entries.contains_key(&Key { file: self.file, kind, slot })
    }

    #[inline(never)]
    fn put_any(&self, kind: TypeId, slot: Slot, value: Value) {
        self.cache.0.entries.insert(Key { file: self.file, kind, slot }, value);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_in_use_outlast_a_flood_of_others_and_the_size_holds() {
        let cache = Cache::new(1 << 20);
        let hot = cache.for_file("hot");
        for slot in 0..20 {
            hot.put((slot, 0), Arc::new(slot), 10_000);
            hot.get::<u64>((slot, 0));
        }
        let flood = cache.for_file("flood");
        for slot in 0..5000 {
            flood.put((slot, 0), Arc::new(slot), 10_000);
        }
        for slot in 0..20 {
            assert_eq!(hot.get::<u64>((slot, 0)).as_deref(), Some(&slot));
        }
        let kept = (0..5000).filter(|&slot| flood.contains::<u64>((slot, 0))).count();
        assert!((50..=84).contains(&kept), "{kept}");
    }
}
