//! Temporary files and folders, which are removed even if a signal ends the command.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

use super::signals;

/// Held while a draft is made, renamed or removed, so that a signal finds none of that half done.
fn drafts() -> MutexGuard<'static, Vec<PathBuf>> {
    static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file or folder that is removed when this is dropped, unless it has been given its final name.
pub(crate) struct Draft(PathBuf);

impl Draft {
    /// Calls `create` with an unused path in `folder`.
    pub(crate) fn create_in<T>(folder: &Path, create: fn(&Path) -> io::Result<T>) -> io::Result<(Self, T)> {
        signals::watch()?;
        let mut drafts = drafts();
        let made =
            tempfile::Builder::new().prefix(".pagehop-").disable_cleanup(true).make_in(folder, create)?;
        let (created, path) = made.into_parts();
        drafts.push(path.to_path_buf());
        Ok((Self(path.to_path_buf()), created))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Moves it to `target`, in place of any file there.
    pub(crate) fn rename(self, target: &Path) -> io::Result<()> {
        let mut drafts = drafts();
        fs::rename(&self.0, target)?;
        drafts.retain(|path| *path != self.0);
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut drafts = drafts();
        if let Some(position) = drafts.iter().position(|path| *path == self.0) {
            remove(&drafts.swap_remove(position));
        }
    }
}

fn remove(path: &Path) {
    // The command is ending, and has its own outcome to report.
    let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
}

/// Removes them all, and lets no new one be made while `end_process` runs.
#[cfg(unix)]
pub(super) fn remove_all_and(end_process: impl FnOnce()) {
    let drafts = drafts();
    for path in drafts.iter() {
        remove(path);
    }
    end_process();
}
