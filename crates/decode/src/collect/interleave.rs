//! Gathering rows from several arrays of views, as a merge does.
//!
//! Arrow's kernel looks each long view's buffer up, so as to keep only those in use. A merge uses nearly all of them,
//! and keeping them all leaves a loop without branches.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use arrow_array::types::ByteViewType;
use arrow_array::{Array, GenericByteViewArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};

/// The longest value that a view holds itself.
const MAX_INLINE: u32 = 12;
/// Where a longer view has the number of its buffer.
const BUFFER_SHIFT: u32 = 64;

/// For each item of `order`, that row of that array. `None` if the arrays have more buffers than a view can name.
pub fn interleave_views<T: ByteViewType>(
    arrays: &[&GenericByteViewArray<T>],
    order: &[(usize, usize)],
) -> Option<GenericByteViewArray<T>> {
    let mut buffers = Vec::new();
    let mut sources = Vec::with_capacity(arrays.len());
    for array in arrays {
        sources.push((&array.views()[..], (buffers.len() as u128) << BUFFER_SHIFT));
        buffers.extend_from_slice(array.data_buffers());
    }
    if u32::try_from(buffers.len()).is_err() {
        return None;
    }

    let renumbered = |&(array, row): &(usize, usize)| {
        let (views, buffers_before) = sources[array];
        let view = views[row];
        view + select_unpredictable(view as u32 > MAX_INLINE, buffers_before, 0)
    };
    let views: Vec<u128> = order.iter().map(renumbered).collect();
    let mut nulls = None;
    if arrays.iter().any(|array| array.null_count() > 0) {
        let is_valid = |at: usize| arrays[order[at].0].is_valid(order[at].1);
        nulls = Some(NullBuffer::new(BooleanBuffer::collect_bool(order.len(), is_valid)));
    }

    if cfg!(debug_assertions) {
        return Some(GenericByteViewArray::new(views.into(), buffers, nulls));
    }
    // SAFETY: each view is one of a valid array of the same type. An inline one is unchanged. Any other has its buffer's
    // number raised by the count of buffers before its array's, which does not overflow, so it names the same bytes.
    Some(unsafe { GenericByteViewArray::new_unchecked(views.into(), buffers.into(), nulls) })
}

#[cfg(test)]
mod tests {
    use arrow_array::builder::StringViewBuilder;

    use super::*;

    #[test]
    fn it_gives_what_taking_each_value_gives() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut arrays = Vec::new();
        for _ in 0..5 {
            let mut builder = StringViewBuilder::new().with_fixed_block_size(64);
            for _ in 0..50 {
                let text: String = (0..random.usize(..30)).map(|_| random.alphabetic()).collect();
                builder.append_option(Some(text).filter(|_| random.u8(..5) > 0));
            }
            arrays.push(builder.finish().slice(10, 40));
        }
        let order: Vec<_> = (0..500).map(|_| (random.usize(..5), random.usize(..40))).collect();

        let found = interleave_views(&Vec::from_iter(&arrays), &order).unwrap();
        let expected = order.iter().map(|&(array, row)| arrays[array].iter().nth(row).unwrap());
        assert!(found.iter().eq(expected));
    }
}
