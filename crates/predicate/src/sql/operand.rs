//! The conditions on columns and literals in any pairing. Those on literals alone are settled at once.

use std::cmp::Ordering;

use super::Result;
use crate::pattern::Simple;
use crate::{Column, Comparison, Literal, Pattern, Predicate, PredicateError, time};

/// One side of a condition.
#[derive(Clone)]
pub(super) enum Operand {
    Column(Column),
    Literal(Literal),
}

impl Operand {
    pub(super) fn compare(self, comparison: Comparison, other: Self) -> Result<Predicate> {
        Ok(match (self, other) {
            (Self::Column(left), Self::Column(right)) => left.compare(comparison, right),
            (Self::Column(column), Self::Literal(literal)) => Predicate::Compare(column, comparison, literal),
            (Self::Literal(literal), Self::Column(column)) => {
                Predicate::Compare(column, mirror(comparison), literal)
            }
            (Self::Literal(Literal::Null), _) | (_, Self::Literal(Literal::Null)) => Predicate::Unknown,
            (Self::Literal(left), Self::Literal(right)) => {
                let Some(order) = order(&left, &right) else {
                    return Err(PredicateError::Syntax(format!("{left} cannot be compared with {right}")));
                };
                constant(comparison.holds(order))
            }
        })
    }

    pub(super) fn is_null(&self) -> Predicate {
        match self {
            Self::Column(column) => column.clone().is_null(),
            Self::Literal(literal) => constant(*literal == Literal::Null),
        }
    }

    /// `IS NOT DISTINCT FROM`, which is never unknown.
    pub(super) fn not_distinct_from(self, other: Self) -> Result<Predicate> {
        let equal = self.clone().compare(Comparison::Eq, other.clone())?;
        Ok(match (&self, &other) {
            (Self::Literal(Literal::Null), operand) | (operand, Self::Literal(Literal::Null)) => {
                operand.is_null()
            }
            (Self::Literal(_), operand) | (operand, Self::Literal(_)) => {
                Predicate::And(vec![equal, !operand.is_null()])
            }
            _ => {
                let equal_values = Predicate::And(vec![equal, !self.is_null(), !other.is_null()]);
                equal_values.or(self.is_null().and(other.is_null()))
            }
        })
    }

    pub(super) fn in_list(self, list: Vec<Self>) -> Result<Predicate> {
        let mut literals = Vec::new();
        let mut alternatives = Vec::new();
        for item in list {
            match (&self, item) {
                (Self::Column(_), Self::Literal(literal)) => literals.push(literal),
                (_, item) => alternatives.push(self.clone().compare(Comparison::Eq, item)?),
            }
        }
        Ok(match self {
            Self::Column(column) if alternatives.is_empty() => Predicate::In(column, literals),
            Self::Column(column) => Predicate::Or(alternatives).or(Predicate::In(column, literals)),
            Self::Literal(_) => Predicate::Or(alternatives),
        })
    }

    /// The escape of `text` is the backslash.
    pub(super) fn like(self, text: String, ignores_case: bool) -> Result<Predicate> {
        let pattern = Pattern::new(&text, ignores_case);
        Ok(match (self, pattern.simplified()) {
            (Self::Column(column), Some(Simple::Equals(text))) => column.eq(text),
            (Self::Column(column), Some(Simple::StartsWith(prefix))) => column.starts_with(prefix),
            (Self::Column(column), None) if ignores_case => column.ilike(text),
            (Self::Column(column), None) => column.like(text),
            (Self::Literal(Literal::Null), _) => Predicate::Unknown,
            (Self::Literal(Literal::Text(string)), _) => {
                constant(pattern.passes(string.as_bytes(), &mut Vec::new()))
            }
            (Self::Literal(other), _) => {
                return Err(PredicateError::Syntax(format!("{other} cannot be matched with a pattern")));
            }
        })
    }
}

/// An AND of nothing is true, and an OR of nothing is false.
fn constant(truth: bool) -> Predicate {
    if truth { Predicate::And(Vec::new()) } else { Predicate::Or(Vec::new()) }
}

/// `None` if they are of different kinds.
fn order(left: &Literal, right: &Literal) -> Option<Ordering> {
    use Literal::*;
    Some(match (left, right) {
        (Boolean(left), Boolean(right)) => left.cmp(right),
        (Number(left), Number(right)) => left.cmp(right),
        (Text(_) | Binary(_), Text(_) | Binary(_)) => bytes(left)?.cmp(bytes(right)?),
        (Time(_), _) | (_, Time(_)) => time_of_day(left)?.cmp(&time_of_day(right)?),
        _ => instant(left)?.cmp(&instant(right)?),
    })
}

fn bytes(literal: &Literal) -> Option<&[u8]> {
    match literal {
        Literal::Text(text) => Some(text.as_bytes()),
        Literal::Binary(bytes) => Some(bytes),
        _ => None,
    }
}

fn time_of_day(literal: &Literal) -> Option<i64> {
    match literal {
        Literal::Time(nanos) => Some(*nanos),
        Literal::Text(text) => time::parse_time(text),
        _ => None,
    }
}

fn instant(literal: &Literal) -> Option<i128> {
    match literal {
        Literal::Date(days) => Some(i128::from(*days) * time::NANOS_PER_DAY),
        Literal::Timestamp(nanos) => Some(*nanos),
        Literal::Text(text) => time::parse_timestamp(text),
        _ => None,
    }
}

/// The comparison with its sides swapped.
fn mirror(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Lt => Comparison::Gt,
        Comparison::LtEq => Comparison::GtEq,
        Comparison::Gt => Comparison::Lt,
        Comparison::GtEq => Comparison::LtEq,
        symmetric => symmetric,
    }
}
