//! Finding and decoding the footer.

use std::task::{Poll, ready};

use pagehop_page_reader::thrift::{Field, Reader, ThriftError};
use pagehop_page_reader::{Fault, Fetched, SharedBytes};
use parquet::file::metadata::{
    ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};

use crate::{Error, ErrorKind, Result};

const MAX_FOOTER_LEN: u64 = 1 << 30;
/// Counted in Parquet's groups, of which a list takes two.
const MAX_SCHEMA_DEPTH: usize = 128;

const MAGIC: &[u8] = b"PAR1";
const ENCRYPTED_MAGIC: &[u8] = b"PARE";
/// The footer's length and the closing magic.
const TRAILER_LEN: u64 = 8;
/// What a plaintext footer is signed with when columns are encrypted: a nonce and a tag.
const SIGNATURE_LEN: usize = 28;

pub(super) struct Footer {
    pub(super) parquet: ParquetMetaData,
    pub(super) start: u64,
    pub(super) spare_tail: SharedBytes,
}

pub(super) fn read(file_len: u64, tail_len: u64, fetched: &mut Fetched) -> Poll<Result<Footer>> {
    let not_parquet = |why: &str| Poll::Ready(Err(Error::corrupt(format!("not a Parquet file: {why}"))));
    let Some(longest_footer) = file_len.checked_sub(MAGIC.len() as u64 + TRAILER_LEN) else {
        return not_parquet(if file_len == 0 { "it is empty" } else { "it is too short" });
    };
    let tail_start = file_len.saturating_sub(tail_len.max(TRAILER_LEN));
    let tail = ready!(fetched.get(tail_start..file_len));
    let (len, magic) = tail[tail.len() - TRAILER_LEN as usize..].split_at(4);
    if magic == ENCRYPTED_MAGIC {
        return Poll::Ready(Err(encrypted()));
    } else if magic != MAGIC {
        return not_parquet("it does not end in PAR1, so it is of another format or was cut short");
    }
    let len = len.iter().rev().fold(0, |len, &byte| len << 8 | u64::from(byte));
    if len > longest_footer {
        return Poll::Ready(Err(Error::corrupt(format!(
            "the footer claims {len} bytes, more than the file has"
        ))));
    } else if len > MAX_FOOTER_LEN {
        let cause = format!("the footer of {len} bytes exceeds the limit of {} GiB", MAX_FOOTER_LEN >> 30);
        return Poll::Ready(Err(Error::new(ErrorKind::Limit, cause)));
    }
    let start = file_len - TRAILER_LEN - len;
    let parquet = decode(&ready!(fetched.get(start..start + len)))?;
    Poll::Ready(Ok(Footer {
        parquet,
        start,
        spare_tail: tail.slice(0..start.saturating_sub(tail_start) as usize),
    }))
}

fn encrypted() -> Error {
    Fault::unsupported("Parquet modular encryption").into()
}

fn decode(bytes: &[u8]) -> Result<ParquetMetaData> {
    vet(bytes)?;
    let options = ParquetMetaDataOptions::new()
        .with_encoding_stats_as_mask(false)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let decode = |options| ParquetMetaDataReader::decode_metadata_with_options(bytes, Some(options));
    // Statistics that cannot be decoded are no reason to refuse the data.
    let without_statistics = options.clone().with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    decode(&options)
        .or_else(|error| decode(&without_statistics).map_err(|_| error))
        .map_err(|error| Error::corrupt(format!("the footer cannot be decoded: {error}")))
}

/// Refuses what `parquet` would overflow the stack on, or would pass over without a word.
fn vet(bytes: &[u8]) -> Result<()> {
    const SCHEMA: i16 = 2;
    const ENCRYPTION_ALGORITHM: i16 = 8;
    let (mut depth, mut is_encrypted) = (0, false);
    let mut reader = Reader::new(bytes);
    // A footer that is not signed ends with the stop of its struct, so most need only their schema read.
    let may_be_signed = bytes.len().checked_sub(SIGNATURE_LEN + 1).is_some_and(|stop| bytes[stop] == 0);
    let mut walk = || -> Result<(), ThriftError> {
        let mut id = 0;
        while let Some(field) = reader.next_field(id)? {
            id = field.id;
            is_encrypted |= id == ENCRYPTION_ALGORITHM;
            if id != SCHEMA {
                reader.skip(field)?;
                continue;
            }
            depth = depth.max(schema_depth(&mut reader, field)?);
            if !may_be_signed {
                break;
            }
        }
        Ok(())
    };
    walk().map_err(|_| Error::corrupt("the footer cannot be decoded: it is not valid Thrift"))?;
    if depth > MAX_SCHEMA_DEPTH {
        return Err(Error::new(
            ErrorKind::Limit,
            format!("the schema nests deeper than the limit of {MAX_SCHEMA_DEPTH} levels"),
        ));
    }
    if is_encrypted { Err(encrypted()) } else { Ok(()) }
}

/// The schema is its tree in depth-first order, each element with the number of its children.
fn schema_depth(reader: &mut Reader, list: Field) -> Result<usize, ThriftError> {
    const CHILD_COUNT: i16 = 5;
    let (mut children_left, mut deepest) = (Vec::new(), 0);
    reader.read_list(list, |reader, element| {
        let mut children = 0;
        reader.read_struct(element, |reader, field| match field.id {
            CHILD_COUNT => reader.read_i32(field).map(|count| children = count),
            _ => reader.skip(field),
        })?;
        while children_left.pop_if(|left| *left <= 0).is_some() {}
        if let Some(left) = children_left.last_mut() {
            *left -= 1;
        }
        deepest = deepest.max(children_left.len());
        children_left.push(children);
        Ok(())
    })?;
    Ok(deepest)
}
