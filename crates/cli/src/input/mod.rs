//! What a command reads, once it is open.

mod arguments;

use arrow_schema::{DataType, Field, Fields};
use pagehop::report::{Annotation, Annotations, is_variant};
use pagehop::{
    Changes, DatasetFile, DatasetScan, Location, ParquetFile, ScanOptions, Strings, SystemTable, Table,
};

pub(crate) use self::arguments::{InputArguments, first_given, parse_time, revision_at};
use crate::failure::{Failure, Result};

/// What a command works on.
pub(crate) enum Input {
    File(ParquetFile),
    Table(Table),
    /// Those between two snapshots, or the system table `$audit_log` or `$binlog`.
    Changes(Changes),
    System(SystemTable),
    /// Preparing a dataset lists its folders and reads its footers, so it is done once, on opening.
    Dataset(DatasetScan),
}

impl Input {
    /// How many rows it stores, before any filter, merge or deletion. `None` if its metadata does not say.
    pub(crate) fn stored_rows(&self) -> Option<u64> {
        match self {
            Self::File(file) => Some(file.row_count()),
            Self::Table(table) => table.stored_rows(),
            Self::Changes(_) | Self::System(_) => None,
            Self::Dataset(scan) => Some(rows_in_files(scan)),
        }
    }

    /// The folder of the table that it is or describes.
    pub(crate) fn table_folder(&self) -> Option<&Location> {
        match self {
            Self::Table(table) => Some(table.location()),
            Self::Changes(changes) => Some(changes.table().location()),
            Self::System(table) => Some(table.location()),
            Self::File(_) | Self::Dataset(_) => None,
        }
    }

    /// Where the UUIDs, JSON and variants of its scan are.
    pub(crate) fn annotations(&self, options: &ScanOptions) -> Result<Annotations> {
        // A variant of dictionaries lacks the extension type.
        let options = options.clone().strings(Strings::View);
        let schema = match self {
            Self::File(file) => return Ok(file.annotations()),
            Self::Dataset(scan) => return Ok(scan.annotations()),
            Self::Table(table) => table.schema(&options)?,
            Self::Changes(changes) => changes.schema(&options)?,
            Self::System(table) => table.schema(&options)?,
        };
        let mut annotations = Annotations::default();
        add_variants_of_fields(schema.fields(), &mut Vec::new(), &mut annotations);
        Ok(annotations)
    }
}

fn add_variants_of_fields(fields: &Fields, path: &mut Vec<String>, annotations: &mut Annotations) {
    for field in fields {
        path.push(field.name().clone());
        add_variants(field, path, annotations);
        path.pop();
    }
}

fn add_variants(field: &Field, path: &mut Vec<String>, annotations: &mut Annotations) {
    match field.data_type() {
        DataType::Struct(parts) if is_variant(field) => {
            annotations.add(path, Some(Annotation::Variant { leaves: parts.len() }));
        }
        DataType::Struct(fields) => add_variants_of_fields(fields, path, annotations),
        DataType::List(element) | DataType::Map(element, _) => add_variants(element, path, annotations),
        _ => {}
    }
}

/// The refusal of a command that looks at how rows are stored.
pub(crate) fn no_system_table(command: &str) -> Failure {
    Failure::WrongCall(format!("{command} takes the table itself, and none of its system tables"))
}

/// The rows that a dataset's files store. The command line never fixes a schema, so all footers have been read.
pub(crate) fn rows_in_files(scan: &DatasetScan) -> u64 {
    scan.files().iter().filter_map(DatasetFile::row_count).fold(0, u64::saturating_add)
}
