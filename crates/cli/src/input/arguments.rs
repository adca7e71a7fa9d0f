//! The arguments that say what to read, and opening that. The comments on them are the text of `--help`.

use std::path::PathBuf;

use clap::Args;
use pagehop::report::TableReport;
use pagehop::{
    Catalog, ChangeLayout, Dataset, DatasetOptions, Literal, ParquetFile, Readable, Relation, Revision,
    ScanOptions, Storage, Table,
};

use super::Input;
use crate::catalog::{CatalogArguments, split_name};
use crate::failure::{Failure, Result};
use crate::store::StoreArguments;

#[derive(Args)]
pub(crate) struct InputArguments {
    /// Parquet files, folders or globs of them, or one Paimon table's folder or system table: paths, or URLs such as s3://bucket/key; with --catalog, a table's name
    #[arg(required = true, value_name = "PATH")]
    pub(crate) paths: Vec<PathBuf>,
    /// Give the column from folders named NAME=value this type, such as string, int32 or date; may be repeated
    #[arg(long = "partition-type", value_name = "NAME=TYPE", value_parser = parse_partition_type)]
    partition_types: Vec<PartitionType>,
    /// Make no columns of folders named key=value
    #[arg(long, conflicts_with = "partition_types")]
    no_partitions: bool,
    /// Read this snapshot of a table
    #[arg(long, value_name = "N", group = "point")]
    snapshot: Option<i64>,
    /// Read the snapshot with this tag
    #[arg(long, value_name = "NAME", group = "point")]
    tag: Option<String>,
    /// Read the table as it was then: "2026-05-01 12:00:00" (UTC, unless an offset follows), or milliseconds since 1970
    #[arg(long, value_name = "TIME", group = "point", value_parser = parse_time)]
    as_of: Option<i64>,
    /// Read this branch of a table
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Take PATH as the name DATABASE.TABLE in this warehouse folder or REST catalog
    #[arg(long, value_name = "URL")]
    catalog: Option<String>,
    #[command(flatten)]
    catalog_options: CatalogArguments,
    #[command(flatten)]
    pub(crate) store: StoreArguments,
}

#[derive(Clone)]
struct PartitionType {
    key: String,
    type_name: String,
}

impl InputArguments {
    /// Opens the paths. If they are a dataset, prepares its scan with `options`.
    pub(crate) fn open(&self, storage: &Storage, options: &ScanOptions) -> Result<Input> {
        if let Some((catalog, database, name)) = self.in_catalog(storage)? {
            self.refuse_partition_flags()?;
            return match catalog.open(database, name, &self.revision()).wait()? {
                Relation::Table(table) => Ok(Input::Table(table)),
                Relation::Changes(changes) => Ok(Input::Changes(changes)),
                Relation::System(table) => Ok(Input::System(table)),
                other => Err(Failure::Data(format!("the command line cannot read {other:?}"))),
            };
        }
        // A name that is not text can only be a local file's.
        if let [path] = &self.paths[..]
            && path.to_str().is_none()
        {
            return Ok(Input::File(ParquetFile::open(path)?));
        }
        let locations = self.locations()?;
        let dataset_options = self.dataset_options()?;
        let readable =
            Readable::open_in(storage, locations.clone(), &self.revision(), &dataset_options).wait()?;
        let dataset = match readable {
            Readable::File(file) if self.partition_types.is_empty() => return Ok(Input::File(file)),
            // A single file has partitions only if they are asked for.
            Readable::File(_) => Dataset::open_in(storage, locations, &dataset_options).wait()?,
            Readable::Dataset(dataset) => dataset,
            of_table => return self.input_of_table(of_table),
        };
        Ok(Input::Dataset(dataset.prepare(options).wait()?))
    }

    /// The catalog, the database and the table's name, if a catalog is given.
    fn in_catalog(&self, storage: &Storage) -> Result<Option<(Catalog, &str, &str)>> {
        let Some(location) = &self.catalog else {
            if self.catalog_options.are_given() {
                return Err(Failure::WrongCall("--catalog-option needs --catalog".to_owned()));
            }
            return Ok(None);
        };
        let [name] = self.locations()?[..] else {
            return Err(Failure::WrongCall("with --catalog, name one table".to_owned()));
        };
        let (database, name) = split_name(name)?;
        Ok(Some((self.catalog_options.open(storage, location)?, database, name)))
    }

    fn input_of_table(&self, readable: Readable) -> Result<Input> {
        self.refuse_partition_flags()?;
        match readable {
            Readable::Table(table) => Ok(Input::Table(table)),
            Readable::Changes(changes) => Ok(Input::Changes(changes)),
            Readable::System(table) => Ok(Input::System(table)),
            other => Err(Failure::Data(format!("the command line cannot read {other:?}"))),
        }
    }

