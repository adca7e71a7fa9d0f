//! The local file system.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

use crate::source::size_of_regular_file;
use crate::store::replaced;
use crate::{Child, Entry, Source, Stat};

/// Clocks tick coarsely, so a file younger than this may change again and keep its modification time.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// An open file that notices being written to. One that is replaced by renaming stays readable.
pub(crate) struct LocalFile {
    file: File,
    /// As it was when the file was opened.
    opened: Metadata,
}

impl LocalFile {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { opened: file.metadata()?, file })
    }

    /// A file that was written a moment ago has no version, and so is not cached.
    pub(crate) fn stat(&self) -> io::Result<Stat> {
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            (self.opened.dev(), self.opened.ino(), self.opened.ctime(), self.opened.ctime_nsec())
        };
        #[cfg(not(unix))]
        let identity = self.opened.created().ok();
        let modified = self.opened.modified().ok().filter(is_settled);
        let version = modified.map(|time| format!("{identity:?} {time:?}"));
        Ok(Stat { size: self.size()?, version })
    }
}

fn is_settled(modified: &SystemTime) -> bool {
    match modified.elapsed() {
        Ok(age) => age >= SETTLING_TIME,
        // A write now would give it another time than this one in the future.
        Err(_) => true,
    }
}

impl Source for LocalFile {
    fn size(&self) -> io::Result<u64> {
        size_of_regular_file(&self.opened)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }

    fn check_unchanged(&self) -> io::Result<()> {
        let now = self.file.metadata()?;
        if now.len() != self.opened.len() || now.modified().ok() != self.opened.modified().ok() {
            return Err(replaced());
        }
        Ok(())
    }
}

/// A folder's entries with their sizes, which costs a `stat` for each.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let Some(listing) = if_found(fs::read_dir(folder))? else {
        return Ok(entries);
    };
    for entry in listing {
        let entry = entry?;
        // It has been deleted since, or is a link to nothing.
        let Some(metadata) = if_found(fs::metadata(entry.path()))? else {
            continue;
        };
        let name = entry.file_name().to_string_lossy().into_owned();
        entries.push(if metadata.is_dir() { Entry::folder(name) } else { Entry::file(name, metadata.len()) });
    }
    Ok(entries)
}

/// A folder's entries without their sizes. Only a symbolic link costs a `stat`.
pub(crate) fn children(folder: &Path) -> io::Result<Vec<Child>> {
    let mut children = Vec::new();
    let Some(listing) = if_found(fs::read_dir(folder))? else {
        return Ok(children);
    };
    for entry in listing {
        let entry = entry?;
        let mut file_type = entry.file_type()?;
        let is_link = file_type.is_symlink();
        if is_link {
            match fs::metadata(entry.path()) {
                Ok(target) => file_type = target.file_type(),
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                // It is listed as a file, so that only a caller that wants it fails, on opening it.
                Err(_) => {}
            }
        }
        children.push(Child {
            name: entry.file_name().to_string_lossy().into_owned(),
            size: None,
            is_folder: file_type.is_dir(),
            is_link,
            is_special: !(file_type.is_dir() || file_type.is_file() || file_type.is_symlink()),
        });
    }
    Ok(children)
}

/// Turns "not found" into `None`.
pub(crate) fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
