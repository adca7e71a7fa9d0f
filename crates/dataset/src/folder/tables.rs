//! Telling tables from folders of loose files.
//!
//! A table's folder also holds files that were replaced, deleted or never committed, so reading all of them
//! would give wrong rows.

use pagehop_base::{Error, ErrorKind, Result};
use pagehop_storage::{Child, Files, Location};

/// Fails if `folder`, which holds `children`, is a table or a part of a Paimon table.
pub(super) async fn refuse_table(files: &Files, folder: &Location, children: &[Child]) -> Result<()> {
    let Some(what) = recognise(files, folder, children).await? else {
        return Ok(());
    };
    let cause = format!("it is {what}, and reading its files without its metadata would give wrong rows");
    Err(Error::new(ErrorKind::Unsupported, cause))
}

async fn recognise(files: &Files, folder: &Location, children: &[Child]) -> Result<Option<String>> {
    for child in children {
        let what = match child.name.as_str() {
            "_delta_log" if child.is_folder => "a Delta Lake table",
            ".hoodie" if child.is_folder => "a Hudi table",
            name if name.starts_with(".hoodie_partition_metadata") => "a partition of a Hudi table",
            "metadata"
                if child.is_folder && holds(files, &folder.join("metadata"), is_iceberg_metadata).await? =>
            {
                "an Iceberg table"
            }
            "schema" if child.is_folder && holds(files, &folder.join("schema"), is_paimon_schema).await? => {
                "a Paimon table"
            }
            _ => continue,
        };
        return Ok(Some(what.to_owned()));
    }
    // Only a table that can be seen is a reason to refuse, and the user may have no access above the folder.
    if let Some(table) = table_of_bucket(folder)
        && files.exists(&table.join("schema/schema-0")).await.unwrap_or(false)
    {
        return Ok(Some(format!("a part of the Paimon table {table}")));
    }
    Ok(None)
}

async fn holds(files: &Files, folder: &Location, is_sought: fn(&str) -> bool) -> Result<bool> {
    let children = files.children(folder).await?;
    Ok(children.iter().any(|child| !child.is_folder && is_sought(&child.name)))
}

fn is_iceberg_metadata(name: &str) -> bool {
    name.ends_with(".metadata.json") || name.ends_with(".metadata.json.gz")
}

fn is_paimon_schema(name: &str) -> bool {
    name.strip_prefix("schema-").is_some_and(|id| id.parse::<u64>().is_ok())
}

/// If `folder` is named like a Paimon bucket, where its table would be: above any partitions.
fn table_of_bucket(folder: &Location) -> Option<Location> {
    let (mut parent, name) = folder.as_str().trim_end_matches('/').rsplit_once('/')?;
    let bucket = name.strip_prefix("bucket-")?;
    if bucket != "postpone" && bucket.parse::<i32>().is_err() {
        return None;
    }
    while let Some((above, name)) = parent.rsplit_once('/')
        && name.contains('=')
    {
        parent = above;
    }
    Some(parent.into())
}
