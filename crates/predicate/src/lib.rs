//! Typed predicates with SQL's three-valued logic, and verdicts from bounds.
//!
//! A [`Predicate`] is what a user writes. [`Predicate::bind`] turns it into a [`Filter`] for
//! columns of known [`Domain`]s: a tree of `AND` and `OR` whose leaves ask "is the value in this
//! [`ValueSet`]?". Negation, rounding and `NULL` literals are all settled by then, so whoever tests
//! values or [`Bounds`] has one question to answer. For rows that are already in Arrow, that is the
//! [`Evaluator`].
//!
//! Two things go beyond sets of values. A leaf may also have a [`Pattern`] to match, and a [`RowTest`], such
//! as a comparison of two columns, needs its rows decoded.
//!
//! ```
//! use pagehop_predicate::{Bounds, Domain, Key, PredicateError, Verdict, col};
//!
//! // A price in cents. No value is 9.995, so this binds to "at least 1000".
//! let cents = Domain::Exact { scale: 2 };
//! let filter = col("price").gt(9.995).bind::<_, PredicateError>(&mut |column| Ok((column.clone(), cents)))?;
//!
//! let verdict = |min: i64, max: i64| {
//!     let page = Bounds { min: Some(Key::int(min)), max: Some(Key::int(max)), may_hold_null: false, ..Bounds::UNKNOWN };
//!     filter.verdict(&|test| test.verdict(&page))
//! };
//! assert_eq!(verdict(0, 999), Verdict::Never);
//! assert_eq!(verdict(999, 1000), Verdict::Maybe);
//! assert_eq!(verdict(1000, 5000), Verdict::Always);
//! # Ok::<(), PredicateError>(())
//! ```
//!
//! `format-tests/tests/format/statistics.rs` shows the verdicts skipping row groups and pages of real
//! files, and `differential.rs` beside it compares random predicates with a naive evaluation.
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
mod pattern;
mod predicate;
mod row_filter;
mod row_test;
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
pub use pattern::Pattern;
pub use predicate::{Column, Comparison, Predicate, col};
pub use row_filter::RowFilter;
pub use row_test::RowTest;
#[cfg(feature = "sql")]
pub use sql::split_at_placeholders;
pub use value_set::ValueSet;

/// How deeply `AND`, `OR`, `NOT` and parentheses may nest. A chain of one operator is one level.
pub const MAX_DEPTH: usize = 256;
