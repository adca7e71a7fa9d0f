//! The table function, and its arguments.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, TimeUnit};
use datafusion::catalog::{SchemaProvider, Session, TableFunctionArgs, TableFunctionImpl, TableProvider};
use datafusion::common::{ScalarValue, TableReference, plan_datafusion_err, plan_err};
use datafusion::error::Result;
use datafusion::logical_expr::Expr;
use futures::FutureExt;
use pagehop::{ChangeLayout, ChangeMode, Relation, Revision, Table};

use super::{ChangesTable, split_system_table};
use crate::catalog::Database;
use crate::{PaimonTable, external};

const USAGE: &str = "the arguments of paimon_changes are the constants ('table', from [, to [, 'mode']])";

/// The table function `paimon_changes('table', from [, to [, 'mode']])`, for [`register_udtf`].
///
/// The table is one that the session has: a [`PaimonTable`], or one in a [`PaimonCatalog`](crate::PaimonCatalog).
/// An integer names a snapshot, a string a tag, and a timestamp or date a time. DataFusion calls table functions
/// synchronously, so planning blocks its thread while the table is opened and the two ends are found.
///
/// [`register_udtf`]: datafusion::prelude::SessionContext::register_udtf
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PaimonChanges;

impl PaimonChanges {
    /// It reads through the storage of the table that a query names.
    pub fn new() -> Self {
        Self
    }
}

impl TableFunctionImpl for PaimonChanges {
    fn call_with_args(&self, arguments: TableFunctionArgs) -> Result<Arc<dyn TableProvider>> {
        let call = Call::parse(arguments.exprs())?;
        let open = async {
            let (table, layout) = find_table(arguments.session(), call.table).await?;
            ChangesTable::between(&table, &call.from, &call.to, call.mode, layout).await
        };
        // A task that has spent its budget is only woken by its runtime, which this thread may be blocking.
        let changes = pollster::block_on(tokio::task::coop::unconstrained(open))?;
        Ok(Arc::new(changes))
    }
}

struct Call<'a> {
    table: &'a str,
    from: Revision,
    to: Revision,
    mode: ChangeMode,
}

impl<'a> Call<'a> {
    fn parse(arguments: &'a [Expr]) -> Result<Self> {
        let values: Option<Vec<&ScalarValue>> = arguments.iter().map(Expr::as_literal).collect();
        let Some(values) = values.filter(|values| (2..=4).contains(&values.len())) else {
            return plan_err!("{USAGE}");
        };
        let to = match values.get(2) {
            Some(to) if !to.is_null() => revision(to)?,
            _ => Revision::latest(),
        };
        let mode = match values.get(3) {
            Some(mode) => text(mode)?.parse().map_err(external)?,
            None => ChangeMode::default(),
        };
        Ok(Self { table: text(values[0])?, from: revision(values[1])?, to, mode })
    }
}

fn text(value: &ScalarValue) -> Result<&str> {
    value.try_as_str().flatten().ok_or_else(|| plan_datafusion_err!("{value} is no string; {USAGE}"))
}

/// The type alone decides, since a tag may look like a number or a date.
fn revision(value: &ScalarValue) -> Result<Revision> {
    if let Some(Some(tag)) = value.try_as_str() {
        return Ok(Revision::tag(tag));
    }
    let data_type = value.data_type();
    if data_type.is_integer()
        && let ScalarValue::Int64(Some(id)) = value.cast_to(&DataType::Int64)?
    {
        return Ok(Revision::snapshot(id));
    }
    if matches!(data_type, DataType::Timestamp(..) | DataType::Date32 | DataType::Date64)
        && let ScalarValue::TimestampMillisecond(Some(millis), _) =
            value.cast_to(&DataType::Timestamp(TimeUnit::Millisecond, None))?
    {
        return Ok(Revision::as_of(millis));
    }
    plan_err!("{value} is no end of changes; give a snapshot's id, a tag as a string, or a timestamp")
}

/// Resolves a name as `FROM` would. A table that has the whole name wins over a system table.
async fn find_table(session: &dyn Session, name: &str) -> Result<(Table, ChangeLayout)> {
    let options = session.config_options();
    let keeps_case = !options.sql_parser.enable_ident_normalization;
    let reference = TableReference::parse_str_normalized(name, keeps_case)
        .resolve(&options.catalog.default_catalog, &options.catalog.default_schema);
    let catalog = session.catalog_list().catalog(&reference.catalog);
    if let Some(schema) = catalog.and_then(|catalog| catalog.schema(&reference.schema)) {
        if let Some(table) = paimon_table(schema.as_ref(), &reference.table).await? {
            return Ok((table, ChangeLayout::RowKind));
        }
        if let Some((name, layout)) = split_system_table(&reference.table)
            && let Some(table) = paimon_table(schema.as_ref(), name).await?
        {
            return Ok((table, layout));
        }
    }
    plan_err!("there is no Paimon table '{reference}' in this session")
}

async fn paimon_table(schema: &dyn SchemaProvider, name: &str) -> Result<Option<Table>> {
    if let Some(database) = schema.downcast_ref::<Database>() {
        return match database.open(name).await? {
            Some(Relation::Table(table)) if !table.is_system_table() => Ok(Some(table)),
            _ => Ok(None),
        };
    }
    // Another catalog may need the runtime to answer, and that would wait for this thread for good.
    let Some(provider) = schema.table(name).now_or_never() else {
        return plan_err!(
            "the catalog of '{name}' does not answer at once; register the table as a PaimonTable"
        );
    };
    let Some(provider) = provider? else { return Ok(None) };
    Ok(provider.downcast_ref::<PaimonTable>().map(|paimon| paimon.table.clone()))
}
