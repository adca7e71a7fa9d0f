//! Finding a file whose writer spelled its partition's folder otherwise than pagehop does.
//!
//! Manifests hold a partition's values and a file's name, but no path. So nothing here costs a request until a file
//! is missing. Then the folders are listed, a partition column at a time, and those whose names may spell the values
//! are searched for the file's name. No folder is listed twice, and a partition's other files are first sought where
//! the last one was found.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{fmt, io};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, try_join_all};
use pagehop_base::{Error, Result};
use pagehop_paimon_format::{PartitionFolders, TableSchema, Value};
use pagehop_storage::{Child, Files, Location};

use crate::data_file::{Bucket, bucket_folder_name};
use crate::error::{ErrorLocation, is_missing};
use crate::history::CONCURRENT_READS;
use crate::names::writer_of;

/// A file that has expired is in no folder, and a table may have millions. So no more than this many are searched.
const MAX_CANDIDATES: usize = 1000;

/// What is known of the folders of one table.
///
/// A snapshot's files were all written before it was opened, so no listing is too old for it.
pub(crate) struct FolderSearch {
    schema: Arc<TableSchema>,
    partition_folders: Listings<PartitionFolders>,
    file_names: Listings<HashSet<String>>,
    /// The folder in which a file was last found, by its partition's path as pagehop spells it.
    found: Mutex<HashMap<String, Location>>,
}

/// A folder that may be a partition's, or lead to it.
struct Candidate {
    folder: Location,
    /// Whether some name in its path spells none of the partition's values in any known way.
    is_guess: bool,
}

impl FolderSearch {
    pub(crate) fn new(schema: Arc<TableSchema>) -> Self {
        Self {
            schema,
            partition_folders: Listings::new(),
            file_names: Listings::new(),
            found: Mutex::default(),
        }
    }

    /// Calls `read` with the likely location of the file `name` of `bucket`, and again if it is found elsewhere.
    pub(crate) async fn read<T, F: Future<Output = Result<T>>>(
        &self,
        bucket: &Bucket,
        name: &str,
        files: &Files,
        read: impl Fn(Location) -> F,
    ) -> Result<T> {
        let within = |partition: &Location| partition.join(&bucket_folder_name(bucket.number));
        let last_found = lock(&self.found).get(&bucket.partition_path).map(within);
        let likely_folder = last_found.unwrap_or_else(|| Location::from(&bucket.folder));
        let missing = match read(likely_folder.join(name).immutable()).await {
            Err(error) if is_missing(&error) => error,
            outcome => return outcome,
        };
        let Some(partition) = self.search(bucket, name, files).boxed().await? else { return Err(missing) };
        let location = within(&partition).join(name).immutable();
        lock(&self.found).insert(bucket.partition_path.clone(), partition);
        read(location).await
    }

    /// The partition folder that has the file.
    async fn search(&self, bucket: &Bucket, name: &str, files: &Files) -> Result<Option<Location>> {
        let Some(data_folder) = bucket.data_folder() else { return Ok(None) };
        let data_folder = Location::from(data_folder);
        if bucket.partition.is_empty() || !files.may_list(&data_folder) {
            return Ok(None);
        }

        let is_unique = writer_of(name).is_some();
        let mut candidates = vec![Candidate { folder: data_folder, is_guess: false }];
        for (column, value) in bucket.partition.iter().enumerate() {
            candidates = self.descend(&candidates, column, value.as_ref(), is_unique, files).await?;
        }

        let bucket_name = bucket_folder_name(bucket.number);
        // The first is nearly always right. The more have failed, the more are tried at once.
        let mut rest = &candidates[..];
        let mut together = 1;
        while !rest.is_empty() {
            let (tried, later) = rest.split_at(together.min(rest.len()));
            let folders = tried.iter().map(|candidate| candidate.folder.join(&bucket_name));
            let listings = try_join_all(folders.map(|folder| self.file_names_in(folder, files))).await?;
            if let Some(position) = listings.iter().position(|names| names.contains(name)) {
                return Ok(Some(tried[position].folder.clone()));
            }
            rest = later;
            together = CONCURRENT_READS.min(2 * together);
        }
        Ok(None)
    }

