//! Packing a scan's parts into splits, by the bytes that it will read of them.

use pagehop_dataset::{Packable, Share, pack};

use super::Part;
use crate::data_file::FileRole;
use crate::query::{BoundQuery, wants_bytes};

/// The parts of each split. Blob files can be far larger than all others, so they count only if the scan fetches blobs.
pub(crate) fn pack_parts(parts: Vec<Part>, bound: &BoundQuery) -> Vec<Vec<Part>> {
    let size = bound.query.split_size;
    let has_blobs = bound.columns.iter().any(|column| column.ty.kind.holds_blobs());
    if has_blobs && wants_bytes(&bound.schema, bound.query.blobs) {
        return pack(parts, size);
    }
    let splits = pack(parts.into_iter().map(WithoutBlobs).collect(), size);
    splits.into_iter().map(|parts| parts.into_iter().map(|part| part.0).collect()).collect()
}

struct WithoutBlobs(Part);

impl Packable for WithoutBlobs {
    fn stored_bytes(&self) -> u64 {
        self.0.bytes_of_members(|member| FileRole::of(&member.name) != FileRole::Blob)
    }

    fn divisible_rows(&self) -> Option<u64> {
        self.0.divisible_rows()
    }

    fn max_shares(&self) -> u64 {
        self.0.max_shares()
    }

    fn share(&self, share: Share) -> Self {
        Self(self.0.share(share))
    }
}
