//! The order of a file's keys, and the bucket that they belong in.

use std::ops::RangeInclusive;

use pagehop_base::Error;
use pagehop_paimon_format::BucketFunction;

use super::statistics::shown;
use crate::data_file::Tuple;

/// Follows the keys of one file.
#[derive(Default)]
pub(super) struct KeyOrder {
    first: Option<Tuple>,
    last: Option<Tuple>,
    first_row_out_of_order: Option<u64>,
}

impl KeyOrder {
    pub(super) fn add(&mut self, row: u64, key: Tuple) {
        match &self.last {
            None => self.first = Some(key.clone()),
            Some(last) if *last >= key => {
                self.first_row_out_of_order.get_or_insert(row);
            }
            Some(_) => {}
        }
        self.last = Some(key);
    }

    /// `stated` is the manifest's key range.
    pub(super) fn finding(&self, stated: &RangeInclusive<Tuple>) -> Option<Error> {
        if let Some(row) = self.first_row_out_of_order {
            return Some(Error::corrupt(format!("the keys are out of order at row {row}")));
        }
        let found = self.first.clone()?..=self.last.clone()?;
        if found == *stated {
            return None;
        }
        Some(Error::corrupt(format!(
            "the manifest's statistics give the key range {}, but it is {}",
            shown_range(stated),
            shown_range(&found)
        )))
    }
}

/// Follows the bucket keys of one file.
pub(super) struct Placement<'a> {
    function: &'a BucketFunction,
    bucket: i32,
    total_buckets: i32,
    misplaced_rows: u64,
    /// The first misplaced key, and its right bucket.
    example: Option<(Tuple, i32)>,
}

impl<'a> Placement<'a> {
    pub(super) fn new(function: &'a BucketFunction, bucket: i32, total_buckets: i32) -> Self {
        Self { function, bucket, total_buckets, misplaced_rows: 0, example: None }
    }

    pub(super) fn add(&mut self, key: Tuple) {
        // A key that has no one hash is sought in every bucket.
        let Some(hash) = self.function.hash(&key) else { return };
        let right_bucket = hash.bucket(self.total_buckets);
        if right_bucket != self.bucket {
            self.misplaced_rows += 1;
            self.example.get_or_insert((key, right_bucket));
        }
    }

    pub(super) fn finding(&self) -> Option<Error> {
        let (key, right_bucket) = self.example.as_ref()?;
        let Self { bucket, total_buckets, misplaced_rows, .. } = self;
        Some(Error::corrupt(format!(
            "it is in bucket {bucket} of {total_buckets}, but {misplaced_rows} of its rows belong elsewhere, \
             such as {} in bucket {right_bucket}",
            shown_key(key)
        )))
    }
}

fn shown_range(keys: &RangeInclusive<Tuple>) -> String {
    format!("{} to {}", shown_key(keys.start()), shown_key(keys.end()))
}

fn shown_key(key: &Tuple) -> String {
    let values: Vec<String> =
        key.iter().map(|value| value.as_ref().map_or("null".to_owned(), shown)).collect();
    format!("({})", values.join(", "))
}
