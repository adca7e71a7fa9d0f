//! What the command line asks of a table beyond its public API.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_schema::DataType;
use futures::join;
use pagehop_base::{Error, ErrorKind, Result, Strings};
use pagehop_dataset::{ScanOptions, Task, task};
use pagehop_paimon_format::TableSchema;
use pagehop_storage::{Files, Location, Storage};

use crate::data_file::{FileRole, ListedBucket};
use crate::error::ErrorLocation;
use crate::plan::{Listing, Pruner};
use crate::query::{BoundQuery, arrow_field};
use crate::read::check_format;
use crate::state::State;
use crate::system::tags_and_branches;
use crate::{DataFile, Revision, SnapshotSummary, Table};

/// All that `inspect` shows of a table. No part of the public API.
#[doc(hidden)]
#[allow(missing_docs, reason = "the plain fields are as the methods of `Table` with those names")]
pub struct TableReport {
    pub snapshot_id: Option<i64>,
    pub schema_id: i64,
    pub primary_keys: Vec<String>,
    pub partition_keys: Vec<String>,
    pub options: BTreeMap<String, String>,
    /// Why it cannot be scanned, if it cannot.
    pub refusal: Option<String>,
    pub columns: Vec<ColumnReport>,
    /// `None` if its manifests cannot be read, which is then the refusal.
    pub files: Option<Vec<DataFile>>,
    /// Those of the files whose records no read sees before a compaction.
    pub invisible_files: Vec<DataFile>,
    pub snapshots: Vec<SnapshotSummary>,
    /// Each tag's name and snapshot.
    pub tags: Vec<(String, i64)>,
    pub branches: Vec<String>,
}

/// One column in a [`TableReport`].
#[doc(hidden)]
pub struct ColumnReport {
    pub name: String,
    /// As Paimon's SQL spells it.
    pub paimon_type: String,
    /// What it is read as, or why it cannot be read.
    pub arrow_type: Result<DataType>,
}

impl TableReport {
    /// The report of a table that has failed to open because of `refusal`.
    pub fn of_refused(
        storage: &Storage,
        location: Location,
        revision: &Revision,
        refusal: String,
    ) -> Task<Self> {
        let files = Files::new(storage, Arc::default());
        let revision = revision.clone();
        task(async move {
            let state = State::open_unchecked(&files, &location, &revision).await.at(&location)?;
            Self::new(&Table(Arc::new(state)), Some(refusal)).await.at(&location)
        })
    }

    async fn new(table: &Table, mut refusal: Option<String>) -> Result<Self> {
        let state = &table.0;
        let storage = state.files(Arc::default());
        let (listing, snapshots, names) =
            join!(list_all(state, &storage), table.snapshots().inline(), tags_and_branches(state, &storage));
        let (tags, branches) = names?;
        let mut refuse = |error: Error| {
            refusal.get_or_insert_with(|| error.to_string());
        };

        let files: Option<Vec<DataFile>> = match listing {
            Ok(listing) => {
                Some(ListedBucket::all_of(state, listing).iter().flat_map(ListedBucket::files).collect())
            }
            Err(error) if error.kind() == ErrorKind::Unsupported => {
                refuse(error);
                None
            }
            Err(error) => return Err(error),
        };
        let mut invisible_files = Vec::new();
        match table.bind(&ScanOptions::new().column_paths([])) {
            Ok((bound, _)) => {
                let pruner = Pruner::new(&bound);
                for file in files.iter().flatten() {
                    if file.level() < pruner.first_visible_level() || !pruner.sees_bucket(file.bucket()) {
                        invisible_files.push(file.clone());
                    } else if FileRole::of(file.name()) == FileRole::Ordinary
                        && let Err(error) = check_format(file.name())
                    {
                        refuse(error.in_file(&file.location().to_string()));
                    }
                }
            }
            Err(error) => refuse(error),
        }

        Ok(Self {
            snapshot_id: table.snapshot_id(),
            schema_id: table.schema_id(),
            primary_keys: table.primary_keys().to_vec(),
            partition_keys: table.partition_keys().to_vec(),
            options: table.options().clone(),
            refusal,
            columns: columns_of(&state.schema)?,
            files,
            invisible_files,
            snapshots: snapshots?,
            tags,
            branches,
        })
    }
}

/// As they are declared. The schema that is read in may have lost some of its `NOT NULL`s.
fn columns_of(schema: &TableSchema) -> Result<Vec<ColumnReport>> {
    let declared = TableSchema::parse(schema.json.as_bytes())?;
    let mut columns = Vec::with_capacity(declared.fields.len());
    for (declared, read) in declared.fields.iter().zip(&schema.fields) {
        let field = schema.check_readable(read).and_then(|()| arrow_field(read, Strings::View));
        columns.push(ColumnReport {
            name: declared.name.clone(),
            paimon_type: declared.ty.to_string(),
            arrow_type: field.map(|field| field.data_type().clone()),
        });
    }
    Ok(columns)
}

/// Every live data file with its manifest entry, even if the table's rows cannot be read.
pub(crate) async fn list_all(table: &State, files: &Files) -> Result<Listing> {
    // Without a primary key there are no merge rules, which may be what is not supported.
    let mut keyless = TableSchema::clone(&table.schema);
    keyless.primary_keys.clear();
    let bound = BoundQuery::without_columns(&Arc::new(keyless))?;
    Listing::with_entries(table, files, &Pruner { keeps_invisible: true, ..Pruner::new(&bound) }).await
}

/// For pagehop's own crates. These are no part of the public API.
#[doc(hidden)]
impl Table {
    /// What `inspect` shows of it.
    pub fn report(&self) -> Task<TableReport> {
        let table = self.clone();
        task(async move { TableReport::new(&table, None).await.at(&table.0.root) })
    }

    /// Whether it shows other rows or columns than the table itself, whose changes are therefore not its own.
    pub fn is_system_table(&self) -> bool {
        self.0.only_level.is_some() || self.0.schema.shows_row_tracking
    }

    /// Whether its scans also read a fallback or primary branch, so that its snapshot's id does not tell its rows.
    pub fn has_two_branches(&self) -> bool {
        self.0.schema.options().other_branch.is_some()
    }
}
