//! Files that no sound writer would make: pages put together by hand, and metadata edited.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::Encoding;
use parquet::bloom_filter::Sbbf;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{
    ColumnChunkMetaData, ColumnChunkMetaDataBuilder, OffsetIndexBuilder, ParquetMetaData,
    ParquetMetaDataOptions, ParquetMetaDataReader,
};
use parquet::file::page_index::index_reader::{decode_column_index, decode_offset_index};
use parquet::file::page_index::offset_index::OffsetIndexMetaData;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::ColumnDescPtr;

pub(crate) fn footer(file: &Bytes) -> ParquetMetaData {
    let options = ParquetMetaDataOptions::new().with_encoding_stats_as_mask(false);
    ParquetMetaDataReader::new().with_metadata_options(Some(options)).parse_and_finish(file).unwrap()
}

fn bytes_at(file: &Bytes, range: Range<u64>) -> &[u8] {
    &file[range.start as usize..range.end as usize]
}

pub(crate) fn offset_index(file: &Bytes, group: usize, leaf: usize) -> OffsetIndexMetaData {
    let range = footer(file).row_group(group).column(leaf).offset_index_range().unwrap();
    decode_offset_index(bytes_at(file, range)).unwrap()
}

/// The same pages, under what `edit` makes of one leaf's metadata, indexes and bloom filters.
pub(crate) fn edited(file: &Bytes, leaf: usize, edit: impl Fn(&mut ColumnCloseResult)) -> Bytes {
    edited_as(file, "test version 1.0.0", leaf, edit)
}

/// As [`edited`], with the name of another writer.
pub(crate) fn edited_as(
    file: &Bytes,
    created_by: &str,
    leaf: usize,
    edit: impl Fn(&mut ColumnCloseResult),
) -> Bytes {
    let footer = footer(file);
    let properties = WriterProperties::builder().set_created_by(created_by.to_owned()).build();
    let schema = footer.file_metadata().schema_descr().root_schema_ptr();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, properties.into()).unwrap();
    for group in footer.row_groups() {
        let mut group_writer = writer.next_row_group().unwrap();
        for (index, chunk) in group.columns().iter().enumerate() {
            let mut close = describe_chunk(file, chunk, group.num_rows() as u64);
            if index == leaf {
                edit(&mut close);
            }
            group_writer.append_column(file, close).unwrap();
        }
        group_writer.close().unwrap();
    }
    writer.into_inner().unwrap().into()
}

/// A stored chunk's metadata, indexes and bloom filter, as a writer takes them.
fn describe_chunk(file: &Bytes, chunk: &ColumnChunkMetaData, rows: u64) -> ColumnCloseResult {
    let read_column_index = |range| decode_column_index(bytes_at(file, range), chunk.column_type()).unwrap();
    let read_offset_index = |range| decode_offset_index(bytes_at(file, range)).unwrap();
    ColumnCloseResult {
        bytes_written: chunk.compressed_size() as u64,
        rows_written: rows,
        metadata: chunk.clone(),
        bloom_filter: Sbbf::read_from_column_chunk(chunk, file).unwrap(),
        column_index: chunk.column_index_range().map(read_column_index),
        offset_index: chunk.offset_index_range().map(read_offset_index),
    }
}

/// Edits what the footer says of one chunk.
pub(crate) fn edit_footer(
    close: &mut ColumnCloseResult,
    edit: impl FnOnce(ColumnChunkMetaDataBuilder) -> ColumnChunkMetaDataBuilder,
) {
    close.metadata = edit(close.metadata.clone().into_builder()).build().unwrap();
}

/// The file with `edit` applied to its footer's bytes.
pub(crate) fn with_footer_bytes(file: &Bytes, edit: impl FnOnce(&mut Vec<u8>)) -> Bytes {
    let (rest, trailer) = file.split_last_chunk::<8>().unwrap();
    let footer_len = u32::from_le_bytes(*trailer.first_chunk().unwrap()) as usize;
    let (data, footer) = rest.split_at(rest.len() - footer_len);
    let mut footer = footer.to_vec();
    edit(&mut footer);
    [data, &footer, &(footer.len() as u32).to_le_bytes(), b"PAR1"].concat().into()
}

