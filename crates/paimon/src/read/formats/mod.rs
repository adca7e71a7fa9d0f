//! The formats of data files, which go by the extension of each file's name.

#[cfg(feature = "orc")]
pub(super) mod orc;

use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_dataset::{FileFormat, FormatFile};
use pagehop_paimon_format::TableSchema;
use pagehop_scan::Parquet;
use pagehop_storage::{Files, Location};

use crate::data_file::StoredFile;
use crate::error::or_expired;

/// Gives a format with the settings for one file, from the schema that it was written in and the table's.
type Settings = fn(&StoredFile, &TableSchema, &TableSchema) -> Box<dyn FileFormat>;

/// Refuses a data file that cannot be read, by the name of its format.
pub(crate) fn check_format(name: &str, _bucket: i32) -> Result<()> {
    settings_for(&format_of(name)).map(drop)
}

pub(super) async fn open_data(
    file: &StoredFile,
    stored: &TableSchema,
    table: &TableSchema,
    files: &Files,
) -> Result<Arc<dyn FormatFile>> {
    let name = format_of(&file.name);
    let format = &*settings_for(&name)?(file, stored, table);
    if name != "PARQUET" && files.keys().requires_authentication() {
        return Err(Error::invalid(format!(
            "authentication is required, and an {name} file is not encrypted"
        )));
    }
    let open = |location: Location| async move { format.open(files, &location).await };
    file.read(files, open).await.map_err(or_expired)
}

fn format_of(file_name: &str) -> String {
    let (_, extension) = file_name.rsplit_once('.').unwrap_or_default();
    extension.to_uppercase()
}

fn settings_for(format: &str) -> Result<Settings> {
    match format {
        "PARQUET" => Ok(|_, _, _| Box::new(Parquet)),
        #[cfg(feature = "orc")]
        "ORC" => Ok(orc::settings),
        #[cfg(feature = "avro")]
        "AVRO" => Ok(avro),
        _ => {
            let refusal = Error::unsupported(format!("a data file in the format {format}"));
            if !matches!(format, "ORC" | "AVRO") {
                return Err(refusal);
            }
            Err(refusal.noting(&format!("build with the feature {:?} to read it", format.to_lowercase())))
        }
    }
}

/// Paimon gives its two kinds of timestamp each other's label in Avro. That needs no setting, since converting a column
/// replaces the label and never shifts by it.
#[cfg(feature = "avro")]
fn avro(file: &StoredFile, stored: &TableSchema, _: &TableSchema) -> Box<dyn FileFormat> {
    use crate::query::{arrow_field, value_kind_field};

    let value_kind = value_kind_field();
    let columns = stored.fields.iter().chain([&value_kind]);
    // A column of an unknown type stops only the scans that read it.
    let intended = columns.filter_map(|field| arrow_field(field, pagehop_base::Strings::Utf8).ok()).collect();
    Box::new(pagehop_avro::Avro { row_count: file.rows, intended })
}
