//! The functions that fold one column.

mod arithmetic;
mod bitmap;
mod choice;
mod collect;
mod decimal;
mod elements;
mod history;
mod listagg;
mod maps;
mod nested;

use arrow_array::ArrayRef;
use arrow_schema::DataType;

use self::arithmetic::{Arithmetic, Operator};
pub(crate) use self::choice::Choice;
pub(crate) use self::history::Action;
use self::history::History;
use self::nested::NestedOptions;
use crate::options::Options;
use crate::{Error, Record, Result};

/// A column's function, with its options.
#[derive(Debug)]
pub(crate) struct ColumnFunction {
    name: String,
    function: Function,
    ignores_retracts: bool,
}

#[derive(Debug)]
enum Function {
    Choice(Choice),
    Arithmetic(Arithmetic),
    ListAgg { delimiter: String, distinct: bool },
    Collect { distinct: bool },
    MergeMap,
    MergeMapByTime { time_field: Option<String> },
    NestedUpdate(NestedOptions),
    NestedPartialUpdate(NestedOptions),
    BitmapUnion,
    Unsupported,
}

impl ColumnFunction {
    /// The function that the table's options give to `column`, if any.
    pub(crate) fn configured_name<'a>(table: &Options<'a>, column: &str) -> Option<&'a str> {
        let own = table.of_column(column).text("aggregate-function");
        own.or_else(|| table.text("fields.default-aggregate-function"))
    }

    pub(crate) fn new(name: &str, table: &Options, column: &str) -> Result<Self> {
        let options = table.of_column(column);
        let arithmetic = |operator| -> Result<_> {
            let fails_on_overflow = options.flag(&format!("{name}.fail-on-overflow"))?;
            Ok(Function::Arithmetic(Arithmetic { operator, fails_on_overflow }))
        };
        let function = match name {
            "sum" => arithmetic(Operator::Add)?,
            "product" => arithmetic(Operator::Multiply)?,
            "min" | "bool_and" => Function::Choice(Choice::Min),
            "max" | "bool_or" => Function::Choice(Choice::Max),
            "primary-key" => Function::Choice(Choice::Key),
            "last_value" => Function::Choice(Choice::Last),
            "last_non_null_value" => Function::Choice(Choice::LastNonNull),
            "first_value" => Function::Choice(Choice::First),
            "first_non_null_value" | "first_not_null_value" => Function::Choice(Choice::FirstNonNull),
            "listagg" => Function::ListAgg {
                delimiter: options.text("list-agg-delimiter").unwrap_or(",").into(),
                distinct: options.flag("distinct")?,
            },
            "collect" => Function::Collect { distinct: options.flag("distinct")? },
            "merge_map" => Function::MergeMap,
            "merge_map_with_keytime" => {
                Function::MergeMapByTime { time_field: options.text("ts-field").map(String::from) }
            }
            "nested_update" => Function::NestedUpdate(NestedOptions::new(&options)?),
            "nested_partial_update" => Function::NestedPartialUpdate(NestedOptions::new(&options)?),
            "rbm32" => Function::BitmapUnion,
            _ => Function::Unsupported,
        };
        Ok(Self { name: name.into(), function, ignores_retracts: options.flag("ignore-retract")? })
    }

    /// Gives one value for each key. `column`, `records` and `actions` have the same length.
    pub(crate) fn fold(&self, column: &ArrayRef, records: &[Record], actions: &[Action]) -> Result<ArrayRef> {
        let history = &History { records, actions, ignores_retracts: self.ignores_retracts };
        let folded = match &self.function {
            Function::Unsupported => Err(Error::unsupported("it is not supported")),
            _ if records.iter().all(|record| record.is_result) => Ok(column.clone()),
            Function::Choice(choice) => choice.fold(column, history),
            Function::Arithmetic(arithmetic) => arithmetic.fold(column, history),
            Function::ListAgg { delimiter, distinct } => listagg::fold(column, history, delimiter, *distinct),
            Function::Collect { distinct } => collect::fold(column, history, *distinct),
            Function::MergeMap => maps::fold(column, history),
            Function::MergeMapByTime { time_field } => {
                maps::fold_by_time(column, history, time_field.as_deref())
            }
            Function::NestedUpdate(options) => nested::fold_whole_rows(column, history, options),
            Function::NestedPartialUpdate(options) => nested::fold_fields(column, history, options),
            Function::BitmapUnion => bitmap::fold(column, history),
        };
        folded
            .map_err(|error| Error { cause: format!("aggregate function `{}`: {error}", self.name), ..error })
    }
}

/// The behaviour of a column that has no function of its own.
impl From<Choice> for ColumnFunction {
    fn from(choice: Choice) -> Self {
        Self { name: "none".into(), function: Function::Choice(choice), ignores_retracts: false }
    }
}

fn wrong_type(data_type: &DataType) -> Error {
    Error::unsupported(format!("it does not apply to values of type {data_type}"))
}
