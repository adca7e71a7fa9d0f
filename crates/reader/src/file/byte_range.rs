//! The row groups that belong to a range of a file's bytes.

use std::ops::Range;

use super::FileMetadata;

impl FileMetadata {
    /// The rows of the row groups whose middle lies within `bytes`, which is how parquet-java and Spark divide a file.
    pub fn rows_in_bytes(&self, bytes: &Range<u64>) -> Vec<Range<u64>> {
        let mut selected = Vec::new();
        for (group, rows) in self.row_groups().enumerate() {
            if bytes.contains(&self.middle_of(group)) {
                selected.push(rows);
            }
        }
        selected
    }

    /// Whatever the footer claims, this lies in the file. So ranges that cover the file give each row group once.
    fn middle_of(&self, group: usize) -> u64 {
        // An encrypted chunk may hide its place, and workers must agree whichever columns' keys they have.
        if self.footer.decryptor.is_some()
            && let Some(bytes) = self.checked_range(self.footer.groups[group].bytes)
        {
            return bytes.start.midpoint(bytes.end);
        }
        let mut start = None;
        let mut len = 0_u64;
        for leaf in 0..self.leaves().len() {
            let chunk = self.footer.chunk(group, leaf);
            if start.is_none() {
                let offsets = [chunk.dictionary_offset, chunk.data_offset].into_iter().flatten();
                start = offsets.filter(|offset| *offset > 0).min();
            }
            len = len.saturating_add(chunk.stored_len);
        }
        (start.unwrap_or(0) as u64).saturating_add(len / 2).min(self.footer.start)
    }
}
