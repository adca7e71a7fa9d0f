//! Data evolution: several files that hold columns of the same rows, and which of them each column comes from.
//!
//! The ordinary files of a group all have the same row ids, and the newest that has a column wins it. Blob and vector
//! files are rolled by themselves, so each may cover a part of the group, or reach beyond it.
//!
//! In plans and splits the oldest ordinary file stands for its group, because the deletion vector is filed under that.
//! Among the files of one commit, a group may have no ordinary file.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon_format::{Field, TableSchema, Type, TypeKind};

use super::StoredFile;
use crate::query::{FileSchemas, Tracked, schema_of};

/// What a file's name says of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum FileRole {
    Ordinary,
    Blob,
    Vector,
}

impl FileRole {
    pub(crate) fn of(name: &str) -> Self {
        if name.ends_with(".blob") || name.ends_with(".video") {
            Self::Blob
        } else if name.contains(".vector.") {
            Self::Vector
        } else {
            Self::Ordinary
        }
    }
}

pub(crate) struct Group {
    /// By their roles, and within each the newest first.
    members: Vec<Member>,
    row_ids: Range<i64>,
    table: Arc<TableSchema>,
    /// Whether the fields of a row may come from several files.
    pub(crate) evolves_nested_fields: bool,
}

struct Member {
    file: Arc<StoredFile>,
    role: FileRole,
    schema: Arc<TableSchema>,
    /// The ids of the columns that its manifest lists, each with the names of its fields if it has only some.
    listed: Option<HashMap<i32, Option<HashSet<String>>>>,
}

/// Where a column's values are. Files go by their positions in the group.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// No file needs to be read for them: the manifests give them, or they are null.
    Unstored,
    File(usize),
    /// It is a row, and each of these files has won the fields with these ids. It is null where it is in all of them.
    Fields(Vec<(usize, Vec<i32>)>),
    /// The newest first.
    Blobs(Vec<usize>),
    /// Likewise.
    Vectors(Vec<usize>),
}

impl Group {
    /// The group that `anchor` stands for.
    pub(crate) fn new(anchor: &StoredFile, table: &Arc<TableSchema>, schemas: &FileSchemas) -> Result<Self> {
        let misfit = |file: &StoredFile| {
            Error::corrupt(format!("the row ids of {} do not fit those of {}", file.name, anchor.name))
        };
        let row_ids = anchor.row_ids().ok_or_else(|| misfit(anchor))?;
        let mut members = Vec::with_capacity(anchor.members().len());
        for file in anchor.members() {
            let member = Member::new(file, schema_of(schemas, file.schema_id)?)?;
            if !file.row_ids().is_some_and(|ids| ids == row_ids || member.role != FileRole::Ordinary) {
                return Err(misfit(file));
            }
            members.push(member);
        }
        if members.is_empty() {
            return Err(Error::corrupt(format!("the group of {} has no file", anchor.name)));
        }
        let evolves_nested_fields = table.evolves_nested_fields()
            || members.iter().any(|member| member.schema.evolves_nested_fields());
        Ok(Self { members, row_ids, table: table.clone(), evolves_nested_fields })
    }

    pub(crate) fn file(&self, position: usize) -> &Arc<StoredFile> {
        &self.members[position].file
    }

    pub(crate) fn row_ids(&self) -> Range<i64> {
        self.row_ids.clone()
    }

    pub(crate) fn newest_ordinary(&self) -> Option<usize> {
        (self.members[0].role == FileRole::Ordinary).then_some(0)
    }

    /// Where the table's column with this name is.
    pub(crate) fn origin(&self, name: &str) -> Origin {
        // Only the columns of row tracking are not in the schema.
        let Some(column) = self.table.field(name) else {
            return self.newest_ordinary().map_or(Origin::Unstored, Origin::File);
        };
        if self.table.partition_keys.contains(&column.name) {
            return Origin::Unstored;
        }
        let written = |(position, member): (usize, _)| Some((position, Member::written(member, column.id)?));
        let mut holders = self.members.iter().enumerate().filter_map(written).peekable();
        let Some(&(newest, _)) = holders.peek() else { return Origin::Unstored };
        let role = self.members[newest].role;
        let holders = holders.take_while(|(position, _)| self.members[*position].role == role);
        match role {
            FileRole::Ordinary if self.evolves_nested_fields => winners_of_fields(holders.collect()),
            FileRole::Ordinary => Origin::File(newest),
            FileRole::Blob => Origin::Blobs(holders.map(|(position, _)| position).collect()),
            FileRole::Vector => Origin::Vectors(holders.map(|(position, _)| position).collect()),
        }
    }
}

