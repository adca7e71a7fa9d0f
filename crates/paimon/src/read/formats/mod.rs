//! Opening a data file with the reader for its format.

#[cfg(feature = "orc")]
pub(super) mod orc;

use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_dataset::{FileFormat, FormatFile};
use pagehop_paimon_format::TableSchema;
use pagehop_scan::Parquet;
use pagehop_storage::{Files, Location};

use crate::data_file::{DataFormat, StoredFile, extension_of};
use crate::error::or_expired;

/// Gives a format with the settings for one file, from the schema that it was written in and the table's.
type Settings = fn(&StoredFile, &TableSchema, &TableSchema) -> Box<dyn FileFormat>;

/// Refuses a data file that cannot be read, by the name of its format.
pub(crate) fn check_format(file_name: &str) -> Result<()> {
    settings_for(format_of(file_name)?)?;
    Ok(())
}

pub(super) async fn open_data(
    file: &StoredFile,
    stored: &TableSchema,
    table: &TableSchema,
    files: &Files,
) -> Result<Arc<dyn FormatFile>> {
    let data_format = format_of(&file.name)?;
    let format = &*settings_for(data_format)?(file, stored, table);
    if data_format != DataFormat::Parquet && files.keys().requires_authentication() {
        let name = data_format.name();
        return Err(Error::invalid(format!(
            "authentication is required, and an {name} file is not encrypted"
        )));
    }
    let open = |location: Location| async move { format.open(files, &location).await };
    file.read(files, open).await.map_err(or_expired)
}

fn format_of(file_name: &str) -> Result<DataFormat> {
    DataFormat::of(file_name).ok_or_else(|| unsupported(&extension_of(file_name).to_uppercase()))
}

fn settings_for(format: DataFormat) -> Result<Settings> {
    match format {
        DataFormat::Parquet => Ok(|_, _, _| Box::new(Parquet)),
        #[cfg(feature = "orc")]
        DataFormat::Orc => Ok(orc::settings),
        #[cfg(feature = "avro")]
        DataFormat::Avro => Ok(avro),
        #[cfg(not(all(feature = "orc", feature = "avro")))]
        _ => {
            let feature = format.name().to_lowercase();
            Err(unsupported(format.name()).noting(&format!("build with the feature {feature:?} to read it")))
        }
    }
}

fn unsupported(format: &str) -> Error {
    Error::unsupported(format!("a data file in the format {format}"))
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
