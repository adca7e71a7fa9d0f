//! A scan's filter, bound to the scan's own columns.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::Schema;
use pagehop_base::{Error, Result};
use pagehop_predicate::{
    Column, Domain, Evaluator, Filter, MAX_DEPTH, Predicate, PredicateError, RowFilter, RowTest, Test,
    Verdict,
};

/// The conditions that a row must pass. It is bound once a scan, and clones share the result.
#[derive(Clone, Debug, Default)]
pub struct BoundFilter {
    conditions: Vec<Arc<Condition>>,
}

/// One of the predicates that a filter joins with `AND`. Each goes either to the file's format or to the evaluator.
#[derive(Debug)]
pub struct Condition {
    /// As it was given.
    pub predicate: Predicate,
    /// Bound in the scan's domains.
    pub filter: Filter<Test<Column>>,
    /// The domain of each column that it tests.
    pub domains: HashMap<Column, Domain>,
}

impl Condition {
    /// `domain_of` says what a column holds, or why it cannot be tested.
    pub fn new(predicate: &Predicate, domain_of: &dyn Fn(&Column) -> Result<Domain>) -> Result<Self> {
        let mut domains = HashMap::new();
        let filter = predicate.bind(&mut |column| {
            let domain = domain_of(column)?;
            domains.insert(column.clone(), domain);
            Ok::<_, Error>((column.clone(), domain))
        })?;
        Ok(Self { predicate: predicate.clone(), filter, domains })
    }

    /// Whether it can be tested only on decoded rows.
    pub fn needs_rows(&self) -> bool {
        !self.filter.row_tests().is_empty()
    }

    /// False if the binder has put callbacks in the place of some of its tests.
    pub(crate) fn is_bound_as_given(&self) -> bool {
        !self.filter.has_callback()
            || self.predicate.columns().iter().all(|column| self.domains.contains_key(column))
    }

    /// The whole condition as one callback, for a format to run on the `stored` columns.
    ///
    /// `convert` turns a batch of those into one of `schema`, in whose domains the condition is bound.
    pub fn as_callback(
        &self,
        stored: Vec<Column>,
        schema: &Schema,
        convert: impl Fn(&RecordBatch) -> Result<RecordBatch> + Send + Sync + 'static,
    ) -> Result<Filter<Test<Column>>> {
        let evaluator = Evaluator::new(&self.filter, schema)?;
        let mut filter = RowFilter::of_paths(stored, move |batch| {
            Ok(BooleanArray::new(evaluator.evaluate(&convert(batch)?)?, None))
        });
        if self.filter.runs_on_dictionary() {
            filter = filter.on_dictionary();
        }
        Ok(Filter::Rows(Arc::new(RowTest::Callback { filter, outcome: true })))
    }
}

impl BoundFilter {
    /// Binds each part of `predicate` that is joined to the rest with `AND`. Without one, every row passes.
    pub fn new(predicate: Option<&Predicate>, domain_of: &dyn Fn(&Column) -> Result<Domain>) -> Result<Self> {
        Self::bound_by(predicate, &|part| Condition::new(part, domain_of))
    }

    /// The same, for a caller that binds each part itself.
    pub fn bound_by(
        predicate: Option<&Predicate>,
        bind: &dyn Fn(&Predicate) -> Result<Condition>,
    ) -> Result<Self> {
        let Some(whole) = predicate else { return Ok(Self::default()) };
        let mut conditions = Vec::new();
        let mut unvisited = vec![(whole, 0)];
        while let Some((part, depth)) = unvisited.pop() {
            if depth > MAX_DEPTH {
                return Err(PredicateError::TooDeep.into());
            }
            match part {
                Predicate::And(parts) => unvisited.extend(parts.iter().rev().map(|part| (part, depth + 1))),
                other => conditions.push(Arc::new(bind(other)?)),
            }
        }
        Ok(Self { conditions })
    }

    /// The conditions, in the order in which they were given.
    pub fn conditions(&self) -> &[Arc<Condition>] {
        &self.conditions
    }

    /// Whether it has no condition, so that every row passes.
    pub fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }

    /// An evaluator of all its conditions on batches of `schema`.
    pub fn evaluator(&self, schema: &Schema) -> Result<Evaluator> {
        Evaluator::new(
            &Filter::All(self.conditions.iter().map(|condition| condition.filter.clone()).collect()),
            schema,
        )
    }

    /// The verdict on some rows, from the verdict of each test on the same rows.
    pub fn verdict(&self, of_test: &impl Fn(&Test<Column>) -> Verdict) -> Verdict {
        let mut least = Verdict::Always;
        for condition in &self.conditions {
            least = least.min(condition.filter.verdict(of_test));
            if least == Verdict::Never {
                break;
            }
        }
        least
    }
}

impl FromIterator<Arc<Condition>> for BoundFilter {
    fn from_iter<I: IntoIterator<Item = Arc<Condition>>>(conditions: I) -> Self {
        Self { conditions: conditions.into_iter().collect() }
    }
}
