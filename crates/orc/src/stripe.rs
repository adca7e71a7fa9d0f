//! One stripe's footer and row indexes.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use orc_rust::proto::column_encoding::Kind as Encoding;
use orc_rust::proto::stream::Kind as StreamKind;
use orc_rust::proto::{self, r#type::Kind};
use pagehop_base::{Error, Result, SharedBytes};
use pagehop_blocks::{Pieces, Scan};
use pagehop_storage::Wanted;

use crate::OrcFile;
use crate::compression::{Compression, StreamOffset};
use crate::footer::MAX_METADATA_LEN;
use crate::schema::ReadColumn;
use crate::stream::{Coding, Position, Stream};
use crate::strings::Dictionary;

/// What a scan needs to know of a stripe.
pub(crate) struct Stripe {
    pub(crate) number: usize,
    /// Those of the columns that are read. A column's are neighbours, in the order of its row index.
    pub(crate) streams: Vec<Stream>,
    /// The name of the writer's time zone.
    pub(crate) zone: Option<String>,
    /// By column. The first window that needs one decodes it for all.
    pub(crate) dictionaries: Mutex<HashMap<u32, Arc<Dictionary>>>,
    encodings: Vec<proto::ColumnEncoding>,
    /// Where each column's row index is.
    indexes: HashMap<u32, Range<u64>>,
}

/// Row indexes by their column. Each has an entry for every row group.
pub(crate) type RowIndexes = HashMap<u32, Vec<proto::RowIndexEntry>>;

impl Stripe {
    pub(crate) async fn read(scan: &Scan<OrcFile>, number: usize) -> Result<Self> {
        let file = &scan.contents.footer;
        let in_file = &file.stripes[number];
        if in_file.footer.end - in_file.footer.start > MAX_METADATA_LEN {
            return Err(Error::limit(format!("its footer has more than {MAX_METADATA_LEN} bytes")));
        }
        let wanted = Wanted { once: Vec::new(), reusable: vec![in_file.footer.clone()] };
        let stored = scan.bytes.request(wanted, &Pieces::default())?.read(in_file.footer.clone()).await?;
        let footer: proto::StripeFooter = file.compression.message(stored)?;
        let is_known =
            |encoding: &proto::ColumnEncoding| Encoding::try_from(encoding.kind.unwrap_or(0)).is_ok();
        if footer.columns.len() != file.schema.column_count || !footer.columns.iter().all(is_known) {
            return Err(Error::corrupt("its encodings do not fit the file's columns"));
        }
        let ranges = stream_ranges(&footer.streams, in_file.streams.clone())?;
        let indexes = ranges.iter().filter(|((_, kind), _)| *kind == StreamKind::RowIndex);
        let mut stripe = Self {
            number,
            streams: Vec::new(),
            zone: footer.writer_timezone.filter(|zone| !zone.is_empty()),
            dictionaries: Mutex::default(),
            encodings: footer.columns,
            indexes: indexes.map(|((column, _), range)| (*column, range.clone())).collect(),
        };
        for column in scan.bound().columns.iter().flat_map(ReadColumn::all) {
            let mut kinds = Vec::new();
            if ranges.contains_key(&(column.id, StreamKind::Present)) {
                kinds.push((StreamKind::Present, Coding::Bits));
            }
            kinds.extend_from_slice(stripe.value_streams(column)?);
            for (kind, coding) in kinds {
                let bytes = ranges.get(&(column.id, kind)).cloned().unwrap_or(0..0);
                let positions = vec![Position::default()];
                stripe.streams.push(Stream { column: column.id, kind, coding, bytes, positions });
            }
        }
        Ok(stripe)
    }

    fn value_streams(&self, column: &ReadColumn) -> Result<&'static [(StreamKind, Coding)]> {
        use Coding::*;
        use StreamKind::{Data, DictionaryData, Length, Secondary};
        let is_coded = self.dictionary_len(column.id).is_some();
        Ok(match column.kind {
            Kind::String | Kind::Varchar | Kind::Char | Kind::Binary if is_coded => {
                &[(Data, Runs), (DictionaryData, Dictionary), (Length, Dictionary)]
            }
            _ if is_coded => return Err(Error::corrupt("a column that is not text has a dictionary")),
            Kind::String | Kind::Varchar | Kind::Char | Kind::Binary => &[(Data, Plain), (Length, Runs)],
            Kind::Boolean => &[(Data, Bits)],
            Kind::Byte | Kind::Short | Kind::Int | Kind::Long | Kind::Date => &[(Data, Runs)],
            Kind::Float | Kind::Double => &[(Data, Plain)],
            Kind::Decimal => &[(Data, Plain), (Secondary, Runs)],
            Kind::Timestamp | Kind::TimestampInstant => &[(Data, Runs), (Secondary, Runs)],
            Kind::List | Kind::Map => &[(Length, Runs)],
            Kind::Struct | Kind::Union => &[],
        })
    }

    /// How many entries a column's dictionary has, if it has one.
    pub(crate) fn dictionary_len(&self, column: u32) -> Option<u32> {
        let encoding = &self.encodings[column as usize];
        let is_coded = matches!(encoding.kind(), Encoding::Dictionary | Encoding::DictionaryV2);
        is_coded.then(|| encoding.dictionary_size())
    }

    /// Whether a column's integers are in the second version of the run-length encoding.
    pub(crate) fn is_version_2(&self, column: u32) -> bool {
        matches!(self.encodings[column as usize].kind(), Encoding::DirectV2 | Encoding::DictionaryV2)
    }

    /// Reads the row indexes of the columns in use, and gives each stream its positions.
    ///
    /// `None` if an index is missing or does not fit. The stripe is then still one row group.
    pub(crate) async fn read_indexes(
        &mut self,
        scan: &Scan<OrcFile>,
        group_count: u64,
    ) -> Result<Option<RowIndexes>> {
        let mut columns: BTreeSet<u32> = self.streams.iter().map(|stream| stream.column).collect();
        scan.bound().filter.for_each_leaf(&mut |test| {
            columns.insert(test.column.id);
        });
        let ranges: Option<Vec<_>> = columns.iter().map(|column| self.indexes.get(column).cloned()).collect();
        let Some(ranges) = ranges else { return Ok(None) };
        let wanted = Wanted { once: Vec::new(), reusable: ranges.clone() };
        let stored = scan.bytes.request(wanted, &Pieces::default())?.read_all(&ranges).await?;

        let compression = scan.contents.footer.compression;
        if let Some(indexes) = decode_indexes(columns, stored, group_count, compression)
            && let Some(positions) = self.positions(&indexes, compression)
        {
            for (stream, positions) in self.streams.iter_mut().zip(positions) {
                stream.positions = positions;
            }
            return Ok(Some(indexes));
        }
        scan.metrics.with(|metrics| metrics.indexes_rejected += 1);
        Ok(None)
    }

    /// The positions in each of the streams. `None` if an index contradicts itself or them.
    fn positions(&self, indexes: &RowIndexes, compression: Compression) -> Option<Vec<Vec<Position>>> {
        let mut all = Vec::with_capacity(self.streams.len());
        for streams in self.streams.chunk_by(|stream, next| stream.column == next.column) {
            all.extend(positions_in(streams, &indexes[&streams[0].column], compression)?);
        }
        Some(all)
    }
}

