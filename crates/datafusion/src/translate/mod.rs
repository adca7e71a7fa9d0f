//! From DataFusion's filters to pagehop's predicates, which never keep fewer rows.

mod join_keys;
mod operand;
mod unordered;

use std::sync::Arc;

use datafusion::arrow::datatypes::{Schema, SchemaRef};
use datafusion::common::{DFSchema, ScalarValue};
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, Operator, TableProviderFilterPushDown};
use datafusion::physical_expr::expressions::{
    BinaryExpr, CaseExpr, InListExpr, IsNotNullExpr, IsNullExpr, LikeExpr, NotExpr,
};
use datafusion::physical_expr::{PhysicalExpr, create_physical_expr};
use datafusion::physical_plan::joins::HashTableLookupExpr;
use pagehop::{Column, Comparison, Literal, Predicate};

pub(crate) use self::operand::field_path;
use self::operand::{column, compares_alike, constant, literal};
pub(crate) use self::unordered::mark_unordered;

/// Well within pagehop's own limit on nesting. What lies deeper is left to DataFusion.
const MAX_DEPTH: usize = 64;

type Expression = Arc<dyn PhysicalExpr>;

/// A predicate that is true wherever a filter is.
pub(crate) struct Translation {
    pub(crate) predicate: Predicate,
    /// Whether it is true nowhere else.
    pub(crate) is_exact: bool,
}

impl Translation {
    fn exact(predicate: Predicate) -> Self {
        Self { predicate, is_exact: true }
    }

    fn superset(predicate: Predicate) -> Self {
        Self { predicate, is_exact: false }
    }
}

/// No filter is claimed as exact yet, because DataFusion may still rewrite it, and estimates the size of
/// a join's inputs only from filters that it holds. The scan takes the exact ones over afterwards.
pub(crate) fn support(filters: &[&Expr], schema: &SchemaRef) -> Vec<TableProviderFilterPushDown> {
    let support = |filter: &&Expr| match logical(filter, schema) {
        Some(_) => TableProviderFilterPushDown::Inexact,
        None => TableProviderFilterPushDown::Unsupported,
    };
    filters.iter().map(support).collect()
}

/// Like [`physical`], for a filter of the logical plan.
pub(crate) fn logical(filter: &Expr, schema: &SchemaRef) -> Option<Translation> {
    let unqualified = unnormalize_col(filter.clone());
    let logical_schema = DFSchema::try_from(schema.clone()).ok()?;
    let filter =
        create_physical_expr(&unqualified, &logical_schema, &Default::default(), &Default::default());
    physical(&filter.ok()?, schema)
}

/// `None` if no row can be ruled out.
pub(crate) fn physical(filter: &Expression, schema: &Schema) -> Option<Translation> {
    run_time(filter, schema, 0)
}

/// The same, with up to `max_keys` values or ranges standing in for each hash table of a join.
pub(crate) fn run_time(filter: &Expression, schema: &Schema, max_keys: usize) -> Option<Translation> {
    Translator { schema, max_keys, wanted: true, depth: 0 }.translate(filter)
}

/// Translates an expression into a predicate for the rows where it has the `wanted` value.
///
/// `NOT` flips `wanted` and so moves down to the single tests. Negating a finished translation would be
/// wrong, because the negation of a superset is a subset.
#[derive(Clone, Copy)]
struct Translator<'a> {
    schema: &'a Schema,
    max_keys: usize,
    wanted: bool,
    depth: usize,
}

