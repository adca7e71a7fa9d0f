//! Parquet files of a target size, from records and from row groups of other files.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use pagehop::DataFile;
use pagehop::arrow_array::RecordBatch;
use pagehop::arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, ZstdLevel};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader};
use parquet::file::properties::{DEFAULT_WRITE_BATCH_SIZE, WriterProperties, WriterPropertiesPtr};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::SchemaDescriptor;

use crate::local_path;
use crate::settings::Settings;

/// What all new files have in common.
pub(crate) struct Format<'a> {
    arrow: SchemaRef,
    parquet: SchemaDescriptor,
    properties: WriterPropertiesPtr,
    settings: &'a Settings,
    folder: &'a Path,
}

/// Begins a new file whenever one has reached the target size.
pub(crate) struct RollingWriter<'a> {
    format: &'a Format<'a>,
    prefix: &'static str,
    open: Option<OpenFile>,
    paths: Vec<PathBuf>,
}

struct OpenFile {
    writer: SerializedFileWriter<File>,
    factory: ArrowRowGroupWriterFactory,
    /// The row group that is being encoded, or none.
    columns: Vec<ArrowColumnWriter>,
}

impl<'a> Format<'a> {
    /// The columns are declared as Java declares them, so that its row groups fit in. The exception is a timestamp
    /// of a precision above 6, which is INT64 here and INT96 there. Java reads both.
    pub(crate) fn new(arrow: SchemaRef, settings: &'a Settings, folder: &'a Path) -> Result<Self> {
        let mut fields = Vec::new();
        for field in arrow.fields() {
            let mut field = Field::clone(field);
            if matches!(field.data_type(), DataType::Time32(_)) {
                field.metadata_mut().insert("adjusted_to_utc".to_owned(), String::new());
            }
            fields.push(field);
        }
        let parquet =
            ArrowSchemaConverter::new().schema_root("paimon_schema").convert(&Schema::new(fields))?;

        // Page indexes are written by default.
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::try_new(1)?))
            .set_data_page_size_limit(settings.page_bytes as usize)
            .set_data_page_row_count_limit(settings.page_rows)
            .set_write_batch_size(settings.page_rows.min(DEFAULT_WRITE_BATCH_SIZE))
            .build();
        Ok(Self { arrow, parquet, properties: Arc::new(properties), settings, folder })
    }
}

impl<'a> RollingWriter<'a> {
    pub(crate) fn new(format: &'a Format<'a>, prefix: &'static str) -> Self {
        Self { format, prefix, open: None, paths: Vec::new() }
    }

    pub(crate) fn write(&mut self, records: &RecordBatch) -> Result<()> {
        let format = self.format;
        let rows_per_check = format.properties.write_batch_size();
        for start in (0..records.num_rows()).step_by(rows_per_check) {
            let file = self.open_file()?;
            file.encode(&records.slice(start, rows_per_check.min(records.num_rows() - start)))?;
            if file.buffered_bytes() >= format.settings.row_group_bytes {
                file.end_row_group()?;
            }
            self.roll_if_full()?;
        }
        Ok(())
    }

    /// Copies row groups without decoding them. It declines those that are not local, not declared alike, or tiny.
    pub(crate) fn try_copy(&mut self, file: &DataFile, row_groups: Range<usize>) -> Result<bool> {
        let Some(path) = local_path(file.location().as_str()) else { return Ok(false) };
        let source = File::open(&path).with_context(|| path.display().to_string())?;
        let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Optional);
        let metadata = reader.parse_and_finish(&source).with_context(|| path.display().to_string())?;

        let is_alike = metadata.file_metadata().schema_descr().columns() == self.format.parquet.columns();
        let bytes: i64 = row_groups.clone().map(|group| metadata.row_group(group).compressed_size()).sum();
        if !is_alike || self.format.settings.is_small_row_group(bytes as u64 / row_groups.len() as u64) {
            return Ok(false);
        }
        for group in row_groups {
            self.open_file()?.copy(&source, &metadata, group)?;
            self.roll_if_full()?;
        }
        Ok(true)
    }

    /// Ends the open file, if there is one.
    pub(crate) fn roll(&mut self) -> Result<()> {
        if let Some(mut file) = self.open.take() {
            file.end_row_group()?;
            file.writer.close()?;
        }
        Ok(())
    }

    /// Returns the files in the order in which they were written.
    pub(crate) fn finish(mut self) -> Result<Vec<PathBuf>> {
        self.roll()?;
        Ok(self.paths)
    }

    fn roll_if_full(&mut self) -> Result<()> {
        let bytes =
            self.open.as_ref().map_or(0, |file| file.writer.bytes_written() as u64 + file.buffered_bytes());
        if bytes >= self.format.settings.file_bytes {
            self.roll()?;
        }
        Ok(())
    }

    fn open_file(&mut self) -> Result<&mut OpenFile> {
        let file = match self.open.take() {
            Some(file) => file,
            None => {
                // The name must be new in the table too.
                let name =
                    format!("{}-{:032x}-{}.parquet", self.prefix, fastrand::u128(..), self.paths.len());
                let path = self.format.folder.join(name);
                let file =
                    OpenFile::create(&path, self.format).with_context(|| path.display().to_string())?;
                self.paths.push(path);
                file
            }
        };
        Ok(self.open.insert(file))
    }
}

impl OpenFile {
    fn create(path: &Path, format: &Format) -> Result<Self> {
        let schema = format.parquet.root_schema_ptr();
        let writer = SerializedFileWriter::new(File::create_new(path)?, schema, format.properties.clone())?;
        let factory = ArrowRowGroupWriterFactory::try_new(&writer, format.arrow.clone())?;
        Ok(Self { writer, factory, columns: Vec::new() })
    }

    fn encode(&mut self, records: &RecordBatch) -> Result<()> {
        if self.columns.is_empty() {
            self.columns = self.factory.create_column_writers(self.writer.flushed_row_groups().len())?;
        }
        let mut leaves = Vec::with_capacity(self.columns.len());
        for (field, array) in records.schema_ref().fields().iter().zip(records.columns()) {
            leaves.extend(compute_leaves(field, array)?);
        }
        for (column, leaf) in self.columns.iter_mut().zip(&leaves) {
            column.write(leaf)?;
        }
        Ok(())
    }

    fn buffered_bytes(&self) -> u64 {
        self.columns.iter().map(|column| column.get_estimated_total_bytes() as u64).sum()
    }

    fn end_row_group(&mut self) -> Result<()> {
        if self.columns.is_empty() {
            return Ok(());
        }
        let mut row_group = self.writer.next_row_group()?;
        for column in self.columns.drain(..) {
            column.close()?.append_to_row_group(&mut row_group)?;
        }
        row_group.close()?;
        Ok(())
    }

    fn copy(&mut self, source: &File, metadata: &ParquetMetaData, group: usize) -> Result<()> {
        self.end_row_group()?;
        let stored = metadata.row_group(group);
        let indexes = metadata.page_index_for_row_group(group);
        let mut row_group = self.writer.next_row_group()?;
        for (column, chunk) in stored.columns().iter().enumerate() {
            let described = ColumnCloseResult {
                bytes_written: chunk.compressed_size() as u64,
                rows_written: stored.num_rows() as u64,
                metadata: chunk.clone(),
                bloom_filter: None,
                column_index: indexes.column_index(column).cloned(),
                offset_index: indexes.offset_index(column).cloned(),
            };
            row_group.append_column(source, described)?;
        }
        row_group.close()?;
        Ok(())
    }
}
