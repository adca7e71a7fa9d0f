//! Dividing and grouping parts into splits of about equal size.

use crate::plan::{Part, Share};

/// Opening a file costs something however small it is, so a split has no more files than this.
const MAX_FILES: u64 = 32;
/// A share of fewer rows would be less than a page of most files.
const MIN_SHARE_ROWS: u64 = 1000;

/// Keeps the parts in their order. Runs that have to be merged are never divided.
pub(crate) fn pack(parts: Vec<Part>, size: u64) -> Vec<Vec<Part>> {
    let size = size.max(1);
    let parts: Vec<_> = parts.into_iter().flat_map(|part| divide(part, size)).collect();
    let weight = |part: &Part| part.bytes().max(size / MAX_FILES).clamp(1, size);
    let total = parts.iter().map(weight).fold(0, u64::saturating_add);
    let even = total.div_ceil(total.div_ceil(size).max(1));

    let (mut splits, mut packed, mut last) = (Vec::<Vec<Part>>::new(), 0_u64, None);
    for part in parts {
        // A part goes where its middle falls, so that rounding does not add up.
        let number = packed.saturating_add(weight(&part) / 2) / even;
        packed = packed.saturating_add(weight(&part));
        match splits.last_mut().filter(|_| last == Some(number)) {
            Some(split) => split.push(part),
            None => {
                last = Some(number);
                splits.push(vec![part]);
            }
        }
    }
    splits
}

fn divide(part: Part, size: u64) -> impl Iterator<Item = Part> {
    let shares = match &part {
        // A file a little over the size is not worth two splits.
        Part::Plain { file, .. } if file.size > size.saturating_add(size / 4) => {
            file.size.div_ceil(size).min(file.rows / MIN_SHARE_ROWS).clamp(1, 1 << 16)
        }
        _ => 1,
    };
    std::iter::repeat_n(part, shares as usize).zip(0..).map(move |(part, number)| match part {
        Part::Plain { file, .. } if shares > 1 => {
            Part::Plain { file, share: Some(Share { number, of: shares }), exact_rows: None }
        }
        whole => whole,
    })
}
