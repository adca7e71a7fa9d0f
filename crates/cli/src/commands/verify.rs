use std::io::Write;
use std::path::Path;

use pagehop::ParquetFile;

use crate::failure::{Failure, Result};
use crate::text::count;

pub(crate) fn verify(path: &Path, out: &mut impl Write) -> Result<()> {
    let file = ParquetFile::open(path)?;
    let mut faults = file.verify()?.into_iter().map(Failure::from);
    let Some(last) = faults.next_back() else {
        return Ok(writeln!(
            out,
            "ok: {} rows agree with their indexes, statistics and checksums",
            count(file.row_count())
        )?);
    };
    for fault in faults {
        fault.report();
    }
    Err(last)
}
