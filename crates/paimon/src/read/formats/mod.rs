//! The formats of data files, which go by the extension of each file's name.

mod avro;

use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_dataset::{FileFormat, FormatFile};
use pagehop_paimon_format::TableSchema;
use pagehop_scan::Parquet;
use pagehop_storage::{Files, Location};

use self::avro::AvroFile;
use crate::data_file::{POSTPONED, StoredFile};
use crate::error::or_expired;

/// Refuses a data file that cannot be read, by the name of its format.
pub(crate) fn check_format(name: &str, bucket: i32) -> Result<()> {
    let (_, extension) = name.rsplit_once('.').unwrap_or_default();
    let is_postponed_avro = bucket == POSTPONED && extension.eq_ignore_ascii_case("avro");
    if !extension.eq_ignore_ascii_case("parquet") && !is_postponed_avro {
        return Err(Error::unsupported(format!("a data file in the format {}", extension.to_uppercase())));
    }
    Ok(())
}

/// Planning has refused all formats but these two.
pub(super) async fn open_data(
    file: &StoredFile,
    stored: &TableSchema,
    files: &Files,
) -> Result<Arc<dyn FormatFile>> {
    let is_avro =
        file.name.rsplit('.').next().is_some_and(|extension| extension.eq_ignore_ascii_case("avro"));
    let open = |location: Location| async move {
        if is_avro && files.keys().requires_authentication() {
            return Err(Error::invalid("authentication is required, and an Avro file is not encrypted"));
        }
        if is_avro {
            let opened: Arc<dyn FormatFile> =
                Arc::new(AvroFile::open(files, location, file.rows, stored).await?);
            return Ok(opened);
        }
        Parquet.open(files, &location).await
    };
    file.read(files, open).await.map_err(or_expired)
}