    /// The folders within `parents` that may stand for `value` in a partition column, the likeliest first.
    ///
    /// Those that may just as well be another partition's are included only if the file's name `is_unique`.
    async fn descend(
        &self,
        parents: &[Candidate],
        column: usize,
        value: Option<&Value>,
        is_unique: bool,
        files: &Files,
    ) -> Result<Vec<Candidate>> {
        let mut likely = Vec::new();
        let mut guesses = Vec::new();
        for parents in parents.chunks(CONCURRENT_READS) {
            let listings =
                parents.iter().map(|parent| self.partition_folders_in(&parent.folder, column, files));
            for (parent, folders) in parents.iter().zip(try_join_all(listings).await?) {
                let mut paths = folders.spelling(value);
                if is_unique {
                    paths.extend(folders.spelling_in_other_zones(value));
                }
                let is_unknown = paths.is_empty() && is_unique;
                let paths = if is_unknown { folders.names() } else { &paths };
                let is_guess = parent.is_guess || is_unknown;
                let kept = if is_guess { &mut guesses } else { &mut likely };
                for path in paths.iter().take(MAX_CANDIDATES - kept.len()) {
                    kept.push(Candidate { folder: parent.folder.join(path), is_guess });
                }
            }
        }
        likely.append(&mut guesses);
        likely.truncate(MAX_CANDIDATES);
        Ok(likely)
    }

    async fn partition_folders_in(
        &self,
        parent: &Location,
        column: usize,
        files: &Files,
    ) -> Result<Arc<PartitionFolders>> {
        let schema = self.schema.clone();
        let Some(field) = schema.partition_fields().get(column).map(|field| (*field).clone()) else {
            return Err(Error::corrupt("a partition has more values than the table has partition columns"));
        };
        let digest = move |children: Vec<Child>| {
            let folders = children.into_iter().filter(|child| child.is_folder);
            let mut names: Vec<_> = folders.map(|child| child.name).collect();
            names.sort_unstable();
            PartitionFolders::new(&field, schema.options(), names)
        };
        self.partition_folders.get(parent, files, digest).await
    }

    async fn file_names_in(&self, folder: Location, files: &Files) -> Result<Arc<HashSet<String>>> {
        let digest = |children: Vec<Child>| children.into_iter().map(|child| child.name).collect();
        self.file_names.get(&folder, files, digest).await
    }
}

impl fmt::Debug for FolderSearch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FolderSearch").finish_non_exhaustive()
    }
}

/// What is made of each folder's listing, which is requested once however many readers wait for it.
///
/// Any of them drives the request. With a lock, a reader that is paused would hold up the others for good.
struct Listings<T>(Mutex<HashMap<String, Listing<T>>>);

type Listing<T> = Shared<BoxFuture<'static, Result<Arc<T>, Arc<io::Error>>>>;

impl<T: Send + Sync + 'static> Listings<T> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    async fn get(
        &self,
        folder: &Location,
        files: &Files,
        digest: impl FnOnce(Vec<Child>) -> T + Send + 'static,
    ) -> Result<Arc<T>> {
        let start = || {
            let files = files.clone();
            let folder = folder.clone();
            async move { Ok(Arc::new(digest(files.children(&folder).await.map_err(Arc::new)?))) }
                .boxed()
                .shared()
        };
        let listing = lock(&self.0).entry(folder.as_str().to_owned()).or_insert_with(start).clone();
        match listing.await {
            Ok(digested) => Ok(digested),
            Err(error) => {
                // The store may recover.
                lock(&self.0).remove(folder.as_str());
                let cause = format!("cannot list it, in search of a partition's folder: {error}");
                Err(io::Error::new(error.kind(), cause)).at(folder)
            }
        }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