/// `stored` has the index of each of `columns`. `None` if one is damaged, or lacks an entry for each row group.
fn decode_indexes(
    columns: BTreeSet<u32>,
    stored: Vec<SharedBytes>,
    group_count: u64,
    compression: Compression,
) -> Option<RowIndexes> {
    let mut indexes = RowIndexes::new();
    for (column, stored) in columns.into_iter().zip(stored) {
        let index: proto::RowIndex = compression.message(stored).ok()?;
        if index.entry.len() as u64 != group_count {
            return None;
        }
        indexes.insert(column, index.entry);
    }
    Some(indexes)
}

/// Where each stream is, by its column and kind. Together they must fill `all`, since only their lengths are stated.
fn stream_ranges(
    streams: &[proto::Stream],
    all: Range<u64>,
) -> Result<HashMap<(u32, StreamKind), Range<u64>>> {
    let mut ranges = HashMap::with_capacity(streams.len());
    let mut offset = all.start;
    for stream in streams {
        let range = offset..offset.saturating_add(stream.length());
        offset = range.end;
        let number = stream.kind.unwrap_or_default();
        let kind = StreamKind::try_from(number)
            .map_err(|_| Error::unsupported(format!("ORC's kind of stream {number}")))?;
        if ranges.insert((stream.column(), kind), range).is_some() {
            return Err(Error::corrupt("it lists a stream twice"));
        }
    }
    if offset != all.end {
        return Err(Error::corrupt("its streams do not add up to its length"));
    }
    Ok(ranges)
}

/// The positions in each of one column's streams. `None` if its index contradicts itself or them.
fn positions_in(
    streams: &[Stream],
    index: &[proto::RowIndexEntry],
    compression: Compression,
) -> Option<Vec<Vec<Position>>> {
    let mut all = vec![Vec::<Position>::with_capacity(index.len()); streams.len()];
    for entry in index {
        let mut numbers = entry.positions.iter().copied();
        for (stream, positions) in streams.iter().zip(&mut all) {
            let position = Position::take(&mut numbers, stream.coding, compression)?;
            let is_in_order = match positions.last() {
                Some(last) => last.offset <= position.offset,
                None => position.offset == StreamOffset::default() && position.skipped == 0,
            };
            if !is_in_order || position.offset > (StreamOffset { stored: stream.len(), plain: 0 }) {
                return None;
            }
            positions.push(position);
        }
        if numbers.next().is_some() {
            return None;
        }
    }
    Some(all)
}