    /// Opens the one path as a table. Its suffix says in which columns to give changes.
    pub(crate) fn open_table(&self, storage: &Storage) -> Result<(Table, ChangeLayout)> {
        let [location] = self.locations()?[..] else {
            return Err(Failure::WrongCall("changes are those of one table, so give one path".to_owned()));
        };
        self.refuse_partition_flags()?;
        let is_plain_path =
            self.catalog.is_none() && !self.catalog_options.are_given() && !location.contains('$');
        if is_plain_path {
            return Ok((Table::open_in(storage, location, &self.revision()).wait()?, ChangeLayout::RowKind));
        }
        match self.open(storage, &ScanOptions::new())? {
            Input::Table(table) if !table.is_system_table() => Ok((table, ChangeLayout::RowKind)),
            Input::Changes(changes) => Ok((changes.table().clone(), changes.layout())),
            _ => Err(Failure::WrongCall("changes takes a table, or its $audit_log or $binlog".to_owned())),
        }
    }

    /// The report of the table that has failed to open because of `refusal`. `None` if that was no table, or if not
    /// even its metadata can be read.
    pub(crate) fn report_refused(&self, storage: &Storage, refusal: &str) -> Option<TableReport> {
        let refusal = refusal.to_owned();
        let report = match self.in_catalog(storage).ok()? {
            Some((catalog, database, name)) => {
                let entry = catalog.entry(database, name).wait().ok()?;
                let revision = entry.revision(&self.revision()).ok()?;
                TableReport::of_refused(entry.storage(), entry.location().clone(), &revision, refusal)
            }
            None => {
                let [path] = &self.paths[..] else { return None };
                TableReport::of_refused(storage, path.to_str()?.into(), &self.revision(), refusal)
            }
        };
        report.wait().ok()
    }

    /// The flag that chooses a snapshot, if one is given.
    pub(crate) fn point_flag(&self) -> Option<&'static str> {
        first_given([
            ("--snapshot", self.snapshot.is_some()),
            ("--tag", self.tag.is_some()),
            ("--as-of", self.as_of.is_some()),
        ])
    }

    fn locations(&self) -> Result<Vec<&str>> {
        let mut locations = Vec::new();
        for path in &self.paths {
            let Some(location) = path.to_str() else {
                return Err(Failure::at(
                    path,
                    "the name is not UTF-8, so this file can only be read on its own",
                ));
            };
            locations.push(location);
        }
        Ok(locations)
    }

    fn dataset_options(&self) -> Result<DatasetOptions> {
        let mut options = DatasetOptions::new().partitions(!self.no_partitions);
        for PartitionType { key, type_name } in &self.partition_types {
            options = options
                .partition_type_named(key, type_name)
                .map_err(|error| Failure::WrongCall(format!("--partition-type: {error}")))?;
        }
        Ok(options)
    }

    fn refuse_partition_flags(&self) -> Result<()> {
        let flag = if self.no_partitions {
            "--no-partitions"
        } else if !self.partition_types.is_empty() {
            "--partition-type"
        } else {
            return Ok(());
        };
        Err(Failure::WrongCall(format!("{flag} is for loose files; a table's schema defines its partitions")))
    }

    fn revision(&self) -> Revision {
        let revision =
            revision_at(self.snapshot, self.tag.as_deref(), self.as_of).unwrap_or_else(Revision::latest);
        match &self.branch {
            Some(name) => revision.on_branch(name),
            None => revision,
        }
    }
}

/// The revision that a snapshot's id, a tag or a time names. The flags allow at most one of them.
pub(crate) fn revision_at(id: Option<i64>, tag: Option<&str>, millis: Option<i64>) -> Option<Revision> {
    if let Some(id) = id {
        return Some(Revision::snapshot(id));
    }
    if let Some(name) = tag {
        return Some(Revision::tag(name));
    }
    millis.map(Revision::as_of)
}

/// The name of the first of `flags` that is given.
pub(crate) fn first_given<const N: usize>(flags: [(&'static str, bool); N]) -> Option<&'static str> {
    flags.into_iter().find(|&(_, is_given)| is_given).map(|(flag, _)| flag)
}

fn parse_partition_type(text: &str) -> Result<PartitionType, &'static str> {
    // A key may have an `=` in it, and no type does.
    let (key, type_name) = text.rsplit_once('=').ok_or("expected NAME=TYPE, such as month=string")?;
    Ok(PartitionType { key: key.to_owned(), type_name: type_name.to_owned() })
}

/// Reads a time as milliseconds since 1970.
pub(crate) fn parse_time(text: &str) -> Result<i64, &'static str> {
    if let Ok(millis) = text.parse() {
        return Ok(millis);
    }
    if let Ok(Literal::Timestamp(nanos)) = Literal::timestamp(text) {
        return Ok(nanos.div_euclid(1_000_000) as i64);
    }
    Err("expected a time such as \"2026-05-01 12:00:00\", or milliseconds since 1970")
}
