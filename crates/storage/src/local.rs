//! The local file system.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;
use std::time::SystemTime;

use crate::{Entry, Source, Stat};

/// An open file that notices being written to. One that is replaced by renaming stays readable.
pub(crate) struct LocalFile {
    file: File,
    opened: Metadata,
}

impl LocalFile {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { opened: file.metadata()?, file })
    }

    pub(crate) fn stat(&self) -> io::Result<Stat> {
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            (self.opened.dev(), self.opened.ino(), self.opened.ctime(), self.opened.ctime_nsec())
        };
        #[cfg(not(unix))]
        let identity = self.opened.created().ok();
        // Clocks tick coarsely, so a file written just now may change again under the same time.
        let is_settled = |time: &SystemTime| !time.elapsed().is_ok_and(|age| age.as_secs() < 2);
        let modified = self.opened.modified().ok().filter(is_settled);
        Ok(Stat { size: self.size()?, version: modified.map(|time| format!("{identity:?} {time:?}")) })
    }
}

impl Source for LocalFile {
    fn size(&self) -> io::Result<u64> {
        self.file.size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.read_exact_at(buffer, offset)
    }

    fn check_unchanged(&self) -> io::Result<()> {
        let stamp = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
        match stamp(&self.file.metadata()?) == stamp(&self.opened) {
            true => Ok(()),
            false => Err(crate::store::replaced()),
        }
    }
}

pub(crate) fn list(folder: &Path) -> io::Result<Vec<Entry>> {
    let entry = |entry: io::Result<fs::DirEntry>| {
        let entry = entry?;
        let metadata = match fs::metadata(entry.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            metadata => metadata?,
        };
        let name = entry.file_name().to_string_lossy().into_owned();
        Ok(Some(if metadata.is_dir() { Entry::folder(name) } else { Entry::file(name, metadata.len()) }))
    };
    match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.filter_map(|found| entry(found).transpose()).collect(),
    }
}
