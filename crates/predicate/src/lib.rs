//! Typed predicates with SQL's three-valued logic, and verdicts from bounds.
//!
//! A [`Predicate`] is what a user writes. [`Predicate::bind`] turns it into a [`Filter`] for
//! columns of known [`Domain`]s: a tree of `AND` and `OR` whose leaves ask "is the value in this
//! [`ValueSet`]?". Negation, rounding and `NULL` literals are all settled by then, so whoever tests
//! values or [`Bounds`] has one question to answer.
#![forbid(unsafe_code)]

mod bind;
mod bounds;
mod domain;
mod error;
mod evaluate;
mod filter;
mod key;
mod literal;
mod number;
mod predicate;
#[cfg(feature = "sql")]
mod sql;
mod time;
mod value_set;

pub use bounds::{Bounds, Verdict};
pub use domain::Domain;
pub use error::PredicateError;
pub use evaluate::Evaluator;
pub use filter::{Filter, Test};
pub use key::{Key, NAN_RANK, float_from_rank, float_rank};
pub use literal::Literal;
pub use number::Number;
pub use predicate::{Column, Comparison, Predicate, col};
pub use value_set::ValueSet;

/// How deeply `AND`, `OR`, `NOT` and parentheses may nest. A chain of one operator is one level.
pub const MAX_DEPTH: usize = 256;
