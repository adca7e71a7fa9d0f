//! What a scan asks for: the part of its options that a split carries.

use pagehop_base::ArrowTypes;
use pagehop_predicate::Predicate;

use crate::{Projection, Steering};

/// What a scan asks for, whatever the files and however they are read. A split carries it.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each field is described at the method of `ScanOptions` that sets it")]
pub struct Query {
    pub columns: Option<Projection>,
    pub filter: Option<Predicate>,
    pub limit: Option<u64>,
    pub row_numbers: Option<String>,
    pub file_names: Option<String>,
    pub types: ArrowTypes,
    pub blobs: Blobs,
    pub use_indexes: bool,
    pub split_size: u64,
}

/// What a table's `BLOB` columns give. A descriptor is Paimon's `BlobDescriptor`, serialised: a URI, an offset and a length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Blobs {
    /// The bytes of the blobs that the table stores, unless it has `blob-as-descriptor`, and the descriptors of others.
    #[default]
    Stored,
    /// Descriptors of all blobs.
    Descriptors,
    /// The bytes of all blobs. A descriptor may name any local file or URL, which is then read with the scan's own
    /// credentials, so choose this only for a table whose writers you trust.
    Contents,
}

impl Default for Query {
    fn default() -> Self {
        Self {
            columns: None,
            filter: None,
            limit: None,
            row_numbers: None,
            file_names: None,
            types: ArrowTypes::default(),
            blobs: Blobs::default(),
            use_indexes: true,
            split_size: 128 << 20,
        }
    }
}

impl Query {
    /// Keeps only the rows for which `predicate` is true as well.
    pub fn add_filter(&mut self, predicate: Predicate) {
        self.filter = Some(match self.filter.take() {
            Some(earlier) => earlier.and(predicate),
            None => predicate,
        });
    }

    /// The query to plan with. It has no limit if `steering` changes which rows come first or pass, since a plan
    /// could then leave out files that the limit needs.
    #[must_use]
    pub fn under(&self, steering: &Steering) -> Self {
        Self { limit: self.limit.filter(|_| steering.lets_limit_be_planned()), ..self.clone() }
    }

    /// The query of a planned split, with what its reader may add: a filter, a limit and distrust of indexes.
    #[must_use]
    pub fn narrowed_by(&self, added: &Self) -> Self {
        let mut query = self.clone();
        if let Some(filter) = &added.filter {
            query.add_filter(filter.clone());
        }
        if let Some(limit) = added.limit {
            query.limit = Some(limit.min(self.limit.unwrap_or(u64::MAX)));
        }
        query.use_indexes &= added.use_indexes;
        query
    }
}
