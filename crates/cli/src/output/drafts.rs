//! Temporary files and folders, which are removed even if a signal ends the command.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{fs, io};

struct Drafts {
    paths: Vec<PathBuf>,
    are_signals_watched: bool,
}

/// Held while a draft is made, renamed or removed, so that a signal finds none of that half done.
fn drafts() -> MutexGuard<'static, Drafts> {
    static DRAFTS: Mutex<Drafts> = Mutex::new(Drafts { paths: Vec::new(), are_signals_watched: false });
    DRAFTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file or folder that is removed when this is dropped, unless it has been given its final name.
pub(crate) struct Draft(PathBuf);

impl Draft {
    /// Calls `create` with an unused path in `folder`.
    pub(crate) fn create_in<T>(folder: &Path, create: fn(&Path) -> io::Result<T>) -> io::Result<(Self, T)> {
        let mut drafts = drafts();
        if !drafts.are_signals_watched {
            #[cfg(unix)]
            signals::watch()?;
            drafts.are_signals_watched = true;
        }
        let made =
            tempfile::Builder::new().prefix(".pagehop-").disable_cleanup(true).make_in(folder, create)?;
        let (created, path) = made.into_parts();
        drafts.paths.push(path.to_path_buf());
        Ok((Self(path.to_path_buf()), created))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    /// Moves it to `target`, in place of any file there.
    pub(crate) fn rename(self, target: &Path) -> io::Result<()> {
        let mut drafts = drafts();
        fs::rename(&self.0, target)?;
        drafts.paths.retain(|path| *path != self.0);
        Ok(())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let mut drafts = drafts();
        if let Some(position) = drafts.paths.iter().position(|path| *path == self.0) {
            remove(&drafts.paths.swap_remove(position));
        }
    }
}

fn remove(path: &Path) {
    // The command is ending, and has its own outcome to report.
    let _ = if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
}

#[cfg(unix)]
mod signals {
    use std::ffi::c_int;
    use std::{fs, io, thread};

    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;

    /// Has the signals that ask a process to end remove the drafts first. The process still dies of the signal,
    /// which is how a shell knows to stop its script.
    pub(super) fn watch() -> io::Result<()> {
        let ignored = ignored_signals();
        let heeded = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|&signal| ignored & bit(signal) == 0);
        let mut signals = Signals::new(heeded)?;
        thread::Builder::new().spawn(move || {
            for signal in signals.forever() {
                let drafts = super::drafts();
                for path in &drafts.paths {
                    super::remove(path);
                }
                emulate_default_handler(signal).expect("these signals are known");
            }
        })?;
        Ok(())
    }

    /// What `nohup` or a shell has told this process to ignore stays ignored. Only Linux tells that without
    /// `unsafe`, so elsewhere a hangup is left alone.
    fn ignored_signals() -> u128 {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()).unwrap_or(bit(SIGHUP))
    }

    fn bit(signal: c_int) -> u128 {
        1 << (signal - 1)
    }
}
