//! Files that are read by blocking calls: on the local disk, in memory, or the caller's own.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use pagehop_base::{BufferMut, SharedBytes};

use crate::store::not_a_file;

/// A file's bytes, read at given positions by blocking calls, from any thread.
pub trait Source: Send + Sync + 'static {
    /// How many bytes the file has.
    fn size(&self) -> io::Result<u64>;

    /// Fills all of `buffer` with the bytes from `offset` on, or fails.
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// All of the file's bytes, if they are in memory and never change. They are then decoded where they lie, and
    /// batches may refer to them.
    fn in_memory(&self) -> Option<&Bytes> {
        None
    }

    /// Fails if the bytes may differ from what they were at first. It is asked after reads, before their use.
    fn check_unchanged(&self) -> io::Result<()> {
        Ok(())
    }
}

/// Positioned reads rather than a mapping, so that a file cut short is an error and not a signal.
impl Source for File {
    fn size(&self) -> io::Result<u64> {
        size_of_regular_file(&self.metadata()?)
    }

    #[cfg(unix)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        std::os::unix::fs::FileExt::read_exact_at(self, buffer, offset)
    }

    #[cfg(windows)]
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let mut done = 0;
        while done < buffer.len() {
            match std::os::windows::fs::FileExt::seek_read(self, &mut buffer[done..], offset + done as u64)? {
                0 => return Err(ErrorKind::UnexpectedEof.into()),
                read => done += read,
            }
        }
        Ok(())
    }
}

impl Source for Bytes {
    fn size(&self) -> io::Result<u64> {
        Ok(self.len() as u64)
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let start = usize::try_from(offset).unwrap_or(usize::MAX);
        let mut rest = self.get(start..).unwrap_or_default();
        io::Read::read_exact(&mut rest, buffer)
    }

    fn in_memory(&self) -> Option<&Bytes> {
        Some(self)
    }
}

impl<S: Source + ?Sized> Source for Arc<S> {
    fn size(&self) -> io::Result<u64> {
        (**self).size()
    }

    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        (**self).read_exact_at(buffer, offset)
    }

    fn in_memory(&self) -> Option<&Bytes> {
        (**self).in_memory()
    }

    fn check_unchanged(&self) -> io::Result<()> {
        (**self).check_unchanged()
    }
}

pub(crate) fn size_of_regular_file(metadata: &Metadata) -> io::Result<u64> {
    if metadata.is_dir() {
        return Err(not_a_file());
    }
    if !metadata.is_file() {
        let cause = "it is a pipe or device, and Parquet is read from its end";
        return Err(io::Error::new(ErrorKind::NotSeekable, cause));
    }
    Ok(metadata.len())
}

/// Reads `range` into pooled memory, unless it is in memory already. An error names the range.
pub(crate) fn read_range(source: &dyn Source, range: Range<u64>) -> io::Result<SharedBytes> {
    if let Some(all) = source.in_memory()
        && range.end <= all.len() as u64
    {
        return Ok(SharedBytes::from(all.clone()).slice(range.start as usize..range.end as usize));
    }
    let mut bytes = BufferMut::default();
    let len = usize::try_from(range.end - range.start).map_err(io::Error::other)?;
    source.read_exact_at(bytes.append(len), range.start).map_err(|error| {
        let cause = match error.kind() {
            ErrorKind::UnexpectedEof => "the file has become shorter since it was opened".to_owned(),
            _ => error.to_string(),
        };
        io::Error::new(error.kind(), format!("cannot read bytes {range:?}: {cause}"))
    })?;
    Ok(bytes.freeze())
}
