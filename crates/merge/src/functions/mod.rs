//! The aggregate functions, each of which folds one column.
//!
//! [`history`] drives them. Their errors say "it" for the function, whose name [`ColumnFunction::fold`] puts in front.

mod arithmetic;
mod bitmap;
mod bitmap64;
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
use pagehop_base::{Error, Result};
use roaring::RoaringBitmap;

use self::arithmetic::{Arithmetic, Operator};
use self::bitmap64::Bitmap64;
pub(crate) use self::choice::Choice;
pub(crate) use self::history::Action;
use self::history::History;
use crate::Record;
use crate::error::refusal;
use crate::options::{ColumnOptions, NestedOptions};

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
    ListAgg {
        delimiter: String,
        distinct: bool,
    },
    Collect {
        distinct: bool,
    },
    MergeMap,
    MergeMapByTime {
        time_field: Option<String>,
    },
    NestedUpdate(NestedOptions),
    NestedPartialUpdate(NestedOptions),
    Bitmap32Union,
    Bitmap64Union,
    /// A name that we do not know. It is refused only when its column is folded.
    Unsupported,
}

impl ColumnFunction {
    pub(crate) fn new(name: &str, options: &ColumnOptions) -> Result<Self> {
        let arithmetic = |operator| -> Result<Function> {
            let fails_on_overflow = options.fail_on_overflow(name)?;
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
                delimiter: options.list_agg_delimiter().into(),
                distinct: options.distinct()?,
            },
            "collect" => Function::Collect { distinct: options.distinct()? },
            "merge_map" => Function::MergeMap,
            "merge_map_with_keytime" => {
                Function::MergeMapByTime { time_field: options.time_field().map(String::from) }
            }
            "nested_update" => Function::NestedUpdate(options.nested()?),
            "nested_partial_update" => Function::NestedPartialUpdate(options.nested()?),
            "rbm32" => Function::Bitmap32Union,
            "rbm64" => Function::Bitmap64Union,
            _ => Function::Unsupported,
        };
        Ok(Self { name: name.into(), function, ignores_retracts: options.ignore_retract()? })
    }

    /// Whether it is `sum` or `product`.
    pub(crate) fn is_arithmetic(&self) -> bool {
        matches!(self.function, Function::Arithmetic(_))
    }

    /// Whether additions give the same value however they are grouped, apart from the rounding of a sum of floats
    /// and the layout of a 64-bit bitmap's bytes.
    pub(crate) fn is_associative(&self) -> bool {
        match &self.function {
            Function::Arithmetic(arithmetic) => matches!(arithmetic.operator, Operator::Add),
            Function::MergeMapByTime { .. }
            | Function::NestedUpdate(_)
            | Function::NestedPartialUpdate(_) => false,
            _ => true,
        }
    }

    /// Gives one value for each key. `column`, `records` and `actions` have the same length.
    pub(crate) fn fold(&self, column: &ArrayRef, records: &[Record], actions: &[Action]) -> Result<ArrayRef> {
        debug_assert!(column.len() == records.len() && actions.len() == records.len());
        let history = History { records, actions, ignores_retracts: self.ignores_retracts };
        let folded = self.function.fold(column, &history);
        folded.map_err(|error| error.within(format_args!("aggregate function `{}`", self.name)))
    }
}

impl Function {
    fn fold(&self, column: &ArrayRef, history: &History) -> Result<ArrayRef> {
        match self {
            Self::Unsupported => Err(refusal("it is not supported")),
            // No key has anything to combine.
            _ if history.records.iter().all(|record| record.is_result) => Ok(column.clone()),
            Self::Choice(choice) => choice.fold(column, history),
            Self::Arithmetic(arithmetic) => arithmetic.fold(column, history),
            Self::ListAgg { delimiter, distinct } => listagg::fold(column, history, delimiter, *distinct),
            Self::Collect { distinct } => collect::fold(column, history, *distinct),
            Self::MergeMap => maps::fold(column, history),
            Self::MergeMapByTime { time_field } => maps::fold_by_time(column, history, time_field.as_deref()),
            Self::NestedUpdate(options) => nested::fold_whole_rows(column, history, options),
            Self::NestedPartialUpdate(options) => nested::fold_fields(column, history, options),
            Self::Bitmap32Union => bitmap::fold::<RoaringBitmap>(column, history),
            Self::Bitmap64Union => bitmap::fold::<Bitmap64>(column, history),
        }
    }
}

/// The behaviour of a column that has no function of its own.
impl From<Choice> for ColumnFunction {
    fn from(choice: Choice) -> Self {
        Self { name: "none".into(), function: Function::Choice(choice), ignores_retracts: false }
    }
}

fn wrong_type(data_type: &DataType) -> Error {
    refusal(format!("it does not apply to values of type {data_type}"))
}
