use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use tempfile::TempPath;

use crate::failure::{Failure, Result};

/// Standard output, or a file that appears whole or not at all.
pub(crate) struct Destination {
    pub(crate) writer: BufWriter<Box<dyn Write + Send>>,
    pub(crate) is_terminal: bool,
    /// What is being written, and the path that it is to take.
    draft: Option<(TempPath, PathBuf)>,
}

impl Destination {
    pub(crate) fn open(path: Option<&Path>, mut in_use: impl Iterator<Item = PathBuf>) -> Result<Self> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return Ok(Self::new(io::stdout().is_terminal(), io::stdout(), None));
        };
        let at_path = |error| Failure::at(path, error);
        let existing = fs::metadata(path).ok();
        let is_open_stream =
            ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|stream| path.starts_with(stream));
        if is_open_stream || existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            // A device or pipe cannot be replaced, and has no contents to lose.
            let device = File::options().append(true).open(path).map_err(at_path)?;
            return Ok(Self::new(device.is_terminal(), device, None));
        }
        let resolve = |path: &Path| {
            let absolute = std::path::absolute(path)?;
            let in_real_folder =
                absolute.parent().and_then(|folder| folder.canonicalize().ok()).zip(absolute.file_name());
            let new_file = in_real_folder.map(|(folder, name)| folder.join(name));
            io::Result::Ok(fs::canonicalize(path).ok().or(new_file).unwrap_or(absolute))
        };
        let target = resolve(path).map_err(at_path)?;
        if in_use.any(|other| resolve(&other).is_ok_and(|other| target.starts_with(other))) {
            return Err(Failure::WrongCall(format!(
                "{}: the scan uses this file or its folder already, so it cannot be its output",
                path.display()
            )));
        }
        // Made like any new file, so that it gets the usual permissions rather than private ones.
        let folder = target.parent().unwrap_or(&target);
        let draft =
            tempfile::Builder::new().prefix(".pagehop-").make_in(folder, |draft| File::create_new(draft));
        let (file, draft) = draft.map_err(at_path)?.into_parts();
        if let Some(existing) = existing {
            file.set_permissions(existing.permissions()).map_err(at_path)?;
        }
        Ok(Self::new(false, file, Some((draft, target))))
    }

    fn new(
        is_terminal: bool,
        writer: impl Write + Send + 'static,
        draft: Option<(TempPath, PathBuf)>,
    ) -> Self {
        Self { writer: BufWriter::with_capacity(1 << 16, Box::new(writer)), is_terminal, draft }
    }

    /// Puts the file in place. If this is never called, the draft is removed.
    pub(crate) fn commit(mut self) -> Result<()> {
        self.writer.flush()?;
        drop(self.writer);
        self.draft.map_or(Ok(()), |(draft, target)| {
            draft.persist(&target).map_err(|failed| Failure::at(&target, failed.error))
        })
    }
}
