//! Testing what variants have at a path.
//!
//! A value compares as a column of its own type would. Where such a column would refuse the literal, the outcome is
//! unknown, as it is for a missing value or a variant's null. Both of those count as `NULL`.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_array::{Array, ArrayRef, BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Fields};
use pagehop_base::{Error, Result};
use pagehop_predicate::{Column, Domain, Evaluator, Filter, Predicate, Test, Verdict, col};
use parquet_variant::Variant;

use crate::leaves::shredded_node;
use crate::node::Variants;
use crate::{TYPED_VALUE, VALUE, scalar};

/// The test as it is bound in one domain. `None` if its literals do not fit that.
type Bound = Option<Arc<Filter<Test<Column>>>>;

/// A test of one column against literals, applied to a path into variants.
pub struct PathCondition {
    path: Vec<String>,
    /// Of the column [`VALUE`].
    test: Predicate,
    /// Binding a long list takes time, so it is done once for each domain.
    bound: Mutex<Vec<(Domain, Bound)>>,
}

impl PathCondition {
    /// `None` unless `test` compares one column with literals, or asks whether it is null. Its column plays no part.
    pub fn new(test: &Predicate, path: &[String]) -> Option<Self> {
        Some(Self { path: path.to_vec(), test: with_column(test, col(VALUE))?, bound: Mutex::default() })
    }

    /// The outcome for each of `variants`, which need only the [`leaves`](crate::leaves) of the path.
    pub fn evaluate(&self, variants: &dyn Array) -> Result<BooleanArray> {
        let variants = Variants::new(variants)?;
        let target = variants.descend(&self.path);
        let typed = target.typed_column().filter(|column| !is_uuid(column.data_type()));
        let typed_outcomes = match typed {
            Some(column) => self.of_column(column)?,
            None => None,
        };
        let tests_for_null = matches!(self.test, Predicate::IsNull(_));
        let of_null = if tests_for_null { Some(true) } else { None };

        let mut outcomes = Vec::with_capacity(variants.len());
        for row in 0..variants.len() {
            if target.is_reached(row) && typed.is_some_and(|column| column.is_valid(row)) {
                outcomes.push(typed_outcomes.as_ref().map(|outcomes| outcomes.value(row)));
                continue;
            }
            let outcome = target.with_value(row, |value| match value {
                Variant::Null => of_null,
                _ if tests_for_null => Some(false),
                _ => self.of_value(&value),
            });
            outcomes.push(outcome?.unwrap_or(of_null));
        }
        Ok(outcomes.into())
    }

    fn of_column(&self, column: &ArrayRef) -> Result<Option<BooleanBuffer>> {
        let Some(filter) = self.bound_in(Domain::of(column.data_type())) else { return Ok(None) };
        let batch = RecordBatch::try_from_iter([(VALUE, column.clone())]).map_err(Error::from_arrow)?;
        Evaluator::new(&filter, batch.schema_ref())?.evaluate(&batch).map(Some)
    }

    fn of_value(&self, value: &Variant) -> Option<bool> {
        let (domain, key) = scalar::key_of(value)?;
        let filter = self.bound_in(domain)?;
        let verdict = filter.verdict(&|test| test.passes(Some(&key)).into());
        Some(verdict == Verdict::Always)
    }

    fn bound_in(&self, domain: Domain) -> Bound {
        let mut all = self.bound.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, bound)) = all.iter().find(|(known, _)| *known == domain) {
            return bound.clone();
        }
        let bound = self.test.bind::<_, Error>(&mut |column| Ok((column.clone(), domain))).ok().map(Arc::new);
        all.push((domain, bound.clone()));
        bound
    }
}

/// A predicate on a file's own leaves that is true wherever `test` of `path` has this `outcome`, so that their
/// statistics can skip pages. The variants are in `column`, with the type `stored`.
///
/// `None` unless the path is shredded as a type that the test applies to.
pub fn stored_condition(
    test: &Predicate,
    outcome: bool,
    column: &Column,
    stored: &Fields,
    path: &[String],
) -> Option<Predicate> {
    let (node, fields) = shredded_node(column, stored, path)?;
    let typed = fields.find(TYPED_VALUE)?.1.data_type();
    if typed.is_nested() || is_uuid(typed) {
        return None;
    }
    let test = with_column(test, node.clone().field(TYPED_VALUE))?;
    test.bind::<_, Error>(&mut |_| Ok(((), Domain::of(typed)))).ok()?;
    let of_typed = if outcome { test } else { !test };
    // A value of another type is not shredded, and may have any outcome.
    Some(if fields.find(VALUE).is_some() { of_typed.or(!node.field(VALUE).is_null()) } else { of_typed })
}

/// Arrow's type does not tell the evaluator that these take UUIDs as literals.
fn is_uuid(data_type: &DataType) -> bool {
    matches!(data_type, DataType::FixedSizeBinary(_))
}

fn with_column(test: &Predicate, column: Column) -> Option<Predicate> {
    use Predicate::*;
    Some(match test.clone() {
        Compare(_, comparison, literal) => Compare(column, comparison, literal),
        In(_, literals) => In(column, literals),
        IsNull(_) => IsNull(column),
        StartsWith(_, prefix) => StartsWith(column, prefix),
        Like(_, pattern) => Like(column, pattern),
        ILike(_, pattern) => ILike(column, pattern),
        _ => return None,
    })
}
