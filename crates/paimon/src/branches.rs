//! Fallback and primary branches. A batch read takes each partition from the first of two branches that has it.
//!
//! Each branch has its own schemas, field ids and buckets, so each is planned and read as a table by itself.

use std::sync::Arc;

use pagehop_base::{Error, Result};
use pagehop_paimon_format::{OtherBranch, TableSchema};
use pagehop_storage::Files;

use crate::Revision;
use crate::history::{History, branch_folder};
use crate::plan::{Plan, Pruner};
use crate::query::BoundQuery;
use crate::state::State;

/// `table` with the branch that its options name, if they do.
pub(crate) async fn with_other_branch(mut table: State, files: &Files) -> Result<State> {
    let Some(OtherBranch { name, .. }) = table.schema.options().other_branch.clone() else {
        return Ok(table);
    };
    let folder = branch_folder(&table.root, &Revision::latest().on_branch(&name))?;
    if folder.as_str() == table.branch.as_str() {
        return Ok(table);
    }
    let history = History { files, folder: &folder };
    if history.ids("schema").await?.is_empty() {
        // Java reads on as well.
        files.warn(&format!("{}: its options name the branch {name:?}, which does not exist", table.root));
        return Ok(table);
    }

    let in_branch = |error: Error| error.within(format_args!("the branch {name:?}, which reads include"));
    let revision = history.counterpart(&table.revision, table.snapshot.as_ref()).await.map_err(in_branch)?;
    let mut other = table.open_branch(files, &revision.on_branch(&name)).await.map_err(in_branch)?;

    // One branch may have nulls where the other forbids them. The option has the key's columns allow them too.
    let mut options = other.schema.raw_options().clone();
    options.insert(OtherBranch::FALLBACK_OPTION.to_owned(), name.clone());
    let schema = TableSchema::clone(&other.schema).with_options(options).allowing_all_nulls()?;
    // Java matches the columns by position.
    other.schema = Arc::new(schema.renamed_like(&table.schema).map_err(in_branch)?);
    table.schema = Arc::new(TableSchema::clone(&table.schema).allowing_all_nulls()?);
    check_same_columns(&table.schema, &other.schema).map_err(in_branch)?;
    table.other_branch = Some(Arc::new(other));
    Ok(table)
}

fn check_same_columns(own: &TableSchema, other: &TableSchema) -> Result<()> {
    if own.fields.len() != other.fields.len() {
        let cause = format!("it has {} columns where the table has {}", other.fields.len(), own.fields.len());
        return Err(Error::corrupt(cause));
    }
    for (own, other) in own.fields.iter().zip(&other.fields) {
        if own.ty.kind != other.ty.kind {
            let cause = format!("it has the type {} where the table has {}", other.ty.kind, own.ty.kind);
            return Err(Error::corrupt(cause).in_column(&own.name));
        }
    }
    if own.partition_keys != other.partition_keys {
        return Err(Error::unsupported("partitioning by other columns than the table's"));
    }
    Ok(())
}

/// The plan of each branch that a scan of `table` reads, with the query as it is bound to that branch.
pub(crate) async fn plan_branches(
    table: &State,
    bound: Arc<BoundQuery>,
    files: &Files,
) -> Result<Vec<(Arc<BoundQuery>, Plan)>> {
    let Some(other) = &table.other_branch else {
        let plan = Plan::new(table, files, &Pruner::of(table, &bound)).await?;
        return Ok(vec![(bound, plan)]);
    };
    let other_bound = Arc::new(BoundQuery::new(&other.schema, &bound.query)?);
    let mut branches = [(table, bound), (other, other_bound)];
    if table.schema.options().other_branch.as_ref().is_some_and(|other| other.is_primary) {
        branches.reverse();
    }
    let [(first, first_bound), (second, second_bound)] = branches;

    let pruner = Pruner { lists_partitions: true, ..Pruner::of(first, &first_bound) };
    let mut first_plan = Plan::new(first, files, &pruner).await?;
    let taken_partitions = std::mem::take(&mut first_plan.partitions);
    let pruner = Pruner { taken_partitions, ..Pruner::of(second, &second_bound) };
    let second_plan = Plan::new(second, files, &pruner).await?;
    Ok(vec![(first_bound, first_plan), (second_bound, second_plan)])
}
