//! The formats of manifests. Their names have no extension, so they go by their first bytes.

use arrow_array::RecordBatchReader;
use bytes::Bytes;
use pagehop_base::Result;
use pagehop_dataset::ScanOptions;
use pagehop_paimon_format::{ManifestFile, Transcoded};
use pagehop_scan::ParquetFile;
use pagehop_storage::Files;

/// The limits on a manifest's size are checked after each batch, so batches are short.
const BATCH_ROWS: usize = 1024;

/// The records in `bytes`, which are all of the file `name`.
pub(super) fn manifest_file(name: &str, bytes: Bytes, files: &Files) -> Result<ManifestFile> {
    if bytes.starts_with(b"PAR1") {
        return parquet_rows(name, bytes).map(ManifestFile::Transcoded);
    }
    if bytes.starts_with(b"ORC") {
        // The bytes are in memory, so nothing waits.
        return pollster::block_on(orc_rows(name, bytes, files)).map(ManifestFile::Transcoded);
    }
    Ok(ManifestFile::Avro(bytes))
}

fn parquet_rows(name: &str, bytes: Bytes) -> Result<Transcoded> {
    let stored_len = bytes.len();
    let mut batches =
        ParquetFile::from_source(name, bytes)?.scan(&ScanOptions::new().batch_size(BATCH_ROWS))?;
    let mut rows = Transcoded::new(batches.schema().fields().clone(), stored_len);
    while let Some(batch) = batches.next_batch()? {
        rows.push(&batch)?;
    }
    Ok(rows)
}

#[cfg(feature = "orc")]
async fn orc_rows(name: &str, bytes: Bytes, files: &Files) -> Result<Transcoded> {
    use pagehop_base::{ArrowTypes, Budget};
    use pagehop_dataset::{FileRequest, ScanContext};
    use pagehop_predicate::{Filter, col};

    // The bytes were counted when they were fetched.
    let files = Files::new(files.storage(), Default::default());
    let stored_len = bytes.len();
    let object = pagehop_storage::Object::from_source(name, bytes)?;
    let file = pagehop_orc::Orc::default().open_object(object, &files).await?;
    let columns: Vec<_> = file.schema_key().fields.iter().map(|field| col(field.name())).collect();
    let binding = file.bind(FileRequest {
        columns: &columns,
        filter: &Filter::All(Vec::new()),
        row_numbers: None,
        types: ArrowTypes::default(),
        int96_units: &Default::default(),
        use_indexes: false,
    })?;
    let mut rows = Transcoded::new(binding.schema().fields().clone(), stored_len);
    let mut context = ScanContext::new(files, Budget::default(), None);
    context.budget.batch_rows = BATCH_ROWS;
    let mut batches = file.scan(binding, Default::default(), None, None, &context)?;
    while let Some(batch) = batches.next_batch().await? {
        rows.push(&batch)?;
    }
    Ok(rows)
}

#[cfg(not(feature = "orc"))]
async fn orc_rows(_: &str, _: Bytes, _: &Files) -> Result<Transcoded> {
    let refusal = pagehop_base::Error::unsupported("a manifest in the format ORC");
    Err(refusal.noting("build with the feature \"orc\" to read it"))
}
