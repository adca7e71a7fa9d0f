//! From DataFusion's filters to pagehop's predicates, which never keep fewer rows.

mod join_keys;
mod operand;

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
use self::operand::{column, constant, literal};

/// Well within pagehop's own limit on nesting. What lies deeper is left to DataFusion.
const MAX_DEPTH: usize = 64;

type Expression = Arc<dyn PhysicalExpr>;

/// A predicate that is true wherever a filter is. It negates only single tests.
pub(crate) struct Translation {
    pub(crate) predicate: Predicate,
    /// Whether it is true nowhere else.
    pub(crate) is_exact: bool,
}

impl Translation {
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

pub(crate) fn logical(filter: &Expr, schema: &SchemaRef) -> Option<Translation> {
    let (filter, named) = (unnormalize_col(filter.clone()), DFSchema::try_from(schema.clone()).ok()?);
    physical(&create_physical_expr(&filter, &named, &Default::default(), &Default::default()).ok()?, schema)
}

/// `None` if no row can be ruled out.
pub(crate) fn physical(filter: &Expression, schema: &Schema) -> Option<Translation> {
    run_time(filter, schema, 0)
}

/// The same, with up to `max_keys` values or ranges standing in for each hash table of a join.
pub(crate) fn run_time(filter: &Expression, schema: &Schema, max_keys: usize) -> Option<Translation> {
    Goal { schema, max_keys, outcome: true, depth: 0 }.translate(filter)
}

/// Asks for the rows where an expression is `outcome`. Under `NOT`, a superset of the true rows is of no use.
#[derive(Clone, Copy)]
struct Goal<'a> {
    schema: &'a Schema,
    max_keys: usize,
    outcome: bool,
    depth: usize,
}

impl Goal<'_> {
    fn translate(self, filter: &Expression) -> Option<Translation> {
        if let Some(binary) = filter.downcast_ref::<BinaryExpr>() {
            match binary.op() {
                Operator::And | Operator::Or => self.junction(filter, *binary.op()),
                _ => self.comparison(binary),
            }
        } else if let Some(not) = filter.downcast_ref::<NotExpr>() {
            self.negated_if(true).deeper()?.translate(not.arg())
        } else if let Some(test) = filter.downcast_ref::<IsNullExpr>() {
            Some(self.exactly(column(test.arg(), self.schema)?.is_null()))
        } else if let Some(test) = filter.downcast_ref::<IsNotNullExpr>() {
            Some(self.negated_if(true).exactly(column(test.arg(), self.schema)?.is_null()))
        } else if let Some(list) = filter.downcast_ref::<InListExpr>() {
            let literals = list.list().iter().map(literal).collect::<Option<Vec<_>>>()?;
            let test = Predicate::In(column(list.expr(), self.schema)?, literals);
            (!list.is_empty()).then(|| self.negated_if(list.negated()).exactly(test))
        } else if let Some(like) = filter.downcast_ref::<LikeExpr>() {
            self.negated_if(like.negated()).like(like)
        } else if let Some(case) = filter.downcast_ref::<CaseExpr>() {
            self.any_branch(case)
        } else if let Some(lookup) = filter.downcast_ref::<HashTableLookupExpr>().filter(|_| self.outcome) {
            join_keys::superset(lookup, self.schema, self.max_keys).map(Translation::superset)
        } else if let Some(&ScalarValue::Boolean(value)) = constant(filter) {
            let all_or_none = if value == Some(self.outcome) { Predicate::And } else { Predicate::Or };
            Some(Translation { predicate: all_or_none(Vec::new()), is_exact: true })
        } else {
            Some(self.exactly(column(filter, self.schema)?.eq(true)))
        }
    }

    fn junction(self, filter: &Expression, operator: Operator) -> Option<Translation> {
        let needs_all = (operator == Operator::And) == self.outcome;
        let (goal, mut pending, mut parts, mut is_exact) = (self.deeper()?, vec![filter], Vec::new(), true);
        while let Some(part) = pending.pop() {
            if let Some(link) = part.downcast_ref::<BinaryExpr>().filter(|link| *link.op() == operator) {
                pending.extend([link.right(), link.left()]);
            } else if let Some(translation) = goal.translate(part) {
                is_exact &= translation.is_exact;
                parts.push(translation.predicate);
            } else if needs_all {
                is_exact = false;
            } else {
                return None;
            }
        }
        let junction = if needs_all { Predicate::And } else { Predicate::Or };
        (!parts.is_empty()).then(|| Translation { predicate: junction(parts), is_exact })
    }

    /// A partitioned join's filter has a branch for each partition.
    fn any_branch(self, case: &CaseExpr) -> Option<Translation> {
        let branches = case.when_then_expr();
        let goal = Self { max_keys: self.max_keys / branches.len().max(1), ..self.deeper()? };
        let results = branches.iter().map(|(_, result)| result).chain(case.else_expr());
        let parts = results.map(|result| Some(goal.translate(result)?.predicate)).collect::<Option<_>>()?;
        Some(Translation::superset(Predicate::Or(parts)))
    }

    fn comparison(self, binary: &BinaryExpr) -> Option<Translation> {
        let (tested, operator, value) = match constant(binary.right()) {
            Some(_) => (binary.left(), *binary.op(), binary.right()),
            None => (binary.right(), binary.op().swap()?, binary.left()),
        };
        let comparison = match if self.outcome { operator } else { operator.negate()? } {
            Operator::Eq => Comparison::Eq,
            Operator::NotEq => Comparison::NotEq,
            Operator::Lt => Comparison::Lt,
            Operator::LtEq => Comparison::LtEq,
            Operator::Gt => Comparison::Gt,
            Operator::GtEq => Comparison::GtEq,
            _ => return None,
        };
        Some(compare(column(tested, self.schema)?, comparison, literal(value)?))
    }

    fn like(self, like: &LikeExpr) -> Option<Translation> {
        let pattern = literal(like.pattern()).filter(|_| !like.case_insensitive());
        let Some(Literal::Text(pattern)) = pattern else { return None };
        let (prefix, rest) = pattern.split_at(pattern.find(['%', '_', '\\']).unwrap_or(pattern.len()));
        let column = column(like.expr(), self.schema)?;
        match rest {
            "" => Some(self.exactly(column.eq(prefix))),
            "%" => Some(self.exactly(column.starts_with(prefix))),
            _ if self.outcome && !prefix.is_empty() => {
                Some(Translation::superset(column.starts_with(prefix)))
            }
            _ => None,
        }
    }

    fn exactly(self, test: Predicate) -> Translation {
        Translation { predicate: if self.outcome { test } else { !test }, is_exact: true }
    }

    fn negated_if(self, is_negated: bool) -> Self {
        Self { outcome: self.outcome != is_negated, ..self }
    }

    fn deeper(self) -> Option<Self> {
        (self.depth < MAX_DEPTH).then_some(Self { depth: self.depth + 1, ..self })
    }
}

/// DataFusion puts a NaN with the sign bit below all floats, where pagehop puts every NaN above them.
fn compare(column: Column, comparison: Comparison, literal: Literal) -> Translation {
    let is_exact =
        !matches!(literal, Literal::Float(_)) || matches!(comparison, Comparison::Eq | Comparison::NotEq);
    let mut predicate = Predicate::Compare(column.clone(), comparison, literal);
    if !is_exact && matches!(comparison, Comparison::Lt | Comparison::LtEq) {
        predicate = predicate.or(column.eq(f64::NAN));
    }
    Translation { predicate, is_exact }
}