impl StoredFile {
    /// How many of these positions in its group `member` has.
    pub(crate) fn rows_of_member(&self, member: &Self, positions: &Range<u64>) -> u64 {
        let start = i128::from(member.first_row_id.unwrap_or(0)) - i128::from(self.first_row_id.unwrap_or(0));
        let end = start + i128::from(member.rows);
        (end.min(positions.end.into()) - start.max(positions.start.into())).max(0) as u64
    }

    /// The same, without the files of its group that have none of these positions. So a group's splits do not each
    /// list all its blob files.
    pub(crate) fn with_members_in(self: &Arc<Self>, positions: &Range<u64>) -> Arc<Self> {
        let has_some = |member: &&Arc<Self>| self.rows_of_member(member, positions) > 0;
        let members: Vec<_> = self.members().iter().filter(has_some).cloned().collect();
        if members.is_empty() {
            return self.clone();
        }
        Arc::new(Self { group: Some(members.into()), ..Self::clone(self) })
    }
}

/// `holders` are the files that have some of a column, the newest first, each with as much as it has.
///
/// As in Java, a file counts as long as it is the newest with any leaf, even one that has been dropped since.
fn winners_of_fields(holders: Vec<(usize, Cow<Type>)>) -> Origin {
    let mut won_leaves = HashSet::new();
    let mut won_fields = HashSet::new();
    let mut winners = Vec::new();
    for (position, ty) in &holders {
        let TypeKind::Row(fields) = &ty.kind else { break };
        let leaves_before = won_leaves.len();
        add_leaves(fields, &mut won_leaves);
        if won_leaves.len() > leaves_before {
            let mut ids = Vec::new();
            for field in fields {
                if won_fields.insert(field.id) {
                    ids.push(field.id);
                }
            }
            winners.push((*position, ids));
        }
    }
    if winners.len() > 1 { Origin::Fields(winners) } else { Origin::File(holders[0].0) }
}

fn add_leaves(fields: &[Field], ids: &mut HashSet<i32>) {
    for field in fields {
        if let TypeKind::Row(inner) = &field.ty.kind {
            add_leaves(inner, ids);
        } else {
            ids.insert(field.id);
        }
    }
}

impl Member {
    fn new(file: &Arc<StoredFile>, schema: &Arc<TableSchema>) -> Result<Self> {
        let role = FileRole::of(&file.name);
        let in_file = |error: Error| error.in_file(&file.location().to_string());
        let listed = match &file.write_columns {
            Some(names) => Some(listed_columns(names, schema).map_err(in_file)?),
            None if role == FileRole::Ordinary => None,
            None => return Err(in_file(Error::corrupt("its manifest does not say which column it holds"))),
        };
        Ok(Self { file: file.clone(), role, schema: schema.clone(), listed })
    }

    /// As much of the column with this id as the file has.
    fn written(&self, id: i32) -> Option<Cow<'_, Type>> {
        let column = self.schema.field_by_id(id)?;
        let Some(listed) = &self.listed else {
            return self.schema.is_written_by_default(column).then_some(Cow::Borrowed(&column.ty));
        };
        match (listed.get(&id)?, &column.ty.kind) {
            (Some(names), TypeKind::Row(fields)) => {
                let fields = fields.iter().filter(|field| names.contains(&field.name)).cloned().collect();
                Some(Cow::Owned(TypeKind::Row(fields).into()))
            }
            _ => Some(Cow::Borrowed(&column.ty)),
        }
    }
}

/// A name that means nothing is an error, since an outdated file would win the column that was meant.
fn listed_columns(names: &[String], schema: &TableSchema) -> Result<HashMap<i32, Option<HashSet<String>>>> {
    let mut listed = HashMap::with_capacity(names.len());
    for name in names {
        if let Some(column) = schema.field(name) {
            listed.insert(column.id, None);
        } else if let Some((column, field)) = name.split_once('.')
            && let Some(Field { id, ty: Type { kind: TypeKind::Row(fields), .. }, .. }) = schema.field(column)
            && fields.iter().any(|known| known.name == field)
        {
            if let Some(fields) = listed.entry(*id).or_insert_with(|| Some(HashSet::new())) {
                fields.insert(field.to_owned());
            }
        } else if Tracked::ALL.iter().all(|tracked| tracked.name() != name) {
            return Err(Error::corrupt(format!(
                "its manifest lists {name:?}, which is no column of schema {}",
                schema.id
            )));
        }
    }
    Ok(listed)
}
