//! Where output goes.

use std::fs::{self, File};
use std::io::{self, BufWriter, IsTerminal, Write};
use std::iter;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use pagehop::report::Annotations;
use serde_json::Value;

use super::paths_in_use::{PathsInUse, resolve};
use super::{Draft, Format};
use crate::failure::{Failure, Result};

const BUFFER_BYTES: usize = 64 << 10;

/// Standard output, a device, or a file that appears whole or not at all.
pub(crate) struct Destination {
    pub(crate) writer: BufWriter<Box<dyn Write + Send>>,
    pub(crate) is_terminal: bool,
    /// A temporary file beside the target, and the target, whose name it takes once it is complete.
    draft: Option<(Draft, PathBuf)>,
}

/// Where `--output` and `--stats` lead.
pub(crate) struct Outputs {
    pub(crate) format: Format,
    pub(crate) main: Destination,
    pub(crate) stats: Option<Destination>,
}

impl Outputs {
    /// Writes a result that is one batch.
    pub(crate) fn write_batch(&mut self, batch: RecordBatch) -> Result<()> {
        let Destination { writer, is_terminal, .. } = &mut self.main;
        let schema = batch.schema();
        self.format.write(&schema, &Annotations::default(), &mut iter::once(Ok(batch)), writer, *is_terminal)
    }

    /// Puts the result in place, and then `stats` if they are wanted.
    pub(crate) fn commit(self, stats: &Value) -> Result<()> {
        self.main.commit()?;
        if let Some(mut destination) = self.stats {
            writeln!(destination.writer, "{stats:#}")?;
            destination.commit()?;
        }
        Ok(())
    }
}

impl Destination {
    /// Opens `path`, or standard output if that is `None` or `-`. It must not be among `paths_in_use`.
    pub(crate) fn open(path: Option<&Path>, paths_in_use: &PathsInUse) -> Result<Self> {
        match path {
            Some(path) if path != Path::new("-") => Self::open_path(path, paths_in_use),
            _ => Ok(Self::new(io::stdout().is_terminal(), io::stdout(), None)),
        }
    }

    fn open_path(path: &Path, paths_in_use: &PathsInUse) -> Result<Self> {
        let at_path = |error| Failure::at(path, error);
        if is_stream(path) {
            let stream = File::options().append(true).open(path).map_err(at_path)?;
            return Ok(Self::new(stream.is_terminal(), stream, None));
        }
        if paths_in_use.covers(path).map_err(at_path)? {
            return Err(Failure::WrongCall(format!(
                "{}: the scan uses this file or its folder already, so it cannot be its output",
                path.display()
            )));
        }
        let target = resolve(path).map_err(at_path)?;
        Self::open_draft(target).map_err(at_path)
    }

    fn open_draft(target: PathBuf) -> io::Result<Self> {
        let folder = target.parent().unwrap_or(&target);
        // Made like any new file, so that it gets the usual permissions rather than private ones.
        let (draft, file) = Draft::create_in(folder, |path| File::create_new(path))?;
        if let Ok(existing) = fs::metadata(&target) {
            file.set_permissions(existing.permissions())?;
        }
        Ok(Self::new(false, file, Some((draft, target))))
    }

    fn new(is_terminal: bool, writer: impl Write + Send + 'static, draft: Option<(Draft, PathBuf)>) -> Self {
        Self { writer: BufWriter::with_capacity(BUFFER_BYTES, Box::new(writer)), is_terminal, draft }
    }

    /// Puts the file in place. If this is never called, the draft is removed.
    pub(crate) fn commit(mut self) -> Result<()> {
        self.writer.flush()?;
        // Windows cannot rename an open file.
        drop(self.writer);
        if let Some((draft, target)) = self.draft {
            draft.rename(&target).map_err(|error| Failure::at(&target, error))?;
        }
        Ok(())
    }
}

/// Whether `path` is a device, a pipe or an open descriptor. These cannot be replaced, and have no contents to lose.
pub(crate) fn is_stream(path: &Path) -> bool {
    let is_descriptor = ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|name| path.starts_with(name));
    is_descriptor || fs::metadata(path).is_ok_and(|existing| !existing.is_file())
}