impl Translator<'_> {
    fn translate(self, filter: &Expression) -> Option<Translation> {
        if let Some(binary) = filter.downcast_ref::<BinaryExpr>() {
            match binary.op() {
                Operator::And | Operator::Or => self.and_or(filter, *binary.op()),
                _ => self.comparison(binary),
            }
        } else if let Some(not) = filter.downcast_ref::<NotExpr>() {
            self.negated_if(true).deeper()?.translate(not.arg())
        } else if let Some(test) = filter.downcast_ref::<IsNullExpr>() {
            self.is_null(test.arg())
        } else if let Some(test) = filter.downcast_ref::<IsNotNullExpr>() {
            self.negated_if(true).is_null(test.arg())
        } else if let Some(list) = filter.downcast_ref::<InListExpr>() {
            self.negated_if(list.negated()).in_list(list)
        } else if let Some(like) = filter.downcast_ref::<LikeExpr>() {
            self.negated_if(like.negated()).like(like)
        } else if let Some(case) = filter.downcast_ref::<CaseExpr>() {
            self.any_branch(case)
        } else if let Some(lookup) = filter.downcast_ref::<HashTableLookupExpr>() {
            self.join_keys(lookup)
        } else if let Some(&ScalarValue::Boolean(value)) = constant(filter) {
            Some(self.boolean_constant(value))
        } else {
            let boolean_column = column(filter, self.schema)?;
            Some(self.exactly(boolean_column.eq(true)))
        }
    }

    /// Flattens a chain of one operator without recursion, since it may be thousands long.
    fn and_or(self, filter: &Expression, operator: Operator) -> Option<Translation> {
        // By De Morgan's laws, an `OR` is false where all its parts are.
        let needs_all = (operator == Operator::And) == self.wanted;
        let translator = self.deeper()?;
        let mut pending = vec![filter];
        let mut parts = Vec::new();
        let mut is_exact = true;
        while let Some(part) = pending.pop() {
            if let Some(binary) = part.downcast_ref::<BinaryExpr>()
                && *binary.op() == operator
            {
                pending.push(binary.right());
                pending.push(binary.left());
            } else if let Some(translation) = translator.translate(part) {
                is_exact &= translation.is_exact;
                parts.push(translation.predicate);
            } else if needs_all {
                // Leaving a condition out only keeps more rows.
                is_exact = false;
            } else {
                return None;
            }
        }
        if parts.is_empty() {
            return None;
        }
        let predicate = if needs_all { Predicate::And(parts) } else { Predicate::Or(parts) };
        Some(Translation { predicate, is_exact })
    }

    /// A `CASE` has the value of one of its branches. A partitioned join's filter has one for each partition.
    fn any_branch(self, case: &CaseExpr) -> Option<Translation> {
        let branches = case.when_then_expr();
        let mut translator = self.deeper()?;
        translator.max_keys /= branches.len().max(1);
        let mut parts = Vec::new();
        for result in branches.iter().map(|(_, result)| result).chain(case.else_expr()) {
            parts.push(translator.translate(result)?.predicate);
        }
        Some(Translation::superset(Predicate::Or(parts)))
    }

    fn comparison(self, binary: &BinaryExpr) -> Option<Translation> {
        if constant(binary.right()).is_some() {
            self.compare_with_constant(binary.left(), *binary.op(), binary.right())
        } else if constant(binary.left()).is_some() {
            self.compare_with_constant(binary.right(), binary.op().swap()?, binary.left())
        } else {
            self.compare_columns(binary)
        }
    }

    fn compare_columns(self, binary: &BinaryExpr) -> Option<Translation> {
        let data_type = binary.left().data_type(self.schema).ok()?;
        if !compares_alike(&data_type) || data_type != binary.right().data_type(self.schema).ok()? {
            return None;
        }
        let left = column(binary.left(), self.schema)?;
        let right = column(binary.right(), self.schema)?;
        Some(Translation::exact(left.compare(self.wanted_comparison(*binary.op())?, right)))
    }

    fn compare_with_constant(
        self,
        tested: &Expression,
        operator: Operator,
        constant: &Expression,
    ) -> Option<Translation> {
        Some(compare(column(tested, self.schema)?, self.wanted_comparison(operator)?, literal(constant)?))
    }

    /// The comparison that is true where `operator` has the wanted value.
    fn wanted_comparison(self, operator: Operator) -> Option<Comparison> {
        let operator = if self.wanted { operator } else { operator.negate()? };
        Some(match operator {
            Operator::Eq => Comparison::Eq,
            Operator::NotEq => Comparison::NotEq,
            Operator::Lt => Comparison::Lt,
            Operator::LtEq => Comparison::LtEq,
            Operator::Gt => Comparison::Gt,
            Operator::GtEq => Comparison::GtEq,
            _ => return None,
        })
    }

    fn is_null(self, tested: &Expression) -> Option<Translation> {
        Some(self.exactly(column(tested, self.schema)?.is_null()))
    }

    fn in_list(self, list: &InListExpr) -> Option<Translation> {
        if list.is_empty() {
            return None;
        }
        let literals = list.list().iter().map(literal).collect::<Option<Vec<_>>>()?;
        Some(self.exactly(Predicate::In(column(list.expr(), self.schema)?, literals)))
    }

    fn like(self, like: &LikeExpr) -> Option<Translation> {
        // Beyond ASCII, the two engines fold case in different ways.
        if like.case_insensitive() {
            return None;
        }
        let Literal::Text(pattern) = literal(like.pattern())? else { return None };
        let first_special = pattern.find(['%', '_', '\\']).unwrap_or(pattern.len());
        let (prefix, rest) = pattern.split_at(first_special);
        let column = column(like.expr(), self.schema)?;
        match rest {
            "" => Some(self.exactly(column.eq(prefix))),
            "%" => Some(self.exactly(column.starts_with(prefix))),
            _ if !rest.contains('\\') => Some(self.exactly(column.like(&pattern))),
            _ if self.wanted && !prefix.is_empty() => Some(Translation::superset(column.starts_with(prefix))),
            _ => None,
        }
    }

    fn join_keys(self, lookup: &HashTableLookupExpr) -> Option<Translation> {
        if !self.wanted {
            return None;
        }
        join_keys::superset(lookup, self.schema, self.max_keys).map(Translation::superset)
    }

    fn boolean_constant(self, value: Option<bool>) -> Translation {
        // An empty `AND` keeps every row, and an empty `OR` none.
        if value == Some(self.wanted) {
            Translation::exact(Predicate::And(Vec::new()))
        } else {
            Translation::exact(Predicate::Or(Vec::new()))
        }
    }

    /// For a test that means just what the expression does.
    fn exactly(self, test: Predicate) -> Translation {
        Translation::exact(if self.wanted { test } else { !test })
    }

    fn negated_if(self, is_negated: bool) -> Self {
        Self { wanted: self.wanted != is_negated, ..self }
    }

    fn deeper(self) -> Option<Self> {
        (self.depth < MAX_DEPTH).then_some(Self { depth: self.depth + 1, ..self })
    }
}

/// DataFusion puts a NaN with the sign bit below all floats, where pagehop puts every NaN above them. So
/// an ordering of floats keeps all NaNs, and DataFusion checks it again.
fn compare(column: Column, comparison: Comparison, literal: Literal) -> Translation {
    let is_float = matches!(literal, Literal::Float(_));
    let predicate = Predicate::Compare(column.clone(), comparison, literal);
    match comparison {
        Comparison::Lt | Comparison::LtEq if is_float => {
            Translation::superset(predicate.or(column.eq(f64::NAN)))
        }
        Comparison::Gt | Comparison::GtEq if is_float => Translation::superset(predicate),
        _ => Translation::exact(predicate),
    }
}