/// Replaces the first occurrence of `from`.
pub(crate) fn replace(bytes: &mut Vec<u8>, from: &[u8], to: &[u8]) {
    let at = bytes.windows(from.len()).position(|window| window == from).expect("the bytes to replace");
    bytes.splice(at..at + from.len(), to.iter().copied());
}

/// The pages of a leaf in the first row group, decompressed.
pub(crate) fn pages(file: &Bytes, leaf: usize) -> Vec<Page> {
    let reader = SerializedFileReader::new(file.clone()).unwrap();
    reader.get_row_group(0).unwrap().get_column_page_reader(leaf).unwrap().map(Result::unwrap).collect()
}

/// A V1 page whose body is `parts`, end to end.
pub(crate) fn v1_page(entries: u32, encoding: Encoding, levels: Encoding, parts: &[&[u8]]) -> Page {
    Page::DataPage {
        buf: parts.concat().into(),
        num_values: entries,
        encoding,
        def_level_encoding: levels,
        rep_level_encoding: levels,
        statistics: None,
    }
}

/// Levels as a V1 page holds them, each in a run of its own.
pub(crate) fn levels(levels: &[u8]) -> Vec<u8> {
    const RUN_OF_ONE: u8 = 2;
    let mut bytes = (2 * levels.len() as u32).to_le_bytes().to_vec();
    for &level in levels {
        bytes.extend([RUN_OF_ONE, level]);
    }
    bytes
}

/// A file of one row group and `rows` rows, with these pages for each leaf. If `page_rows` is given,
/// each leaf has an offset index that claims so many rows for each data page.
pub(crate) fn assemble(schema: &str, rows: u64, leaves: Vec<Vec<Page>>, page_rows: Option<&[i64]>) -> Bytes {
    let schema = Arc::new(parse_message_type(&format!("message test {{ {schema} }}")).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let descriptors = writer.schema_descr().columns().to_vec();
    let mut group_writer = writer.next_row_group().unwrap();
    for (pages, descriptor) in leaves.into_iter().zip(descriptors) {
        let (chunk, close) = assemble_chunk(descriptor, rows, pages, page_rows);
        group_writer.append_column(&chunk, close).unwrap();
    }
    group_writer.close().unwrap();
    writer.into_inner().unwrap().into()
}

/// One required column `v` whose plain values are `values`.
pub(crate) fn plain(declaration: &str, values: &[&[u8]]) -> Bytes {
    let page = v1_page(values.len() as u32, Encoding::PLAIN, Encoding::RLE, values);
    assemble(&format!("required {declaration};"), values.len() as u64, vec![vec![page]], None)
}

/// A column chunk's bytes and their description.
fn assemble_chunk(
    descriptor: ColumnDescPtr,
    rows: u64,
    pages: Vec<Page>,
    page_rows: Option<&[i64]>,
) -> (Bytes, ColumnCloseResult) {
    let mut sink = TrackedWrite::new(Vec::new());
    let mut index = OffsetIndexBuilder::new();
    let mut entries = 0;
    for page in pages {
        let len = page.buffer().len();
        let is_data = page.is_data_page();
        let written =
            SerializedPageWriter::new(&mut sink).write_page(CompressedPage::new(page, len)).unwrap();
        if is_data {
            index.append_offset_and_size(written.offset as i64, written.compressed_size as i32);
            entries += i64::from(written.num_values);
        }
    }
    let chunk = Bytes::from(sink.into_inner().unwrap());

    let mut offset_index = None;
    if let Some(page_rows) = page_rows {
        for &rows in page_rows {
            index.append_row_count(rows);
        }
        offset_index = Some(index.build());
    }
    let metadata = ColumnChunkMetaData::builder(descriptor)
        .set_num_values(entries)
        .set_total_compressed_size(chunk.len() as i64)
        .set_total_uncompressed_size(chunk.len() as i64);
    let close = ColumnCloseResult {
        bytes_written: chunk.len() as u64,
        rows_written: rows,
        metadata: metadata.build().unwrap(),
        bloom_filter: None,
        column_index: None,
        offset_index,
    };
    (chunk, close)
}
