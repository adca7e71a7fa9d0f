//! What the path of a split's bucket says of its table's folders.
//!
//! ```text
//! table / data directory, if any / a folder for each partition column / bucket-N
//! ```

use pagehop_base::{Error, Result};
use pagehop_paimon_format::{JavaSplit, TableSchema};
use pagehop_storage::Location;

use crate::Revision;
use crate::data_file::bucket_folder_name;
use crate::history::branch_folder;

/// A bucket's path without the bucket's own folder. Both parts end in a slash, unless they are empty.
struct Parents<'a> {
    data_folder: &'a str,
    partition_path: &'a str,
}

/// The partition's folders as the planner spelled them. Empty if the bucket's path has another form.
pub(super) fn partition_path<'a>(split: &'a JavaSplit, schema: &TableSchema) -> &'a str {
    parents(split, schema).map_or("", |parents| parents.partition_path)
}

/// The folder that holds `schema/`, on the branch that the schema's options name.
pub(super) fn metadata_folder(split: &JavaSplit, schema: &TableSchema) -> Result<Location> {
    // The option comes second, because a schema file keeps it when its table is copied.
    let stated = schema.options().path.as_deref();
    let Some(root) = table_folder(split, schema).or(stated) else {
        return Err(Error::invalid(
            "the split has files of another schema, and its bucket's path does not tell where the table is; \
             set \"path\" among the schema's options",
        ));
    };
    let mut revision = Revision::latest();
    if let Some(branch) = &schema.options().branch {
        revision = revision.on_branch(branch);
    }
    branch_folder(&root.into(), &revision)
}

/// `None` if the data files are not known to lie within the table's folder.
fn table_folder<'a>(split: &'a JavaSplit, schema: &TableSchema) -> Option<&'a str> {
    let mut folder = parents(split, schema)?.data_folder;
    let Some(directory) = &schema.options().data_directory else { return Some(folder) };
    if directory.starts_with('/') || directory.contains(':') {
        return None;
    }
    for expected in directory.rsplit('/').filter(|name| !matches!(*name, "" | ".")) {
        let (parent, name) = split_last_folder(folder)?;
        if name != expected || name == ".." {
            return None;
        }
        folder = parent;
    }
    Some(folder)
}

fn parents<'a>(split: &'a JavaSplit, schema: &TableSchema) -> Option<Parents<'a>> {
    let partition_folder = split.bucket_path.strip_suffix(&bucket_folder_name(split.bucket))?;
    let mut data_folder = partition_folder;
    // Java escapes the slashes in a partition's values.
    for _ in &schema.partition_keys {
        let (parent, name) = split_last_folder(data_folder)?;
        if !name.contains('=') {
            return None;
        }
        data_folder = parent;
    }
    Some(Parents { data_folder, partition_path: &partition_folder[data_folder.len()..] })
}

/// Splits `a/b/` into `a/` and `b`.
fn split_last_folder(path: &str) -> Option<(&str, &str)> {
    let path = path.strip_suffix('/')?;
    let name_start = path.rfind('/').map_or(0, |slash| slash + 1);
    Some(path.split_at(name_start))
}
