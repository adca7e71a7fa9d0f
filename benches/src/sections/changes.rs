//! The exact changes of an update, against a full scan of the table.

use std::path::Path;

use anyhow::{Result, ensure};
use arrow_array::RecordBatch;
use pagehop::{ChangeMode, Revision, ScanOptions, Storage, Table};

use crate::data;
use crate::peers::{Contender, Reader};
use crate::race::Turns;
use crate::report::{Report, lead, millis, table};

const ROUNDS: usize = 9;

/// The changes up to a tag, or without `from` the rows at it.
struct Read<'a> {
    path: &'a Path,
    from: Option<&'a str>,
    to: &'a str,
}

impl Reader for Read<'_> {
    fn read(&self, consume: &mut dyn FnMut(RecordBatch)) -> Result<()> {
        let to = Revision::tag(self.to);
        let table = Table::open_in(&Storage::default(), self.path, &to).wait()?;
        let batches = match self.from {
            Some(from) => table
                .changes(&Revision::tag(from), &to, ChangeMode::Exact)
                .wait()?
                .scan(&ScanOptions::new())?,
            None => table.scan(&ScanOptions::new())?,
        };
        for batch in batches {
            consume(batch?);
        }
        Ok(())
    }
}

/// Two updates, in a table that is merged on reading and in one with deletion vectors.
pub fn exact() -> Result<Report> {
    let mut rows = Vec::new();
    for (label, kind) in [("merged", "updated"), ("with vectors", "updated-vectors")] {
        let path = &data::table(kind)?;
        for (update, from, to) in
            [("1,000 adjacent keys", "base", "adjacent"), ("a scattered 10%", "adjacent", "scattered")]
        {
            let changes = Read { path, from: Some(from), to };
            let scan = Read { path, from: None, to };
            let updated =
                if to == "adjacent" { 1000 } else { (scan.checksum()?.rows() as f64 / 10.0).round() as u64 };
            ensure!(
                changes.checksum()?.rows() == 2 * updated,
                "the changes of {update} are not two rows for each"
            );

            let turns = Turns::of_pair(&|| changes.time(), &|| scan.time(), ROUNDS)?;
            rows.push(vec![
                label.to_owned(),
                update.to_owned(),
                millis(turns.median("first")),
                millis(turns.median("second")),
                lead(turns.ratio("second", "first")),
            ]);
        }
    }
    Ok(Report::new(table(&["table", "update", "changes, ms", "full scan, ms", "lead"], 2, rows)))
}
