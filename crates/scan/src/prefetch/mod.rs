//! Fetching a remote file's pages ahead of their reader, within the scan's memory.

mod blocks;
mod filter_first;
mod planning;
mod prefetched;
mod prefetcher;
mod read_ahead;
#[cfg(test)]
mod tests;

pub(crate) use self::blocks::Blocks;
pub(crate) use self::prefetched::Prefetched;
pub(crate) use self::prefetcher::Prefetcher;
